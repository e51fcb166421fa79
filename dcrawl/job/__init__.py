"""The job file: its model, loading and translation to Scrapy settings."""
