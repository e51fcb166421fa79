"""`scrapy crawl KIND -a config=JOB`. Scrapy's own command exits 0 whatever happens."""

from argparse import Namespace

from scrapy import Spider
from scrapy.commands import crawl
from scrapy.exceptions import UsageError as ScrapyUsageError

from dcrawl.api.running import run_in_scrapy
from dcrawl.cli.display import Display
from dcrawl.cli.printing import report_error
from dcrawl.crawl.spiders.base import JobSpider
from dcrawl.enums import RunOutcome
from dcrawl.errors import DcrawlError


class Command(crawl.Command):
    """Exits by the run's outcome."""

    def run(self, args: list[str], opts: Namespace) -> None:
        assert self.crawler_process is not None
        spiders = self.crawler_process.spider_loader
        if len(args) != 1 or args[0] not in spiders.list():
            raise ScrapyUsageError(f"name one spider: {', '.join(spiders.list())}")
        spider_class = spiders.load(args[0])
        if not issubclass(spider_class, JobSpider):
            self.exitcode = self._crawl_other(spider_class, opts.spargs)
            return
        try:
            self.exitcode = self._collect(spider_class, opts.spargs)
        except DcrawlError as error:
            self.exitcode = report_error(error)

    def _crawl_other(self, spider_class: type[Spider], arguments: dict[str, str]) -> int:
        """Any other project's spider. Without the add-on it has no outcome, and exits as under Scrapy."""
        process = self.crawler_process
        assert process is not None
        crawler = process.create_crawler(spider_class)
        process.crawl(crawler, **arguments)
        process.start()
        if process.bootstrap_failed:
            return RunOutcome.FAILED.exit_code
        return RunOutcome(crawler.stats.get_value("dcrawl/outcome", RunOutcome.COMPLETE)).exit_code

    def _collect(self, spider_class: type[JobSpider], arguments: dict[str, str]) -> int:
        process = self.crawler_process
        assert process is not None
        display = Display()
        job, result = run_in_scrapy(process, spider_class, arguments, display)
        display.summary(job, result.summary)
        return result.summary.outcome.exit_code
