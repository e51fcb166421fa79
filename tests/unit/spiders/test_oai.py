"""`kind: oai`."""

from datetime import UTC, datetime

import oai_repo
from lxml import etree
from support.project import public_data
from support.services import keys, oai, oai_error, oai_list, oai_record, repository
from support.web import Answer, as_xml, gaps, in_turn


def harvest(server, **keys):
    return {"kind": "oai", "url": server.url + "/oai", **keys}


def lists(server):
    return [visit.query for visit in server.pages if visit.query["verb"] == "ListRecords"]


class Shelf(oai_repo.DataInterface):
    """The data behind the PyPI package oai-repo, which speaks the protocol."""

    limit = 40

    def __init__(self, count):
        self.changed = {f"oai:shelf:{n}": datetime(2026, 1, 1 + n % 20, tzinfo=UTC) for n in range(count)}

    def get_identify(self):
        return oai_repo.Identify(
            "Shelf", "http://127.0.0.1/oai", ["a@example.org"], "2020-01-01T00:00:00Z", "no", "YYYY-MM-DDThh:mm:ssZ"
        )

    def is_valid_identifier(self, identifier):
        return identifier in self.changed

    def get_metadata_formats(self, identifier=None):
        return [
            oai_repo.MetadataFormat(name, "http://example.org/s.xsd", "http://example.org/")
            for name in ("oai_dc", "mods")
        ]

    def get_record_header(self, identifier):
        return oai_repo.RecordHeader(identifier, self.changed[identifier], [self._set_of(identifier)])

    def get_record_metadata(self, identifier, metadataprefix):
        inner = f"<titleInfo><title>Book {identifier} of {self.changed[identifier].year}</title></titleInfo>"
        return etree.fromstring(f'<mods xmlns="http://www.loc.gov/mods/v3">{inner}</mods>')

    def get_record_abouts(self, identifier):
        return []

    def list_set_specs(self, identifier=None, cursor=0):
        return ["even", "odd"], None, None

    def get_set(self, setspec):
        return oai_repo.Set(setspec, f"The {setspec} ones", [])

    def list_identifiers(self, metadataprefix, filter_from=None, filter_until=None, filter_set=None, cursor=0):
        wanted = [
            name
            for name, at in self.changed.items()
            if at >= (filter_from or at) and filter_set in (None, self._set_of(name))
        ]
        return wanted[cursor : cursor + self.limit], len(wanted), None

    def _set_of(self, identifier):
        return "odd" if int(identifier[-1]) % 2 else "even"


def test_someone_elses_server_is_probed_harvested_whole_and_then_only_for_changes(serve, project):
    shelf = Shelf(250)
    server = serve({"/oai": lambda visit: as_xml(bytes(oai_repo.OAIRepository(shelf).process(visit.query)))})
    printed = project.dcrawl("probe", server.url + "/oai").stdout
    assert all(
        line in printed
        for line in ("OAI-PMH endpoint", "name: Shelf", "formats: oai_dc, mods", "set odd: The odd ones", "kind: oai")
    )
    fields = {"title": ".//mods:titleInfo/mods:title"}
    project.write(
        harvest(server, metadata_prefix="mods", fields=fields, set="{{value}}", each=["even", "odd"]), harvest(server)
    ).run()
    assert project.keys() == project.keys("s1") == sorted(shelf.changed)
    assert (project.by_key()["oai:shelf:7"]["input"], project.by_key("s1")["oai:shelf:7"]["sets"]) == ("odd", ["odd"])
    shelf.changed["oai:shelf:7"] = datetime(2999, 1, 1, tzinfo=UTC)
    server.visits.clear()
    project.run()
    assert [(row["key"], row["title"]) for row in project.rows("records/s0") if row["pass"] == 2] == [
        ("oai:shelf:7", "Book oai:shelf:7 of 2999")
    ]
    assert len(server.pages) == 2 + 3 and all(query["from"].endswith("Z") for query in lists(server))
    project.verify()


def test_a_token_is_encoded_once_and_sent_with_the_verb_alone(serve, project):
    tokens = ["a+b c", "set=x&from=2020-01-01", "100%25/é"]
    server = serve({"/oai": repository(in_turn(*(oai_list([n], token) for n, token in enumerate([*tokens, ""]))))})
    project.write(
        {**harvest(server, set="a:b", until="2026-02-01T08:00:00Z"), "url": server.url + "/oai?verb=Identify"}
    ).run()
    first = {"verb": "ListRecords", "metadataPrefix": "oai_dc", "set": "a:b", "until": "2026-02-01"}
    assert lists(server) == [first, *({"verb": "ListRecords", "resumptionToken": token} for token in tokens)]
    assert project.keys() == keys(4)


def test_a_list_that_cannot_be_finished_is_never_complete_and_is_asked_for_whole_again(serve, project):
    def then(answer):
        return lambda visit: answer if "resumptionToken" in visit.query else oai_list([1, 2], "t", 3000)

    cut = as_xml(oai_list([3, 4], "u").body[:-300])
    cases = [
        (then(oai_error("badResumptionToken")), "api_error", "3 restarts"),
        (oai_list([1, 2], "t"), "stalled", "same records"),
        (then(cut), "truncated", "stops before"),
        (then(Answer("<html><p>Down for repairs</p></html>")), "malformed", "Down for repairs"),
        (then(oai("")), "malformed", "neither ListRecords nor an error"),
        (then(oai_error("noRecordsMatch")), "truncated", "2 of the 3,000"),
        (oai_error("cannotDisseminateFormat", 422), "api_error", "cannotDisseminateFormat: Sorry"),
    ]
    servers = [serve({"/oai": repository(route)}) for route, _, _ in cases]
    project.write(*map(harvest, servers)).run(expect=3)
    for row, (_, kind, sign) in zip(project.rows("blockers"), cases, strict=True):
        assert row["type"] == kind and sign in row["evidence"]
    assert [source["outcome"] for source in project.run_json["sources"].values()] == ["partial"] * 6 + ["failed"]
    assert len(lists(servers[0])) == 8 and project.keys() == ["1", "2"]
    project.run(expect=3)
    assert not any("from" in query for server in servers for query in lists(server))


def test_flow_control_is_obeyed_and_a_failed_identify_stops_nothing(serve, project):
    waits = serve({"/oai": repository(in_turn(Answer("Wait", 503, {"Retry-After": 1}), oai_list([1], size=9)))})
    nameless = serve({"/oai": lambda visit: Answer("No", 404) if visit.query["verb"] == "Identify" else oai_list([1])})
    printed = project.write(harvest(waits), harvest(nameless, **{"from": "2020-01-01T08:00:00Z"})).run().stderr
    assert project.keys() == project.keys("s1") == ["1"] and gaps(waits.pages)[-1] >= 1
    assert lists(nameless)[0]["from"] == "2020-01-01" and "had estimated 9" in printed


def test_broken_xml_is_repaired_and_flagged_and_every_record_and_the_token_are_kept(serve, project):
    titles = ["Plain", "Tab\x0bbed", "R & D", "<i>Left open", "a < b&nbsp;c"]
    first = oai_list([oai_record(n, title) for n, title in enumerate(titles)], "t")
    project.write(harvest(serve({"/oai": repository(in_turn(first, oai_list([5])))}))).run()
    found = [(row["title"], row["flags"]) for row in project.by_key().values()]
    assert found == [
        ("Plain", []),
        *((title, ["repaired"]) for title in ("Tab bed", "R & D", "Left open", "a < b c")),
        ("Title", []),
    ]


def test_later_passes_send_a_plain_day_and_add_only_changes_and_deletions(serve, project):
    def header(name, status=""):
        return f"<record><header{status}><identifier>{name}</identifier><datestamp>2026-03-02</datestamp></header></record>"

    later = [
        oai_record("a"),
        oai_record("b", "New title"),
        header("c", ' status="deleted"'),
        header("d", ' status="deleted"'),
        header("e"),
    ]
    server = serve({"/oai": repository(lambda visit: oai_list(later if "from" in visit.query else "abc"))})
    project.write(harvest(server))
    for _ in range(3):
        project.run()
    assert [query.get("from") for query in lists(server)] == [None, "2026-03-02", "2026-03-02"]
    assert sorted((row["pass"], row["key"], row["change"]) for row in project.rows("records/s0"))[3:] == [
        (2, "b", "changed"),
        (2, "c", "deleted"),
        (2, "d", "deleted"),
        (2, "e", "new"),
    ]
    assert {row["verifiability"] for row in project.rows("ledger") if row["row_key"] == "d"} == {"direct_api_deleted"}


def test_recorded_replies_of_zenodo_and_dspace(serve, project):
    folder = public_data("replies/oai-pmh")
    zenodo, nothing, deleted = (
        (folder / f"{name}.xml").read_bytes()
        for name in ("zenodo-listrecords-with-token", "zenodo-norecordsmatch-422", "dspace-listrecords-deleted")
    )
    routes = [in_turn(as_xml(zenodo, **{"Retry-After": 59}), oai_list(["last"])), as_xml(nothing, 422), as_xml(deleted)]
    servers = [serve({"/oai": repository(route)}) for route in routes]
    project.write(*map(harvest, servers)).run()
    tree = etree.fromstring(zenodo)
    assert [row["title"] for row in project.rows("records/s0")[:-1]] == [title.text for title in tree.iter("{*}title")]
    assert all(row["creator"] and row["identifier"] and row["datestamp"] for row in project.rows("records/s0")[:-1])
    assert lists(servers[0])[1]["resumptionToken"] == tree.findtext(".//{*}resumptionToken")
    assert project.keys("s1") == [] and [row["change"] for row in project.rows("records/s2")] == ["deleted"]
