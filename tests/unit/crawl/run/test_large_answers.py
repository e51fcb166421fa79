import asyncio
import socket
from types import SimpleNamespace

from dcrawl.crawl.pool.messages import LENGTH_BYTES, Received, frame
from dcrawl.crawl.run import large_answers
from dcrawl.crawl.run.large_answers import LargeAnswers
from dcrawl.crawl.run.unit import CURRENT
from dcrawl.spooling.body import PIECE_BYTES, Body


def test_a_large_answer_goes_by_file_and_can_be_loaded_after_later_ones():
    sent = [("é" * size, Body.joined([b"%d" % size * PIECE_BYTES])) for size in (5000, 10)]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        messages = [frame(each, ours, 1000) for each in sent]
        large, small = (Received(message[LENGTH_BYTES:], theirs) for message in messages)
    assert max(map(len, messages)) < 1000 and (large.is_large, small.is_large) == (True, False)
    assert [small.load(), large.load()] == sent[::-1]


def test_a_turn_lasts_until_its_unit_is_finished_or_has_had_it_too_long(monkeypatch):
    clock, answers = SimpleNamespace(now=0.0), LargeAnswers()
    monkeypatch.setattr(large_answers, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(large_answers, "_POLL_SECONDS", 0)
    first, second, third, committing = (
        SimpleNamespace(is_finished=False, changes=SimpleNamespace(is_locked=n == 3)) for n in range(4)
    )

    def ask(unit):
        CURRENT.set(unit)
        return asyncio.create_task(answers.turn())

    async def have_had_theirs():
        for _ in range(5):
            await asyncio.sleep(0)
        return [turn.done() for turn in turns]

    async def go():
        turns.extend(map(ask, (first, second, third, first, committing)))
        assert await have_had_theirs() == [True, False, False, True, True]
        first.is_finished = True
        assert (await have_had_theirs()).count(False) == 1
        clock.now = 21
        assert all(await have_had_theirs())

    turns = []
    asyncio.run(go())
