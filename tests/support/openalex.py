"""A stand-in for OpenAlex's works, with its filters, cursors and merged ids."""

from .web import Answer, as_json, moved

HOME = "https://openalex.org/"


def openalex(cites, merged=None, page=3):
    """A route for a graph: each work's number, with those that it cites. `merged` maps an old number to its heir."""

    def work(number):
        return {
            "id": f"{HOME}W{number}",
            "doi": f"https://doi.org/10.5555/w{number}",
            "title": f"Study {number} of terns",
            "publication_year": 2000 + number % 20,
            "authorships": [{"author": {"display_name": f"A. Author{number}"}}],
            "referenced_works": [f"{HOME}W{each}" for each in cites[number]],
        }

    def answer(visit):
        if visit.path != "/works":
            number = int(visit.path.lower().rpartition("w")[2])
            if number in (merged or {}):
                return moved(f"/works/W{merged[number]}")
            return as_json(work(number)) if number in cites else Answer("<h1>Not Found</h1>", 404)
        kind, _, value = visit.query.get("filter", "openalex:W1").partition(":")
        asked = [int(each[1:]) for each in value.split("|")]
        assert len(asked) <= 100
        if kind == "openalex":
            found = [each for each in asked if each in cites]
            return as_json({"meta": {"count": len(found)}, "results": list(map(work, found))})
        found, start = [each for each in cites if asked[0] in cites[each]], int(visit.query["cursor"].strip("*") or 0)
        shown = found[start : start + page]
        meta = {"count": len(found), "next_cursor": str(start + page) if shown else None}
        return as_json({"meta": meta, "results": list(map(work, shown))})

    return {"*": answer}
