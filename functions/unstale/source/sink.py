"""Posts CloudEvents to the sink. It uses a bare connection pool, which no proxy variable can divert."""

import re
import ssl
from dataclasses import dataclass

import orjson
import urllib3

from unstale.cluster.connection import describe_failure
from unstale.cluster.wire import CONNECT_SECONDS
from unstale.formats.events import CHANGED, PING, encode_event, reference
from unstale.formats.urls import parse_url
from unstale.formats.values import shown, trim
from unstale.model.errors import BadValue
from unstale.model.refs import Ref

SOURCE = "/unstale/watch"
# Room for a cold start and the server's longest request.
ANSWER_SECONDS = 120.0
_ANSWER_BYTES = 65536
_CONTEXT = ("specversion", "id", "source", "type", "time", "subject", "datacontenttype", "dataschema", "data")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")


@dataclass(frozen=True)
class SendResult:
    """What came of one attempt to send an event."""

    # Empty if the event was acknowledged.
    problem: str = ""
    # False if no connection came about, which says nothing about this event.
    reached: bool = True
    retry_after: float = 0


class Sink:
    """The address that takes our events: a Broker, or the functions themselves."""

    def __init__(self, url: str, *, overrides: str = "", authorities: str = "", connections: int = 8) -> None:
        """`overrides` and `authorities` are the values of K_CE_OVERRIDES and K_CA_CERTS."""
        parts = parse_url(trim(url), "the sink", ("http", "https"))
        if parts.has_userinfo:
            raise BadValue("the sink must not hold a user or a password")
        self._path = "/" + parts.rest.partition("#")[0].removeprefix("/")
        self._extensions = _parse_overrides(overrides)
        self._pool = urllib3.connection_from_url(
            trim(url),
            maxsize=connections,
            retries=False,
            timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=ANSWER_SECONDS),
            **({"ssl_context": _trusting(authorities)} if parts.scheme == "https" else {}),
        )

    def send(self, event_id: str, ref: Ref | None) -> SendResult:
        """Says that this object changed, or without one, asks for a sweep."""
        data = reference(ref)
        # A Trigger sees no data, so the reference is repeated in extensions, as Knative's own source does.
        extensions = {key.lower(): value for key, value in data.items()} | self._extensions
        event = encode_event(CHANGED if ref else PING, SOURCE, data, id=event_id, extensions=extensions)
        return self._post(event.headers, event.body)

    def _post(self, headers: dict[str, str], body: bytes) -> SendResult:
        try:
            answer = self._pool.urlopen(
                "POST", self._path, body, headers, redirect=False, preload_content=False
            )
            try:
                answer.read(_ANSWER_BYTES, decode_content=False)
            finally:
                # An answer that was read to its end has already given its connection back.
                answer.close()
                answer.release_conn()
        except (urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.SSLError) as error:
            return SendResult(f"cannot reach the sink: {describe_failure(error)}", reached=False)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            return SendResult(f"the sink did not answer: {describe_failure(error)}")
        if 200 <= answer.status < 300:
            return SendResult()
        wait = answer.headers.get("Retry-After", "").strip()
        return SendResult(
            f"the sink answered {answer.status}", retry_after=float(wait) if wait.isdecimal() else 0
        )


def _parse_overrides(text: str) -> dict[str, str]:
    try:
        extensions = (orjson.loads(trim(text) or "{}") or {}).get("extensions") or {}
        pairs = [(name.lower(), value) for name, value in extensions.items()]
    except (orjson.JSONDecodeError, AttributeError):
        raise BadValue('K_CE_OVERRIDES must be JSON such as {"extensions": {"cluster": "east"}}') from None
    for name, value in pairs:
        if not re.fullmatch("[a-z0-9]+", name) or name in _CONTEXT:
            raise BadValue(f"K_CE_OVERRIDES: {shown(name)} cannot be the name of an extension")
        if not isinstance(value, str | int):
            raise BadValue(f"K_CE_OVERRIDES: {shown(name)} must be text, a whole number or a boolean")
    return {name: value if isinstance(value, str) else str(value).lower() for name, value in pairs}


def _trusting(authorities: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if trim(authorities):
        try:
            blocks = ("".join(block.split()) for block in _CERTIFICATE.findall(authorities))
            pems = (f"{ssl.PEM_HEADER}\n{block}\n{ssl.PEM_FOOTER}" for block in blocks)
            context.load_verify_locations(cadata=b"".join(map(ssl.PEM_cert_to_DER_cert, pems)))
        except (ssl.SSLError, ValueError):
            raise BadValue(
                "K_CA_CERTS must hold undamaged PEM certificates: their text, not a path"
            ) from None
    return context
