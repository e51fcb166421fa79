"""The commands for a review of the literature."""
