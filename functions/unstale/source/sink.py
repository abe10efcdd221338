"""Posts CloudEvents to the sink."""

import re
from dataclasses import dataclass
from pathlib import Path

import orjson

from unstale.cluster.transport import HttpClient, Tls, TransportError, system_roots
from unstale.formats.events import CHANGED, PING, WATCH_SOURCE, encode_event, hint_fields, reference
from unstale.formats.pem import parse_certificates, render_bundle, without_other_blocks
from unstale.formats.urls import parse_url
from unstale.formats.values import shown, trim
from unstale.model.errors import BadValue
from unstale.model.hints import NO_HINTS, Hints
from unstale.model.refs import Ref

# Room for a cold start and the server's longest request.
ANSWER_SECONDS = 120.0
ANSWER_BYTES = 65536
# Knative mounts this if its sender authentication is on. No variable announces it.
OIDC_TOKEN = Path("/oidc/token")
_CONTEXT = ("specversion", "id", "source", "type", "time", "subject", "datacontenttype", "dataschema", "data")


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
        self._extensions = _parse_overrides(overrides)
        tls = _trusting(authorities) if parts.scheme == "https" else None
        self._client = HttpClient(trim(url), tls=tls, size=connections)

    def send(self, event_id: str, ref: Ref | None, hints: Hints = NO_HINTS) -> SendResult:
        """Says that this object changed, or without one, asks for a sweep."""
        names = reference(ref)
        # A Trigger sees no data, so the reference is repeated in extensions, as Knative's own source does.
        extensions = {key.lower(): value for key, value in names.items()} | self._extensions
        data = names | hint_fields(hints)
        event = encode_event(CHANGED if ref else PING, WATCH_SOURCE, data, id=event_id, extensions=extensions)
        try:
            headers = event.headers | _authorization()
            answer = self._client.request(
                "POST", "", headers, event.body, ANSWER_SECONDS, most_bytes=ANSWER_BYTES
            )
        except BadValue as error:
            return SendResult(str(error), reached=False)
        except TransportError as error:
            what = "the sink did not answer" if error.reached else "cannot reach the sink"
            return SendResult(f"{what}: {error}", error.reached)
        if 200 <= answer.status < 300:
            return SendResult()
        return SendResult(f"the sink answered {answer.status}", retry_after=answer.retry_after)


def _authorization() -> dict[str, str]:
    """The token is read for each request, because the kubelet replaces it before it expires."""
    try:
        token = trim(OIDC_TOKEN.read_text(encoding="utf-8", errors="replace"))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BadValue(f"{OIDC_TOKEN} cannot be read: {error.strerror}") from None
    if not re.fullmatch("[!-~]+", token):
        raise BadValue(f"{OIDC_TOKEN} does not hold a token")
    return {"Authorization": f"Bearer {token}"}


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


def _trusting(authorities: str) -> Tls:
    """The system's roots and these. They are checked now, so that a mistake shows at start."""
    if not trim(authorities):
        return Tls()
    try:
        certificates = parse_certificates(without_other_blocks(authorities.encode(errors="replace")))
    except BadValue:
        raise BadValue("K_CA_CERTS must hold undamaged PEM certificates: their text, not a path") from None
    return Tls(render_bundle(certificates) + system_roots())
