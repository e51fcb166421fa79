"""Pure functions from bytes to text, links and metadata."""
