"""What each blocker type, skip reason and flag means, and what a person can lawfully do about it."""

import re

from dcrawl.enums import BlockerType, Flag, SkipReason
from dcrawl.job.credentials import sends_key
from dcrawl.job.sources.api import ApiSource
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.files import FilesSource
from dcrawl.protocols.databases.addresses import is_database_url
from dcrawl.protocols.post_urls import NO_CAPTURE

_ADVICE = {
    BlockerType.ROBOTS: (
        "The site asks crawlers to stay out of this path. Look for an official API or data download, ask the operator "
        "for permission, or read the page yourself in a browser."
    ),
    BlockerType.ROBOTS_UNREACHABLE: (
        "Nothing may be fetched from a site until its robots.txt can be read. Check the address and your network, and "
        "run the job again later; if it lasts, tell the site's operator."
    ),
    BlockerType.LOGIN: (
        "The page is for signed-in users. If you have an account and its terms allow it, sign in and export the data "
        "yourself, or ask the owner for a copy or for API access."
    ),
    BlockerType.PAYWALL: (
        "The content is sold. Use a subscription or a library's access, look for an open copy from the author, or ask "
        "the publisher for a text-mining licence."
    ),
    BlockerType.CAPTCHA: (
        "The site admits only people. Open the page yourself, use an official API or download, or ask the operator to "
        "admit your crawler; set `contact` so that they can recognise it."
    ),
    BlockerType.CONSENT: (
        "The site shows the page only after a choice about cookies or terms, which dcrawl never makes for you. Read it "
        "yourself in a browser, use the site's feed or API, or ask the operator for access."
    ),
    BlockerType.FORBIDDEN: (
        "The server refused the request. Check that the page is public and the address right, then ask the operator "
        "for access, or look in a public web archive."
    ),
    BlockerType.GEO: (
        "The page is withheld in your region or on legal grounds. Ask the publisher for a copy, or look for the same "
        "data from a source that is open to you."
    ),
    BlockerType.RATE_LIMITED: (
        "The host wants fewer requests. Raise its delay under `politeness.hosts` and run the job again later, or ask "
        "the operator for a higher quota or a bulk download."
    ),
    BlockerType.NOT_FOUND: (
        "The page does not exist there. Check the link, search the site for its new address, or look in a public web "
        "archive such as the Wayback Machine."
    ),
    BlockerType.SERVER_ERROR: "The server failed. The next pass tries again; if it lasts, tell the site's operator.",
    BlockerType.NETWORK: (
        "No reply came. Check the address, your network and any proxy, or raise `politeness.timeout`; the next pass "
        "tries again."
    ),
    BlockerType.TLS: (
        "The connection could not be trusted. Tell the site's operator. If the issuer is unknown, the server may leave "
        "out its intermediate certificate, which browsers fetch by themselves. If you trust that issuer, save its "
        "certificate from a browser's certificate viewer, as PEM or DER, and name that file in SSL_CERT_FILE. One PEM "
        "file may hold several."
    ),
    BlockerType.REDIRECT_LOOP: (
        "The redirects lead to no page. Open the address in a browser to see where it should lead, and put that in the "
        "job, or tell the site's operator."
    ),
    BlockerType.TRUNCATED: (
        "The reply or listing broke off; what came is in the WARC. The next pass tries again. For a slow server, raise "
        "`politeness.timeout`; for a listing that a service caps, ask for less at a time with `each`."
    ),
    BlockerType.TOO_LARGE: "Raise `limits.max_body_bytes`, or download the file by itself.",
    BlockerType.NEEDS_BROWSER: (
        "The content is made by JavaScript. If dcrawl found no browser, install Chromium (`apt install chromium` or "
        "`playwright install chromium`), or name one in DCRAWL_CHROMIUM. Otherwise look for the site's API, feed or "
        "sitemap. `render: never` keeps the page as it was served."
    ),
    BlockerType.ENCRYPTED: "The file needs a password. Ask its owner for that, or for an open copy.",
    BlockerType.MALFORMED: (
        "The reply was not what it claimed to be. Look at it in the WARC or a browser, check the job's address and "
        "paths (`dcrawl probe URL` suggests them), and tell the site's operator if it is wrong."
    ),
    BlockerType.API_ERROR: "The service reported an error. Check the request against its documentation.",
    BlockerType.STALLED: "The listing stopped advancing. Ask for a narrower range, or tell the service's operator.",
    BlockerType.PROCESSING_ERROR: (
        "The fault is on the collecting side. Check the job's selectors and expressions, or raise "
        "`limits.max_parse_seconds`; any reply that came is in the WARC."
    ),
}
DATABASE_ADVICE = {
    BlockerType.LOGIN: "Check the user name and password in `url`, and that the account may connect from this machine.",
    BlockerType.FORBIDDEN: (
        "The query may only read. If it does, ask the database's owner for the right to select from its tables, or "
        "to read its file."
    ),
    BlockerType.NOT_FOUND: "Check the database's name in `url`. An SQLite file is looked for beside the job file.",
    BlockerType.NETWORK: "Check the host and port in `url`, and that the server is running; the next pass tries again.",
    BlockerType.TLS: "Check the TLS options in `url` against the server's certificate, or tell the database's owner.",
    BlockerType.SERVER_ERROR: "The next pass tries again; if it lasts, tell the database's owner.",
    BlockerType.API_ERROR: "The database refused the query or an option of `url`. Try both in its own client.",
    BlockerType.STALLED: "Raise the source's `timeout`, or ask for less at a time with `each`.",
    BlockerType.TRUNCATED: "Nothing was deleted. Raise the limit that cut it, or ask for less at a time with `each`.",
    BlockerType.TOO_LARGE: "Raise `limits.max_body_bytes`, select fewer columns, or divide the query with `each`.",
    BlockerType.MALFORMED: "Check that `key` names columns of the result, and that `url` names a sound database.",
}
_FILE_ADVICE = {
    BlockerType.NOT_FOUND: (
        "Check `paths`, which start at the job file's folder, and that the disk is mounted. Nothing in a missing or "
        "empty folder is deleted; if its files are really gone, make the folder and put any file in it."
    ),
    BlockerType.FORBIDDEN: "Check that you may read it, and that it is not in `output`. Nothing in it was deleted.",
    BlockerType.REDIRECT_LOOP: "Mend or remove the symbolic link.",
    BlockerType.TRUNCATED: "Run the job again once nothing writes to the file.",
    BlockerType.TOO_LARGE: "Raise `limits.max_body_bytes`, or divide the file.",
    BlockerType.ENCRYPTED: "Save a copy without the password, if you have that, or ask the file's owner for one.",
    BlockerType.MALFORMED: "Open the file in its own program and save it again, or get another copy.",
    BlockerType.PROCESSING_ERROR: "Check the disk and the file, or raise `limits.max_parse_seconds`.",
}
_PROXY_FAULT = re.compile(r"(?:robots\.txt could not be read in \d+ attempts?: )?(the proxy \w+://.*)")
_PROXY_ADVICE = (
    "The request did not get past your proxy, so the site may be fine. Check the address and password in http_proxy "
    "and https_proxy, and that the proxy may reach this host; or name the host in no_proxy."
)
_ASKS_FOR_TOKEN = re.compile(r"(?i)www-authenticate: bearer")
_TOKEN_ADVICE = {
    BlockerType.LOGIN: (
        "The service wants a key or token, or refused the one that it got. Check that the one in `headers` or `params` "
        "is right and has not expired. An API's `auth` renews OAuth 2 tokens by itself; there, check `token_url`, the "
        "client's id and secret, and `scope`."
    ),
    BlockerType.FORBIDDEN: (
        "The service refused the request. Check that the key or token has not expired and has the scope or rights for "
        "this address, or ask the operator for access."
    ),
}
_POST_ADVICE = (
    "The platform has no open API, so its live site is never asked. Look for the same words on its author's own site "
    "or on an open platform. A copy that you save yourself can be read by a `files` source, but proves no origin."
)
SKIP_MEANINGS = {
    SkipReason.OFF_SITE: "The source does not name its host. Add that host to `urls`, or set `follow_external`.",
    SkipReason.TOO_DEEP: "It is more links from a seed than `max_depth` allows.",
    SkipReason.EXCLUDED: "It matches `deny` or nothing in `allow`, or the job no longer makes this request.",
    SkipReason.NOFOLLOW: "Every link to it asks not to be followed. List it in `urls` if you want it.",
    SkipReason.TRAP: "It seems part of an endless calendar or mix of filters. `urls` and `next_page` override this.",
    SkipReason.PRIVATE_ADDRESS: "Its host has a private address. Name it in `urls`, or set `access.allow_private`.",
    SkipReason.OPT_OUT: "Its publisher opted out, and `access.opt_outs` is `skip`.",
    SkipReason.INVALID_URL: "It is not a usable http or https address.",
    SkipReason.NOT_ARCHIVED: "The archive has no copy of it.",
    SkipReason.REDACTED: "It was removed from the collection for good.",
    SkipReason.HIDDEN: "It is a hidden, lock or system file or folder, which `paths` must name, or an output folder.",
    SkipReason.NOT_A_FILE: "It is a pipe, socket or device, or a link to a folder that is above it or already listed.",
}
FLAG_MEANINGS = {
    Flag.SOFT_404: "A likely soft 404: it repeats a page in a directory above it, so its links were not followed.",
    Flag.NO_TEXT: "It is archived, but it has no text or is of a type whose text dcrawl does not read.",
    Flag.BAD_ENCODING: "Its text may be garbled: bytes did not fit its encoding, or that had to be guessed.",
    Flag.REDACTED: "The server echoed a secret, which was masked.",
    Flag.INVALID_VALUE: "A field's value did not fit its type or was ambiguous, and is null; `data` has what came.",
    Flag.NO_KEY: "Its `key` field was empty, so its content hash is its key.",
    Flag.REPAIRED: "Its XML or its entry had to be mended, or its text may be garbled; the WARC has it as it came.",
    Flag.NO_TEXT_LAYER: "It is a picture, or has scanned pages. `extract.ocr` reads them, with Tesseract.",
    Flag.UNUSABLE_TEXT: "Pages whose fonts have no Unicode map are left out of its text. `extract.ocr` reads them.",
    Flag.OCR: "Some or all of its text was read from pictures, and may have mistakes.",
    Flag.TEXT_UNCERTAIN: "Much visible prose was left out of its text, or a part could not be read faithfully.",
    Flag.TRUNCATED: "The archive holds only its start.",
    Flag.BAD_DIGEST: "Its bytes do not match the digest that the archive gave for them.",
    Flag.PARTLY_RENDERED: "In a browser, it did not get all its own scripts or data, or its `actions` did not finish.",
    Flag.NOINDEX: "It asks search engines not to list it, as login, history and search pages often do.",
    Flag.WALL: "It looks like a login, paywall, challenge, consent or error page, and `walls: keep` kept it.",
    Flag.REKEYED: "The job gave its source a `key`: it ends a row that had none, or continues one under its key.",
}


def proxy_fault(evidence: str) -> str | None:
    """The part of a blocker's evidence that blames the user's proxy, if any does."""
    found = _PROXY_FAULT.match(evidence)
    return found[1] if found else None


def advice_for(kind: BlockerType, url: str = "", evidence: str = "", source: Source | None = None) -> str:
    if is_database_url(url) and kind in DATABASE_ADVICE:
        return DATABASE_ADVICE[kind]
    if isinstance(source, FilesSource) and "#line=" in url:
        return "Mend the entry that starts at that line, or export it again. The file's other entries were read."
    if isinstance(source, FilesSource) and kind in _FILE_ADVICE:
        return _FILE_ADVICE[kind]
    if evidence.startswith(NO_CAPTURE):
        return _POST_ADVICE
    if proxy_fault(evidence):
        return _PROXY_ADVICE
    is_api_login = isinstance(source, ApiSource) and kind is BlockerType.LOGIN
    is_about_token = is_api_login or (source and sends_key(source)) or _ASKS_FOR_TOKEN.search(evidence)
    return _TOKEN_ADVICE[kind] if kind in _TOKEN_ADVICE and is_about_token else _ADVICE[kind]
