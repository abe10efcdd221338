"""A short wait is spent inside the request, as long as there is a place and time for it."""

from threading import Semaphore

import pytest

from unstale.model.outcomes import Report
from unstale.server.worker import see_through


def reports(*waits):
    left = [Report(again_in=each) for each in waits]
    return lambda seconds: left.pop(0)


def test_it_reconciles_again_until_nothing_waits():
    places = Semaphore(1)
    for _ in range(2):
        assert see_through(reports(0.01, 0.0, None), 45, places) == Report()


@pytest.mark.parametrize(("places", "seconds"), [(0, 45), (1, 12)], ids=["no place", "no time"])
def test_otherwise_the_sender_is_asked_to_try_again(places, seconds):
    assert see_through(reports(10), seconds, Semaphore(places)).retry
