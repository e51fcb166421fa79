"""Bringing the rows that a folder has into line with a job whose fields have changed, without a request."""
