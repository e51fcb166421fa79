"""An output folder in place of the web."""
