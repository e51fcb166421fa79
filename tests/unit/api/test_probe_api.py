"""`dcrawl probe` on APIs: the job that it prints collects everything, or it says that it may not."""

import pytest
import yaml
from support.project import api
from support.services import items, keys
from support.web import Answer, as_json, as_xml

ALL = items(23)


def page(start):
    return ALL[int(start) : int(start) + 10]


def after(start):
    return int(start) + 10 if int(start) + 10 < len(ALL) else None


def mediawiki(query, by_id=False):
    at = query.get("apcontinue", 0)
    pages = [{"pageid": each["id"], "title": each["name"]} for each in page(at)]
    listed = {"pages": {str(each["pageid"]): each for each in pages}} if by_id else {"allpages": pages}
    more = {"continue": {"apcontinue": str(after(at)), "continue": "-||"}} if after(at) else {}
    return as_json({"batchcomplete": "", **more, "query": {"normalized": items(12), **listed}})


def datasette(query):
    at = query.get("_next", 0)
    reply = {"rows": [[each["name"], each["id"]] for each in page(at)], "columns": ["source", "no"], "truncated": False}
    reply |= {"primary_keys": ["no"], "suggested_facets": items(15), "filtered_table_rows_count": 23}
    return as_json(reply | {"next": after(at) and str(after(at)), "next_url": after(at) and f"/?_next={after(at)}"})


def csv_pages(query):
    rows = "".join(f"{each['id']},x\n" for each in page(query.get("offset", 0)))
    return Answer("id,name\n" + rows, content_type="text/csv")


def token(query, name):
    return after(query.get(name, 0)) and str(after(query.get(name, 0)))


SERVICES = {
    "mediawiki": mediawiki,
    "mediawiki by id": lambda q: mediawiki(q, by_id=True),
    "datasette": datasette,
    "xml": lambda q: as_xml("<r>" + "".join(f'<p id="{each["id"]}"/>' for each in page(q.get("offset", 0))) + "</r>"),
    "total": lambda q: as_json({"total": 23, "items": page(q.get("skip", 0))}),
    "total in a header": lambda q: as_json(page((int(q.get("page", 1)) - 1) * 10), **{"X-Total-Count": 23}),
    "link": lambda q: as_json(page(q.get("a", 0)), Link=token(q, "a") and f"<?a={token(q, 'a')}>; rel=next"),
    "cursor header": lambda q: as_json(page(q.get("after", 0)), **{"X-Next-Cursor": token(q, "after")}),
    "own parameter": lambda q: as_json({"data": page(q.get("marker", 0)), "next_marker": token(q, "marker")}),
    "last id": lambda q: as_json(
        {"data": page(at := int(q.get("starting_after", -1)) + 1), "has_more": bool(after(at))}
    ),
    "full, from 0": lambda q: as_json(page(int(q.get("page", 0)) * 10)),
    "full csv": csv_pages,
}


@pytest.mark.parametrize("name", SERVICES)
def test_the_job_collects_every_record(serve, project, name):
    done = project.dcrawl("probe", serve({"/": lambda visit: SERVICES[name](visit.query)}).url)
    project.file.write_text(done.stdout + "politeness: {delay: 0}\n")
    project.run("-o", project.out)
    assert project.keys("api") == keys(23) and "complete" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("reply", "warning"),
    [
        ({"total": 23, "items": items(7)}, "is NOT complete: the service has 23 records and this page 7"),
        ({"rows": items(7), "truncated": True}, "is NOT complete"),
        (items(20), "may not be complete: a page of exactly 20 records looks full"),
    ],
)
def test_paging_that_cannot_be_worked_out_is_said_plainly(serve, project, reply, warning):
    server = serve({"/": as_json(reply)})
    done = project.dcrawl("probe", server.url)
    assert warning in done.stdout and warning in done.stderr and len(server.pages) <= 9
    assert yaml.safe_load(done.stdout)["sources"][0]["deletions"] is False


@pytest.mark.parametrize(
    "reply", [items(7), {"total": 10, "items": items(10)}, {"items": items(10), "has_more": False}]
)
def test_a_listing_that_is_plainly_whole_takes_one_request(serve, project, reply):
    server = serve({"/": as_json(reply)})
    assert "WARNING" not in project.dcrawl("probe", server.url).stdout and len(server.pages) == 1


def test_records_that_mediawiki_gives_in_parts_are_refused(serve, project):
    def parts(visit):
        following = {"continue": {"plcontinue": "1|0|B", "continue": "||"}}
        end = {"batchcomplete": True} if "plcontinue" in visit.query else following
        return as_json({**end, "query": {"pages": [{"pageid": 1, "links": [visit.target]}]}})

    server = serve({"/": parts})
    job = project.dcrawl("probe", server.url + "/?generator=allpages&prop=links").stdout
    project.file.write_text(job + "politeness: {delay: 0}\n")
    assert "NOT complete: MediaWiki gives each record in parts" in job
    project.run("-o", project.out, expect=1)
    assert "each record in parts" in project.blocker["evidence"] and not project.keys("api")
    paginate = {"type": "params", "path": "continue"}
    project.write(api(server.url, records="query.pages[].links[]", key="@", paginate=paginate), output="parts").run()
    project.out = project.folder / "parts"
    assert len(project.keys()) == 2
