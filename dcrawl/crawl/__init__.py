"""Collecting: Scrapy components, and the run that they work for. `wiring.py` puts them together."""
