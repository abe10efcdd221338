"""Bare HTTP on Unstale's own transport, so that the floor is not slowed by a costlier client."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

from benchmarks.lab import CONNECTIONS
from unstale.cluster.transport import HttpClient, Tls
from unstale.formats.events import CHANGED, encode_event, reference
from unstale.local.waiting import LocalError
from unstale.model.refs import Ref

TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Mapping[str, str]
    body: bytes
    expected: int

    def send(self, wire: HttpClient) -> None:
        answer = wire.request(self.method, self.path, self.headers, self.body, TIMEOUT_SECONDS)
        if answer.status != self.expected:
            raise LocalError(
                f"{self.method} {self.path} was answered with {answer.status}: {answer.body[:200]!r}"
            )


def wire_to(url: str, authority: str = "") -> HttpClient:
    return HttpClient(url, tls=Tls(authority.encode()), size=CONNECTIONS)


class Connections:
    """Eight that stay open. Each takes the next request as soon as it is free."""

    def __init__(self, wire: HttpClient) -> None:
        self._wire = wire
        self._threads = ThreadPoolExecutor(CONNECTIONS - 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._threads.shutdown()

    def send_all(self, requests: Sequence[Request]) -> None:
        remaining = iter(requests)

        def drain() -> None:
            for request in remaining:
                request.send(self._wire)

        # The caller works too, so that a single request waits for no thread to wake.
        others = [self._threads.submit(drain) for _ in requests[1:CONNECTIONS]]
        drain()
        for other in others:
            other.result()


def event_about(ref: Ref) -> Request:
    event = encode_event(CHANGED, "/benchmarks", reference(ref))
    return Request("POST", "/", event.headers, event.body, 204)
