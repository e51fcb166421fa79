"""All that touches the output folder."""
