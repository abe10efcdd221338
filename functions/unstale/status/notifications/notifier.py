"""Delivers news to the receivers that Secrets name. No message or log line here holds any part of a URL."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import tenacity

from unstale.cluster.client import Cluster, Query
from unstale.cluster.transport import HttpClient, TransportError
from unstale.contract.policy import parse_choices
from unstale.engine.ledger import Ledgers
from unstale.formats.patterns import Globs, parse_globs
from unstale.formats.values import decode_text, parse_bool, trim
from unstale.logs import log, log_bug
from unstale.model import marks
from unstale.model.errors import BadValue, ClusterError, Denied
from unstale.model.kinds import SECRET
from unstale.model.objects import KubeObject
from unstale.status.bursts import Bursts
from unstale.status.notifications import outbox
from unstale.status.notifications.messages import FORMATS, Message
from unstale.status.notifications.news import News, Topic

MAX_RECEIVERS = 50
TIMEOUT_SECONDS = 10.0
MAX_ANSWER_BYTES = 4096
MAX_RETRY_SECONDS = 30
_WORDS = tuple(dict.fromkeys(topic.word for topic in Topic if topic.word))
# kubectl reads an unquoted `on:` as a boolean, and stores the key as "true".
_KEYS = {key: key for key in ("url", "format", "on", "namespaces", "cluster")} | {"true": "on"}


class Undelivered(Exception):
    """Its text is safe to show."""

    def __init__(self, cause: str, retry_after: float | None = None, *, is_refused: bool = False) -> None:
        super().__init__(cause)
        # None if another attempt right now cannot help. Once it is refused, a later one cannot either.
        self.retry_after, self.is_refused = retry_after, is_refused


@dataclass(frozen=True)
class Receiver:
    url: str = field(repr=False)
    format: str
    cluster: str
    on: tuple[str, ...]
    # Empty means all, and also what belongs to no namespace.
    namespaces: Globs

    def wants(self, news: News) -> bool:
        if news.topic.word not in self.on:
            return False
        # Overdue sweeps and a pause of everything concern every namespace.
        if not self.namespaces or (news.topic.word in ("sweep", "pause") and news.target is None):
            return True
        return self.namespaces.matches(news.target.namespace if news.target else "")

    def send(self, news: Sequence[News], attempts: int) -> None:
        """Raises Undelivered."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: getattr(error, "retry_after", None) is not None),
            wait=_pause,
            stop=tenacity.stop_after_attempt(attempts),
            reraise=True,
        )
        for message in FORMATS[self.format](self.cluster, news):
            retrying(self._post, message)

    def _post(self, message: Message) -> None:
        parts = urlsplit(self.url)
        proxy = "" if proxy_bypass(parts.hostname or "") else getproxies().get(parts.scheme, "")
        try:
            answer = HttpClient(self.url, proxy=proxy, size=0).request(
                "POST", "", message.headers, message.body, TIMEOUT_SECONDS, most_bytes=MAX_ANSWER_BYTES
            )
        except TransportError as error:
            cause = str(error).lower().replace(parts.hostname or "", "its host")
            # One that was reached may have posted the message, and would post it again.
            raise Undelivered(f"no answer: {cause}", None if error.reached else 0) from None
        if answer.status >= HTTPStatus.MULTIPLE_CHOICES:
            may_pass = answer.status == HTTPStatus.TOO_MANY_REQUESTS or answer.status >= 500
            redirect = ", and redirects are not followed" if answer.status < HTTPStatus.BAD_REQUEST else ""
            cause = f"it answered {answer.status}{redirect}"
            raise Undelivered(cause, answer.retry_after if may_pass else None, is_refused=not may_pass)


def _pause(state: tenacity.RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
    return float(min(max(asked, state.attempt_number), MAX_RETRY_SECONDS))


def read_receivers(cluster: Cluster, home: str) -> dict[str, Receiver | BadValue]:
    """By the name of each Secret. One that makes no sense stands as its error. Raises ClusterError."""
    receivers: dict[str, Receiver | BadValue] = {}
    for found in cluster.list(Query(SECRET, home, marks.NOTIFY)):
        try:
            if len(receivers) >= MAX_RECEIVERS:
                raise BadValue(f"there are more than {MAX_RECEIVERS} receivers")
            if parse_bool(found.labels[marks.NOTIFY]):
                receivers[found.ref.name] = _receiver(found, cluster.api.connection.host)
        except BadValue as error:
            receivers[found.ref.name] = error
    return receivers


def _receiver(secret: KubeObject, api_server: str) -> Receiver:
    # A mistyped `namespaces` must not tell a team of everyone's objects.
    if unknown := sorted(secret.data.keys() - _KEYS.keys()):
        raise BadValue(f"key {unknown[0]} is not one of url, format, on, namespaces, cluster")
    given = {_KEYS[key]: trim(decode_text(raw)) for key, raw in secret.data.items()}
    if (chosen := given.get("format", "").lower()) not in FORMATS:
        raise BadValue(f"key format must be one of {', '.join(FORMATS)}")
    if not _is_web_address(url := given.get("url", "")):
        raise BadValue("key url must be one http:// or https:// URL")
    # The parsers would quote the value, which may be a URL under the wrong key.
    try:
        on = parse_choices(given.get("on") or "all", _WORDS)
    except BadValue:
        raise BadValue(f"key on takes some of {', '.join(_WORDS)}") from None
    try:
        namespaces = parse_globs(given["namespaces"]) if given.get("namespaces") else Globs()
    except BadValue:
        raise BadValue("key namespaces takes names, globs and exclusions, as in: *, !kube-*") from None
    return Receiver(url, chosen, given.get("cluster") or api_server, on, namespaces)


def _is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        is_whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_whole and text.isprintable() and " " not in text


# The events of one fan-out come over several seconds, and are to make one message.
QUIET_SECONDS, LONGEST_SECONDS = 3.0, 20.0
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
        self._strike = partial(outbox.strike, Ledgers(cluster, home))
        self._lock = threading.Lock()
        self._queues: dict[str, _SendQueue] = {}

    def addressed(self, news: Sequence[News]) -> dict[News, tuple[str, ...]]:
        """Each with the names of the receivers that want it. Raises ClusterError, but not for a missing right."""
        receivers: dict[str, Receiver | BadValue] = {}
        with suppress(Denied):
            receivers = read_receivers(self._cluster, self._home) if news else {}
        valid = [(name, each) for name, each in receivers.items() if isinstance(each, Receiver)]
        return {each: tuple(name for name, receiver in valid if receiver.wants(each)) for each in news}

    def tell(self, news: Sequence[News]) -> None:
        """Returns without waiting for any receiver, and never raises."""
        if not news:
            return
        try:
            receivers = read_receivers(self._cluster, self._home)
        except ClusterError as error:
            log(logging.WARNING, "the receivers of notifications cannot be read", cause=str(error))
            return
        for name in {name for each in news for name in each.owed} - receivers.keys():
            self._strike(name, news)
        with self._lock:
            self._queues = {name: each for name, each in self._queues.items() if name in receivers}
            for name, receiver in receivers.items():
                if isinstance(receiver, BadValue):
                    log(logging.WARNING, "a receiver is invalid", receiver=name, cause=str(receiver))
                    self._on_result(name, INVALID)
                elif wanted := [
                    each for each in news if (name in each.owed if each.letter else receiver.wants(each))
                ]:
                    queue = self._queues.get(name) or _SendQueue(
                        name, receiver, self._on_result, self._strike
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

    def __init__(
        self,
        name: str,
        receiver: Receiver,
        on_result: Callable[[str, str], None],
        strike: Callable[[str, list[News]], None],
    ) -> None:
        self._name = name
        self._receiver = receiver
        self._on_result, self._strike = on_result, strike
        self._waiting: deque[News] = deque(maxlen=MAX_WAITING)
        self.bursts = Bursts(self._send, QUIET_SECONDS, LONGEST_SECONDS)

    def add(self, receiver: Receiver, news: Sequence[News]) -> None:
        self._receiver = receiver
        self._waiting.extend(news)
        self.bursts.request()

    def _send(self) -> None:
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if not (news := [*{each.letter or id(each): each for each in taken}.values()]):
            return
        result = FAILED
        try:
            self._receiver.send(_in_order(news), ATTEMPTS)
            result = SENT
            self._strike(self._name, news)
        except Undelivered as error:
            log(logging.WARNING, "a notification was not delivered", receiver=self._name, cause=str(error))
            self._strike(self._name, news if error.is_refused else [])
        except Exception as error:
            log_bug(error)
        self._on_result(self._name, result)


def _in_order(news: Sequence[News]) -> list[News]:
    """A message has the good news last, so good news that has since been overtaken is left out."""
    last = {(each.target, each.topic): turn for turn, each in enumerate(news)}
    undone_by = {Topic.RECOVERED: Topic.BROKEN, Topic.RESUMED: Topic.PAUSED}
    overtaken = {
        (target, good)
        for good, bad in undone_by.items()
        for (target, topic), turn in last.items()
        if topic == good and last.get((target, bad), -1) > turn
    }
    return [each for each in news if (each.target, each.topic) not in overtaken]
