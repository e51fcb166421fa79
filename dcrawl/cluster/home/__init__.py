"""A state that lives in PostgreSQL: moving it there and back, and working on it while holding its folder."""
