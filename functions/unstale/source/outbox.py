"""The events that are not yet acknowledged, and the order in which they go out."""

import heapq
import math
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from unstale.model.refs import Ref
from unstale.source.backoff import backoff
from unstale.source.sink import Receipt

MAX_RETRY_SECONDS = 180.0
# Little more than a request takes, so that a sweep which needs many of them hardly pauses.
MAX_SWEEP_RETRY_SECONDS = 60.0
MAX_OUTAGE_RETRY_SECONDS = 2.0
# Long enough for a large fan-out to finish first.
ECHO_SECONDS = 10.0


@dataclass(eq=False)
class Letter:
    """One event. It stands for every change to its object, or every request for a sweep, until it is sent."""

    # None for a sweep.
    ref: Ref | None
    since: float
    # Whether all that it stands for looks like our own writes.
    echo: bool = False
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    failures: int = 0
    sent_at: float | None = None
    retry_at: float | None = None
    # What came up after it was sent, and so needs one more event.
    successor: "Letter | None" = None


class _Lane:
    """Letters that are ready. Namespaces take turns, and inside one the oldest goes first."""

    def __init__(self) -> None:
        self.turns: dict[str, dict[Ref, Letter]] = {}
        self.occupied_since = 0.0

    def add(self, ref: Ref, letter: Letter, now: float) -> None:
        if not self.turns:
            self.occupied_since = now
        self.turns.setdefault(ref.namespace, {})[ref] = letter

    def discard(self, ref: Ref) -> None:
        letters = self.turns.get(ref.namespace, {})
        if letters.pop(ref, None) and not letters:
            del self.turns[ref.namespace]

    def pop(self, has_room: Callable[[str], bool]) -> Letter | None:
        namespace = next(filter(has_room, self.turns), None)
        if namespace is None:
            return None
        letters = self.turns.pop(namespace)
        letter = letters.pop(next(iter(letters)))
        if letters:
            self.turns[namespace] = letters
        return letter


class Outbox:
    """Thread-safe. Each object has at most one letter, and so at most one event in flight."""

    def __init__(self, size: int, senders: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.overflows = 0
        self._size = size
        # No namespace, and not the echoes either, may occupy every sender.
        self._share = max(1, senders // 2)
        self._clock = clock
        self._changed = threading.Condition()
        self._letters: dict[Ref, Letter] = {}
        self._held: Counter[str] = Counter()
        self._sweep: Letter | None = None
        self._ordinary, self._echoes = _Lane(), _Lane()
        self._retries: list[tuple[float, Ref]] = []
        self._in_flight: set[Letter] = set()
        self._outage_failures = 0
        self._resume_at = -math.inf
        self._closed = False

    def add(self, ref: Ref, *, echo: bool = False) -> None:
        with self._changed:
            # A fan-out has an echo for each target, and waking a sender that may not send it would slow the writes.
            in_vain = echo and bool(self._echoes.turns) and self._echoes_wait(self._clock())
            letter = self._letters.get(ref)
            if letter is None:
                self._held[ref.namespace] += 1
                self._make_ready(ref, Letter(ref, self._clock(), echo))
                if len(self._letters) > self._size:
                    self._overflow()
            elif letter.sent_at is not None:
                letter.successor = letter.successor or Letter(ref, self._clock(), echo)
                letter.successor.echo &= echo
            elif not echo:
                # This change may be the mend for what keeps failing, so it does not wait for the retry.
                self._echoes.discard(ref)
                letter.echo = False
                self._make_ready(ref, letter)
            if not in_vain:
                self._changed.notify()

    def add_sweep(self) -> None:
        with self._changed:
            if self._sweep is None:
                self._sweep = Letter(None, self._clock())
            elif self._sweep.sent_at is not None or self._sweep.failures:
                # A retry carries on with a sweep that has begun, which may be past what changed since.
                self._sweep.successor = self._sweep.successor or Letter(None, self._clock())
                self._sweep.retry_at = None
            self._changed.notify()

    def take(self, *, wait: bool = True) -> Letter | None:
        """The next letter, which must be given to `settle`. None once closed, or if there is none to wait for."""
        with self._changed:
            while not self._closed:
                now = self._clock()
                if letter := self._pick(now):
                    letter.sent_at, letter.retry_at = now, None
                    self._in_flight.add(letter)
                    if self._depth() > len(self._in_flight):
                        self._changed.notify()
                    return letter
                if not wait:
                    break
                self._changed.wait(self._seconds_to_wait(now))
            return None

    def settle(self, letter: Letter, receipt: Receipt) -> None:
        with self._changed:
            now = self._clock()
            self._in_flight.remove(letter)
            if receipt.reached:
                self._outage_failures = 0
            elif now >= self._resume_at:
                # While the sink is away all letters share one short wait, so that all go as soon as it is back.
                self._outage_failures += 1
                self._resume_at = now + backoff(self._outage_failures, MAX_OUTAGE_RETRY_SECONDS)
            if receipt.problem:
                self._retry(letter, receipt, now)
            elif letter.ref is None:
                self._sweep = letter.successor
            elif letter.successor:
                self._make_ready(letter.ref, letter.successor)
            else:
                self._remove(letter.ref)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def backlog(self) -> tuple[int, float]:
        """How many events are not yet acknowledged, and the age in seconds of the oldest."""
        with self._changed:
            now, letters = self._clock(), [*self._letters.values(), self._sweep]
            return self._depth(), max((now - letter.since for letter in letters if letter), default=0)

    def _depth(self) -> int:
        return len(self._letters) + (self._sweep is not None)

    def _pick(self, now: float) -> Letter | None:
        if now < self._resume_at:
            return None
        while self._retries and self._retries[0][0] <= now:
            moment, ref = heapq.heappop(self._retries)
            if (letter := self._letters.get(ref)) and letter.retry_at == moment:
                self._make_ready(ref, letter)
        if (sweep := self._sweep) and sweep.sent_at is None and (sweep.retry_at or now) <= now:
            return sweep
        busy = self._sending()
        lanes = [self._ordinary]
        if not self._echoes_wait(now):
            lanes.insert(0 if self._echoes_overdue(now) else 1, self._echoes)
        picks = (lane.pop(lambda namespace: busy[namespace] < self._share) for lane in lanes)
        return next(filter(None, picks), None)

    def _echoes_wait(self, now: float) -> bool:
        echoes = sum(letter.echo for letter in self._in_flight)
        return echoes >= self._share or (echoes < len(self._in_flight) and not self._echoes_overdue(now))

    def _echoes_overdue(self, now: float) -> bool:
        return now >= self._echoes.occupied_since + ECHO_SECONDS

    def _seconds_to_wait(self, now: float) -> float | None:
        moments = (
            self._resume_at,
            self._retries[0][0] if self._retries else None,
            self._sweep.retry_at if self._sweep else None,
            self._echoes.occupied_since + ECHO_SECONDS if self._echoes.turns else None,
        )
        return min((moment - now for moment in moments if moment and moment > now), default=None)

    def _retry(self, letter: Letter, receipt: Receipt, now: float) -> None:
        most = MAX_RETRY_SECONDS if letter.ref else MAX_SWEEP_RETRY_SECONDS
        sent_at, letter.sent_at, retry_at = letter.sent_at or now, None, now
        if receipt.reached:
            letter.failures += 1
            # Counted from the sending, so that work which ran out of time goes on without a break.
            retry_at = max(sent_at + backoff(letter.failures, most), now + min(receipt.retry_after, most))
        if letter.ref is None:
            letter.retry_at = retry_at
            return
        # The retry reads afresh, so it covers what changed meanwhile.
        successor, letter.successor = letter.successor, None
        if successor and not successor.echo:
            letter.echo, retry_at = False, now
        letter.retry_at = retry_at
        heapq.heappush(self._retries, (retry_at, letter.ref))

    def _make_ready(self, ref: Ref, letter: Letter) -> None:
        letter.retry_at = None
        self._letters[ref] = letter
        (self._echoes if letter.echo else self._ordinary).add(ref, letter, self._clock())

    def _remove(self, ref: Ref) -> None:
        del self._letters[ref]
        self._ordinary.discard(ref)
        self._echoes.discard(ref)
        self._held[ref.namespace] -= 1
        if not self._held[ref.namespace]:
            del self._held[ref.namespace]

    def _overflow(self) -> None:
        """Gives up the letters of the fullest namespaces for a sweep, until a tenth of the room is free."""
        self.overflows += 1
        self.add_sweep()
        excess, fullest = len(self._letters) - self._size * 0.9, set()
        for namespace, count in (self._held - self._sending()).most_common():
            if excess > 0:
                fullest.add(namespace)
                excess -= count
        for ref, letter in list(self._letters.items()):
            if ref.namespace in fullest and letter.sent_at is None:
                self._remove(ref)

    def _sending(self) -> Counter[str]:
        return Counter(letter.ref.namespace for letter in self._in_flight if letter.ref)
