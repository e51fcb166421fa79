"""`scrapy crawl KIND -a config=JOB`. Scrapy's own command exits 0 whatever happens."""

from argparse import Namespace

from scrapy import Spider
from scrapy.commands import crawl
from scrapy.exceptions import UsageError as ScrapyUsageError

from dcrawl.cli.display import Display
from dcrawl.cli.printing import report_error
from dcrawl.crawl.progress import PROGRESS
from dcrawl.crawl.run_log import logging_to
from dcrawl.crawl.spider import JobSpider
from dcrawl.enums import RunOutcome
from dcrawl.errors import DcrawlError


class Command(crawl.Command):
    def run(self, args: list[str], opts: Namespace) -> None:
        assert self.crawler_process is not None
        spiders = self.crawler_process.spider_loader
        if len(args) != 1 or args[0] not in spiders.list():
            raise ScrapyUsageError(f"name one spider: {', '.join(spiders.list())}")
        spider_class = spiders.load(args[0])
        if not issubclass(spider_class, JobSpider):
            self.exitcode = self._crawl_as_guest(spider_class, opts.spargs)
            return
        try:
            self.exitcode = self._collect(spider_class, opts.spargs)
        except DcrawlError as error:
            self.exitcode = report_error(error)

    def _crawl_as_guest(self, spider_class: type[Spider], arguments: dict[str, str]) -> int:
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
        run = spider_class.open_run(**arguments)
        display = Display()
        with display.watching(run.job, run.record), logging_to(run):
            crawler = process.create_crawler(spider_class)
            crawler.signals.connect(display.progress, PROGRESS)
            process.crawl(crawler, run=run, source=run.sources[0])
            process.start()
        if process.bootstrap_failed:
            run.fail(DcrawlError("Scrapy could not start the crawl; see its log"))
        elif run.error is None and not run.has_finished(run.sources[0]):
            run.interrupt()
        summary = run.close()
        display.summary(run.job, summary)
        return summary.outcome.exit_code
