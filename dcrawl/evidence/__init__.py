"""From a collection to an answer: search, checked claims, coverage, reports and citations."""
