"""Keeping a collection: compacting, redacting, recovering and replaying it."""
