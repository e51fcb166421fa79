"""Finding selectors and paths: for values that are known already, and for a listing that is seen for the first time."""
