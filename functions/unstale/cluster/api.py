"""Requests to the API server, with a timeout on each and bounded retries."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

import orjson
import tenacity

from unstale.cluster.answers import error_for, parse_status
from unstale.cluster.connection import Connection, describe_failure
from unstale.cluster.wire import FAILURES, Response
from unstale.model.errors import Unavailable
from unstale.model.marks import FIELD_MANAGER
from unstale.model.objects import Json

JSON = "application/json"
REQUEST_SECONDS = 10.0
RETRY_SECONDS = 5.0
ATTEMPTS = 5


@dataclass(frozen=True)
class Answer:
    code: int
    body: Json
    size: int


class Api:
    def __init__(
        self,
        connection: Connection,
        *,
        timeout: float = REQUEST_SECONDS,
        attempts: int = ATTEMPTS,
        on_request: Callable[[str, int], None] = lambda method, code: None,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        """`on_request` hears the method and status code of every attempt; 0 stands for no answer."""
        self.connection = connection
        self._timeout = timeout
        self._on_request = on_request
        jitter = tenacity.wait_random_exponential(multiplier=0.1, max=2)
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unavailable),
            wait=lambda state: _retry_after(state) + jitter(state),
            stop=tenacity.stop_after_attempt(attempts) | tenacity.stop_before_delay(RETRY_SECONDS),
            sleep=sleep,
            reraise=True,
        )

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Json | None = None,
        *,
        content_type: str = JSON,
        accept: str = JSON,
        expect: tuple[int, ...] = (),
    ) -> Answer:
        """Raises for an error code that is not in `expect`. Our writes are guarded, so all may be repeated."""
        payload = None if body is None else orjson.dumps(body)
        headers = {"Accept": accept, "Content-Type": content_type}

        def attempt() -> Answer:
            with self._open(method, path, query, headers, payload, self._timeout, expect) as response:
                data = response.read()
            parsed = parse_status(data)
            if not parsed and response.status not in expect:
                raise Unavailable(f"{self.connection.host} did not answer like an API server")
            return Answer(response.status, parsed, len(data))

        # Nearly every first attempt succeeds. Tenacity would add a tenth to its cost, and keep its answer in a cycle.
        try:
            return attempt()
        except Unavailable as error:
            failures = [error]

        def again() -> Answer:
            if failures:
                raise failures.pop()
            return attempt()

        return self._retrying.copy()(again)

    def stream(self, path: str, query: Mapping[str, str], accept: str, timeout: float) -> Iterator[Json]:
        """One JSON document for each line of a long answer. It is not retried: the caller knows where it was."""
        with self._open("GET", path, query, {"Accept": accept}, None, timeout, streaming=True) as response:
            try:
                partial = b""
                for piece in response.pieces():
                    *lines, partial = (partial + piece).split(b"\n")
                    yield from (orjson.loads(line) for line in lines if line.strip())
            except (*FAILURES, orjson.JSONDecodeError) as error:
                raise Unavailable(f"the watch broke off: {describe_failure(error)}") from None

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        headers: dict[str, str],
        payload: bytes | None,
        timeout: float,
        expect: tuple[int, ...] = (),
        streaming: bool = False,
    ) -> Iterator[Response]:
        url = f"{path}?{urlencode(query)}" if query else path
        headers, status = {**headers, "User-Agent": FIELD_MANAGER}, 0
        try:
            with self.connection.send(method, url, headers, payload, timeout) as response:
                accepted = response.status < 300 or response.status in expect
                if not (streaming and accepted):
                    response.await_end()
                self._on_request(method, status := response.status)
                if accepted:
                    yield response
                    return
                refusal = parse_status(response.read())
        except FAILURES as error:
            raise Unavailable(f"cannot reach {self.connection.host}: {describe_failure(error)}") from None
        finally:
            if not status:
                self._on_request(method, 0)
        if status == 401:
            self.connection.reload()
        about_secret = "secrets" in path.split("/")[3:6:2]
        raise error_for(status, refusal, response.header("Retry-After"), about_secret)


def _retry_after(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return error.retry_after if isinstance(error, Unavailable) else 0
