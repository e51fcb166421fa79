"""What a verification found."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from dcrawl.store.manifests import KEY_VARIABLE

_MOST_PROBLEMS = 100
_NO_KEY = f"the signatures, because {KEY_VARIABLE} is not set"


@dataclass
class Verification:
    """What `verify` found wrong, what it could not check, and how much it did check."""

    problems: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    checked: Counter[str] = field(default_factory=Counter)
    problem_count: int = 0

    def problem(self, text: str) -> None:
        self.problem_count += 1
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(text)

    def count_signature(self, name: str, *, is_right: bool, has_key: bool) -> None:
        if not has_key:
            if _NO_KEY not in self.not_checked:
                self.not_checked.append(_NO_KEY)
        elif is_right:
            self.checked["signatures"] += 1
        else:
            self.problem(f"the signature of {name} is wrong: the file was changed, or the key is another one")

    def as_json(self) -> dict[str, Any]:
        checked = {name: self.checked[name] for name in ("runs", "files", "rows", "quotes", "signatures")}
        return {"ok": not self.problem_count, **vars(self), "checked": checked}
