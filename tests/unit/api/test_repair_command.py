"""`dcrawl repair`, between whole runs."""

import json

import pytest
from support.project import api, site
from support.redesigns import first_day, redesigned, try_out, updated
from support.web import Answer, as_json, as_xml

FIELDS = {"id": ".id", "name": "h2", "price": {"css": ".price", "type": "float"}}


def shop(ids=range(20), row="product", price='<b class="price">£{}.50</b>'):
    cards = (f'<li class="{row}"><i class="id">L-{n}</i><h2>Lamp {n}</h2>{price.format(n * 7 % 23)}</li>' for n in ids)
    return Answer(f"<main><h1>Shop</h1><ul>{''.join(cards)}</ul></main>")


def repaired(project, expect=0):
    """What is proposed and written."""
    report = json.loads(project.dcrawl("repair", project.file, "--write", "--json", expect=expect).stdout)
    return {each["field"]: each["new"] for each in report["proposals"]}


def changed(project, source="s0"):
    return sorted(row["key"] for row in project.rows(f"records/{source}") if row["change"] != "new")


@pytest.fixture
def server(serve, project):
    server = serve({"/": shop()})
    project.write(site(server.url, max_depth=0, rows=".product", key="id", fields=FIELDS)).run()
    return server


@pytest.mark.parametrize("seed", [2, 13, 16, 20, 29])
def test_a_redesign_is_an_alert_and_is_repaired(serve, project, seed):
    outcome = try_out(project, serve({}), first_day(seed), redesigned(first_day(seed)))
    assert (outcome.broke, outcome.alerted, outcome.kept, outcome.repair) == ("fields", True, True, "right")


@pytest.mark.parametrize("seed", [0, 1])
def test_an_ordinary_update_is_no_alert_and_needs_no_repair(serve, project, seed):
    outcome = try_out(project, serve({}), first_day(seed), updated(first_day(seed)))
    assert (outcome.broke, outcome.alerted, outcome.repair) == ("nothing", False, "none")


def test_without_write_it_asks_for_nothing_and_changes_nothing(server, project):
    server.routes["/"] = shop(range(22), row="card", price='<b class="amount">£{}.50</b>')
    project.run(expect=3)
    before = len(server.visits), project.fingerprint(), project.file.read_bytes()
    assert project.dcrawl("repair", project.file).stdout.splitlines()[:3] == [
        "s0:",
        "  rows: .product  ->  .card  (20 of 20 agree, 100%)",
        "  price: .price  ->  .amount  (20 of 20 agree, 100%)",
    ]
    assert (len(server.visits), project.fingerprint(), project.file.read_bytes()) == before


@pytest.mark.parametrize(
    ("price", "reason"),
    [("", "not in the rows"), ("<del>£{0}.50</del> <b>£{0}.25</b>", "struck out")],
    ids=["gone", "all cut"],
)
def test_it_says_when_it_has_nothing_sound(server, project, price, reason):
    server.routes["/"] = shop(price=price)
    project.run(expect=3)
    job, said = project.file.read_bytes(), project.dcrawl("repair", project.file, "--write", expect=1).stdout
    assert "price: nothing sound" in said and reason in said and project.file.read_bytes() == job


def test_a_wall_is_not_taken_for_a_redesign(server, project):
    server.routes["/"] = Answer("Forbidden", 403)
    project.run(expect=None)
    assert "blocked" in project.dcrawl("repair", project.file, expect=1).stdout


def test_detail_pages_that_were_not_seen_since_show_no_false_change(serve, project):
    def pages(price):
        return {f"/{n}": Answer(f"<h1>Lamp {n}</h1>{price.format(n * 7 % 23 + 10)}") for n in range(16)}

    server = serve(pages('<b class="price">£{}.50</b>'))
    fields = {"name": "h1", "price": FIELDS["price"]}
    project.write(site(*(server.url + path for path in server.routes), fields=fields)).run()
    redesign = pages('<meta itemprop="price" content="{}.50">')
    server.routes = redesign | {f"/{n}": Answer("Busy", 500) for n in (14, 15)}
    project.run(expect=3)
    server.routes = redesign
    assert repaired(project, expect=0) == {"price": '[itemprop="price"]::attr(content)'}
    project.run()
    assert changed(project) == []
    server.routes["/15"] = Answer('<h1>Lamp 15</h1><meta itemprop="price" content="1.50">')
    project.run()
    assert changed(project) == [server.url + "/15"]


def test_a_value_that_moves_into_embedded_json(server, project):
    server.routes["/"] = shop(price="""<div data-offer='{{"offer": {{"amount": {}.5}}}}'></div>""")
    project.run(expect=3)
    assert repaired(project) == {"price": "offer.amount in [data-offer]::attr(data-offer)"}
    project.run()
    assert changed(project) == []


def test_a_nested_field(serve, project):
    def page(size):
        def sizes(n):
            return "".join(f'<p class="v"><i class="{size}">{n}{s}L</i><u>{n + s}</u></p>' for s in range(3))

        return Answer("".join(f'<li class="product"><h2>Lamp {n}</h2>{sizes(n)}</li>' for n in range(12)))

    server = serve({"/": page("size")})
    fields = {"name": "h2", "sizes": {"css": ".v", "fields": {"size": ".size", "left": "u"}}}
    project.write(site(server.url, rows=".product", key="name", fields=fields)).run()
    server.routes["/"] = page("fit")
    project.run(expect=3)
    assert [alert["field"] for alert in project.run_json["alerts"]] == ["sizes.size"]
    assert repaired(project) == {"sizes.size": ".fit"}
    project.run()
    assert json.loads(project.by_key()["Lamp 3"]["sizes"])[0] == {"size": "30L", "left": "3"}


def test_an_apis_records_and_paths(serve, project):
    items = [{"id": f"b{n}", "name": f"Boat {n}", "price": n * 7 % 23 + 0.5} for n in range(20)]
    server = serve({"/": as_json({"items": items})})
    project.write(api(server.url, fields={"name": "name", "price": {"path": "price", "type": "float"}})).run()
    moved = [{"id": item["id"], "name": item["name"], "cost": {"amount": item["price"]}} for item in items]
    moved[3]["cost"]["amount"] = 99
    server.routes["/"] = as_json({"data": {"boats": moved}})
    project.run(expect=None)
    assert repaired(project) == {"records": "data.boats", "price": "cost.amount"}
    project.run()
    assert [project.by_key()[key]["price"] for key in ("b1", "b3")] == [7.5, 99]


def test_an_apis_key_is_mended_by_a_replay(serve, project):
    def boats(key):
        return as_json({"items": [{key: f"b{n}", "name": f"Boat {n}"} for n in range(20)]})

    server = serve({"/": boats("id")})
    project.write(api(server.url, fields={"name": "name"})).run()
    server.routes["/"] = boats("uid")
    project.run(expect=3)
    assert "`key: uid || id`" in project.dcrawl("repair", project.file, "--write", expect=1).stdout
    project.write(api(server.url, key="uid || id", fields={"name": "name"}))
    project.dcrawl("replay", project.file, "-o", "new")
    project.out = project.folder / "new"
    project.run("-o", project.out)
    assert sorted(project.by_key()) == sorted(f"b{n}" for n in range(20))


def test_an_xml_reply(serve, project):
    def boats(name):
        return as_xml("<r>" + "".join(f"<b><id>b{n}</id><{name}>Boat {n}</{name}></b>" for n in range(20)) + "</r>")

    server = serve({"/": boats("name")})
    project.write(api(server.url, records="b", fields={"name": "name"})).run()
    server.routes["/"] = boats("label")
    project.run(expect=3)
    assert repaired(project) == {"name": "label"}
    project.run()
    assert project.by_key()["b4"]["name"] == "Boat 4"


def test_a_job_with_nothing_to_go_by_is_refused_clearly(serve, project):
    project.write(site("http://127.0.0.1/"))
    assert "can be repaired" in project.dcrawl("repair", project.file, expect=2).stderr
    project.write(site("http://127.0.0.1/", fields=FIELDS))
    assert "does not exist" in project.dcrawl("repair", project.file, expect=None).stderr
