"""Mending a source's selectors and paths from its last good rows and its newest replies."""
