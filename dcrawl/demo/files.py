"""The harbour office's PDF, and a web archive's copies of its old site."""

import json

from dcrawl.demo.site import DemoReply, page

_OLD_SITE = "http://old-harbour.example/"
_OLD_PAGES = {
    "20040301120000": ("Mon, 01 Mar 2004", "The ferry runs twice a day, and not at all in January or February."),
    "20140301120000": ("Sat, 01 Mar 2014", "A second boat has been bought, so there is now a crossing every hour."),
}


def files() -> dict[str, DemoReply]:
    index = [["timestamp", "original", "statuscode"], *([moment, _OLD_SITE, "200"] for moment in _OLD_PAGES)]
    answers = {
        "/bylaws.pdf": DemoReply(
            pdf(
                "Harbour bylaws",
                "No vessel may pass five knots inside the breakwater.",
                "Nets are not to be dried on the north quay.",
            ),
            200,
            (("Content-Type", "application/pdf"),),
        ),
        "/cdx/search/cdx": DemoReply(json.dumps(index).encode()),
    }
    for moment, (day, text) in _OLD_PAGES.items():
        copy = page("The harbour", f"<p>{text}</p>")
        answers[f"/web/{moment}id_/{_OLD_SITE}"] = copy._replace(
            headers=(*copy.headers, ("Memento-Datetime", f"{day} 12:00:00 GMT"))
        )
    return answers


def pdf(title: str, *lines: str) -> bytes:
    """A PDF with one line of plain ASCII on each page."""
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(lines)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(lines)}/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        f"<</Title({title})/CreationDate(D:20260401)>>",
    ]
    for line in lines:
        drawing = f"BT /F 14 Tf 60 760 Td ({line}) Tj ET"
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(drawing)}>>stream\n{drawing}\nendstream")
    text, index = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        index += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer<</Size {len(objects) + 1}/Root 1 0 R/Info 4 0 R>>\nstartxref\n{len(text)}\n%%EOF\n"
    return f"{text}xref\n0 {len(objects) + 1}\n0000000000 65535 f \n{index}{trailer}".encode()
