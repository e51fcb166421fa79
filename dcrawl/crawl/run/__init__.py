"""A run, a source's part in it, and the unit of work with its commit."""
