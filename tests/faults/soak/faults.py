"""The list of faults. Each is a context manager, which may give a function to call after every edit."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from tests.faults.soak import api_proxy, event_proxy, refusals, rivals
from tests.faults.soak.estate import KUBECONFIG
from tests.faults.soak.rig import PATIENCE_SECONDS
from tests.support import etcd
from unstale.local.waiting import wait_for

REPLICA_KILLED, WATCH_KILLED = "kill -9 of a busy replica", "kill -9 of the watch"
API_RESTARTED, WATCH_EXPIRED = "API server restart", "watch expired"
# Two, and one in case the token controller takes the new Secret for one of the account that was deleted.
MAX_SWEEPS_FOR_A_TOKEN = 3


@dataclass(frozen=True)
class Fault:
    name: str
    during: Callable
    # Only a scheduled sweep can mend what it leaves. After any other fault, none is sent.
    needs_sweep: bool = False
    # No event gets through, and a sweep follows, so it has a short round to itself.
    blinding: bool = False


@contextmanager
def replicas_killed(rig):
    """One at a time, each in the middle of an event."""
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(lambda: None)

        def kill_one():
            nonlocal starting
            busy = [each for each in rig.replicas if rig.events.under_way[each.url]]
            if busy and starting.done() and rig.random.random() < 0.03:
                starting.result()
                replica = rig.random.choice(busy)
                replica.kill()
                rig.fired.add(REPLICA_KILLED)
                starting = pool.submit(replica.start)

        yield kill_one
        starting.result()


@contextmanager
def api_server_restarted(rig):
    before = rig.fired[API_RESTARTED]

    def restart_once():
        if rig.fired[API_RESTARTED] == before and not rig.api.idle and rig.random.random() < 0.03:
            rig.plane.restart_api_server()
            rig.fired.add(API_RESTARTED)

    yield restart_once


@contextmanager
def watch_killed(rig):
    rig.watch.kill()
    rig.fired.add(WATCH_KILLED)
    yield
    rig.watch.start()


@contextmanager
def watch_expired(rig):
    """The watch sleeps through a compaction and the edits after it. It counts only if the watch saw the gap."""
    gaps = rig.watch_figure("unstale_watch_gaps_total")
    with rig.watch.frozen():
        rig.history.catch_up()
        etcd.compact(rig.plane)
        yield
    wait_for(lambda: rig.watch_figure("unstale_watch_gaps_total") > gaps, "the watch to find its gap", 120)
    rig.fired.add(WATCH_EXPIRED)


@contextmanager
def all_events_lost(rig):
    """Those of Unstale's own writes too, so one sweep must bring every chain to its end.

    Kubernetes fills a new token Secret after the sweep that made it. That is one more edit whose event is lost, so
    a kubeconfig, and nothing else, may wait for a further sweep.
    """
    with rig.events.injecting(event_proxy.ALL_LOST, 1):
        yield
        for _ in range(MAX_SWEEPS_FOR_A_TOKEN):
            wait_for(rig.estate.tokens_are_filled, "the token controller", PATIENCE_SECONDS)
            rig.events.sweep()
            wait_for(rig.is_idle, "the sweep", PATIENCE_SECONDS)
            stale = rig.verdict().stale
            if not stale or not all(KUBECONFIG in each for each in stale):
                break


def _in_events(name, chance, **traits):
    return Fault(name, lambda rig: rig.events.injecting(name, chance), **traits)


def _in_requests(name, chance):
    return Fault(name, lambda rig: rig.api.injecting(name, chance))


# In every round, since it widens each race between the replicas.
STALLS = _in_requests(api_proxy.STALLED, 0.08)
FAULTS = (
    _in_events(event_proxy.DROPPED, 0.3, needs_sweep=True),
    _in_events(event_proxy.DOUBLED, 0.3),
    _in_events(event_proxy.DELAYED, 0.3),
    _in_events(event_proxy.REORDERED, 0.3),
    Fault(event_proxy.ALL_LOST, all_events_lost, blinding=True),
    Fault(REPLICA_KILLED, replicas_killed),
    Fault(WATCH_KILLED, watch_killed, blinding=True),
    Fault(API_RESTARTED, api_server_restarted),
    Fault(WATCH_EXPIRED, watch_expired, blinding=True),
    _in_requests(api_proxy.PAGE_EXPIRED, 0.2),
    _in_requests(api_proxy.THROTTLED, 0.02),
    _in_requests(api_proxy.FAILED, 0.1),
    _in_requests(api_proxy.ANSWER_LOST, 0.2),
    _in_requests(api_proxy.HUNG, 0.1),
    Fault(api_proxy.FORBIDDEN, refusals.permission_withdrawn, needs_sweep=True),
    Fault(api_proxy.OVER_QUOTA, refusals.quota_exhausted, needs_sweep=True),
    Fault(api_proxy.NOT_ADMITTED, refusals.admission_refusing, needs_sweep=True),
    Fault(rivals.RIVAL, rivals.rival),
    Fault(rivals.FIGHT, rivals.fighter),
)
