"""Delivers news. Each receiver has a thread of its own while it has any, so that a slow one holds up nothing."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from unstale.cluster.client import Cluster
from unstale.logs import log, log_bug
from unstale.model.errors import BadValue, ClusterError
from unstale.status.bursts import Bursts
from unstale.status.notifications.news import News
from unstale.status.notifications.receivers import Receiver, Undelivered, read_receivers

# The events of one fan-out come over several seconds, and are to make one message.
QUIET_SECONDS, LONGEST_SECONDS = 3.0, 30.0
ATTEMPTS = 3
MAX_WAITING = 5000
CLOSING_SECONDS = 15.0
SENT, FAILED, INVALID = "sent", "failed", "invalid"


class Notifier:
    def __init__(
        self, cluster: Cluster, home: str, on_result: Callable[[str, str], None] = lambda name, result: None
    ) -> None:
        """`on_result` hears the name of a receiver's Secret, and what became of a message for it."""
        self._cluster = cluster
        self._home = home
        self._on_result = on_result
        self._lock = threading.Lock()
        self._queues: dict[str, _SendQueue] = {}

    def tell(self, news: Sequence[News]) -> None:
        """Returns without waiting for any receiver, and never raises."""
        if not news:
            return
        try:
            receivers = read_receivers(self._cluster, self._home)
        except ClusterError as error:
            log(logging.WARNING, "the receivers of notifications cannot be read", cause=str(error))
            return
        with self._lock:
            self._queues = {name: each for name, each in self._queues.items() if name in receivers}
            for name, receiver in receivers.items():
                if isinstance(receiver, BadValue):
                    log(logging.WARNING, "a receiver is invalid", receiver=name, cause=str(receiver))
                    self._on_result(name, INVALID)
                elif wanted := [each for each in news if receiver.wants(each)]:
                    queue = self._queues.get(name) or _SendQueue(
                        name, receiver, partial(self._on_result, name)
                    )
                    self._queues[name] = queue
                    queue.add(receiver, wanted)

    def close(self) -> None:
        """Sends what waits, and gives the receivers a moment to take it."""
        with self._lock:
            pending = [each.bursts for each in self._queues.values()]
        for bursts in pending:
            bursts.hurry()
        deadline = time.monotonic() + CLOSING_SECONDS
        for bursts in pending:
            bursts.wait(deadline - time.monotonic())


class _SendQueue:
    """What waits for one receiver."""

    def __init__(self, name: str, receiver: Receiver, on_result: Callable[[str], None]) -> None:
        self._name = name
        self._receiver = receiver
        self._on_result = on_result
        self._waiting: deque[News] = deque(maxlen=MAX_WAITING)
        self.bursts = Bursts(self._send, QUIET_SECONDS, LONGEST_SECONDS)

    def add(self, receiver: Receiver, news: Sequence[News]) -> None:
        self._receiver = receiver
        self._waiting.extend(news)
        self.bursts.request()

    def _send(self) -> None:
        if not (news := [self._waiting.popleft() for _ in range(len(self._waiting))]):
            return
        result = FAILED
        try:
            self._receiver.send(news, ATTEMPTS)
            result = SENT
        except Undelivered as error:
            log(logging.WARNING, "a notification was not delivered", receiver=self._name, cause=str(error))
        except Exception as error:
            log_bug(error)
        self._on_result(result)
