"""Changed fields and links where a browser, or Scrapy's own command, does the collecting."""

from support.listings import FIELDS, card, current, listings, shop
from support.pages import words
from support.project import ROOT, site
from support.web import Answer, as_json


def test_a_rendered_page_is_read_again_from_its_dom(chromium, serve, project):
    script = "fetch('/data').then(reply => reply.json()).then(html => root.innerHTML = html)"
    server = serve({"/": Answer(f'<title>App</title><div id="root"></div><script>{script}</script>')})

    def show(target="/v1", price="price"):
        row = card(1, price=price, more="<u>red</u>")
        server.routes["/data"] = as_json(f'<main><p>{words(1)} <a href="{target}">Terms</a></p>{row}</main>')

    def run(fields):
        return project.write(site(server.url + "/", max_depth=0, rows=".product", key="id", fields=fields)).run()

    show()
    run(FIELDS)
    show("/v2")
    run(FIELDS | {"colour": "u"})
    assert current(project, "colour") == {"1": "red"} and project.keys() == ["1"]
    [change] = project.ask("diff")["changes"]
    assert change["links"] == [{"text": "Terms", "before": server.url + "/v1", "after": server.url + "/v2"}]

    show("/v2", price="cost")
    project.write(site(server.url + "/", name="other", max_depth=0)).run()
    run(FIELDS | {"price": {"css": ".cost, .id", "type": "float"}})
    assert project.rows("records/s0")[0]["price"] == 1.5
    project.verify()


def test_scrapy_crawl_changes_fields_too(serve, project):
    server = serve(listings(card(n, more="<u>red</u>") for n in range(3)))
    project.write(shop(server)).run()
    project.write(shop(server, fields=FIELDS | {"colour": "u"}))
    said = project.call("scrapy", "crawl", "site", "-a", f"config={project.file}", cwd=ROOT).stderr
    assert 'added "colour"' in said and set(current(project, "colour").values()) == {"red"} and len(project.keys()) == 3
