"""Database addresses, queries and results, as text and bytes."""
