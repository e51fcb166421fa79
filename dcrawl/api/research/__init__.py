"""The operations on evidence: searching, claiming, reporting, asking, and ledger files."""
