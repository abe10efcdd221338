"""One watch on the API server, kept open through every break."""

import logging
import os
import random
import threading
import time
from array import array
from collections.abc import Callable
from enum import StrEnum

from msgspec.structs import replace

from unstale.cluster.api import Api
from unstale.cluster.client import DISCOVERY_SECONDS, Cluster, Query
from unstale.cluster.connection import Connection
from unstale.logs import log, log_bug
from unstale.model.errors import ClusterError, Denied, Expired, Unavailable
from unstale.model.hints import NO_HINTS, Hints
from unstale.model.kinds import DERIVATION, WORKLOAD_KINDS
from unstale.model.marks import DUE, FIELD_MANAGER, POLICY_NAME, POLL_UNTIL
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref
from unstale.source.index import Index
from unstale.source.timers import Timers
from unstale.source.work_queue import backoff

SLOTS = 1 << 15
# The Deployment controller writes this annotation together with the status.
_REVISION = "deployment.kubernetes.io/revision"


def is_echo(changed: KubeObject) -> bool:
    """Whether the newest write looks like ours. A guess: times are in seconds, and a removal leaves no trace."""
    entries = changed.at("metadata", "managedFields") or []
    writes = [(entry.get("time") or "", entry.get("manager") == FIELD_MANAGER) for entry in entries]
    return bool(writes) and max(writes)[1]


class StatusFilter:
    """Recognises updates of a workload or a Derivation that changed only its status.

    It keeps a digest of each workload's last metadata in a table of fixed size. Workloads that share a slot
    push each other out, which costs a needless event and never loses one.
    """

    def __init__(self, slots: int = SLOTS) -> None:
        self._digests = array("q", [0]) * slots

    @staticmethod
    def new_salt() -> bytes:
        """A watcher takes a new one after each gap, so that no digest from before the gap can match."""
        return os.urandom(16)

    def observe(self, changed: KubeObject, salt: bytes) -> bool:
        """Remembers this version. False if only the status differs from the version before."""
        if changed.ref.kind not in (*WORKLOAD_KINDS, DERIVATION):
            return True
        generation = changed.at("metadata", "generation")
        annotations = frozenset(pair for pair in changed.annotations.items() if pair[0] != _REVISION)
        digest = hash(
            (
                salt,
                changed.uid,
                generation,
                changed.terminating,
                frozenset(changed.labels.items()),
                annotations,
            )
        )
        slot = hash(changed.uid) % len(self._digests)
        last, self._digests[slot] = self._digests[slot], digest
        return last != digest or generation is None


# Short, since a connection that died silently shows only when the watch should have ended.
WATCH_SECONDS = (60, 120)
MAX_RECONNECT_SECONDS = 5.0
# How some API servers refuse a version from their future.
_VERSION_TOO_NEW = 504


class Phase(StrEnum):
    """What a watcher is doing. The values are labels of a metric."""

    OPENING = "opening"
    WATCHING = "watching"
    FORBIDDEN = "forbidden"
    FAILING = "failing"


class Watcher:
    """Lists one kind, in one namespace or in all, and then reports each change to it."""

    def __init__(
        self,
        connection: Connection,
        query: Query,
        timers: Timers,
        status_filter: StatusFilter,
        index: Index | None,
        *,
        on_change: Callable[[Ref, Hints | None, bool], None],
        on_gap_closed: Callable[["Watcher"], None],
        on_phase: Callable[[], None],
        home: str,
    ) -> None:
        """`on_change` hears the hints, or None if the change cannot matter, and whether it is an echo.

        A gap is a time whose changes cannot be known, such as the time before the first watch.
        """
        self.query = query
        self.phase = Phase.OPENING
        self.has_watched = False
        self._lists = Cluster(Api(connection))
        # A quiet watch yields nothing, so its opening shows only in the answer's status.
        self._watches = Cluster(Api(connection, on_request=self._on_watch_answer))
        # A list of at most one object, which costs one read of etcd and still tells the present version.
        self._probe = replace(query, namespace=query.namespace or home, fields=f"metadata.name={POLICY_NAME}")
        self._timers = timers
        self._filter = status_filter
        self._index = index
        self._on_change = on_change
        self._on_gap_closed = on_gap_closed
        self._on_phase = on_phase
        self._stopped = threading.Event()
        self._version = ""
        self._salt = b""
        self._after_gap = True
        self._last_error = ""

    def stop(self) -> None:
        """The thread ends with its watch, and reports nothing more until then."""
        self._stopped.set()
        self._timers.forget(self.query.kind, self.query.namespace)

    def run(self) -> None:
        failures, pause = 0, 0.0
        while not self._stopped.wait(pause):
            began, min_pause = time.monotonic(), 0.0
            try:
                if not self._version or self._has_gone_back():
                    self._version = self._list()
                self._watch()
            except Expired:
                self._version = ""
            except Denied as error:
                min_pause = DISCOVERY_SECONDS
                if error.status == 404:
                    # The kind was uninstalled. If it comes back, that is a first watch and not a gap.
                    self._version, self.has_watched = "", False
                self._fail(Phase.FORBIDDEN if error.status == 403 else Phase.FAILING, str(error))
            except ClusterError as error:
                min_pause = min(error.retry_after, 60) if isinstance(error, Unavailable) else 0
                if error.status == _VERSION_TOO_NEW:
                    self._version = ""
                self._fail(Phase.FAILING, str(error))
            except Exception as error:
                log_bug(error, kind=str(self.query.kind))
                self._version, min_pause = "", DISCOVERY_SECONDS
                self._fail(Phase.FAILING, "internal error")
            # Even a clean end counts as a failure if it comes at once, so that nothing can make this spin.
            failures = 0 if time.monotonic() - began > MAX_RECONNECT_SECONDS else failures + 1
            pause = max(min_pause, backoff(failures, MAX_RECONNECT_SECONDS) if failures else 0)

    def _has_gone_back(self) -> bool:
        """After etcd is restored, a watch from a version that is yet to come is accepted, and stays silent."""
        present = next((page.version for page in self._lists.pages(self._probe)), "")
        if not (present.isdecimal() and self._version.isdecimal() and int(present) < int(self._version)):
            return False
        log(logging.WARNING, "the cluster has gone back to an earlier state", kind=str(self.query.kind))
        self._version = ""
        return True

    def _list(self) -> str:
        """Finds what takes part and what is due, and returns the version to watch from."""
        self._after_gap, self._salt, version = True, self._filter.new_salt(), ""
        if self.phase is Phase.WATCHING:
            self._enter(Phase.OPENING)
        for page in self._lists.pages(self.query):
            if self._stopped.is_set():
                return page.version
            if not version:
                version = page.version
                self._timers.forget(self.query.kind, self.query.namespace)
                if self._index:
                    self._index.forget(self.query.kind, self.query.namespace)
            for each in page.items:
                if self._index:
                    self._index.observe(each)
                self._filter.observe(each, self._salt)
                self._timers.set(each.ref, each.annotations.get(DUE), each.labels.get(POLL_UNTIL, ""))
        if not version:
            raise Denied("the API server does not serve this kind", 404)
        return version

    def _watch(self) -> None:
        for event in self._watches.watch(self.query, self._version, random.randint(*WATCH_SECONDS)):
            if self._stopped.is_set():
                return
            if event.object:
                self._report(event.object, event.type)
            self._version = event.version

    def _report(self, changed: KubeObject, verb: str) -> None:
        created, deleted = verb == "ADDED", verb == "DELETED"
        if deleted or self._filter.observe(changed, self._salt):
            hints = (
                self._index.observe(changed, created=created, deleted=deleted) if self._index else NO_HINTS
            )
            self._on_change(changed.ref, hints, not deleted and is_echo(changed))
        elif self._index:
            # A rollout's progress follows from a write as an echo does, and can wait for a batch too.
            if hints := self._index.observe(changed, status_only=True):
                self._on_change(changed.ref, hints, True)
        elif DUE in changed.annotations or changed.our_last_write:
            # The functions may be waiting for this rollout to finish.
            self._on_change(changed.ref, NO_HINTS, is_echo(changed))
        times = (None, "") if deleted else (changed.annotations.get(DUE), changed.labels.get(POLL_UNTIL, ""))
        self._timers.set(changed.ref, *times)

    def _on_watch_answer(self, method: str, code: int) -> None:
        if code != 200 or self._stopped.is_set():
            return
        if self._last_error:
            log(logging.INFO, "watching again", kind=str(self.query.kind), namespace=self.query.namespace)
        if self._after_gap:
            self._on_gap_closed(self)
        self.has_watched, self._after_gap, self._last_error = True, False, ""
        self._enter(Phase.WATCHING)

    def _fail(self, phase: Phase, cause: str) -> None:
        if cause != self._last_error and not self._stopped.is_set():
            where = {"kind": str(self.query.kind), "namespace": self.query.namespace}
            log(logging.WARNING, "cannot watch; will keep trying", **where, cause=cause)
        self._last_error = cause
        self._enter(phase)

    def _enter(self, phase: Phase) -> None:
        if phase is not self.phase:
            self.phase = phase
            self._on_phase()
