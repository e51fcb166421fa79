"""The Scrapy project settings that `scrapy.cfg` names."""

BOT_NAME = "dcrawl"
SPIDER_MODULES = ["dcrawl.spiders"]
COMMANDS_MODULE = "dcrawl.cli.scrapy_commands"
LOG_LEVEL = "WARNING"
