"""Wakes each object at the time in its `unstale.dev/due` annotation."""

import math
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from unstale.formats.values import parse_time
from unstale.model.errors import BadValue
from unstale.model.kinds import Kind
from unstale.model.refs import Ref

# The server's clock may lag behind ours, so a time that stays in place is repeated at doubling distances.
# Once it is long past, it is left to the sweeps.
FIRST_REPEAT_SECONDS = 5.0
LONG_PAST_SECONDS = 120.0
# The wall clock can jump, which a sleeping thread does not notice.
MAX_SLEEP_SECONDS = 30.0


class _Timer(NamedTuple):
    """When to send the next event, and the time in the annotation."""

    rings_at: float
    due: float


class Timers:
    """Calls `ring` for each object when it is due. Thread-safe, and holds at most `size` timers."""

    def __init__(
        self, size: int, ring: Callable[[Ref], None], clock: Callable[[], float] = time.time
    ) -> None:
        self.count = 0
        self.dropped = 0
        self._size = size
        self._ring = ring
        self._clock = clock
        self._changed = threading.Condition()
        self._by_namespace: dict[str, dict[Ref, _Timer]] = {}
        self._wake_at = math.inf
        self._closed = False

    def set(self, ref: Ref, annotation: str | None) -> None:
        """For a time that has passed, the caller sends the first event itself."""
        try:
            due = parse_time(annotation).timestamp() if annotation else None
        except BadValue:
            due = None
        with self._changed:
            known = self._by_namespace.get(ref.namespace, {}).get(ref)
            if known and known.due == due:
                return
            self._remove(ref)
            if due is not None:
                self._add(ref, due)

    def forget(self, kind: Kind, namespace: str) -> None:
        """An empty namespace means all of them."""
        with self._changed:
            for ref, _ in self._all():
                if ref.kind == kind and namespace in ("", ref.namespace):
                    self._remove(ref)

    def ring_due(self) -> None:
        with self._changed:
            now = self._clock()
            for ref, timer in self._all():
                if timer.rings_at <= now:
                    self._ring(ref)
                    self._remove(ref)
                    self._add(ref, timer.due)
            self._wake_at = min((timer.rings_at for _, timer in self._all()), default=math.inf)

    def run(self) -> None:
        with self._changed:
            while not self._closed:
                self.ring_due()
                self._changed.wait(min(self._wake_at - self._clock(), MAX_SLEEP_SECONDS))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _all(self) -> list[tuple[Ref, _Timer]]:
        return [pair for timers in self._by_namespace.values() for pair in timers.items()]

    def _add(self, ref: Ref, due: float) -> None:
        now = self._clock()
        if now - due > LONG_PAST_SECONDS:
            return
        rings_at = due if due > now else now + max(FIRST_REPEAT_SECONDS, now - due)
        self._by_namespace.setdefault(ref.namespace, {})[ref] = _Timer(rings_at, due)
        self.count += 1
        if self.count > self._size:
            # The namespace with the most timers loses its latest, so that no tenant can crowd out another's timers.
            fullest = max(self._by_namespace.values(), key=len)
            self._remove(max(fullest.items(), key=lambda pair: pair[1])[0])
            self.dropped += 1
        if rings_at < self._wake_at:
            self._wake_at = rings_at
            self._changed.notify()

    def _remove(self, ref: Ref) -> None:
        timers = self._by_namespace.get(ref.namespace, {})
        if timers.pop(ref, None):
            self.count -= 1
            if not timers:
                del self._by_namespace[ref.namespace]
