"""Builds ordinary objects as plain dicts. Each builder passes further keywords, such as `labels`, to `build`."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from unstale.model import kinds
from unstale.model.kinds import Kind
from unstale.model.objects import Json

Strings = Mapping[str, str] | None
Data = Mapping[str, str | bytes] | None


def build(
    kind: Kind, ns: str, name: str, *, labels: Strings = None, annotations: Strings = None, **fields: Any
) -> Json:
    """Any object. `ns` is empty for a kind that has no namespace."""
    optional = {"namespace": ns, "labels": dict(labels or {}), "annotations": dict(annotations or {})}
    metadata = {"name": name, **_present(optional)}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}


def namespace(name: str, **fields: Any) -> Json:
    return build(kinds.NAMESPACE, "", name, **fields)


def service_account(ns: str, name: str, **fields: Any) -> Json:
    return build(kinds.SERVICE_ACCOUNT, ns, name, **fields)


def config_map(ns: str, name: str, data: Data = None, **fields: Any) -> Json:
    """Values that are bytes go into `binaryData`."""
    text = {key: value for key, value in (data or {}).items() if isinstance(value, str)}
    binary = encoded({key: value for key, value in (data or {}).items() if key not in text})
    content = _present({"data": text, "binaryData": binary})
    return build(kinds.CONFIG_MAP, ns, name, **content, **fields)


def secret(ns: str, name: str, data: Data = None, *, type: str = "Opaque", **fields: Any) -> Json:
    content = _present({"type": type, "data": encoded(data)})
    return build(kinds.SECRET, ns, name, **content, **fields)


def derivation(ns: str, name: str, inputs: Json, target: Json, data: Strings = None, **spec: Any) -> Json:
    whole = {"inputs": inputs, "target": target, **_present({"data": data}), **spec}
    return build(kinds.DERIVATION, ns, name, spec=whole)


def encoded(data: Data) -> dict[str, str]:
    """Plain values as a Secret's `data` holds them."""
    raw = {key: value.encode() if isinstance(value, str) else value for key, value in (data or {}).items()}
    return {key: base64.b64encode(value).decode() for key, value in raw.items()}


def workload(
    kind: Kind,
    ns: str,
    name: str,
    *,
    env: Sequence[Json] = (),
    env_from: Sequence[Json] = (),
    volumes: Sequence[Json] = (),
    pod: Json | None = None,
    spec: Json | None = None,
    **fields: Any,
) -> Json:
    """One container that mounts every volume. `pod` and `spec` add or replace fields of the two specs."""
    mounts = [{"name": volume["name"], "mountPath": f"/mnt/{volume['name']}"} for volume in volumes]
    inputs = _present({"env": [*env], "envFrom": [*env_from], "volumeMounts": mounts})
    container = {"name": "main", "image": "registry.example.com/app:1", **inputs}
    pod_spec = {"containers": [container], **_present({"volumes": [*volumes]}), **(pod or {})}
    own = {"app": name[:63].rstrip("-.")}
    whole: Json = {"template": {"metadata": {"labels": own}, "spec": pod_spec}}
    if kind != kinds.KNATIVE_SERVICE:
        whole["selector"] = dict(own) if kind == kinds.DEPLOYMENT_CONFIG else {"matchLabels": dict(own)}
    return build(kind, ns, name, spec=whole | (spec or {}), **fields)


def env_from(kind: Kind, name: str, **options: Any) -> Json:
    """An entry of `envFrom`: every key of a ConfigMap or Secret."""
    return {"secretRef" if kind == kinds.SECRET else "configMapRef": {"name": name, **options}}


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}
