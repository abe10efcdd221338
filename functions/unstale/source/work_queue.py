"""The events that are not yet acknowledged, and the order in which they go out."""

import heapq
import math
import operator
import random
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice

from unstale.model.hints import MAX_BATCH, NO_HINTS, Hints
from unstale.model.refs import Ref
from unstale.source.sink import SendResult

FIRST_RETRY_SECONDS = 0.1
MAX_RETRY_SECONDS = 180.0
# Little more than a request takes, so that a sweep which needs many of them hardly pauses.
MAX_SWEEP_RETRY_SECONDS = 60.0
MAX_OUTAGE_RETRY_SECONDS = 2.0
# Long enough for a large fan-out to finish first.
ECHO_SECONDS = 10.0
# A second batch gets past one that hangs. More would only share the same threads, and each holds memory.
BATCHES_AT_ONCE = 2


def backoff(failures: int, most: float) -> float:
    """Doubles with each failure in a row. The jitter keeps those that failed together from retrying together."""
    return min(most, FIRST_RETRY_SECONDS * 2.0 ** min(failures - 1, 30)) * random.uniform(0.75, 1)


@dataclass(eq=False)
class Item:
    """One event. It stands for every change to its object, or every request for a sweep, until it is sent."""

    # None for a sweep.
    ref: Ref | None
    since: float
    # Whether every change that it stands for looks like Unstale's own write.
    echo: bool = False
    hints: Hints = NO_HINTS
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    failures: int = 0
    sent_at: float | None = None
    retry_at: float | None = None
    # The next event, if the object changed again after this one was sent.
    successor: "Item | None" = None
    # The items that it is sent for, if it is a batch.
    members: tuple["Item", ...] = ()

    @property
    def can_be_batched(self) -> bool:
        """One that has failed goes alone, so that it holds up no others."""
        return self.echo and self.hints.complete and not self.failures


class _FairQueue:
    """Items that are ready. Namespaces take turns, and inside one the oldest goes first."""

    def __init__(self) -> None:
        self.turns: dict[str, dict[Ref, Item]] = {}
        self.occupied_since = 0.0

    def add(self, ref: Ref, item: Item, now: float) -> None:
        if not self.turns:
            self.occupied_since = now
        self.turns.setdefault(ref.namespace, {})[ref] = item

    def discard(self, ref: Ref) -> None:
        items = self.turns.get(ref.namespace, {})
        if items.pop(ref, None) and not items:
            del self.turns[ref.namespace]

    def pop(self, has_room: Callable[[str], bool]) -> Item | None:
        namespace = next(filter(has_room, self.turns), None)
        if namespace is None:
            return None
        items = self.turns.pop(namespace)
        item = items.pop(next(iter(items)))
        if items:
            self.turns[namespace] = items
        return item

    def pop_batchable(self, most: int) -> list[Item]:
        waiting = (pair for items in self.turns.values() for pair in items.items() if pair[1].can_be_batched)
        taken = list(islice(waiting, most))
        for ref, _ in taken:
            self.discard(ref)
        return [item for _, item in taken]


class WorkQueue:
    """Merges, orders and retries events. Thread-safe. An object has at most one item, and one event in flight."""

    def __init__(
        self, size: int, senders: int, home: Ref, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """A batch is an event about `home`, the home Namespace. Without its hints, that concerns everything."""
        self._home = home
        self.overflows = 0
        self._size = size
        # No namespace, and not the echoes either, may occupy every sender.
        self._share = max(1, senders // 2)
        # What is in flight cannot give way when the queue is full, so batches must not hold all of it.
        self._batch_size = max(1, min(MAX_BATCH, size // senders))
        self._clock = clock
        self._changed = threading.Condition()
        self._items: dict[Ref, Item] = {}
        self._sweep: Item | None = None
        self._changes, self._echoes = _FairQueue(), _FairQueue()
        self._retries: list[tuple[float, Ref]] = []
        self._in_flight: set[Item] = set()
        self._outage_failures = 0
        self._resume_at = -math.inf
        self._closed = False

    def add(self, ref: Ref, hints: Hints = NO_HINTS, *, echo: bool = False) -> None:
        with self._changed:
            # A fan-out has an echo for each target, and waking a sender that may not send it would slow the writes.
            must_wait = echo and bool(self._echoes.turns) and self._echoes_wait(self._clock())
            item = self._items.get(ref)
            if item is None:
                self._make_ready(ref, Item(ref, self._clock(), echo, hints))
                if len(self._items) > self._size:
                    self._overflow()
            elif item.sent_at is not None:
                item.successor = item.successor or Item(ref, self._clock(), echo, hints)
                item.successor.echo &= echo
                item.successor.hints |= hints
            else:
                item.hints |= hints
                if not echo:
                    # This change may fix what keeps failing, so it does not wait for the retry.
                    self._echoes.discard(ref)
                    item.echo = False
                    self._make_ready(ref, item)
            if not must_wait:
                self._changed.notify()

    def add_sweep(self) -> None:
        with self._changed:
            if self._sweep is None:
                self._sweep = Item(None, self._clock())
            elif self._sweep.sent_at is not None or self._sweep.retry_at is not None:
                # A retry carries on with a sweep that has begun, which may be past what changed since.
                self._sweep.successor = self._sweep.successor or Item(None, self._clock())
                self._sweep.retry_at = None
            self._changed.notify()

    def take(self, *, wait: bool = True) -> Item | None:
        """The next item, which must be given to `done`. None once closed, or if there is none to wait for."""
        with self._changed:
            while not self._closed:
                now = self._clock()
                if item := self._pick(now):
                    for each in (item, *item.members):
                        each.sent_at, each.retry_at = now, None
                    self._in_flight.add(item)
                    if self._depth() > len(self._in_flight):
                        self._changed.notify()
                    return item
                if not wait:
                    break
                self._changed.wait(self._seconds_to_wait(now))
            return None

    def done(self, item: Item, result: SendResult) -> None:
        with self._changed:
            now = self._clock()
            self._in_flight.remove(item)
            if result.reached:
                self._outage_failures = 0
            elif now >= self._resume_at:
                # While the sink is away all items share one short wait, so that all go as soon as it is back.
                self._outage_failures += 1
                self._resume_at = now + backoff(self._outage_failures, MAX_OUTAGE_RETRY_SECONDS)
            for each in item.members or (item,):
                if result.problem:
                    self._retry(each, result, now)
                elif each.ref is None:
                    self._sweep = each.successor
                elif each.successor:
                    self._make_ready(each.ref, each.successor)
                else:
                    del self._items[each.ref]
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def backlog(self) -> tuple[int, float]:
        """How many events are not yet acknowledged, and the age in seconds of the oldest."""
        with self._changed:
            now, items = self._clock(), [*self._items.values(), self._sweep]
            return self._depth(), max((now - item.since for item in items if item), default=0)

    def _depth(self) -> int:
        return len(self._items) + (self._sweep is not None)

    def _pick(self, now: float) -> Item | None:
        if now < self._resume_at:
            return None
        while self._retries and self._retries[0][0] <= now:
            moment, ref = heapq.heappop(self._retries)
            if (item := self._items.get(ref)) and item.retry_at == moment:
                self._make_ready(ref, item)
        if (sweep := self._sweep) and sweep.sent_at is None and (sweep.retry_at or now) <= now:
            return sweep
        busy = Counter(item.ref.namespace for item in self._in_flight if item.ref)
        queues = [self._changes]
        if not self._echoes_wait(now):
            queues.insert(0 if self._echoes_overdue(now) else 1, self._echoes)
        picks = (queue.pop(lambda namespace: busy[namespace] < self._share) for queue in queues)
        item = next(filter(None, picks), None)
        return self._batch(item) if item and item.can_be_batched else item

    def _batch(self, first: Item) -> Item:
        """A fan-out has an echo for each target. In one request they share the reads of the policy and the source."""
        members = (first, *self._echoes.pop_batchable(self._batch_size - 1))
        if len(members) == 1:
            return first
        hints = reduce(operator.or_, (each.hints for each in members))
        changed = frozenset(each.ref for each in members if each.ref)
        return Item(self._home, first.since, True, replace(hints, changed=changed), members=members)

    def _echoes_wait(self, now: float) -> bool:
        echoes = sum(item.echo for item in self._in_flight)
        if echoes >= self._share or now < self._gather_until():
            return True
        return echoes < len(self._in_flight) and not self._echoes_overdue(now)

    def _gather_until(self) -> float:
        """Echoes gather for the next batch while one is in flight, unless that takes too long."""
        sent = [item.sent_at for item in self._in_flight if item.can_be_batched and item.sent_at is not None]
        return max(sent, default=-math.inf) + ECHO_SECONDS if len(sent) < BATCHES_AT_ONCE else math.inf

    def _echoes_overdue(self, now: float) -> bool:
        return now >= self._echoes.occupied_since + ECHO_SECONDS

    def _seconds_to_wait(self, now: float) -> float | None:
        moments = (
            self._resume_at,
            self._gather_until(),
            self._retries[0][0] if self._retries else None,
            self._sweep.retry_at if self._sweep else None,
            self._echoes.occupied_since + ECHO_SECONDS if self._echoes.turns else None,
        )
        return min((moment - now for moment in moments if moment and now < moment < math.inf), default=None)

    def _retry(self, item: Item, result: SendResult, now: float) -> None:
        most = MAX_RETRY_SECONDS if item.ref else MAX_SWEEP_RETRY_SECONDS
        sent_at, item.sent_at, retry_at = item.sent_at or now, None, now
        if result.reached:
            item.failures += 1
            # Counted from the sending, so that work which ran out of time goes on without a break.
            retry_at = max(sent_at + backoff(item.failures, most), now + min(result.retry_after, most))
        if item.ref is None:
            item.retry_at = retry_at
            return
        # The retry reads afresh, so it covers what changed meanwhile.
        successor, item.successor = item.successor, None
        if successor:
            item.hints |= successor.hints
            if not successor.echo:
                item.echo, retry_at = False, now
        item.retry_at = retry_at
        heapq.heappush(self._retries, (retry_at, item.ref))

    def _make_ready(self, ref: Ref, item: Item) -> None:
        item.retry_at = None
        self._items[ref] = item
        (self._echoes if item.echo else self._changes).add(ref, item, self._clock())

    def _overflow(self) -> None:
        """Replaces the items of the fullest namespaces by a sweep, until a tenth of the queue is free."""
        self.overflows += 1
        self.add_sweep()
        waiting: dict[str, list[Ref]] = defaultdict(list)
        for ref, item in self._items.items():
            if item.sent_at is None:
                waiting[ref.namespace].append(ref)
        for refs in sorted(waiting.values(), key=len, reverse=True):
            if len(self._items) <= self._size * 0.9:
                break
            for ref in refs:
                del self._items[ref]
                self._changes.discard(ref)
                self._echoes.discard(ref)
