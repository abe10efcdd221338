"""Sweeps that overlap, outlast a request or lose their runner. Each request goes to a replica of its own."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import marks
from tests.support.memory_api import MemoryApi
from unstale.cluster import client
from unstale.cluster.client import Cluster
from unstale.engine import batch, search, sweep
from unstale.engine.engine import Engine
from unstale.engine.fights import REBOOTS
from unstale.engine.ledger import Ledgers
from unstale.engine.sweep_record import read_sweep_record
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.model.errors import Unavailable
from unstale.model.kinds import CONFIG_MAP
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

COPIES = 7
PATIENCE = 60


class Died(BaseException):
    pass


class Tapped:
    def __init__(self, api, before):
        self._api, self._before = api, before

    def request(self, method, path, *arguments, **options):
        self._before(method, path)
        return self._api.request(method, path, *arguments, **options)


class Fleet:
    """One source with several copies. No event is ever sent."""

    def __init__(self, admin, home, team):
        self.admin, self.home, self.now, self.in_sweep = admin, home, datetime.now(UTC), set()
        self.copies = [Ref(CONFIG_MAP, team, f"copy-{number}") for number in range(COPIES)]
        self.sources = [
            admin.create(
                samples.config_map(
                    home,
                    copy.name,
                    {"value": "old"},
                    labels={marks.MIRROR: "true"},
                    annotations={marks.TO: team},
                )
            )
            for copy in self.copies
        ]
        self.sweep("installed")
        self.edit("new")

    def edit(self, value):
        for source in self.sources:
            self.admin.patch(source, {"data": {"value": value}})

    def replica(self, before=lambda method, path: None):
        return Engine(
            Cluster(Tapped(self.admin.cluster.api, before)),
            self.home,
            concurrency=0,
            clock=lambda: self.now,
            on_outcome=lambda outcome, in_sweep: self.in_sweep.add(in_sweep),
        )

    def sweep(self, asked_by, **options):
        return self.replica().sweep(asked_by, **options)

    def values(self):
        found = {
            each.ref: each.at("data", "value")
            for each in self.admin.list(CONFIG_MAP, self.copies[0].namespace)
        }
        return [found.get(copy) for copy in self.copies]

    def sweeps(self):
        """How many have been started and finished since the first."""
        entries = Ledgers(self.admin.cluster, self.home).read(sweep.SWEEPS)
        return entries["started"] - 1, entries["finished"] - 1


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(search, "BATCH_TASKS", 2)
    monkeypatch.setattr(sweep, "POLL_SECONDS", 0.02)


@pytest.fixture
def fleet():
    admin = Admin(Cluster(MemoryApi()))
    return Fleet(admin, admin.ensure_namespace("home"), admin.ensure_namespace("team"))


@pytest.fixture
def real_fleet(admin, home, ns):
    return Fleet(admin, home, ns("team"))


def test_sweeps_asked_for_during_a_sweep_merge_into_one_more(real_fleet):
    fleet, askers = real_fleet, 5
    nearly_done, go_on, waiting = threading.Event(), threading.Event(), threading.Semaphore(0)

    def stall(method, path):
        if method == "PATCH" and path.endswith(fleet.copies[-1].name):
            nearly_done.set()
            assert go_on.wait(PATIENCE)

    def ask(number):
        looks = itertools.count()

        def notice(method, path):
            # By its second look at the ledger, it knows which sweep it needs.
            if path.endswith("ledger-sweep") and next(looks) == 1:
                waiting.release()

        return fleet.replica(notice).sweep(f"asker {number}", seconds=PATIENCE).retry, fleet.values()

    with ThreadPoolExecutor(askers + 1) as threads:
        first = threads.submit(fleet.replica(stall).sweep, "first", seconds=PATIENCE)
        try:
            assert nearly_done.wait(PATIENCE)
            fleet.edit("newer")
            later = [threads.submit(ask, number) for number in range(askers)]
            assert all(waiting.acquire(timeout=PATIENCE) for _ in later)
            assert fleet.sweeps() == (1, 0)
        finally:
            go_on.set()
    assert not first.result().retry
    assert [each.result() for each in later] == [("", ["newer"] * COPIES)] * askers
    assert fleet.sweeps() == (2, 2)


def send_until_done(fleet, between=lambda: None):
    """With no time at all, each request does one batch."""
    for requests in range(1, 50):
        if not (report := fleet.sweep("ping", seconds=0)).retry:
            return requests, report
        between()
    pytest.fail("the sweep does not finish")


def test_a_sweep_too_large_for_one_request_finishes_over_several(real_fleet):
    requests, report = send_until_done(real_fleet)
    assert requests > COPIES / search.BATCH_TASKS
    assert (real_fleet.values(), real_fleet.sweeps()) == (["new"] * COPIES, (1, 1))
    assert report.count(State.CHANGED) == COPIES


def test_it_also_finishes_with_nothing_to_write(fleet):
    fleet.edit("old")
    requests, report = send_until_done(fleet)
    assert (requests > 1, report.count(State.FRESH), report.count(State.CHANGED)) == (True, COPIES, 0)


def test_it_also_finishes_when_all_has_to_be_made(fleet):
    for copy in fleet.copies:
        fleet.admin.delete(copy)
    send_until_done(fleet)
    assert (fleet.values(), fleet.sweeps()) == (["new"] * COPIES, (1, 1))


@pytest.mark.parametrize("with_its_source", [False, True])
def test_it_skips_nothing_if_the_object_at_which_it_stopped_is_deleted(fleet, with_its_source):
    assert fleet.sweep("ping", seconds=0).retry
    assert fleet.values()[:3] == ["new", "new", "old"]
    fleet.admin.delete(fleet.copies[1])
    if with_its_source:
        fleet.admin.delete(fleet.sources[1])
    send_until_done(fleet)
    assert fleet.values() == ["new", None if with_its_source else "new", *["new"] * (COPIES - 2)]


def die_at_write(number):
    writes, dead = itertools.count(), []

    def before(method, path):
        if dead or (method != "GET" and "/events" not in path and next(writes) == number):
            dead.append(path)
            raise Died

    return before


def test_a_runner_is_waited_for_until_its_lease_ends_and_then_replaced(real_fleet):
    fleet = real_fleet
    with pytest.raises(Died):
        fleet.replica(die_at_write(3)).sweep("ping")
    left = fleet.values()
    assert left.count("new") == 2
    fleet.now += timedelta(seconds=sweep.LEASE_SECONDS - 1)
    assert fleet.sweep("another", seconds=0).retry
    assert (fleet.values(), fleet.sweeps()) == (left, (1, 0))
    fleet.now += timedelta(seconds=2)
    assert not fleet.sweep("another").retry
    assert (fleet.values(), fleet.sweeps()) == (["new"] * COPIES, (2, 2))


def test_a_runner_may_die_at_any_write(fleet, monkeypatch):
    monkeypatch.setattr(sweep, "BEAT_SECONDS", -1)
    api, before = fleet.admin.cluster.api, fleet.admin.cluster.api.store
    for number in itertools.count():
        api.store = before
        try:
            fleet.replica(die_at_write(number)).sweep("ping")
            break
        except Died:
            fleet.now += timedelta(seconds=sweep.LEASE_SECONDS)
        assert not fleet.sweep("ping").retry
        started, finished = fleet.sweeps()
        assert (fleet.values(), started) == (["new"] * COPIES, finished)
    assert number > COPIES


def test_a_runner_that_was_only_slow_does_not_undo_the_sweeps_after_it(fleet):
    overtaken = []

    def overtake(method, path):
        if method == "PATCH" and path.endswith(fleet.copies[2].name) and not overtaken:
            fleet.edit("newer")
            fleet.now += timedelta(seconds=sweep.LEASE_SECONDS)
            overtaken.append(fleet.sweep("another"))

    assert not fleet.replica(overtake).sweep("ping").retry
    assert not overtaken[0].retry
    assert (fleet.values(), fleet.sweeps()) == (["newer"] * COPIES, (2, 2))


RUNNING = {"runner": "", "beat": 0}


@pytest.mark.parametrize(
    "entries",
    [
        {"started": "1"},
        {"started": 1, "finished": 9, "last": {}},
        {"started": 1, "finished": 1},
        {"started": 1, "finished": 1, "last": {}, "succeeded": "never"},
        {"askers": [["someone"]]},
        {"askers": {"someone": 1}},
        {"started": 1, "running": []},
        {"started": 1, "running": {"runner": "someone"}},
        {"started": 1, "running": {"runner": "someone", "beat": "now"}},
        {"started": 1, "running": RUNNING | {"after": ["mirror", "configmap team/copy-1"]}},
        {"started": 1, "running": RUNNING | {"counts": {"mirror": {"unheard-of": 1}}}},
        {"started": 1, "running": RUNNING | {"counts": {"mirror": {"changed": "1"}}}},
        {"started": 1, "running": RUNNING | {"expiry": {"corp": "2030-01-01"}}},
    ],
)
def test_a_ledger_that_makes_no_sense_is_started_afresh(fleet, entries):
    Ledgers(fleet.admin.cluster, fleet.home).update(sweep.SWEEPS, lambda _: entries)
    assert not fleet.sweep("ping").retry
    assert fleet.values() == ["new"] * COPIES
    assert read_sweep_record(fleet.admin.cluster, fleet.home).counts == {"mirror": {"changed": COPIES}}


def test_what_an_event_about_the_home_namespace_finds_is_not_credited_to_sweeps(fleet):
    assert fleet.in_sweep == {True}
    fleet.in_sweep.clear()
    fleet.replica().reconcile(namespace_ref(fleet.home))
    assert (fleet.values(), fleet.in_sweep) == (["new"] * COPIES, {False})


def test_after_one_failure_only_that_target_is_retried(real_fleet):
    fleet, paths = real_fleet, []

    def failing(method, path):
        if method == "PATCH" and path.endswith(fleet.copies[3].name):
            raise Unavailable("the API server answered 503", 503)

    assert fleet.replica(failing).sweep("ping").retry
    first_success, fleet.now = (
        read_sweep_record(fleet.admin.cluster, fleet.home).succeeded,
        fleet.now + timedelta(seconds=5),
    )
    report = fleet.replica(lambda method, path: paths.append(path)).sweep("ping")
    assert (report.retry, report.by_function()) == ("", {"mirror": {"changed": COPIES}})
    assert {path.split("/")[-1] for path in paths if "/copy-" in path} == {"copy-3"}
    assert (fleet.values(), fleet.sweeps()) == (["new"] * COPIES, (1, 1))
    assert read_sweep_record(fleet.admin.cluster, fleet.home).succeeded > first_success


def test_a_target_that_keeps_failing_does_not_end_the_sweeps(fleet):
    def failing(method, path):
        if method == "PATCH" and path.endswith(fleet.copies[0].name):
            raise Unavailable("the API server answered 503", 503)

    assert [bool(fleet.replica(failing).sweep("ping").retry) for _ in range(2)] == [True, False]
    fleet.edit("newer")
    fleet.now += timedelta(minutes=10)
    assert not fleet.replica(failing).sweep("next").retry
    assert read_sweep_record(fleet.admin.cluster, fleet.home).succeeded == fleet.now.replace(microsecond=0)
    assert fleet.values() == ["old", *["newer"] * (COPIES - 1)]


def test_a_sweep_under_a_pause_has_a_deadline(fleet):
    fleet.admin.patch(namespace_ref(fleet.home), {"metadata": {"annotations": {marks.PAUSED: "true"}}})
    report = fleet.sweep("ping", seconds=0)
    assert (bool(report.retry), report.count(State.PAUSED)) == (True, search.BATCH_TASKS)


def test_a_resumed_sweep_takes_its_list_up_where_it_was(real_fleet, monkeypatch):
    monkeypatch.setattr(client, "FIRST_DATA_PAGE_ITEMS", 2)
    monkeypatch.setattr(client, "MAX_PAGE_ITEMS", 2)
    listed, pages = Counter(), Cluster.pages

    def counting(cluster, query, token=""):
        for page in pages(cluster, query, token):
            listed.update(each.ref for each in page.items if each.complete)
            yield page

    with monkeypatch.context() as patched:
        patched.setattr(Cluster, "pages", counting)
        requests, report = send_until_done(real_fleet)
    assert (real_fleet.values(), report.by_function()) == (["new"] * COPIES, {"mirror": {"changed": COPIES}})
    assert listed[real_fleet.copies[0]] == 2 < requests


def test_a_batch_that_takes_only_some_of_its_tasks_skips_none(fleet, monkeypatch):
    monkeypatch.setattr(search, "BATCH_TASKS", 5)
    monkeypatch.setattr(batch, "TAKING_SECONDS", -1)
    assert fleet.sweep("ping", seconds=0).retry
    assert fleet.values()[:2] == ["new", "old"]
    send_until_done(fleet)
    assert fleet.values() == ["new"] * COPIES


@pytest.mark.parametrize(("hours", "kept"), [(1, True), (25, False)])
def test_the_count_of_reboots_goes_a_day_after_its_target(fleet, hours, kept):
    ledgers = Ledgers(fleet.admin.cluster, fleet.home)
    entry = {"signature": "s", "made": ["1"], "at": fleet.now.timestamp() - hours * 3600}
    names = [f"mirror {fleet.copies[0]}", "hosted-trust configmap team/gone-unstale-trust"]
    ledgers.update(REBOOTS, lambda _: dict.fromkeys(names, entry))
    fleet.sweep("ping")
    assert set(ledgers.read(REBOOTS)) == set(names if kept else names[:1])
