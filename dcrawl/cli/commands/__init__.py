"""A file for each command: `declare` adds its arguments, and `execute` calls its operation and presents the result.

Each imports its operation only in `execute`, so that `--help` answers at once and a command loads only what it needs.
"""
