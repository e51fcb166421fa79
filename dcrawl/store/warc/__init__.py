"""Writing the WARC files, and reading them back."""
