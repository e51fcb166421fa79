"""Web archives: their files, their indexes and their addresses."""
