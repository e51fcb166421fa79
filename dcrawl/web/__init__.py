"""The web workspace: a front end that parses requests, calls `api/` and presents."""
