"""The words and phrases that set a collection apart."""

import pytest
from support.pages import page
from support.project import api, site
from support.web import Answer, as_json

from dcrawl.demo.files import pdf
from dcrawl.literature.terms.counting import TermCounts
from dcrawl.literature.terms.ranking import ranked
from dcrawl.literature.terms.wording import Vocabulary, spelled

FOOTER = "Copyright {} Quillfeather Press. Reproduction is forbidden without the written leave of the {} imprint."
GROYNE = "Each groyne was rebuilt in oak last winter, and the beach has since grown wider along the whole of the bay."
TEXTS = [
    "The little terns nest on the shingle ridge, and a warden guards their eggs from foxes.",
    "In June a storm washed over the shingle ridge, so few little terns fledged that year.",
    "Dredging of the basin starts in March, when a suction dredger arrives with its pipeline.",
    "A little tern weighs about fifty grams. The suction dredger may disturb its food.",
]


def best(texts):
    found = ranked(TermCounts([[text] for text in texts], Vocabulary(texts)), 10)
    return [spelled(term) for terms in found for term in terms]


def test_boilerplate_stop_words_and_what_only_one_source_has_do_not_win():
    texts = [
        f"{text} {FOOTER.format(2000 + n, 'ABCD'[n])} See also: www.quill.example/x" for n, text in enumerate(TEXTS)
    ]
    assert sorted(best(texts)) == ["little tern", "shingle ridge", "suction dredger"]


def test_what_a_site_puts_on_each_page_comes_after_its_subject(project, serve, tmp_path):
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    things = "boats gulls foxes storms tides wardens eggs dunes nets buoys".split()
    pages = {
        f"/{thing}": page(
            thing,
            text=" ".join(
                f"Some {thing} and {other} pass; the little tern stays near {other}." for other in things[: n % 3 + 1]
            )
            + f" Gullwing Gazette covers {thing} with Gullwing Plus. These are {thing} (Marlinspike Images).",
        )
        for n, thing in enumerate(things)
    }
    web = serve(pages)
    found = project.write(site(*(web.url + path for path in pages))).run() and project.ask("terms")
    phrases = [each["term"] for each in found["phrases"]]
    assert set(phrases[-4:]) == {"boats pass", "gullwing gazette covers", "gullwing plus", "marlinspike images"}
    assert any("little tern" in each for each in phrases) and {each["term"] for each in found["words"][-2:]} == {
        "gullwing",
        "pass",
    }


def test_a_plural_that_is_as_common_elsewhere_does_not_set_the_hits_apart():
    hits = ["Two wardens guard the shingle by day.", "By night the shingle has no wardens."]
    rest = [f"A warden counts {what}, and wardens like {what}." for what in "nets buoys gulls eggs tides".split()]
    vocabulary = Vocabulary(hits + rest)
    counts, whole = (TermCounts([[text] for text in texts], vocabulary) for texts in (hits, hits + rest))
    assert ranked(counts, 10, whole)[1] == [("shingle",)]


def test_other_languages_have_stop_words_too_and_need_no_spaces():
    german = [
        "Die Zwergseeschwalbe brütet auf der Insel, und sie ist auch dort nicht sicher vor dem Fuchs.",
        "Auch im Watt ist die Zwergseeschwalbe nicht mehr häufig, wie der Bericht und die Zählung zeigen.",
    ]
    assert best(german) == ["zwergseeschwalbe"]
    chinese = [
        "港口的灯塔在周末对所有的游客开放，我们可以上去看海。",
        "这座灯塔是在一百年前建成的，我们在晚上可以看到它。",
    ]
    assert best(chinese) == ["灯塔"]


@pytest.fixture
def collection(project, serve, tmp_path):
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    tags = '<meta name="citation_pdf_url" content="/files/1">'
    records = [{"id": n, "title": f"Note {n}", "abstract": text} for n, text in enumerate(TEXTS[1:])]
    web = serve(
        {
            "/terns": page("Terns", text=TEXTS[0]),
            "/paper": page("Defences", '<a href="/files/1">PDF</a>', text=GROYNE, head=tags),
            "/files/1": Answer(pdf("Defences", "An old groyne holds more sand."), content_type="application/pdf"),
            "/copy": page("Copy", text=GROYNE),
            "/notes": as_json({"items": records}),
        }
    )
    project.write(site(*(web.url + path for path in ("/terns", "/paper", "/copy"))), api(web.url + "/notes")).run()
    return project


def test_records_count_and_a_paper_its_pdf_and_its_copy_are_one_source(collection):
    found = collection.ask("terms")
    listed = {each["term"]: each["sources"] for each in (*found["phrases"], *found["words"])}
    assert listed == {"little terns": 3, "shingle ridge": 2, "suction dredger": 2}
    assert found["sources"] == 5 and "never evidence" in found["notice"]
    assert "little tern" in collection.ask("show", found["phrases"][0]["examples"][1])["text"]
    assert {each["term"] for each in collection.ask("terms", "shingle")["phrases"]} == {"shingle ridge", "little terns"}
    assert "only one independent source" in collection.dcrawl("terms", collection.out, "groyne").stderr
    assert "choose from s0, s1" in collection.dcrawl("terms", collection.out, "--source", "x", expect=2).stderr
