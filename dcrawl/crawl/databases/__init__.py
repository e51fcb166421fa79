"""Asking a database: the transport, the thread that runs a query, and what differs between the systems."""
