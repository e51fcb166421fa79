"""The item pipelines, in order: clean, dedup, score, ledger, store."""
