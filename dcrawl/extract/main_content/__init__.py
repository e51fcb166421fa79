"""Choosing a page's main blocks. `training/fit.py` makes the weights."""
