"""Writing a job in the workspace: from a probe, by pointing at a page, as text, and by accepting a repair."""
