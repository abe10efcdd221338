"""Posts CloudEvents to the sink."""

import re
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import orjson
from msgspec import Struct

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
# Knative mounts its trust bundles here. With strict TLS and such a bundle, it sets no K_CA_CERTS.
TRUST_BUNDLES = Path("/knative-custom-certs")
CONNECT_SECONDS = 3.0
# These answers concern the address or the sender, so no other event would fare better.
_TURNED_AWAY = (*range(300, 400), 401, 403, 404, 405)
_CONTEXT = ("specversion", "id", "source", "type", "time", "subject", "datacontenttype", "dataschema", "data")


class SendResult(Struct, frozen=True):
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
        self._url, self._connections, self._is_tls = trim(url), connections, parts.scheme == "https"
        self._address = parts.host, urlsplit(self._url).port or (443 if self._is_tls else 80)
        self._authorities = _parse_authorities(authorities) if self._is_tls else b""
        # Senders replace these two whole, so they need no lock.
        self._client = self._new_client()
        self._refusal = ""

    def obstacle(self) -> str:
        """Why no event would get through now, or nothing. It only connects, which wakes no function."""
        if self._refusal:
            return self._refusal
        try:
            socket.create_connection(self._address, CONNECT_SECONDS).close()
        except OSError as error:
            return f"cannot reach the sink: {error.strerror or error}"
        return ""

    def _new_client(self) -> HttpClient:
        trusted = self._authorities + _mounted_authorities() if self._is_tls else b""
        tls = Tls(trusted and trusted + system_roots()) if self._is_tls else None
        return HttpClient(self._url, tls=tls, size=self._connections)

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
            self._refusal = str(error)
            return SendResult(str(error), reached=False)
        except TransportError as error:
            if error.untrusted:
                # The kubelet may have brought a new trust bundle since.
                self._client = self._new_client()
            problem = f"{'the sink did not answer' if error.reached else 'cannot reach the sink'}: {error}"
            self._refusal = problem if error.untrusted else ""
            return SendResult(problem, error.reached)
        self._refusal = f"the sink answered {answer.status}" if answer.status in _TURNED_AWAY else ""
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


def _parse_authorities(text: str) -> bytes:
    """They are checked now, so that a mistake shows at start."""
    try:
        return _certificates_in(text.encode(errors="replace")) if trim(text) else b""
    except BadValue:
        raise BadValue("K_CA_CERTS must hold undamaged PEM certificates: their text, not a path") from None


def _mounted_authorities() -> bytes:
    """Each key of a trust bundle's ConfigMap is a file, and may hold something else."""
    found = []
    for file in sorted(TRUST_BUNDLES.glob("*")):
        with suppress(OSError, BadValue):
            found.append(_certificates_in(file.read_bytes()))
    return b"".join(found)


def _certificates_in(pem: bytes) -> bytes:
    return render_bundle(parse_certificates(without_other_blocks(pem)))
