"""Pure readers of what servers send."""
