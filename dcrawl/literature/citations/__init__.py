"""Items of CSL-JSON as files for other programs, and as text in a style."""
