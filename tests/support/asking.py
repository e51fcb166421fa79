"""Stand-ins for the search service and the model that `dcrawl ask` uses."""

import json
import re

from dcrawl.evidence.service_settings import NAMES

from .web import Answer, as_json, in_turn

QUESTION = "How often does the ferry run?"
KEY = "sk-model-0123456789"


def completion(value):
    return as_json({"choices": [{"message": {"content": value if isinstance(value, str) else json.dumps(value)}}]})


def quoting(*facts):
    """A scout that claims each sentence which has one of these words."""

    def scout(data):
        sentences = (
            (each["id"], text.strip())
            for each in data["passages"]
            for text in re.findall(r".+?(?:\.(?!\d)|$)", each["text"], re.M)
        )
        return [
            {"passage": n, "quote": text, "claim": text} for n, text in sentences if any(fact in text for fact in facts)
        ]

    return scout


def strict_evaluator(data):
    """It passes only a claim that stands in its quote."""
    verdicts = ("supports" if each["claim"] in each["quote"] else "unsupported" for each in data["claims"])
    return [
        {"id": n, "reason": "Compared.", "verdict": each, "contradicts": None} for n, each in enumerate(verdicts, 1)
    ]


def copying_writer(data):
    return [{"text": each["claim"], "claims": [each["n"]]} for each in data["claims"]]


class AskServices:
    def __init__(self, project, serve, origin=""):
        self.project, self._serve, self.origin = project, serve, origin
        for name in NAMES:
            project.env.pop(name, None)
        self.search, self.calls = serve({}), []
        project.env |= {f"XDG_{kind}_HOME": str(project.folder / kind.lower()) for kind in ("CACHE", "CONFIG")}
        project.env["SEARXNG_URL"] = self.search.url

    def results(self, *paths):
        urls = (path if "://" in path else self.origin + path for path in paths)
        return as_json(
            {"results": [{"url": url, "title": "A result", "content": "The ferry runs on snippets."} for url in urls]}
        )

    def finds(self, *answers):
        self.search.routes["/search"] = in_turn(*answers)

    def has_model(self, **replies):
        """Each reply goes by the list that the instructions ask for. It is that list, a text, or a function of the data."""
        self.replies = {
            "sub_questions": [{"question": QUESTION, "query": "ferry timetable"}],
            "queries": ["ferry pilot"],
            "claims": quoting("every forty minutes", "once an hour"),
            "reviews": strict_evaluator,
            "statements": copying_writer,
            "words": ["ready"],
            **replies,
        }

        def serve(visit):
            system, user = json.loads(visit.body)["messages"]
            name, data = re.search(r'as \{"(\w+)"', system["content"])[1], json.loads(user["content"])
            self.calls.append((name, data))
            reply = self.replies[name](data) if callable(self.replies[name]) else self.replies[name]
            return (
                reply if isinstance(reply, Answer) else completion({name: reply} if isinstance(reply, list) else reply)
            )

        self.model = self._serve({"/v1/chat/completions": serve, "/v1/models": as_json({"data": [{"id": "m"}]})})
        self.project.env |= {"OPENAI_BASE_URL": f"{self.model.url}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "m"}

    def ask(self, *more, expect=0, question=QUESTION):
        done = self.project.dcrawl("ask", question, "-o", "out", "--json", "--seconds", 3000, *more, expect=expect)
        result, self.told = json.loads(done.stdout), done.stderr
        self.report = (self.project.folder / result["markdown"]).read_text()
        files = (path.read_bytes() for path in self.project.folder.rglob("*") if path.is_file())
        self.everything = (done.stdout + done.stderr).encode() + b"".join(files)
        self.project.verify()
        return result

    def sent(self, name):
        return [data for each, data in self.calls if each == name]

    @property
    def searched(self):
        return [visit.query.get("q") or json.loads(visit.body)["query"] for visit in self.search.pages]

    @property
    def read(self):
        return list(self.project.by_path("documents"))
