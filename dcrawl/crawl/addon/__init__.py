"""What the Scrapy add-on is made of: its settings, and the adapter for an ordinary spider."""
