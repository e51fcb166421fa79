"""What workers fetch, reserve and commit, on a real PostgreSQL."""

import functools
import random
import threading
from datetime import UTC, datetime

import pytest
from cluster import test_state
from support.bare_worker import SHIFT, BareWorker, in_loop, open_shift
from support.pages import words
from support.project import wait_until
from unit.store.state.test_state_tables import AWKWARD, frontier_of, link

from dcrawl.cluster.membership import Membership, WorkerReport
from dcrawl.cluster.postgres import Lost
from dcrawl.enums import SkipReason
from dcrawl.errors import StoreError
from dcrawl.extract.minhash import minhash
from dcrawl.items import Capture, Document, Role
from dcrawl.spooling.body import Body
from dcrawl.store.state.dedup_index import Indexed, Standing, TextSource, standing_of
from dcrawl.store.state.frontier import EntryState
from dcrawl.store.state.interface import Compared, ComparedText
from dcrawl.store.state.versions import Version, lineage_of
from dcrawl.store.store import Store
from dcrawl.store.tables.rows import encode_row
from dcrawl.store.warc.reading import read_record
from dcrawl.store.warc.writing import WarcRecord
from dcrawl.tables import URLS

home, connect = test_state.home, test_state.connect


@pytest.fixture
def driver(connect):
    open_shift((writer := connect()).db)
    return writer


@pytest.fixture
def hire(driver, postgres):
    hired = []

    def worker(**keys):
        hired.append(BareWorker(postgres.url, driver.db.schema, driver.folder.root, driver.run, **keys))
        return hired[-1]

    yield worker
    for each in hired:
        each.close()


def looped(test):
    return functools.wraps(test)(lambda **fixtures: in_loop(functools.partial(test, **fixtures)))


def seed(driver, *names, **keys):
    frontier_of(driver, **keys).add([link(name, Role.LISTED, host=name) for name in names])
    driver.checkpoint()


def text_of(name, text, standing=Standing.PLAIN):
    identity = "s", "document", name
    return Compared({identity}, ComparedText(minhash(text), lineage_of(identity), TextSource(), standing))


def store_text(worker, reserved):
    text = reserved.compared.text
    worker.state.dedup_index.add(text.lineage, Indexed(f"{text.lineage}-1", text.minhash))
    worker.reservations.release(reserved)


def records(*keys):
    return Compared({("s", "record", key) for key in keys})


def test_in_any_order_of_commits_a_url_is_settled_once_at_the_depth_of_its_shortest_path(driver, hire):
    for number in range(6):
        dice, names = random.Random(number), [str(n) for n in range(14)]
        web = {name: [(dice.choice(names), dice.random() < 0.85) for _ in range(3)] for name in names}
        moved = {name: dice.choice(names) for name in dice.sample(names[1:], 3)}
        frontier_of(driver).begin_pass(keep_pending=False)
        seed(driver, "0", max_depth=3)
        workers, read = [hire(max_depth=3), hire(max_depth=3)], []
        while any(each.store.db.has_unsent for each in workers) or frontier_of(driver).pending:
            name = dice.choice(names)
            worker = workers[int(name) % 2]
            worker.take(name)
            if entry := worker.frontier.peek(name):
                worker.frontier.lease(entry)
                if name not in moved:
                    read.append(name)
                    links = [link(to, skip=None if ok else SkipReason.NOFOLLOW, host=to) for to, ok in web[name]]
                    worker.frontier.add(links, entry)
                if name not in moved or not worker.frontier.redirect(entry, link(moved[name], host=moved[name]), {}):
                    worker.frontier.settle(entry)
            if dice.random() < 0.2:
                worker.commit()
        depths = {"0": 0}
        for _ in names:
            for name, depth in list(depths.items()):
                steps = [(moved[name], depth)] if name in moved else [(to, depth + 1) for to, ok in web[name] if ok]
                depths |= {to: new for to, new in steps if new < depths.get(to, 4)}
        expected = {name: depth for name, depth in depths.items() if name not in moved}
        assert sorted(read) == sorted(expected)
        assert {name: frontier_of(driver).find(name).depth for name in read} == expected
        for each in workers:
            each.close()


def test_a_worker_sees_its_own_changes_at_once_and_the_others_after_its_commit(driver, hire):
    one, other = hire(), hire()
    versions = {("s", "record", f"p/-{text}"): Version(n, "digest", 1) for n, text in enumerate(AWKWARD)}
    for worker in (one, other):
        worker.state.source_state(1).add_fingerprints([7])
    one.state.versions.save(versions)
    one.state.source_state(1).save_values({text: text for text in AWKWARD})
    one.frontier.add([link(text, Role.LISTED) for text in AWKWARD])
    assert {key: one.state.versions.current(key) for key in versions} == versions
    assert not any(map(other.state.versions.current, versions))
    assert len(one.state.versions.children("s", "p")) == len(AWKWARD)  # which commits
    other.commit()
    other.take("h")
    assert {key: other.state.versions.current(key) for key in versions} == versions
    assert list(map(other.state.source_state(1).value, AWKWARD)) == AWKWARD
    assert other.state.source_state(1).seen([7, 8]) == {7: 2}
    for text in AWKWARD:
        assert other.frontier.peek("h").key == text
        other.frontier.settle(other.frontier.peek("h"))


def test_a_link_that_waits_in_a_workers_memory_becomes_the_seed_that_the_driver_queues_later(driver, hire):
    seed(driver, "h")
    worker = hire()
    worker.take("h")
    worker.frontier.add([link("late")], first := worker.frontier.peek("h"))
    worker.frontier.settle(first)
    worker.commit()
    worker.take("h")
    assert worker.frontier.peek("h").role is Role.LINK
    frontier_of(driver).add([link("late", Role.LISTED)._replace(input="its own")])
    driver.checkpoint()
    worker.frontier.forget_heads()
    worker.take("h")
    late = worker.frontier.peek("h")
    assert (late.role, late.input, late.depth, late.found_on) == (Role.LISTED, "its own", 0, None)


def test_a_redirect_from_another_worker_is_found_before_its_host_is_given_back(driver, hire):
    seed(driver, "h", "g")
    one, other = hire(), hire()
    one.take("h")
    other.take("g")
    assert not one.frontier.renew_head("h")
    other.frontier.redirect(other.frontier.peek("g"), link("target"), {})
    other.commit()
    one.frontier.hear("h")
    assert one.frontier.renew_head("h")
    one.state.take_entries()
    assert one.frontier.peek("h").key == "target" and not one.frontier.renew_head("h")


def test_a_query_commits_the_workers_changes_first_but_never_half_a_unit(driver, hire):
    seed(driver, "h")
    worker = hire()
    worker.take("h")
    worker.frontier.settle(worker.frontier.peek("h"))
    with worker.state.within_unit():
        assert worker.frontier.pending_inputs() == {None}
    assert worker.frontier.pending_inputs() == set()


def test_a_worker_whose_token_was_taken_commits_nothing(driver, hire):
    worker = hire()
    assert not Membership(driver.db).join(60, "an earlier shift")
    worker.frontier.add([link("late")])
    Membership(driver.db).strike(worker.session.writer)
    with pytest.raises(Lost, match="has run out"):
        worker.commit()
    assert frontier_of(driver).find("late") is None


def test_a_commit_that_is_ended_by_a_deadlock_is_made_again(driver, hire, postgres):
    seed(driver, "a", "b")
    worker = hire()
    worker.take("a", "b")
    for name in "ab":
        worker.frontier.add([link(f"from {name}")], entry := worker.frontier.peek(name))
        worker.frontier.settle(entry)
    worker.session.script("SET deadlock_timeout = '1s'")
    driver.db.script("SET deadlock_timeout = '1h'")
    lock = "SELECT id FROM frontier WHERE key = ? FOR UPDATE"
    driver.db.execute(lock, "b")

    def cross():
        wait_until(lambda: postgres.query("SELECT 1 FROM pg_locks WHERE NOT granted"))
        driver.db.execute(lock, "a")
        driver.checkpoint()

    (crossing := threading.Thread(target=cross)).start()
    worker.commit()
    crossing.join()
    assert frontier_of(driver).pending_by_host() == {"h": 2}


@pytest.mark.parametrize(("ending", "kind"), [("", "exact"), (" More.", "near")])
@looped
def test_a_twin_waits_for_the_commit_of_another_workers_open_batch(hire, ending, kind):
    one, other, text = hire(), hire(), words("twin", 400)
    [first] = one.reserve(text_of("first", text))
    twin, stranger = other.reserve(text_of("twin", text + ending), text_of("stranger", words("stranger", 400)))
    assert [each.granted.done() for each in (first, twin, stranger)] == [True, False, True]
    one.reservations.exchange()
    assert not one.reservations.is_awaited  # A commit would not help while the unit is open.
    store_text(one, first)
    assert one.reservations.is_awaited
    one.commit()
    other.reservations.exchange()
    assert twin.granted.done()
    assert other.state.dedup_index.find(twin.compared.text.minhash, "twin", 0.8)[:2] == (
        f"{first.compared.text.lineage}-1",
        kind,
    )
    # Further copies need not wait for each other.
    assert all(worker.reserve(text_of(str(n), text))[0].granted.done() for n, worker in enumerate((one, other)))


@pytest.mark.parametrize("first", ["canonical", "alias"])
@looped
def test_new_versions_of_a_page_and_its_alias_wait_for_each_other_though_both_repeat_a_stored_text(hire, first):
    one, other, text = hire(), hire(), words("twin", 400)
    for name in ("canonical", "mirror")[: 1 + (first == "alias")]:
        store_text(one, *one.reserve(text_of(name, text)))
    one.commit()
    names = sorted(("canonical", "alias"), key=first.__ne__)
    [earlier], [later] = (
        each.reserve(text_of(name, text + " More.")) for each, name in zip((one, other), names, strict=True)
    )
    assert earlier.granted.done() and not later.granted.done()


@looped
def test_a_twin_of_what_a_dead_worker_never_committed_is_the_original(driver, hire):
    one, other, text = hire(), hire(), words("twin", 400)
    store_text(one, *one.reserve(text_of("first", text)))
    [twin] = other.reserve(text_of("twin", text))
    Membership(driver.db).strike(one.session.writer, has_died=True)
    other.reservations.exchange()
    assert twin.granted.done() and other.state.dedup_index.find(minhash(text), "twin", 0.8) is None


@looped
def test_records_wait_only_for_their_own_keys_or_for_a_reservation_on_all(hire):
    one, other = hire(), hire()
    [first] = one.reserve(records("a", "b"))
    apart, same = other.reserve(records("c"), records("b"))
    [everything] = one.reserve(Compared(has_all_records=True))
    [later] = other.reserve(records("d"))
    assert [each.granted.done() for each in (apart, same, everything, later)] == [True, False, False, False]
    one.state.versions.save({("s", "record", "b"): Version(1, "digest", 1)})
    one.reservations.release(first)
    one.commit()
    other.reservations.exchange()
    assert same.granted.done() and not later.granted.done()
    assert other.state.versions.current(("s", "record", "b")).number == 1


@looped
def test_workers_mark_duplicates_as_one_process_does(driver, hire, tmp_path):
    dice, workers, alone = random.Random(1), [hire(), hire()], Store(tmp_path / "alone")
    texts, versions, kinds = [words(n, 300) for n in range(6)], {}, set()
    for _ in range(150):
        url, worker = f"http://h/{dice.randrange(25)}", dice.choice(workers)
        text, canonical = dice.choice(texts) + dice.choice(["", "", " More."]), dice.choice([None, url, "http://h/x"])
        lineage, version = lineage_of(("s", "document", url)), versions.setdefault(url, 0) + 1
        pair = [
            Document(url=url, requested_url=url, capture=Capture("", 0, datetime.now(UTC), ""), canonical_url=canonical)
            for _ in "ab"
        ]
        for other in workers:
            if other is not worker or dice.random() < 0.3:
                other.commit()
        [reserved] = worker.reserve(text_of(url, text, standing_of(pair[0])))
        assert reserved.granted.done()
        for document, index in zip(pair, (worker.state.dedup_index, alone.state.dedup_index), strict=True):
            document.version, document.doc_id = version, f"{lineage}-{version}"
            entry = index.mark(document, minhash(text), lineage, 0.8, TextSource())
            index.remove(lineage)
            if entry:
                index.add(lineage, entry)
        worker.reservations.release(reserved)
        worker.store.tally.add("s", "fetched")
        versions[url] = version
        ours, theirs = ((each.duplicate_of, each.duplicate_kind, each.original_of) for each in pair)
        assert ours == theirs
        kinds.add((ours[1], bool(ours[2])))
    worker.commit()
    for sql in (
        "SELECT lineage, doc_id, standing, outranked_by, bands FROM dedup_index ORDER BY lineage",
        "SELECT band, lineage FROM bands LEFT JOIN dedup_index ON id = original ORDER BY band, lineage",
    ):
        assert driver.db.execute(sql).fetchall() == alone.db.execute(sql).fetchall()
    alone.close()
    assert kinds >= {(None, False), (None, True), ("exact", False), ("near", False)}


def test_workers_together_take_exactly_the_pages_that_a_limit_allows(driver, hire):
    workers, dice, taken = [hire(), hire(), hire()], random.Random(0), 0
    while sum(each.store.tally.current("s", "taken") >= 100 for each in workers) < 3:
        tally = (worker := dice.choice(workers)).store.tally
        tally._rests_until = 0
        if tally.current("s", "taken") < 100 and tally.may_add("s", "taken", 100):
            tally.add("s", "taken")
            taken += 1
        elif dice.random() < 0.5:
            worker.commit()
    assert taken == 100


def add_page(worker, text):
    record = WarcRecord("resource", datetime.now(UTC), "text/plain", b"", Body(text.encode()))
    name, offset = worker.store.warc.append(record)
    worker.store.parts.stage([encode_row(URLS, {"url": text, "warc_file": name, "warc_offset": offset})])


def test_a_dead_workers_commits_become_files_and_the_rest_is_cleared_away(driver, hire):
    worker, texts = hire(), [words(n, 2000) for n in range(3)]
    for text in texts[:2]:
        add_page(worker, text)
        worker.commit()
    sql = "SELECT max(length(lines)) FROM staged UNION ALL SELECT max(length(piece)) FROM spool"
    assert all(0 < length < 200 for (length,) in driver.db.execute(sql))
    add_page(worker, texts[2])
    Membership(driver.db).strike(worker.session.writer, has_died=True)
    with pytest.raises(Lost):
        worker.commit()
    assert len(list(driver.folder.batches.iterdir())) == 3
    driver.recover()
    driver.publish_all()
    rows = list(driver.folder.rows("urls", None, driver.run.id))
    archived = (read_record(driver.folder.root / row["warc_file"], row["warc_offset"]).stored(1 << 20) for row in rows)
    assert [row["url"] for row in rows] == [bytes(each.body).decode() for each in archived] == texts[:2]
    assert list(driver.folder.batches.iterdir()) == []


def test_a_batch_file_that_was_changed_is_not_published(driver, hire):
    add_page(worker := hire(), "true")
    worker.commit()
    [path] = driver.folder.batches.iterdir()
    path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(StoreError, match=f"{path.name} is missing or damaged"):
        driver.recover()


def test_requests_are_noted_as_suspects_only_on_a_host_whose_worker_has_died(driver, hire):
    seed(driver, "h")
    for crashes in (0, 1, 2):
        worker = hire()
        answer = Membership(worker.session).exchange(WorkerReport(["h"], [], [], {}, None, True, 0))
        assert answer.shift == SHIFT and [bool(each.careful_seconds) for each in answer.news] == [crashes > 0]
        worker.store.journal.careful_until = float("inf") if crashes else 0
        worker.take("h")
        worker.frontier.lease(worker.frontier.peek("h"))
        worker.store.journal.end(worker.store.journal.begin(1))
        worker.store.journal.begin(2)
        worker.commit()
        Membership(driver.db).strike(worker.session.writer, has_died=True)
        driver.journal.reload()
        assert (driver.journal.crashes(1), driver.journal.crashes(2)) == (0, crashes)
        assert frontier_of(driver).find("h").state is EntryState.PENDING
