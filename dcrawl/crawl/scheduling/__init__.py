"""Which request goes next, and when."""
