"""The operations' messages name commands and options, which an agent knows as tools and arguments."""

import re

_TOOLS = {"show": "read", "why": "sql", "try": "try_job"} | {
    name: name for name in "fetch search sql status claim claims review withdraw gate report".split()
}
_OPTIONS = "question criterion contradicts by answer offset length since until language host source end-stopped-run"
_OPTION = re.compile(rf"(?<![\w-])--({_OPTIONS.replace(' ', '|')})(?![\w-])")
_PHRASES = {
    "`access.allow_private` allows those": "only the user can allow those, with --allow-private",
    "; --raw gives its bytes": "",
    "`dcrawl gate --submit`": "call `gate` with `submit`",
    "`dcrawl init research` shows one": "`plan` writes one",
    "`dcrawl why` says more": "`sql` on `blockers` and `urls` says more",
    "The blocker report says": "`blockers` says",
    "`dcrawl fetch JOB URL`": "`fetch`",
}


def in_tool_words(message: str) -> str:
    for phrase, instead in _PHRASES.items():
        message = message.replace(phrase, instead)
    message = re.sub(
        r"`dcrawl (\w+)[^`]*`", lambda found: f"`{_TOOLS[found[1]]}`" if found[1] in _TOOLS else found[0], message
    )
    return _OPTION.sub(lambda found: f"`{found[1].replace('-', '_')}`", message)
