"""A stored document in its other forms: Markdown, an outline, chunks, and the bytes that it was made from."""
