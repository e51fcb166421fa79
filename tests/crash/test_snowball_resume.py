"""`dcrawl snowball` through a kill."""

import signal

from support.openalex import openalex
from support.project import BIN, preset, wait_until


def test_a_killed_snowball_loses_and_doubles_nothing(serve, project):
    graph = {1: [], **{number: [1] for number in range(2, 32)}}
    answer, is_killed = openalex(graph)["*"], []

    def until_the_kill(visit):
        wait_until(lambda: is_killed or visit.query.get("cursor") != "15")
        return answer(visit)

    server = serve({"*": until_the_kill})
    project.write(preset("openalex", server), checkpoint={"items": 1})
    command = ("snowball", project.file, "W1")
    project.stop_when(lambda: len(server.pages) >= 7, signal.SIGKILL, BIN / "dcrawl", *command)
    is_killed.append(True)
    assert "Resuming" in project.dcrawl(*command).stderr
    assert len(set(project.keys("_snowball"))) == len(project.keys("_snowball")) == 30
    assert len(project.keys("_snowball__edges")) == 30 and project.verify()
