"""The three ways to have a workload's pods replaced."""

from datetime import datetime
from enum import Enum

from unstale.contract.inputs import or_none
from unstale.formats.values import parse_time
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.request import RolloutRequest
from unstale.model.objects import Json, KubeObject, dig

_ANNOTATIONS = ("spec", "template", "metadata", "annotations")


class Trigger(Enum):
    """Each by the path of the field that is written. The marker counts restarts; the others take a time."""

    MARKER = (*_ANNOTATIONS, keys.RESTARTED_FOR)
    # Operators remove what others add to the template, but most leave this one, for `kubectl rollout restart`.
    RESTARTED_AT = (*_ANNOTATIONS, keys.RESTARTED_AT)
    # Argo's restart in place.
    RESTART_AT = ("spec", "restartAt")

    def on(self, workload: KubeObject) -> str:
        return str(workload.at(*self.value) or "")

    def fields(self, value: str) -> Json:
        fields: Json = {self.value[-1]: value}
        for key in reversed(self.value[:-1]):
            fields = {key: fields}
        return fields

    def template_after(self, workload: KubeObject, value: str) -> Json | None:
        """None where the template's digest stays as it is."""
        if self != Trigger.RESTARTED_AT:
            return None
        template: Json = workload.at("spec", "template")
        annotations = (dig(template, "metadata", "annotations") or {}) | {keys.RESTARTED_AT: value}
        return template | {"metadata": (template.get("metadata") or {}) | {"annotations": annotations}}


def trigger_for(workload: KubeObject, request: RolloutRequest) -> Trigger:
    if request.in_place:
        return Trigger.RESTART_AT
    return Trigger.RESTARTED_AT if has_operator(workload) else Trigger.MARKER


def has_operator(workload: KubeObject) -> bool:
    return any(owner.get("controller") for owner in workload.at("metadata", "ownerReferences") or ())


def last_stamp(workload: KubeObject) -> datetime | None:
    """The time of the last restart that anyone asked for by a time, or that Argo has made."""
    texts = (
        Trigger.RESTARTED_AT.on(workload),
        Trigger.RESTART_AT.on(workload),
        workload.at("status", "restartedAt"),
    )
    return max(filter(None, map(time_in, texts)), default=None)


def time_in(text: object) -> datetime | None:
    """For a field that others write, and that may hold anything."""
    moment = or_none(lambda: parse_time(text)) if isinstance(text, str) else None
    return moment if moment and 2000 < moment.year < 2900 else None
