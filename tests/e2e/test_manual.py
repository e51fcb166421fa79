"""The manual agrees with the code."""

import json
import re

from support.archives import record
from support.pages import page
from support.project import BIN, ROOT, preset
from support.services import oai_list, oai_record, repository
from support.web import Answer, as_json, in_turn, text_file


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


def test_the_readme_example_runs_as_written(serve, project):
    def shop(**prices):
        card = '<div class="product"><h2>{}</h2><b class="price">${}</b></div>'
        return page("Shop", body="".join(card.format(*each) for each in prices.items()))

    server = serve({"/products": shop(Lamp="4.50", Hat="9.00")})
    readme = ROOT / "README.md"
    project.file.write_text(blocks(readme, "yaml")[0].replace("http://localhost:8000", server.url))
    script = blocks(readme, "sh")[1].replace("http://localhost:8000", server.url)
    script = script.replace(". .venv/bin/activate", f'PATH="{BIN}:$PATH"')
    printed = project.call("/bin/sh", "-ec", script).stdout
    assert "fetched" in printed and "Verified" in printed and "4.5" in printed
    server.routes["/products"] = shop(Lamp="5.50")
    printed = project.call("/bin/sh", "-ec", script).stdout
    assert printed.split()[-5:] == ["name", "price", "0", "Lamp", "5.5"]
    reading = blocks(ROOT / "docs" / "outputs.md", "python")[0] + "print(current.title.tolist())"
    assert project.call("python", "-c", reading).stdout == "['Shop']\n"


def test_the_commands_for_reading_documents(demo_cli):
    script = blocks(ROOT / "docs" / "reading.md", "sh")[0].replace("out/demo", "out")
    project = demo_cli.project
    project.env["PATH"] = f"{BIN}:{project.env['PATH']}"
    assert "Sixty pairs of little terns" in project.call("/bin/sh", "-ec", script).stdout
    assert len(list(project.folder.glob("notes/*.md"))) == len(list(project.folder.glob("originals/*"))) - 1 > 5


def test_the_queries(demo_cli):
    script = blocks(ROOT / "docs" / "sql.md", "sh")[0].replace("out/demo", "out")
    demo_cli.project.env["PATH"] = f"{BIN}:{demo_cli.project.env['PATH']}"
    printed = demo_cli.project.call("/bin/sh", "-ec", script).stdout
    assert "documents_history" in printed and '"change": "new"' in printed and "null" not in printed


def follow(project, server, number):
    """Save a recipe's job, without the delay, and run its commands."""
    job, script = (blocks(ROOT / "docs" / "recipes.md", language)[number] for language in ("yaml", "sh"))
    project.file.write_text(job.replace("http://localhost:8000", server.url) + "politeness: {delay: 0}")
    project.env |= {"PATH": f"{BIN}:{project.env['PATH']}", "XDG_CACHE_HOME": str(project.folder / "cache")}
    return project.call("/bin/sh", "-ec", script).stdout


def test_the_recipe_for_watching_a_site(serve, project):
    notice = in_turn(page("Notice", text="The pier is open."), page("Notice", text="The pier is closed."))
    printed = follow(project, serve({"/": page("Home", "/notice"), "/notice": notice}), 0)
    assert "- The pier is open.\n  + The pier is closed." in printed


def test_the_recipe_for_a_repository(serve, project):
    server = serve({"/1": page("Landing", "/1.pdf"), "/1.pdf": Answer("The tide is high.", content_type="text/plain")})
    server.routes["/oai"] = repository(
        oai_list([oai_record("a", more=f"<dc:identifier>{server.url}/1</dc:identifier>")])
    )
    assert "The tide is high." in follow(project, server, 1)
    assert len((project.folder / "theses.csv").read_text().splitlines()) == 2


def test_the_recipe_for_a_listing(serve, project):
    def product(name, *links):
        return page(
            name,
            *links,
            body=f'<div class="product"><h2>{name}</h2><a href="/{name}"></a><b class="price">$4.50</b></div>',
        )

    server = serve({"/products": product("Oar", '<a class="next" href="/2">Next</a>'), "/2": product("Rope")})
    assert follow(project, server, 2).split() == ["name", "price", "0", "Oar", "4.5", "1", "Rope", "4.5"]


def test_the_recipe_for_a_corpus(serve, project):
    (project.folder / "crawls" / "old").mkdir(parents=True)
    captures = [("a", "2020", "Old"), ("a", "2021", "New"), ("twin", "2021", "New")]
    records = (record(f"http://example.org/{path}", f"{year}-01-01", title) for path, year, title in captures)
    (project.folder / "crawls" / "old" / "1.warc.gz").write_bytes(b"".join(records))
    follow(project, serve({}), 3)
    assert json.loads((project.folder / "corpus.jsonl").read_text())["title"] == "New"


def test_the_contributors_preset_and_spider_work(serve, project):
    guide = ROOT / "CONTRIBUTING.md"
    server = serve({"/tides": as_json({"tides": [{"id": 1, "height": 2.5}]}), "/lines": text_file("a\nb")})
    (project.folder / "tides.yaml").write_text(blocks(guide, "yaml")[0])
    project.write(preset("tides.yaml", server, params={"port": "x"})).run()
    assert project.by_key()["1"]["height"] == 2.5
    script = """
from pathlib import Path
from dcrawl.api.running import run_job
from dcrawl.crawl.run.results import Result
from dcrawl.crawl.spiders.base import JobSpider
from dcrawl.items import Record, Role
from dcrawl.job.loading import load_job
from dcrawl.protocols.scope import link_to
{}
run_job(job := load_job(Path("job.yaml")), job.sources, spider=LinesSpider)
"""
    project.write({"name": "lines", "kind": "api", "url": server.url + "/lines"})
    project.call("python", "-c", script.format(blocks(guide, "python")[0]))
    assert [row["data"] for row in project.rows("records/lines")] == ['"a"', '"b"']
