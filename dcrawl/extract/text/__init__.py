"""Text blocks: reading HTML into them, and writing them as plain text or as Markdown."""
