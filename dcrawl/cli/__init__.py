"""The command line. It parses, calls `dcrawl.api`, and presents."""
