"""A list's detail pages come to the same rows, wherever a run is killed."""

from itertools import count

import pytest
from support.crash_points import dies_at_change
from support.over_time import history
from unit.job.test_detail_pages import Shop


@pytest.mark.parametrize(("refresh", "arguments"), [("all", ()), ("7d", ("--restart",))])
def test_a_kill_at_any_step_loses_no_refresh_and_no_carried_cell(project, serve, refresh, arguments):
    shop = Shop(serve, project).write(
        {"deletions": refresh == "all"}, {"deletions": True}, refresh=refresh, carry="price"
    )
    project.file.write_text(project.file.read_text() + "checkpoint: {items: 1}\n")
    project.run()
    shop.stock, shop.listed = 0, {"a": ("../p/a", 1.5), "b": ("../p/b", 9), "d": ("../p/d", 4)}
    unbroken = project.copy("unbroken")
    unbroken.run(*arguments)
    assert [(row["price"], row["left"]) for key, row in sorted(unbroken.by_key("s1").items()) if key != "c"] == [
        (1.5, 0),
        (9, 0),
        (4, 0),
    ]
    for number in count(6, 4):
        killed = project.copy(f"killed-{number}")
        if not dies_at_change(number, killed, "run", killed.file, *arguments):
            break
        killed.run()
        assert history(killed.out, "records/s1", "price") == history(unbroken.out, "records/s1", "price")
        killed.verify()
    assert number > 20
