"""The base spiders, and the context that they are given."""
