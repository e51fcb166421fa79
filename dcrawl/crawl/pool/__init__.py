"""Extraction processes."""
