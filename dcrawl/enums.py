"""The closed sets of words that appear in outputs."""

from enum import StrEnum, auto


class RunOutcome(StrEnum):
    """How a run or a source ended."""

    COMPLETE = auto()
    PARTIAL = auto()
    FAILED = auto()

    @property
    def exit_code(self) -> int:
        return {self.COMPLETE: 0, self.PARTIAL: 3, self.FAILED: 1}[self]


class UrlOutcome(StrEnum):
    """What became of a URL."""

    FETCHED = auto()
    UNCHANGED = auto()
    REDIRECTED = auto()
    BLOCKED = auto()
    SKIPPED = auto()


class BlockerType(StrEnum):
    """Why a URL could not be had."""

    ROBOTS = auto()
    ROBOTS_UNREACHABLE = auto()
    LOGIN = auto()
    PAYWALL = auto()
    CAPTCHA = auto()
    CONSENT = auto()
    FORBIDDEN = auto()
    GEO = auto()
    RATE_LIMITED = auto()
    NOT_FOUND = auto()
    SERVER_ERROR = auto()
    NETWORK = auto()
    TLS = auto()
    REDIRECT_LOOP = auto()
    TRUNCATED = auto()
    TOO_LARGE = auto()
    NEEDS_BROWSER = auto()
    ENCRYPTED = auto()
    MALFORMED = auto()
    API_ERROR = auto()
    STALLED = auto()
    PROCESSING_ERROR = auto()


class SkipReason(StrEnum):
    """Why a URL was not wanted."""

    OFF_SITE = auto()
    TOO_DEEP = auto()
    EXCLUDED = auto()
    NOFOLLOW = auto()
    TRAP = auto()
    PRIVATE_ADDRESS = auto()
    OPT_OUT = auto()
    INVALID_URL = auto()
    NOT_ARCHIVED = auto()
    REDACTED = auto()
    HIDDEN = auto()
    NOT_A_FILE = auto()


class Change(StrEnum):
    """How a row differs from the version before it."""

    NEW = auto()
    CHANGED = auto()
    REREAD = auto()  # The source is as it was, and dcrawl or the job reads it otherwise.
    DELETED = auto()


class DuplicateKind(StrEnum):
    """How closely a document repeats another."""

    EXACT = auto()
    NEAR = auto()


class Flag(StrEnum):
    """A warning about a row."""

    SOFT_404 = auto()
    NO_TEXT = auto()
    BAD_ENCODING = auto()
    REDACTED = auto()
    INVALID_VALUE = auto()
    NO_KEY = auto()
    REPAIRED = auto()
    NO_TEXT_LAYER = auto()
    UNUSABLE_TEXT = auto()
    OCR = auto()
    TEXT_UNCERTAIN = auto()
    TRUNCATED = auto()
    BAD_DIGEST = auto()
    PARTLY_RENDERED = auto()
    REKEYED = auto()
    NOINDEX = auto()
    WALL = auto()


class SourceType(StrEnum):
    """The ledger's kinds of source."""

    PRIMARY = auto()
    OFFICIAL = auto()
    DATASET = auto()
    CODE = auto()
    PDF = auto()
    PAPER = auto()
    FILING = auto()
    SECONDARY = auto()
    COMMUNITY = auto()
    UNKNOWN = auto()


class AccessMethod(StrEnum):
    """The ledger's ways of reading a source."""

    SEARCH = auto()
    FETCH = auto()
    PLAYWRIGHT = auto()
    PUBLIC_FILE = auto()
    PUBLIC_API = auto()
    SCREENSHOT = auto()
    MANUAL_NEEDED = auto()


class RobotsStatus(StrEnum):
    """The ledger's word for what robots.txt said."""

    ALLOWED = auto()
    DISALLOWED = auto()
    UNKNOWN = auto()
    NOT_CHECKED = auto()
    NOT_APPLICABLE = auto()


class FieldType(StrEnum):
    """The type of a column."""

    STRING = auto()
    INT = auto()
    FLOAT = auto()
    BOOL = auto()
    DATE = auto()
    TIMESTAMP = auto()
    LIST = auto()
    JSON = auto()
    URL = auto()
