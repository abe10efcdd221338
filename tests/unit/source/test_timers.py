"""Due times, on a clock that the test moves."""

from datetime import UTC, datetime

import pytest

from unstale.formats.values import format_time
from unstale.model.kinds import DEPLOYMENT, SECRET
from unstale.model.refs import Ref
from unstale.source.timers import Timers

START = 2_000_000_000
WEB = Ref(DEPLOYMENT, "shop", "web")


def at(seconds):
    return format_time(datetime.fromtimestamp(START + seconds, UTC))


class Stepped(Timers):
    def __init__(self):
        self.seconds, self.rung = 0, []
        super().__init__(3, lambda ref: self.rung.append((self.seconds, ref)), lambda: START + self.seconds)

    def run_for(self, seconds):
        for _ in range(seconds):
            self.seconds += 1
            self.ring_due()
        return self.rung


@pytest.fixture
def timers():
    return Stepped()


@pytest.mark.parametrize(
    ("value", "moments"),
    [
        (at(10), [10, 15, 20, 30, 50, 90, 170]),
        (f" {at(10).lower()}\r\n", [10, 15, 20, 30, 50, 90, 170]),
        (at(-100), [100]),
        (at(-3600), []),
        ("9999-12-31T23:59:59Z", []),
        ("0001-01-01T00:00:00Z", []),
        ("tomorrow", []),
        ("", []),
    ],
)
def test_a_value_that_stays_rings_a_few_times_at_most(timers, value, moments):
    timers.set(WEB, value)
    assert timers.run_for(1000) == [(moment, WEB) for moment in moments]


@pytest.mark.parametrize(("value", "rung"), [(at(10), [10]), (at(12), [12]), (None, []), ("soon", [])])
def test_the_latest_value_counts(timers, value, rung):
    timers.set(WEB, at(10))
    timers.set(WEB, value)
    assert (timers.run_for(12), timers.count) == ([(moment, WEB) for moment in rung], len(rung))


def test_the_fullest_namespace_loses_its_latest_timers(timers):
    timers.set(WEB, at(4))
    flood = [Ref(SECRET, "flood", f"s{number}") for number in range(4)]
    for ref, seconds in zip(flood, (3, 1, 3, 2), strict=True):
        timers.set(ref, at(seconds))
    assert (timers.count, timers.dropped) == (3, 2)
    assert timers.run_for(4) == [(1, flood[1]), (2, flood[3]), (4, WEB)]


def test_forgetting_one_watch_leaves_the_others(timers):
    others = [Ref(SECRET, "shop", "web"), Ref(DEPLOYMENT, "lab", "web")]
    for ref in (WEB, *others):
        timers.set(ref, at(1))
    timers.forget(DEPLOYMENT, "shop")
    assert [ref for _, ref in timers.run_for(1)] == others
