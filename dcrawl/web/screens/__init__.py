"""A module for each group of screens. Its `ROUTES` are named in `app.py`."""
