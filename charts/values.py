"""The chart's schema and the table of its README, which both follow from values.yaml."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from charts.policy_forms import form_of
from charts.rights_table import COMPONENTS
from unstale.contract.rights import CRDS, SECRETS
from unstale.handlers import REGISTRY
from unstale.model.objects import Json, dig

_TYPES = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
_TEXTS = {"additionalProperties": {"type": "string"}}
_MAPS = {"items": {"type": "object"}}
_NAMED = {"items": {"type": "object", "required": ["name"]}}
# The longest name that is made from it must fit 63 characters, and YAML must read it as text.
_NAME = {
    "pattern": "^([a-z]([-a-z0-9]{0,30}[a-z0-9])?)?$",
    "not": {"pattern": "^(y|n|yes|no|on|off|true|false|null)$"},
}
_AMOUNT = {"type": ["integer", "string"]}
# What the default's type does not say, by the last part of a value's path.
_DETAILS: dict[str, Json] = {
    "layout": {"enum": ["standalone", "knative"]},
    "eventSource": {"enum": ["watch", "apiserversource", "argo"]},
    "kubeVersion": {"pattern": r"^(v?[0-9]+\.[0-9]+(\.[0-9]+([-+]\S+)?)?)?$"},
    "repository": {"pattern": r"^\S+$"},
    "tag": _AMOUNT,
    "digest": {"pattern": "^(sha256:[0-9a-f]{64})?$"},
    "pullPolicy": {"enum": ["", "Always", "IfNotPresent", "Never"]},
    "name": {"pattern": "^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$"},
    "maxUnavailable": _AMOUNT,
    "resources": {
        "additionalProperties": False,
        "properties": {k: {"type": "object"} for k in ("requests", "limits")},
    },
    "runAsUser": {"type": ["integer", "string"], "minimum": 1, "pattern": "^auto$"},
    "runbookUrl": {"pattern": r"^[^#\s]+$"},
    "extraNamespaces": {"items": {"type": "string"}},
    "apiServerCIDRs": {"items": {"type": "string", "pattern": "^[0-9a-fA-F.:]+/[0-9]{1,3}$"}},
    "apiServerPorts": {"minItems": 1, "items": {"type": "integer", "minimum": 1, "maximum": 65535}},
    "extraObjects": {"items": {"type": ["object", "string"]}},
    **dict.fromkeys(("nameOverride", "fullnameOverride"), _NAME),
    **{name: {"minimum": 0} for name in ("replicaCount", "minScale")},
    **{name: {"minimum": 1} for name in ("threads", "workers", "maxScale")},
    **dict.fromkeys(("tolerations", "topologySpreadConstraints", "extraRules"), _MAPS),
    **dict.fromkeys(("imagePullSecrets", "extraEnv", "extraVolumes", "extraVolumeMounts"), _NAMED),
    **dict.fromkeys(("labels", "podLabels", "commonLabels", "nodeSelector"), _TEXTS),
    **dict.fromkeys(("annotations", "podAnnotations", "commonAnnotations"), _TEXTS),
}


def documented(text: str) -> Iterator[tuple[list[str], str, Any]]:
    """The path, description and default of each value that has a comment starting with `--`."""
    defaults, path, description = yaml.safe_load(text), list[str](), ""
    for line in text.splitlines():
        if line.lstrip().startswith("# -- "):
            description = line.partition("# -- ")[2]
        elif key := re.match(r"( *)(\w+):", line):
            path = [*path[: len(key[1]) // 2], key[2]]
            if description:
                yield path, description, dig(defaults, *path)
            description = ""


def schema(text: str) -> Json:
    whole = {"$schema": "http://json-schema.org/draft-07/schema#", **_closed()}
    for path, description, default in documented(text):
        parent = whole
        for name in path[:-1]:
            parent = parent["properties"].setdefault(name, _closed())
        described = {"description": description, "type": _TYPES[type(default)]}
        parent["properties"][path[-1]] = described | _DETAILS.get(path[-1], {})
    values = whole["properties"]
    values["podDisruptionBudget"]["properties"]["minAvailable"] = _AMOUNT
    values["policy"] |= _closed({key: form_of(key).schema for key in sorted(REGISTRY.policy_keys)})
    components = sorted({*COMPONENTS, SECRETS, "namespaced"} - {CRDS})
    values["components"] |= _closed({name: {"type": ["boolean", "null"]} for name in components})
    values["global"] = {"description": "Helm gives this to a subchart.", "type": "object"}
    values["enabled"] = {"description": "This is for a parent chart's condition.", "type": "boolean"}
    values["image"]["required"] = ["repository"]
    return whole | {"required": ["layout", "eventSource", "image"]}


def _closed(properties: Json | None = None) -> Json:
    return {"type": "object", "additionalProperties": False, "properties": properties or {}}


def values_table(text: str) -> str:
    rows = (
        f"| `{'.'.join(path)}` | `{json.dumps(default)}` | {said} |\n"
        for path, said, default in documented(text)
    )
    return "| Value | Default | Meaning |\n|---|---|---|\n" + "".join(rows)


def policy_table() -> str:
    rows = (f"| `{key}` | {form_of(key).description} |\n" for key in sorted(REGISTRY.policy_keys))
    return "| Key | Takes |\n|---|---|\n" + "".join(rows)
