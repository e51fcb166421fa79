"""What `status` shows of a run while it is going."""

import time

from support.pages import page
from support.project import site

from dcrawl.audit.status import status
from dcrawl.store.folder import Folder


def test_status_shows_what_a_run_has_done_since_its_last_checkpoint(serve, project):
    seen = []

    def last_page(visit):
        deadline = time.monotonic() + 20
        while not (seen and seen[-1]["counts"]["documents"] == 2) and time.monotonic() < deadline:
            seen.append(status(Folder(project.out)))
            time.sleep(0.05)
        return page("Last")

    server = serve({"/": page("Home", "/1"), "/1": page("One", "/2", "/3"), "/2": last_page, "/3": page("Three")})
    project.write(site(server.url + "/"), checkpoint={"items": 1000, "seconds": 1000}).run()
    live = seen[-1]
    assert (live["state"], live["counts"]["documents"], live["counts"]["pending"]) == ("running", 2, 2)
    assert live["progress"].items() >= {"source": "s0", "done": 2, "pending": 2, "stopping": False}.items()
    assert live["progress"]["rate"] > 0 and live["outcome"] is None
    after = project.ask("status")
    assert (after["state"], after["progress"], after["counts"]["documents"]) == ("idle", None, 4)
    assert not (project.out / "state" / "progress.json").exists()
