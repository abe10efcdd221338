"""Requests to the API server, with a timeout on each and bounded retries."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import cast
from urllib.parse import urlencode

import orjson
import tenacity
from msgspec import Struct

from unstale.cluster.connection import MAX_ANSWER_BYTES, Connection
from unstale.cluster.kubeconfig_files import BadAccess
from unstale.cluster.transport import Response, TransportError, parse_status
from unstale.formats.urls import hide_credentials
from unstale.model.errors import ClusterError, Conflict, Denied, Expired, Oversized, Unavailable
from unstale.model.objects import Json, dig

JSON = "application/json"
READ_SECONDS = 10.0
# Admission webhooks may take 30 s, and the API server itself gives up on a write after 34.
WRITE_SECONDS = 35.0
RETRY_SECONDS = 5.0
ATTEMPTS = 5
# How often a command waits as Retry-After asks, as kubectl does, and the longest wait that it accepts.
THROTTLED_WAITS = 10
MAX_THROTTLED_SECONDS = 300
_JITTER = tenacity.wait_random_exponential(multiplier=0.1, max=2)

# Validation and admission may quote what they refuse. Of an answer about a Secret, only these parts are shown.
_SAFE_ABOUT_SECRETS = re.compile(
    r'User "[^"]*" cannot \w+ resource "secrets"[\w ."-]*'
    r"|exceeded quota: [\w.-]+"
    r"|namespace [\w-]+ because it is being terminated"
    r'|namespaces "[\w-]+" not found'
    r"|field is immutable"
    r"|data\[[\w.-]+\]: Required value"
    r"|may not be more than \d+ bytes"
    r"|ValidatingAdmissionPolicy '[\w.-]+'"
    r'|webhook "[\w.-]+"'
)


class Answer(Struct, frozen=True):
    code: int
    body: Json
    size: int


class Api:
    def __init__(
        self,
        connection: Connection,
        *,
        timeout: float | None = None,
        attempts: int = ATTEMPTS,
        on_request: Callable[[str, int], None] = lambda method, code: None,
        on_throttled: Callable[[float], None] | None = None,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        """`on_request` hears the method and status code of every attempt; 0 stands for no answer.

        With `on_throttled`, a request waits as long as a 429 asks, and tells it the seconds first. Without, a
        long wait is left to the caller, who finds it in the error.
        """
        self.connection = connection
        self._timeout = timeout
        self._on_request = on_request
        self._on_throttled = on_throttled
        self._attempts = attempts
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unavailable)
            & tenacity.retry_if_not_exception_type(BadAccess),
            wait=lambda state: self._asked_to_wait(state) or _failure(state).retry_after + _JITTER(state),
            stop=self._gives_up,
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
        """Raises for an error code that is not in `expect`. Our writes are guarded, so all may be repeated.

        A 404 always means that the API server has no such thing. One from anything in between is Unavailable.
        """
        payload = None if body is None else orjson.dumps(body)
        headers = {"Accept": accept, "Content-Type": content_type}
        url, began = _url(path, query), time.monotonic()
        # Nearly all succeed at once, and tenacity's bookkeeping would be a large part of their cost.
        try:
            return self._answer(path, self._send(method, url, headers, payload), expect)
        except Unavailable as error:
            first = error
        for attempt in self._retrying:
            with attempt:
                if attempt.retry_state.attempt_number == 1:
                    attempt.retry_state.start_time = began
                    raise first
                answer = self._answer(path, self._send(method, url, headers, payload), expect)
        return answer

    def stream(self, path: str, query: Mapping[str, str], accept: str, timeout: float) -> Iterator[Json]:
        """One JSON document for each line of a long answer. It is not retried: the caller knows where it was."""
        code = 0
        try:
            with self.connection.stream(_url(path, query), {"Accept": accept}, timeout) as (head, pieces):
                self._on_request("GET", code := head.status)
                if code != 200:
                    self._answer(path, head, expect=())  # Raises the refusal.
                partial = b""
                for piece in pieces:
                    *lines, partial = (partial + piece).split(b"\n")
                    yield from (orjson.loads(line) for line in lines if line.strip())
        except (TransportError, orjson.JSONDecodeError) as error:
            broken = Unavailable(f"the watch broke off: {error}")
            raise broken if code else self._unanswered("GET", error) from None

    def _asked_to_wait(self, state: tenacity.RetryCallState) -> float:
        """The seconds of a 429 that a command sits out, else 0."""
        error = _failure(state)
        is_patient = self._on_throttled and state.attempt_number <= THROTTLED_WAITS and error.status == 429
        return error.retry_after if is_patient and error.retry_after <= MAX_THROTTLED_SECONDS else 0

    def _gives_up(self, state: tenacity.RetryCallState) -> bool:
        if self._on_throttled and (seconds := self._asked_to_wait(state)):
            self._on_throttled(seconds)
            return False
        # A first attempt that timed out still gets a second, since its connection may have died unnoticed.
        spent = (state.seconds_since_start or 0) if state.attempt_number > 1 else 0
        return state.attempt_number >= self._attempts or spent + state.upcoming_sleep >= RETRY_SECONDS

    def _answer(self, path: str, response: Response, expect: tuple[int, ...]) -> Answer:
        if len(response.body) >= MAX_ANSWER_BYTES:
            raise Oversized(f"the API server's answer is larger than {MAX_ANSWER_BYTES >> 20} MiB")
        parsed = parse_status(response.body)
        if response.status == 404:
            self._confirm_absent(path, parsed)
        if response.status == 401:
            self.connection.reload()
        if response.status not in expect:
            if response.status >= 300:
                about_secret = "secrets" in path.split("/")[3:6:2]
                raise error_for(response.status, parsed, response.retry_after, about_secret)
            if not parsed:
                raise Unavailable(f"{self.connection.host} did not answer like an API server")
        return Answer(response.status, parsed, len(response.body))

    def _send(self, method: str, url: str, headers: dict[str, str], body: bytes | None) -> Response:
        timeout = self._timeout or (READ_SECONDS if method == "GET" else WRITE_SECONDS)
        try:
            response = self.connection.send(method, url, headers, body, timeout)
        except TransportError as error:
            raise self._unanswered(method, error) from None
        self._on_request(method, response.status)
        return response

    def _unanswered(self, method: str, error: Exception) -> Unavailable:
        self._on_request(method, 0)
        return Unavailable(f"cannot reach {self.connection.host}: {error}")

    def _confirm_absent(self, path: str, status: Json) -> None:
        """Raises unless this 404 is the API server's. A gateway answers 404 too, for a cluster that it has lost."""
        parts = path.split("/")[1:]
        is_status = status.get("kind") == "Status"
        if is_status and dig(status, "details", "name") in parts[2:]:
            return
        # For a kind that it does not serve, the API server names nothing, and may answer in plain text.
        groups = self._discover("/apis", "APIGroupList")["groups"]
        if is_status:
            return
        if parts[0] == "apis" and len(parts) >= 3:
            version = "/".join(parts[1:3])
            if all(each["groupVersion"] != version for group in groups for each in group["versions"]):
                return
            plural = parts[5:6] if parts[3:4] == ["namespaces"] else parts[3:4]
            served = self._discover(f"/apis/{version}", "APIResourceList")["resources"]
            if plural and all([each["name"]] != plural for each in served):
                return
        raise self._not_the_api_server()

    def _discover(self, path: str, kind: str) -> Json:
        response = self._send("GET", path, {"Accept": JSON}, None)
        if response.status == 429:
            raise error_for(429, {}, response.retry_after, False)
        if (body := parse_status(response.body)).get("kind") != kind:
            raise self._not_the_api_server()
        return body

    def _not_the_api_server(self) -> Unavailable:
        cause = "answered 404, and not as an API server does; is the cluster still there?"
        return Unavailable(f"{self.connection.host} {cause}")


def _url(path: str, query: Mapping[str, str] | None) -> str:
    return f"{path}?{urlencode(query)}" if query else path


def _failure(state: tenacity.RetryCallState) -> Unavailable:
    return cast(Unavailable, state.outcome and state.outcome.exception())


def error_for(code: int, status: Json, retry_after: float, about_secret: bool) -> ClusterError:
    message = " ".join(str(status.get("message") or "").split())
    # This answer quotes the whole object before it names the field.
    message = message.rpartition("strict decoding error: ")[2]
    if about_secret:
        message = "; ".join(_SAFE_ABOUT_SECRETS.findall(message))
    reason = str(status.get("reason") or "")
    text = f"the API server answered {code} {reason}".strip()
    text += f": {hide_credentials(message)[:400]}" if message else ""
    if code == 401:
        return Unavailable("the API server did not accept the credentials; the login may have expired", code)
    if code == 409:
        return Conflict(text, code)
    if code == 410:
        return Expired(text, code)
    if code in (408, 429) or code >= 500 or code < 400:
        return Unavailable(text, code, retry_after)
    return Denied(text, code)
