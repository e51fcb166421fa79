"""Running a spider that was written for scrapy-playwright in dcrawl's own browser."""
