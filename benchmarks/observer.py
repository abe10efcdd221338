"""Sees the writes to targets, whoever makes them, through one metadata-only watch."""

import threading
import time
from collections import Counter

from msgspec.structs import replace

from benchmarks.lab import Site
from unstale.cluster.client import Query
from unstale.local.waiting import LocalError
from unstale.model.errors import ClusterError
from unstale.model.refs import Ref

PATIENCE_SECONDS = 300
_WATCH_SECONDS = 3600


class Observer:
    """No controller runs, so each change of a target is a contender's write. It ends with its cluster."""

    def __init__(self, site: Site, query: Query, count: int) -> None:
        self.writes: Counter[Ref] = Counter()
        self.first_write = self.last_write = 0.0
        self._count = count
        self._cluster = site.plane.cluster
        self._query = replace(query, metadata_only=True)
        self._done = threading.Event()
        self._failure: ClusterError | None = None
        version = next(self._cluster.pages(self._query)).version
        threading.Thread(target=self._follow, args=(version,), daemon=True).start()

    def reset(self) -> None:
        """Only while nothing is being written."""
        self.writes = Counter()
        if not self._failure:
            self._done.clear()

    def wait_for_every_target(self) -> None:
        if not self._done.wait(PATIENCE_SECONDS) or self._failure:
            cause = self._failure or f"gave up after {PATIENCE_SECONDS} s"
            raise LocalError(f"saw writes to {len(self.writes)} of {self._count} targets: {cause}")

    def _follow(self, version: str) -> None:
        try:
            while True:
                for event in self._cluster.watch(self._query, version, _WATCH_SECONDS):
                    version = event.version
                    if event.object:
                        self.last_write = time.perf_counter()
                        if not self.writes:
                            self.first_write = self.last_write
                        self.writes[event.object.ref] += 1
                        if len(self.writes) == self._count:
                            self._done.set()
        except ClusterError as error:
            self._failure = error
            self._done.set()
