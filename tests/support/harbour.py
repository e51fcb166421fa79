"""The names under which conftest.py and the cluster's tests still import `demo_site`."""

from .demo_site import CommandLine as Desk  # noqa: F401
from .demo_site import collect_demo_site as collect_harbour  # noqa: F401
from .demo_site import serve_demo_site as sample_web  # noqa: F401
