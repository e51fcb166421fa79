"""The commands for evidence, from a plan to its citations."""
