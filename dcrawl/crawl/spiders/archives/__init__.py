"""The providers of an `archive` source."""
