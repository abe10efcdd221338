"""Digests of pod templates, which tell whether someone has edited one."""

import json
import re
from decimal import Decimal
from typing import Any

from unstale.handlers.rollout import keys
from unstale.model.digests import digest
from unstale.model.objects import Json, KubeObject, dig

_encode = json.JSONEncoder(sort_keys=True).encode
# The fields that hold quantities, or maps of them.
_QUANTITIES = ("limits", "requests", "overhead", "sizeLimit", "divisor")
_QUANTITY = re.compile(r"([+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]{1,2})?)([numkMGTPE]|[KMGTPE]i)?")
_SUFFIXES = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}


def template_digest(template: Json, new_stamp: str | None = None) -> str:
    """Changes only with an edit that replaces pods, and not with our marker.

    A custom resource keeps the spelling of its last writer. A controller that saves one adds empty values and
    rewrites quantities, and the next apply takes that back, with no new pod.
    """
    labels, annotations, spec = _parts(template)
    stamp = annotations.pop(keys.RESTARTED_AT, None)
    stamp = new_stamp or stamp
    # A Knative Service may name its Revisions, and then a new name makes new pods.
    named = [*filter(None, [dig(template, "metadata", "name")])]
    body = digest(_encode(_canonical([labels, annotations, spec, *named])), length=16)
    return f"{body}-{digest(str(stamp), length=8)}" if stamp else body


def same_but_for_a_restart(one: str, other: str) -> bool:
    """Whether two digests are of templates that differ at most in `restartedAt`."""
    return one.partition("-")[0] == other.partition("-")[0]


def version_1_digest(workload: KubeObject) -> str:
    """As records of version 1 have it: of the template as it is spelled."""
    return digest(_encode(_parts(workload.at("spec", "template"))), length=16)


def _parts(template: Json) -> tuple[Any, Json, Any]:
    metadata = template.get("metadata") or {}
    annotations = dict(metadata.get("annotations") or {})
    annotations.pop(keys.RESTARTED_FOR, None)
    return metadata.get("labels"), annotations, template["spec"]


def _canonical(value: Any, quantity: bool = False) -> Any:
    if isinstance(value, dict):
        entries = {key: _canonical(each, quantity or key in _QUANTITIES) for key, each in value.items()}
        return {key: each for key, each in entries.items() if each} or None
    if isinstance(value, list):
        return [_canonical(each) for each in value]
    if quantity and (match := _QUANTITY.fullmatch(str(value)[:64])):
        amount = Decimal(match[1]) * _SUFFIXES[match[2] or ""]
        return str(amount.normalize()) if amount else None
    return value or None
