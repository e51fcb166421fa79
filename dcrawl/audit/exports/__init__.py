"""`dcrawl export`, a module for each format. All of them stream."""
