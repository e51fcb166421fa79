"""The keys of each kind of source."""
