"""The text and the language of a block of code in HTML."""

import re

from selectolax.lexbor import LexborNode

from dcrawl.extract.cleaning import visible

LINE_NUMBERS = frozenset(
    "linenos lineno linenodiv line-number linenumber line-numbers-rows react-syntax-highlighter-line-number lnt ln "
    "gutter hljs-ln-numbers blob-num rouge-gutter crayon-nums".split()
)
_TOKEN = re.compile(r'<span class="(?!ad"|ln")(?:[a-z][a-z0-9]?|pre|(?:hljs-(?!ln)|token )[\w -]+)">([^<]*)</span>')
_LINES = frozenset({"line", "code-line", "token-line", "cm-line", "ec-line"})
_LINE_TAGS = frozenset({"div", "p", "li", "tr"})
_UNSEEN = frozenset({"button", "script", "style", "svg", "template"})
_NOT_PLAIN = ", ".join(
    ["br", "sup", *_LINE_TAGS, *_UNSEEN, "[class*=line]", "[class*=ln]", "[class*=gutter]", "[style*=none]", "[hidden]"]
)
_TABLE_PARTS = frozenset({"table", "tbody", "tr"})
_UNSELECTABLE, _UNDISPLAYED = re.compile(r"user-select\s*:\s*none"), re.compile(r"display\s*:\s*none")
_LANGUAGE = re.compile(r"(?:^|\s)(?:language-|lang-|highlight-(?:source-)?|brush:\s*|sourceCode )([\w+#.-]{1,20})")
_EMPTY_LINES = re.compile(r"(?:[ \t]*\n)+")
_NO_LANGUAGE = frozenset({"default", "none", "auto", "plaintext", "undefined", "nohighlight"})


def without_highlighting(html: str) -> str:
    """Coloured code has an element for each token, and each costs the parser as much as a paragraph."""
    return "".join(_TOKEN.split(html)) if "<pre" in html else html


def stands_for_pre(code: LexborNode) -> bool:
    """Whether a `code` has several lines and is alone in its block, as forums and some blogs lay code out."""
    for each in (code.next, code.prev):
        if each is not None and each.is_text_node and not each.is_empty_text_node:
            return False
    first = code.first_child
    is_one_text = first is None or (first.is_text_node and first.next is None)
    return (not is_one_text and code.css_first("br") is not None) or code.text().strip().count("\n") > 1


def code_text(pre: LexborNode, dropped: frozenset[int] = frozenset()) -> str:
    """With every space, but without line numbers and buttons. `dropped` has the `mem_id`s of what else to leave out."""
    text = _by_lines(pre, dropped) if dropped or pre.css_first(_NOT_PLAIN) else pre.text()
    text = visible(text.replace("\xa0", " ").replace("\r", ""))
    return text[empty.end() if (empty := _EMPTY_LINES.match(text)) else 0 :].rstrip()


def _by_lines(pre: LexborNode, dropped: frozenset[int]) -> str:
    """A highlighter may end a line with an element, with a line end, or with both."""
    parts: list[str] = []
    pending: list[LexborNode | None] = [pre]  # None is the end of an element that is a line
    is_line_over = False
    while pending:
        if (node := pending.pop()) is None:
            is_line_over = not parts or not parts[-1].endswith("\n")
            continue
        tag = node.tag
        if tag in ("-text", "br"):
            text = node.text_content or "" if tag == "-text" else "\n"
            if tag == "br" and is_line_over and node.prev and node.prev.tag in _LINE_TAGS:
                text = "\n\n"  # The element has ended its own line.
            parts += ["\n" * (is_line_over and not text.startswith("\n")) + text] if text else []
            is_line_over &= not text
        elif node.is_element_node and tag not in _UNSEEN and node.mem_id not in dropped:
            classes = (node.attributes.get("class") or "").split()
            if node is not pre and tag != "code" and (not LINE_NUMBERS.isdisjoint(classes) or _is_not_copied(node)):
                continue
            if tag in _LINE_TAGS or not _LINES.isdisjoint(classes):
                if is_line_over or (parts and not parts[-1].endswith("\n") and tag in _LINE_TAGS):
                    parts.append("\n")
                is_line_over = False
                pending.append(None)
                if node.first_child is None and tag in _LINE_TAGS:
                    parts.append("\n")
            parts += "^" * (tag == "sup")
            pending += reversed(list(node.iter(include_text=tag not in _TABLE_PARTS)))
    return "".join(parts)


def _is_not_copied(node: LexborNode) -> bool:
    """Hidden text, or a line's number that only its style marks, as Hugo's are by default."""
    given = node.attributes
    style = given.get("style") or ""
    if _UNSELECTABLE.search(style):
        return node.text().strip().isdigit()
    return ("hidden" in given or bool(_UNDISPLAYED.search(style))) and "\n" not in node.text()


def code_language(pre: LexborNode) -> str:
    outer = pre.parent
    for node in (pre.last_child, pre, outer, outer and outer.parent):
        if node is None or not node.is_element_node:
            continue
        given = node.attributes
        named = given.get("data-language") or given.get("data-lang")
        found = _LANGUAGE.search(f"language-{named}" if named else given.get("class") or "")
        if found:
            return "" if found[1].lower() in _NO_LANGUAGE else found[1].lower()
    return ""
