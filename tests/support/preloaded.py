"""What the process that `fork_server.py` forks from has loaded."""

import gc
from importlib import import_module

from dcrawl.audit import closing, reports
from dcrawl.extract.languages import language_of
from dcrawl.job.model import Job
from dcrawl.job.sources.kinds import KINDS

_OWN = (
    "cli.main cli.display api.inspecting api.drafting api.jobs api.keeping.redacting api.addon crawl.runner s3.filesystem audit.verifying.verify "
    "pipelines.mask pipelines.clean pipelines.dedup pipelines.score pipelines.ledger pipelines.store "
    "extract.page extract.datasets.listings"
)
_OTHERS = (
    "scrapy.cmdline scrapy.crawler scrapy.core.engine scrapy.core.downloader scrapy.extensions.feedexport scrapy.extensions.memusage "
    "scrapy.downloadermiddlewares.httpcompression scrapy.logformatter scrapy.utils.request pyarrow.compute pandas"
)

for name in (*_OWN.split(), *(f"spiders.{kind}" for kind in KINDS)):
    import_module(f"dcrawl.{name}")
for name in _OTHERS.split():
    import_module(name)
for model in (Job, *KINDS.values()):
    model.model_rebuild()
for name in (*closing.REPORTS, "report.css"):
    reports._environment().get_template(name)
language_of(None, "Dieser Satz ist lang genug, um das Modell zu laden.")
gc.freeze()
