"""Every operation, with typed arguments, results and errors. Front ends parse, call one of these, and present."""
