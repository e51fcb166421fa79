"""Exports to SQLite, DuckDB and PostgreSQL, which a later export brings up to date."""
