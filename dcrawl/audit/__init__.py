"""The ledger, scores, reports and checks of a collection. Nothing here crawls."""
