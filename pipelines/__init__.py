"""The item pipelines, in order: mask, clean, dedup, score, ledger, store."""
