"""Crash-safe, polite collection of public data with Scrapy. Every submodule is private."""

__version__ = "0.1.0"
