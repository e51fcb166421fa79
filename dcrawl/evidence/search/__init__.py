"""Search: an index of a collection's passages, kept outside its folder."""
