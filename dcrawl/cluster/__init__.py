"""One job on several machines: Ray places the workers, and PostgreSQL holds the state while they work."""
