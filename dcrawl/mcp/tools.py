"""What the groups of tools share: the root, the user's permissions, and finding a collection by its name."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

from mcp.types import ToolAnnotations
from pydantic import Field

from dcrawl.api.workspace import background
from dcrawl.api.workspace.agent_jobs import AgentJobs
from dcrawl.api.workspace.library import LibraryEntry, entry_at, library
from dcrawl.api.workspace.permissions import Permissions
from dcrawl.api.workspace.root import Root, in_turn
from dcrawl.errors import FolderHeld, UsageError

FIRST_NAME = "pages"
Collection = Annotated[
    str | None, Field(description="A collection's name, such as `viaduct`. It may be left out while there is only one.")
]
_Method = TypeVar("_Method", bound=Callable[..., Any])


def tool(
    *, reads_only: bool = False, asks_the_web: bool = False, replaces: bool = False
) -> Callable[[_Method], _Method]:
    """Mark a method as a tool. Its docstring is the description that an agent reads."""

    def mark(method: _Method) -> _Method:
        hints = ToolAnnotations(read_only_hint=reads_only, destructive_hint=replaces, open_world_hint=asks_the_web)
        vars(method)["hints"] = hints
        return method

    return mark


class Tools:
    """A group of tools. Each call has a thread of its own."""

    def __init__(self, root: Root, permissions: Permissions) -> None:
        self._root, self._permissions, self._jobs = root, permissions, AgentJobs(root, permissions)

    def offered(self) -> Iterator[tuple[Callable[..., Any], ToolAnnotations]]:
        marked = ((name, each) for name, each in vars(type(self)).items() if hasattr(each, "hints"))
        return ((getattr(self, name), each.hints) for name, each in marked)

    def _entry(self, name: str | None) -> LibraryEntry:
        if name and name.strip():
            return entry_at(self._root, name.strip())
        if len(entries := library(self._root)) > 1:
            raise UsageError(f"say which `collection`; {self._choices()}")
        return entries[0] if entries else entry_at(self._root, FIRST_NAME)

    def _folder(self, name: str | None) -> Path:
        """That of a collection that exists."""
        if (entry := self._entry(name)).exists:
            return entry.folder
        if entry.job_file:
            raise UsageError(f'"{entry.name}" has a job, but no page yet; use `fetch` or `run` first')
        raise UsageError(f'there is no collection "{entry.name}"; {self._choices()}')

    @contextmanager
    def _writing(self, folder: Path) -> Iterator[None]:
        """Short writes wait for each other. None waits for a run."""
        with in_turn(folder, "writing"):
            if (run := background.poll(folder)) and run.is_going:
                name = self._root.name_of(folder)
                raise FolderHeld(f'a run of "{name}" is going; poll `status` until it ends, or use another collection')
            yield

    def _choices(self) -> str:
        names = [entry.name for entry in library(self._root)]
        return f"choose from {', '.join(names[:30])}" if names else "`plan` or `fetch` makes one"
