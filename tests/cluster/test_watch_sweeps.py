"""A sweep counts only when the sweep record shows it."""

import pytest
import urllib3

from tests.support import marks
from tests.support.sink import RecordingSink
from tests.support.watching import hurry, record_sweep, wait_until_idle
from unstale.cluster.connection import Connection
from unstale.local import processes, samples
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP
from unstale.model.refs import Ref, namespace_ref
from unstale.source.sink import SendResult, Sink
from unstale.source.source import Source
from unstale.source.sweeps import SweepConfirmation


class Asker:
    """Makes single attempts. The sink acknowledges each, and `attempt` says whether a sweep follows."""

    def __init__(self, cluster, home):
        self.sent, self.later = 0, []
        self.sweep = lambda: record_sweep(cluster, home)
        self._confirmation = SweepConfirmation(cluster, home, self.later.append)

    def attempt(self, event_id, *, sweeps):
        def send():
            self.sent += 1
            if sweeps:
                self.sweep()
            return SendResult()

        return not self._confirmation.deliver(event_id, send).problem


@pytest.fixture
def asker(plane, home):
    return Asker(plane.cluster, home)


def test_a_sink_that_drops_what_it_acknowledges_delays_the_first_sweep_and_loses_nothing(
    plane, admin, world, home, team, monkeypatch
):
    hurry(monkeypatch)
    monkeypatch.setattr("unstale.source.sweeps.FOLLOW_UP_SECONDS", 0.1)
    admin.create(
        samples.config_map(home, "a", {"k": "1"}, labels={marks.MIRROR: "true"}, annotations={marks.TO: team})
    )
    with RecordingSink() as sink:
        source = Source(
            Connection(str(plane.kubeconfig)),
            home,
            Sink(sink.url),
            sweep_seconds=600,
            queue_size=100,
            senders=2,
        )
        source.start()
        try:
            wait_for(lambda: len(sink.sweeps()) > 1, "the sweep to be asked for again")
            assert world.data(Ref(CONFIG_MAP, team, "a")) is None
            sink.on_sweep = world.sweep
            wait_for(lambda: len({event.id for event in sink.sweeps()}) == 2, "the sweep that follows up")
            wait_until_idle(source)
        finally:
            source.stop()
    assert world.data(Ref(CONFIG_MAP, team, "a")) == {"k": "1"}


def test_a_sweep_from_before_the_request_does_not_count(asker):
    asker.sweep()
    assert [asker.attempt("1", sweeps=each) for each in (False, False, True)] == [False, False, True]


def test_nor_does_one_that_was_running_then(asker, admin, home):
    running = '{"version":1,"entries":{"started":1,"running":{"runner":"other","beat":0}}}'
    ledger = admin.create(samples.config_map(home, "unstale-ledger-sweep", {"ledger": running}))
    assert not asker.attempt("1", sweeps=False)
    finished = '{"version":1,"entries":{"started":1,"finished":1,"last":{"counts":{}}}}'
    admin.patch(ledger, {"data": {"ledger": finished}})
    assert [asker.attempt("1", sweeps=each) for each in (False, True)] == [False, True]


def test_a_broker_that_answers_before_it_delivers_is_not_asked_twice(asker):
    assert not asker.attempt("1", sweeps=False)
    asker.sweep()
    assert (asker.attempt("1", sweeps=False), asker.sent) == (True, 1)


def test_a_deleted_record_costs_one_more_sweep(asker, admin, home):
    for _ in range(5):
        asker.sweep()
    assert not asker.attempt("1", sweeps=False)
    admin.delete(Ref(CONFIG_MAP, home, "unstale-ledger-sweep"))
    assert asker.attempt("1", sweeps=True)


@pytest.mark.parametrize("obstacle", ["pause", "policy"])
def test_asking_backs_off_while_no_sweep_can_be_recorded(asker, admin, world, home, obstacle):
    if obstacle == "pause":
        admin.patch(namespace_ref(home), {"metadata": {"annotations": {marks.PAUSED: "true"}}})
    else:
        world.policy(functions="trsut")
    asker.sweep = world.sweep
    assert all(asker.attempt(str(number), sweeps=True) for number in range(4))
    assert asker.later == [10, 20, 40, 80]


def test_it_asks_again_soon_until_a_sweep_has_succeeded_for_a_source(asker, plane, world, home):
    """During an upgrade, a pod of the last release may take the first request, and it notes no such thing."""
    asker.sweep = lambda: record_sweep(plane.cluster, home, for_a_source=False)
    assert all(asker.attempt(str(number), sweeps=True) for number in range(2))
    assert asker.later == [10, 20]
    asker.sweep = world.sweep
    assert asker.attempt("2", sweeps=True)
    assert asker.later == [10, 20]


def test_a_pod_without_a_sink_waits_to_be_replaced(plane):
    settings = {"KUBECONFIG": str(plane.kubeconfig), "KUBERNETES_SERVICE_HOST": "127.0.0.1"}
    with processes.run("watch", settings, None, "/healthz") as pod:
        assert urllib3.request("GET", f"{pod.url}/readyz", retries=False).status == 503
        wait_for(lambda: "K_SINK" in pod.log.read_text(), "the one line about the sink")
        assert pod.stop() == 0
