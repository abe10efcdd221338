"""The CloudEvents that Unstale sends: their types, and their form in HTTP."""

import uuid
from collections.abc import Mapping

import orjson
from cloudevents.core.bindings.http import HTTPMessage, to_binary_event
from cloudevents.core.v1.event import CloudEvent

from unstale.model.hints import Hints
from unstale.model.objects import Json
from unstale.model.refs import Ref

CHANGED = "dev.unstale.changed"
PING = "dev.knative.sources.ping"
# These two are sent by a person, and answered with the third.
RECONCILE = "dev.unstale.reconcile"
SWEEP = "dev.unstale.sweep"
WATCH_SOURCE = "/unstale/watch"
REPORT = "dev.unstale.report"


def encode_event(
    type: str, source: str, data: Json, *, id: str = "", extensions: Mapping[str, str] | None = None
) -> HTTPMessage:
    """The headers and the body of an event in binary mode. Without an `id` it gets a new one."""
    context = {"id": id or str(uuid.uuid4()), "source": source, "type": type}
    attributes = {**context, **(extensions or {}), "datacontenttype": "application/json"}
    return to_binary_event(CloudEvent(attributes, orjson.dumps(data)))


def reference(ref: Ref | None) -> dict[str, str]:
    """The data of an event about this object. That of a sweep, which has none, is empty."""
    if ref is None:
        return {}
    namespace = {"namespace": ref.namespace} if ref.namespace else {}
    return {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, **namespace, "name": ref.name}


def hint_fields(hints: Hints) -> Json:
    """What an event's data holds besides the reference."""
    if not hints.look_at:
        return {}
    look_at = {function: [*map(reference, sorted(refs))] for function, refs in hints.look_at.items()}
    changed = {"changed": [*map(reference, sorted(hints.changed))]} if hints.changed else {}
    return {"hints": {"lookAt": look_at, **changed}}
