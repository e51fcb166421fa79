"""The file or files that hold the state, whatever is in its tables."""
