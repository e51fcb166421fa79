"""Grouping the records and documents of a collection into works."""
