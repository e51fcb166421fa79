"""The rows of `urls` and `blockers`, from the WARC's exchanges, the ledger, and the queue if the state still has it."""

from collections import Counter
from collections.abc import Iterator
from urllib.parse import urlsplit

from dcrawl.audit.advice import advice_for
from dcrawl.audit.ledger import anchor
from dcrawl.enums import BlockerType, SkipReason, UrlOutcome
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Row
from dcrawl.protocols.optouts import TDM_PATH
from dcrawl.protocols.urls import key_of, resolve
from dcrawl.recovery.rows.exchanges import FirstRecord
from dcrawl.recovery.rows.remains import Remains
from dcrawl.recovery.rows.statements import place_in, time_in
from dcrawl.recovery.rows.stock import VISITS, name_of, subject_of
from dcrawl.recovery.rows.turns import Turns
from dcrawl.store.state.frontier import COLUMNS, EntryState, Frontier, entry_from
from dcrawl.store.warc.bodies import Place
from dcrawl.tables import BLOCKERS, LEDGER, URLS

URL_COUNTS = [outcome.value for outcome in UrlOutcome]
UNSURE = "is_unsure"  # in a guess: whether another source may have asked
_COMMON = ("run_id", "source", "pass", "input")


def list_visits(remains: Remains, run_id: str) -> None:
    """Note what a run asked for. Whether a guess gave rows, or was blocked, is not known yet."""
    stock, passes = remains.stock, remains.past.passes(run_id)
    for row in stock.of_run(URLS.name, run_id):
        stock.add(VISITS, row, is_new=False)
    if not passes or not _may_lack_urls(remains, run_id):
        return
    known, turns = {_place_of(row) for row in stock.of_run(URLS.name, run_id)}, Turns(remains, run_id)
    for exchange, attempts in _last_attempts(remains, run_id):
        named = [name for name in stock.sources_of(anchor(*exchange.place), run_id) if name in passes]
        source, is_sure = turns.source_of(exchange, named)
        target = resolve(exchange.location, exchange.url, keep_noise=True) if exchange.location else None
        row = dict.fromkeys(URLS.types) | exchange.place._asdict() | {"url": exchange.url, "attempts": attempts}
        row |= {"run_id": run_id, "source": source, "pass": passes[source], UNSURE: not is_sure}
        row |= {"input": stock.input_of(exchange.url, run_id, source)}
        row |= {"status": exchange.status, "fetched_at": exchange.moment, "outcome": UrlOutcome.FETCHED}
        if target and 300 <= (exchange.status or 0) < 400:
            row |= {"outcome": UrlOutcome.REDIRECTED, "redirect_to": target.url}
        if exchange.place not in known:
            stock.add(VISITS, row)


def requested_url(remains: Remains, url: str, run_id: str) -> str:
    """That whose redirects led to a URL."""
    for _ in range(20):
        own = remains.stock.at(url, run_id, VISITS)
        earlier = remains.stock.at(own[0]["found_on"], run_id, VISITS) if own and own[0]["found_on"] else []
        if own and own[0]["depth"] is None:  # A guess does not say where it was found.
            earlier = _redirect_before(remains, own[0])
        if not (source := next((row for row in earlier if row["redirect_to"] == url), None)):
            break
        url = source["url"]
    return url


def rebuild_blockers(remains: Remains, run_id: str) -> None:
    stock = remains.stock
    for statement in stock.of_run(LEDGER.name, run_id):
        if statement["row_table"] == BLOCKERS.name and not stock.get(BLOCKERS.name, subject_of(statement) or ""):
            outcome, _, detail = statement["notes"].partition(" fallback_result=")[2].partition(" (")
            own = {"url": statement["source_url"], "evidence": statement["evidence"], "blocked_at": time_in(statement)}
            own |= {"fallback": f"{outcome}: {detail[:-1]}" if outcome else None} | place_in(statement)._asdict()
            kind = statement["notes"].split()[1].removeprefix("reason=")
            _add_blocker(remains, {name: statement[name] for name in _COMMON} | own, kind)
    for visit in stock.of_run(URLS.name, run_id) if run_id in remains.broken_runs[LEDGER.name] else ():
        is_lacking = visit["outcome"] == UrlOutcome.BLOCKED and not stock.get(BLOCKERS.name, name_of(VISITS, visit))
        if is_lacking and not remains.redactions.covers(visit["url"]):
            blocked_at = visit["fetched_at"] or remains.past.started_at(run_id)
            _add_blocker(remains, visit | {"blocked_at": blocked_at}, visit["reason"])
            remains.lose("cells", BLOCKERS.name, "came back without `evidence`", None, visit["url"])


def rebuild_urls(remains: Remains, run_id: str) -> None:
    if not _may_lack_urls(remains, run_id):
        return
    stock, queues = remains.stock, _queues(remains, run_id)
    is_uncounted = run_id not in remains.broken_runs[URLS.name] and remains.past.stated_count(run_id) is None
    blocked = (_blocked(remains, row) for row in stock.of_run(BLOCKERS.name, run_id))
    answered = (_answered(remains, row, needs_rows=is_uncounted) for row in stock.rebuilt(VISITS, run_id))
    for row in (row for rows in (blocked, answered, _skipped(remains, run_id, queues)) for row in rows if row):
        if stock.get(URLS.name, name_of(URLS.name, row)):
            continue
        entry = queues[row["source"]].find(key_of(row["url"])) if row["source"] in queues else None
        row |= {"depth": entry.depth, "found_on": entry.found_on, "input": entry.input} if entry else {}
        remains.add(URLS.name, row)
        lacks = ["`depth` and `found_on`"] * (row.get("depth") is None) + ["`elapsed_ms`"] * bool(row["warc_file"])
        lacks += ["a certain `source`"] * bool(row.get(UNSURE))
        if lacks:
            remains.lose("cells", URLS.name, f"came back without {', '.join(reversed(lacks))}", None, row["url"])


def _may_lack_urls(remains: Remains, run_id: str) -> bool:
    if run_id not in remains.suspect(URLS.name):
        return False
    stated = remains.past.stated_count(run_id, *URL_COUNTS)
    is_counted = stated is not None and remains.past.has_ended(run_id)
    return not is_counted or remains.stock.count([URLS.name], run_id) < (stated or 0)


def _last_attempts(remains: Remains, run_id: str) -> Iterator[tuple[FirstRecord, int]]:
    """Each answer, and the last failure of a URL that got none. A listing may get many answers from one URL."""
    failed, failures = dict[str, FirstRecord](), Counter[str]()
    is_rendered = any(each.type == "conversion" for each in remains.exchanges.of_run(run_id))
    for each in remains.exchanges.of_run(run_id):
        is_policy = urlsplit(each.url).path in ("/robots.txt", TDM_PATH)
        may_be_subrequest = is_policy or (is_rendered and not each.location)
        if each.type == "conversion" or (may_be_subrequest and not remains.stock.tables_with(each.url, run_id)):
            continue
        if each.is_answer:
            failed.pop(each.url, None)
            yield each, failures.pop(each.url, 0) + 1
        else:
            failed[each.url] = each
            failures[each.url] += 1
    yield from ((each, failures[url]) for url, each in failed.items())


def _redirect_before(remains: Remains, visit: Row) -> list[Row]:
    earlier = remains.exchanges.redirects_before(_place_of(visit), visit["run_id"])
    return [row for each in earlier for row in remains.stock.at(each.url, visit["run_id"], VISITS)]


def _place_of(row: Row) -> Place:
    return Place(row["warc_file"], row["warc_offset"])


def _add_blocker(remains: Remains, row: Row, kind: str) -> None:
    run_id, url = row["run_id"], row["url"]
    visit = remains.stock.get(VISITS, name_of(VISITS, row)) or {"attempts": int(bool(row["warc_file"]))}
    advice = advice_for(
        BlockerType(kind), url, row.get("evidence") or "", remains.past.sources(run_id).get(row["source"])
    )
    if visit.get("depth") is None:
        remains.lose("cells", BLOCKERS.name, "came back without `found_on`", None, url)
    picture = f"runs/{run_id}/screenshots/{text_hash(row['source'] + ' ' + url)[:24]}.png"
    own = {"type": kind, "advice": advice, "screenshot": picture if picture in remains.damage.files else None}
    remains.add(BLOCKERS.name, row | own | {name: visit.get(name) for name in ("status", "attempts", "found_on")})


def _blocked(remains: Remains, blocker: Row) -> Row:
    visit = remains.stock.get(VISITS, name_of(VISITS, blocker)) or {}
    own = {"outcome": UrlOutcome.BLOCKED, "reason": blocker["type"]}
    return visit | {name: blocker[name] for name in URLS.types.keys() & blocker.keys()} | own


def _answered(remains: Remains, visit: Row, *, needs_rows: bool) -> Row | None:
    """None for a failure that was no blocker, such as that of a guess at a sitemap."""
    exchange = remains.exchanges.at(_place_of(visit))
    has_rows = bool(remains.stock.tables_with(visit["url"], visit["run_id"]) - {VISITS, URLS.name, BLOCKERS.name})
    if exchange is None or (needs_rows and not has_rows):
        return None
    if visit["redirect_to"]:
        return visit
    if not exchange.is_answer:
        return visit if has_rows else None
    return visit | {"outcome": UrlOutcome.FETCHED if has_rows or visit["pass"] == 1 else UrlOutcome.UNCHANGED}


def _queues(remains: Remains, run_id: str) -> dict[str, Frontier]:
    """Of the sources whose present pass is the one that this run worked on."""
    sources, passes = remains.state.runs.sources(), remains.past.passes(run_id)
    current = (
        [] if remains.damage.state.fault else [name for name, n in passes.items() if sources[name].pass_number == n]
    )
    return {name: Frontier(remains.state.db, sources[name].id, is_counted=False) for name in current}


def _skipped(remains: Remains, run_id: str, queues: dict[str, Frontier]) -> Iterator[Row]:
    """Those of the queue that no row of the pass has."""
    sources, passes = remains.state.runs.sources(), remains.past.passes(run_id)
    for name in queues:
        others = {each for each in remains.past.ids if remains.past.passes(each).get(name) == passes[name]} - {run_id}
        rows = remains.sound_rows(URLS.name, ("source", "url"), others)
        reported = {row["url"] for row in rows if row["source"] == name}
        sql = f"SELECT {COLUMNS} FROM frontier WHERE source = ? AND reason IS NOT NULL AND state IN (?, ?)"
        for entry in map(
            entry_from, remains.state.db.execute(sql, sources[name].id, EntryState.SKIPPED, EntryState.DONE)
        ):
            rows_here = remains.stock.at(entry.url, run_id, URLS.name)
            has_row = entry.url in reported or any(row["source"] == name for row in rows_here)
            if entry.reason in [*SkipReason] and (entry.reported or entry.state is EntryState.DONE) and not has_row:
                own = {
                    name: getattr(entry, name) for name in ("url", "reason", "attempts", "depth", "found_on", "input")
                }
                own |= {"outcome": UrlOutcome.SKIPPED, "run_id": run_id, "source": name, "pass": passes[name]}
                yield dict.fromkeys(URLS.types) | own
