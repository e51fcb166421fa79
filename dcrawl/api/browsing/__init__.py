"""Looking through a collection: how it stands, a page of a table, and a row beside its source."""
