"""Reduces a CloudEvent to the little that we use. No message quotes the event, which may hold a Secret.

The SDK judges the context attributes. It makes up missing ones, picks the mode by the wrong header and
misreads some data, so those three jobs are done here.
"""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote

import orjson
from cloudevents.core.bindings.http import HTTPMessage, from_structured_event
from cloudevents.core.exceptions import CloudEventValidationError
from msgspec import Struct
from msgspec.structs import replace

from unstale.formats.events import CHANGED, PING, RECONCILE, SWEEP, WATCH_SOURCE
from unstale.formats.values import decode_text
from unstale.model.errors import BadValue
from unstale.model.hints import MAX_BATCH, MAX_HINTS, NO_HINTS, Hints
from unstale.model.kinds import Kind, kind_of
from unstale.model.objects import Json, dig
from unstale.model.refs import Ref, is_dns_label, is_dns_subdomain

SWEEP_TYPES = frozenset({SWEEP, PING})
_VERBS = ("add", "update", "delete")
_KNATIVE_TYPES = {f"dev.knative.apiserver.{mode}.{verb}" for mode in ("ref", "resource") for verb in _VERBS}
OBJECT_TYPES = frozenset({RECONCILE, CHANGED, *_KNATIVE_TYPES})

MAX_EVENT_BYTES = 4 << 20
MAX_ATTRIBUTE_LENGTH = 1024
STRUCTURED = "application/cloudevents+json"
_REQUIRED = ("specversion", "id", "source", "type")
_CONTEXT = (*_REQUIRED, "time")
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


class TooLarge(BadValue):
    def __init__(self) -> None:
        super().__init__(f"the event is larger than {MAX_EVENT_BYTES >> 20} MiB")


class UnsupportedMode(BadValue):
    """A batch, or an envelope that is not JSON."""


class Event(Struct, frozen=True):
    id: str
    type: str
    # None for a sweep, and for a type or kind that we do not know.
    ref: Ref | None = None
    # The W3C trace context, if a valid one came along.
    traceparent: str = ""
    # In place of `ref`, an object of a kind that we do not know, but that the policy may name.
    other: Ref | None = None
    hints: Hints = NO_HINTS
    # Whether its source sends another event when a wait ends.
    has_timers: bool = False

    @property
    def is_sweep(self) -> bool:
        return self.type in SWEEP_TYPES

    @property
    def is_manual(self) -> bool:
        return self.type in (RECONCILE, SWEEP)

    @property
    def log_fields(self) -> dict[str, str]:
        if not self.traceparent:
            return {"event_id": self.id}
        _, trace, span, _ = self.traceparent.split("-")
        return {"event_id": self.id, "trace_id": trace, "span_id": span}


def decode_request(headers: Mapping[str, str], body: bytes) -> Event:
    """An HTTP request in binary or structured mode. Raises BadValue, or one of its two kinds above."""
    if len(body) > MAX_EVENT_BYTES:
        raise TooLarge
    headers = {name.lower(): value.strip() for name, value in headers.items()}
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    traceparent = headers.get("traceparent", "")
    if media_type == STRUCTURED:
        return decode_envelope(_parse_json(body, "the body"), traceparent)
    if media_type.startswith("application/cloudevents-batch"):
        raise UnsupportedMode("batch mode is not supported; send one event in each request")
    if media_type.startswith("application/cloudevents"):
        raise UnsupportedMode(f"the only supported event format is {STRUCTURED}")
    if not any(name.startswith("ce-") for name in headers):
        raise BadValue(f"not a CloudEvent: it has neither ce- headers nor the Content-Type {STRUCTURED}")
    attributes = {name: _unquoted(headers.get(f"ce-{name}", "")) for name in (*_CONTEXT, "traceparent")}
    return decode_envelope({**attributes, "data": body}, traceparent)


def decode_envelope(envelope: object, traceparent: str = "") -> Event:
    """A parsed event in the structured JSON format. Raises BadValue."""
    if not isinstance(envelope, dict):
        raise BadValue("a structured event must be one JSON object")
    _check_context(envelope)
    traces = (each for each in (traceparent, envelope.get("traceparent")) if isinstance(each, str))
    trace = next(filter(_TRACEPARENT.fullmatch, traces), "")
    event = Event(envelope["id"], envelope["type"], traceparent=trace)
    if event.type not in OBJECT_TYPES:
        return event
    data = _data_of(envelope)
    if data and isinstance(data, bytes | str):
        data = _parse_json(data, "the data")
    ref = _reference(data)
    if ref and not ref.kind.plural:
        return replace(event, other=ref)
    hints = _hints(dig(data, "hints")) if event.type == CHANGED else NO_HINTS
    return replace(event, ref=ref, hints=hints, has_timers=envelope["source"] == WATCH_SOURCE)


def _unquoted(header: str) -> str:
    is_quoted = len(header) > 1 and header[0] == header[-1] == '"'
    return unquote(re.sub(r"\\(.)", r"\1", header[1:-1]) if is_quoted else header)


def _check_context(envelope: Json) -> None:
    """Only the attributes that we use, since an odd one among the others is no reason to lose an event."""
    context = {name: envelope[name] for name in _CONTEXT if envelope.get(name) not in (None, "")}
    if missing := [name for name in _REQUIRED if name not in context]:
        raise BadValue(f"the attribute {missing[0]} is missing")
    for name, value in context.items():
        if not (isinstance(value, str) and len(value) <= MAX_ATTRIBUTE_LENGTH and value.isprintable()):
            raise BadValue(f"the attribute {name} must be text of at most {MAX_ATTRIBUTE_LENGTH} characters")
    if context["specversion"] not in ("1.0", "0.3"):
        raise BadValue("the attribute specversion must be 1.0 or 0.3")
    try:
        from_structured_event(HTTPMessage({}, orjson.dumps(context)))
    except CloudEventValidationError as error:
        raise BadValue(f"the attribute {min(error.errors)} is not valid") from None
    except (ValueError, OverflowError):
        raise BadValue("the attribute time is not an RFC 3339 time") from None


def _hints(given: object) -> Hints:
    """An event works without its hints, so those that make no sense are dropped, all together."""
    look_at = dig(given, "lookAt")
    if not isinstance(look_at, dict):
        return NO_HINTS
    try:
        changed = _references(dig(given, "changed") or [], MAX_BATCH)
        most = MAX_HINTS * max(1, len(changed))
        return Hints({function: _references(refs, most) for function, refs in look_at.items()}, changed)
    except BadValue:
        return NO_HINTS


def _references(given: object, most: int) -> frozenset[Ref]:
    if not isinstance(given, list) or len(given) > most:
        raise BadValue("not a short list")
    refs = [ref for ref in map(_reference, given) if ref and ref.kind.plural]
    if len(refs) < len(given):
        raise BadValue("an unknown kind")
    return frozenset(refs)


def _data_of(envelope: Json) -> object:
    data, encoded = envelope.get("data"), envelope.get("data_base64")
    if envelope.get("datacontentencoding") == "base64":  # How version 0.3 says it.
        data, encoded = None, data
    if data is not None or encoded is None:
        return data
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)
    except (ValueError, AttributeError):
        raise BadValue("the data is not valid base64") from None


def _parse_json(raw: bytes | str, what: str) -> object:
    try:
        return orjson.loads(decode_text(raw) if isinstance(raw, bytes) else raw)
    except (BadValue, orjson.JSONDecodeError):
        raise BadValue(f"{what} is not valid JSON, or is nested too deeply") from None


def _reference(data: object) -> Ref | None:
    # Argo wraps the object in `body`, and once more in `Obj` if it noticed a deletion late.
    for wrapper in ("body", "Obj"):
        if isinstance(data, dict) and "kind" not in data:
            data = data.get(wrapper, data)
    if not isinstance(data, dict):
        raise BadValue("the data must be a JSON object with apiVersion, kind, namespace and name")
    kind = kind_of(_text(data, "apiVersion"), _text(data, "kind"))
    names = data["metadata"] if "name" not in data and isinstance(data.get("metadata"), dict) else data
    if kind is None:
        return _of_unknown_kind(data["apiVersion"], data["kind"], names)
    if not kind.namespaced and names.get("namespace"):
        raise BadValue(f"a {kind.name} has no namespace")
    namespace, name = _text(names, "namespace") if kind.namespaced else "", _text(names, "name")
    try:
        return Ref(kind, namespace, name)
    except BadValue:
        field = "namespace" if namespace and not is_dns_label(namespace) else "name"
        raise BadValue(f"the data's {field} is not one that Kubernetes accepts") from None


def _of_unknown_kind(api_version: str, name: str, names: Json) -> Ref | None:
    """Its kind has no plural, until the cluster has been asked."""
    group, _, version = api_version.rpartition("/")
    with suppress(BadValue):
        if is_dns_label(name.lower()) and (not group or is_dns_subdomain(group)):
            namespace = _text(names, "namespace") if names.get("namespace") else ""
            return Ref(Kind(group, name, version, "", bool(namespace)), namespace, _text(names, "name"))
    return None


def _text(data: Json, key: str) -> str:
    if not (value := data.get(key)) or not isinstance(value, str):
        raise BadValue(f"the data's {key} is missing or is not text")
    return value
