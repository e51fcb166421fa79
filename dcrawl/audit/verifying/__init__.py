"""`dcrawl verify`."""
