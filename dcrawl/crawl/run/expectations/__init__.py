"""Holding a source's records to what is expected of them: counting as they come, and judging at the end."""
