"""Garbage goes by the clock, on one that the test moves."""

import gc
import weakref

import pytest

from unstale.server.memory import COLLECT_SECONDS, Housekeeper


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture(autouse=True)
def _no_other_collection():
    gc.disable()
    yield
    gc.enable()


def test_garbage_goes_although_requests_overlap_without_a_break():
    now = [0.0]
    housekeeper = Housekeeper(lambda: now[0])
    with housekeeper.during_request():
        housekeeper.collect_if_due()
        with housekeeper.during_request():
            garbage = weakref.ref(Cycle())
        assert garbage()
        now[0] += COLLECT_SECONDS
        with housekeeper.during_request():
            pass
        assert not garbage()


def test_a_slow_collection_puts_off_the_next(monkeypatch):
    now, collected = [0.0], []

    def collect():
        collected.append(now[0])
        now[0] += 1

    monkeypatch.setattr(gc, "collect", collect)
    housekeeper = Housekeeper(lambda: now[0])
    for moment in (0, 5, 9, 10):
        now[0] = moment
        housekeeper.collect_if_due()
    assert collected == [0, 10]
