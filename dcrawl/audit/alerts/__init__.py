"""Judging a source's records by what is expected of them. Nothing here reads or changes the state."""
