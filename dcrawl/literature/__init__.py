"""Scholarly literature: imports, works, decisions about them, and citations. A plain crawl loads none of it."""
