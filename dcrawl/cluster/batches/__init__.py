"""A worker's state: what it has fetched from the database in bulk, and what it holds back for its next commit."""
