"""Scrapy components, and the run that they share."""
