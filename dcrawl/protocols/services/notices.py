"""The notices that PHP prints before or after a reply's data."""

import re

_LEVEL = rb"(?:PHP )?(?:Warning|Notice|Deprecated|Strict Standards)"  # After a fatal error the data is not whole.
_NOTICE = re.compile(
    rb"(?:\s|<br ?/?>)*+(?:"
    rb"<b>%b</b>:.{0,4000}? on line <b>\d+</b>"
    rb"|%b:.{0,4000}? on line \d+"
    rb"|<font size='1'><table class='xdebug-error xe-(?:warning|notice|deprecated).{0,20000}?</table></font>"
    rb")(?:\s|<br ?/?>)*+" % (_LEVEL, _LEVEL),
    re.DOTALL,
)
_ENDING = re.compile(rb"(?: on line (?:<b>)?\d+(?:</b>)?|</table></font>)(?:\s|<br ?/?>)*+\Z")
_BREAK = re.compile(rb"<br ?/?>|\n")
_TAIL = 16384  # bytes in which notices that follow the data are looked for


def without_notices(body: bytes) -> tuple[bytes, bool]:
    """Also says whether there were any. A reply that has nothing else is left as it is, to be shown."""
    start, end = 0, len(body)
    while notice := _NOTICE.match(body, start):
        start = notice.end()
    if start == end:
        return body, False
    if _ENDING.search(body, max(end - 200, start)):
        # From the right, so that words of the data are never taken for the start of a notice.
        for gap in reversed(list(_BREAK.finditer(body, max(end - _TAIL, start)))):
            notice = _NOTICE.match(body, gap.start(), end)
            if (notice and notice.end() == end) or gap.end() == end < len(body):
                end = gap.start()
    return body[start:end], (start, end) != (0, len(body))
