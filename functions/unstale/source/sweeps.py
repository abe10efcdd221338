"""Reads the sweep record, to make sure that a sweep took place and to tell when sweeps stop.

A Broker acknowledges and drops events while its Triggers are not Ready, so an acknowledgement proves nothing.
"""

import logging
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from unstale.cluster.client import Cluster
from unstale.contract.inputs import pause_on
from unstale.engine.policy import read_policy
from unstale.engine.sweep_record import read_sweep_record
from unstale.handlers import REGISTRY
from unstale.logs import log
from unstale.model.errors import BadValue, ClusterError, Denied
from unstale.model.refs import namespace_ref
from unstale.source.sink import SendResult
from unstale.status.notifications import news
from unstale.status.notifications.notifier import Notifier

FOLLOW_UP_SECONDS = 10.0
MISSED_SWEEPS = 3
LOOK_SECONDS = 15.0
_UNCONFIRMED = SendResult("it was acknowledged, but the sweep record shows no sweep since", retry_after=1)


class SweepConfirmation:
    """Counts a request as done once a sweep that started after it has finished.

    It compares the numbers in the sweep record, so no two clocks need to agree. It needs no lock, because
    only one request for a sweep is in flight at a time.
    """

    def __init__(self, cluster: Cluster, home: str, sweep_later: Callable[[float], None]) -> None:
        self._cluster = cluster
        self._home = home
        self._sweep_later = sweep_later
        self._event_id = ""
        # The number of the last sweep that had started before this request. None until it could be read.
        self._started_before: int | None = None
        self._acknowledged = False
        self._has_confirmed = False
        self._is_heard = False
        self._delay = 0.0

    def deliver(self, event_id: str, send: Callable[[], SendResult]) -> SendResult:
        """One attempt. A result with a problem has the work queue ask again under the same id."""
        if event_id != self._event_id:
            self._event_id, self._started_before, self._acknowledged = event_id, None, False
        needs_asking_again = self._acknowledged
        # A Broker that answers first may have delivered the last attempt by now.
        if not (self._has_swept() and self._acknowledged):
            result = send()
            self._acknowledged = not result.problem
            if result.problem:
                return result
            if not self._has_swept():
                return self._ask_later(cause) if (cause := self._why_blocked()) else _UNCONFIRMED
        if not self._is_heard:
            # The sweep was a replay's, or failed, or an older release ran it. `doctor` waits for one of ours.
            return self._ask_later("no sweep has succeeded for an event source yet")
        if needs_asking_again and not self._has_confirmed:
            # In a new installation, the Trigger for changes may become Ready after the one for sweeps.
            self._sweep_later(FOLLOW_UP_SECONDS)
        self._has_confirmed, self._delay = True, 0
        return SendResult()

    def _has_swept(self) -> bool:
        try:
            record = read_sweep_record(self._cluster, self._home)
        except ClusterError:
            return False
        # The numbers go back if the record is deleted, or etcd is restored.
        if self._started_before is None or record.started < self._started_before:
            self._started_before = record.started
        self._is_heard = record.heard
        return record.finished > self._started_before

    def _ask_later(self, cause: str) -> SendResult:
        # Each request wakes the functions, and this can last for days. It is no fault, so it leaves the queue.
        self._delay = 2 * self._delay or FOLLOW_UP_SECONDS
        self._sweep_later(self._delay)
        log(logging.INFO, "the sweep cannot be confirmed; will ask again later", cause=cause)
        return SendResult()

    def _why_blocked(self) -> str | None:
        """Why the record would show no sweep even if the request was delivered."""
        try:
            read_sweep_record(self._cluster, self._home)
            read_policy(REGISTRY, self._home, self._cluster.get)
            home = self._cluster.get(namespace_ref(self._home), metadata_only=True)
        except BadValue as error:
            return f"the policy is invalid: {error}"
        except Denied as error:
            return str(error)
        except ClusterError:
            return None
        if home is None or home.terminating:
            return f"the namespace {self._home} is absent or being deleted"
        return pause_on(home)


def home_pause(cluster: Cluster, home: str) -> str | None:
    found = cluster.get(namespace_ref(home), metadata_only=True)
    return pause_on(found) if found else None


def tell_of_standstills(
    cluster: Cluster, home: str, notifier: Notifier, interval: timedelta, stop: threading.Event
) -> None:
    """Of overdue sweeps and a pause of everything, until it is stopped. The functions then write nothing, or never run.

    What it has told is kept only in memory, since `watch` may write nothing either.
    """
    started, was_overdue, was_paused = datetime.now(UTC), False, False
    while not stop.wait(min(interval.total_seconds(), LOOK_SECONDS)):
        try:
            last, pause = read_sweep_record(cluster, home).succeeded, home_pause(cluster, home)
        except ClusterError as error:
            log(logging.DEBUG, "cannot read the sweep record", cause=str(error))
            continue
        if bool(pause) != was_paused:
            notifier.tell(
                [
                    news.paused(None, f"{pause}, so nothing is kept up to date")
                    if pause
                    else news.resumed(None)
                ]
            )
            was_paused = bool(pause)
        is_overdue = datetime.now(UTC) - (last or started) > MISSED_SWEEPS * interval
        if is_overdue != was_overdue:
            notifier.tell([news.sweep_overdue(last) if is_overdue else news.SWEEP_RESUMED])
            was_overdue = is_overdue
