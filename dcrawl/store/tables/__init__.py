"""The tables: rows on their way to Parquet parts, and the current rows among those."""
