"""Requests to the API server, with a timeout on each and bounded retries."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

import orjson
import tenacity
import urllib3

from unstale.cluster.answers import error_for, parse_status
from unstale.cluster.connection import Connection, describe_failure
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
            response = self._open(method, path, query, headers, payload, self._timeout, expect, stream=False)
            parsed = parse_status(response.data)
            if not parsed and response.status not in expect:
                raise Unavailable(f"{self.connection.host} did not answer like an API server")
            return Answer(response.status, parsed, len(response.data))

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
        response = self._open("GET", path, query, {"Accept": accept}, None, timeout, (), stream=True)
        try:
            partial = b""
            while chunk := response.read1(65536):
                *lines, partial = (partial + chunk).split(b"\n")
                yield from (orjson.loads(line) for line in lines if line.strip())
        except (urllib3.exceptions.HTTPError, OSError, orjson.JSONDecodeError) as error:
            raise Unavailable(f"the watch broke off: {describe_failure(error)}") from None
        finally:
            response.close()
            response.release_conn()

    def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        headers: dict[str, str],
        payload: bytes | None,
        timeout: float,
        expect: tuple[int, ...],
        stream: bool,
    ) -> urllib3.BaseHTTPResponse:
        url = f"{path}?{urlencode(query)}" if query else path
        try:
            response = self.connection.send(
                method, url, {**headers, "User-Agent": FIELD_MANAGER}, payload, timeout, stream
            )
        except Unavailable:
            self._on_request(method, 0)
            raise
        self._on_request(method, response.status)
        if response.status < 300 or response.status in expect:
            return response
        if response.status == 401:
            self.connection.reload()
        retry_after = response.headers.get("Retry-After", "")
        about_secret = "secrets" in path.split("/")[3:6:2]
        raise error_for(response.status, parse_status(response.data), retry_after, about_secret)


def _retry_after(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return error.retry_after if isinstance(error, Unavailable) else 0
