"""When the functions sweep without being asked."""

import threading

import pytest

from unstale.engine.sweep import UNASKED
from unstale.model.errors import Unavailable
from unstale.server import own_sweeps
from unstale.server.own_sweeps import OwnSweeps

WAITS = (0.001,) * 4


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(own_sweeps, "WAITS", WAITS)


@pytest.mark.parametrize(("was_away", "sweeps"), [(False, []), (True, [UNASKED])])
def test_an_old_installation_is_swept_only_after_an_absence(was_away, sweeps):
    made = []
    OwnSweeps(made.append, lambda: False).run(was_away)
    assert made == sweeps


@pytest.mark.parametrize("before", range(1, len(WAITS) + 1))
def test_a_new_one_is_swept_until_a_sweep_has_followed_an_event(before):
    def sweep(asked_by):
        unasked.append(asked_by == UNASKED)
        if len(unasked) == before:
            own.on_event()

    unasked = []
    (own := OwnSweeps(sweep, lambda: all(unasked))).run(False)
    assert unasked == [True] * before + [False]


def test_with_no_source_it_stops_until_one_comes():
    def sweep(asked_by):
        unasked.append(asked_by == UNASKED)
        swept.release()

    unasked, swept = [], threading.Semaphore(0)
    own = OwnSweeps(sweep, lambda: True)
    (thread := threading.Thread(target=own.run, args=[False], daemon=True)).start()
    assert all(swept.acquire(timeout=30) for _ in WAITS)
    assert not swept.acquire(timeout=0.1)
    own.on_event()
    thread.join(30)
    assert (unasked, thread.is_alive()) == ([True] * len(WAITS) + [False], False)


def test_a_ledger_that_cannot_be_read_is_read_again():
    def is_new():
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    made, answers = [], iter([Unavailable("away"), True, False])
    OwnSweeps(made.append, is_new).run(False)
    assert made == [UNASKED]
