"""A pipeline of the user's own, beside a job file."""

from support.guests import manual_blocks
from support.pages import page
from support.project import site

WATCHER = """
class Watcher:
    def process_item(self, item):
        if hasattr(item, "values"):
            print(item.key, item.deleted, item.data and item.data["name"])
        return item
"""


def shelf(*products):
    rows = (f'<p class="product"><b>{name}</b><i>{price}</i></p>' for name, price in products)
    return page("Shelf", body="".join(rows))


def test_the_manuals_pipeline_changes_and_drops_records_and_a_late_one_sees_only_news(serve, project, tmp_path):
    server = serve({"/": shelf(("oak chair", 40), ("display piece", "ask"), ("pine desk", 90))})
    fields = {"name": "b", "price": {"css": "i", "type": "int"}}
    project.write(
        site(server.url + "/", rows=".product", key="name", fields=fields),
        settings={"ITEM_PIPELINES": {"tidy.Tidy": 300, "watcher.Watcher": 750}},
    )
    (project.folder / "tidy.py").write_text(manual_blocks("job-file.md", "python")[0])
    (project.folder / "watcher.py").write_text(WATCHER)
    del project.env["PYTHONPATH"]
    assert project.run(cwd=tmp_path).stdout == "oak chair False oak chair\npine desk False pine desk\n"

    server.routes["/"] = shelf(("oak chair", 45), ("display piece", "ask"), ("pine desk", 90))
    assert project.run(cwd=tmp_path).stdout == "oak chair False oak chair\n"
    stored = [(row["name"], row["price"], row["version"]) for row in project.rows("records/s0")]
    assert sorted(stored) == [("Oak Chair", 40, 1), ("Oak Chair", 45, 2), ("Pine Desk", 90, 1)]
    assert not project.rows("blockers")
    project.verify()
