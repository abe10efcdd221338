"""Bare HTTP, so that the measuring side takes little of the processors that it shares."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Self

import orjson

from benchmarks.lab import CONNECTIONS
from unstale.local.errors import LocalError
from unstale.model.refs import Ref

TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Mapping[str, str]
    body: bytes
    expected: int

    def send(self, connection: HTTPConnection) -> None:
        connection.request(self.method, self.path, self.body, self.headers)
        answer = connection.getresponse()
        text = answer.read()
        if answer.status != self.expected:
            raise LocalError(f"{self.method} {self.path} was answered with {answer.status}: {text[:200]!r}")


class Connections:
    """Eight that stay open. Each takes the next request as soon as it is free."""

    def __init__(self, connect: Callable[[], HTTPConnection]) -> None:
        self._connections = [connect() for _ in range(CONNECTIONS)]
        self._threads = ThreadPoolExecutor(CONNECTIONS - 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._threads.shutdown()
        for connection in self._connections:
            connection.close()

    def send_all(self, requests: Sequence[Request]) -> None:
        remaining = iter(requests)

        def drain(connection: HTTPConnection) -> None:
            for request in remaining:
                request.send(connection)

        # The caller works too, so that a single request waits for no thread to wake.
        others = [self._threads.submit(drain, each) for each in self._connections[1 : len(requests)]]
        drain(self._connections[0])
        for other in others:
            other.result()


def event_about(ref: Ref) -> Request:
    headers = {
        "ce-specversion": "1.0",
        "ce-id": str(uuid.uuid4()),
        "ce-source": "/benchmarks",
        "ce-type": "dev.unstale.changed",
        "Content-Type": "application/json",
    }
    names = {"namespace": ref.namespace, "name": ref.name}
    body = orjson.dumps({"apiVersion": ref.kind.api_version, "kind": ref.kind.name, **names})
    return Request("POST", "/", headers, body, 204)
