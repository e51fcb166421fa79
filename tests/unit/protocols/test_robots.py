import base64
import json

from support.project import public_data

from dcrawl.protocols.optouts import TdmRules, robot_directives
from dcrawl.protocols.robots import Robots


def test_a_robots_group_is_ours_only_by_our_whole_name():
    rules = Robots(
        b"User-agent: d\nUser-agent: dcrawler\nDisallow: /\n\nUser-agent: *\nDisallow: /a\nRequest-rate: 1/5"
    )
    assert rules.allows("http://a.example/b") and not rules.allows("http://a.example/a") and rules.delay == 5
    assert not Robots("User-agent: DCrawl/2.0\rDisallow: /".encode("utf-16")).allows("http://a.example/")


def test_opt_outs_apply_to_the_agents_and_paths_that_they_name():
    rules = Robots(
        b"User-agent: other\nContent-Signal: search=no\nUser-agent: *\nContent-Signal: search=yes, ai-train=no\n"
        b"Content-Signal: /open/ ai-train=yes\nAllow: /"
    )
    assert (rules.opt_outs("/a"), rules.opt_outs("/open/a")) == (["content-signal:ai-train=no"], [])
    assert robot_directives("otherbot: noai, nofollow, dcrawl: noarchive", "dcrawl") == {"noarchive"}
    assert "nofollow" not in robot_directives("max-image-preview: none", "dcrawl")
    tdm = TdmRules(b'[{"location": "/*.txt$", "tdm-reservation": 0}, {"location": "/a", "tdm-reservation": 1}, 3]')
    assert [bool(tdm.opt_outs(path)) for path in ("/a/b", "/a/b.txt", "/b")] == [True, False, False]


def test_robots_decisions_agree_with_googles_test_suite():
    cases = [json.loads(line) for line in (public_data("robots") / "cases.jsonl").read_text().splitlines()]
    disagreements = {
        case["id"]
        for case in cases
        if Robots(base64.b64decode(case["robots_b64"]), case["agent"]).allows(case["url"]) != case["allowed"]
    }
    # The suite follows a draft. RFC 9309 normalises percent-encoding, and always allows /robots.txt itself.
    by_the_rfc = {f"correctness/non-ascii-paths:{case}" for case in ("1:1", "2:1", "3:0")}
    by_the_rfc |= {f"stress/{case}" for case in ("327748:0:5", "369883:0:5", "369883:0:9", "860237:0:9")}
    assert len(cases) == 400 and disagreements == by_the_rfc


def test_a_stray_byte_does_not_undo_a_rule():
    rules = Robots(b"\xef\xbbUser-agent: *\nDisallow: /caf\xe9\n")
    assert not rules.allows("http://a.example/caf%E9") and rules.allows("http://a.example/tea")
