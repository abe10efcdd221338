"""Undoes what Wave leaves behind, which nothing else would once Wave is gone."""

from unstale.model.reasons import Reason
from unstale.contract.inputs import or_none
from unstale.contract.plans import Patch, Permit, Plan, Waiting
from unstale.contract.view import METADATA, View
from unstale.formats.pod_templates import template_uses
from unstale.handlers.rollout import wave
from unstale.handlers.rollout.inputs import first_missing
from unstale.model.kinds import DATA_KINDS, WORKLOAD_KINDS, kind_of
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref


def undo(view: View, workload: KubeObject) -> Plan | None:
    if "wave" not in view.policy.compat:
        return None
    finalizers = workload.at("metadata", "finalizers") or ()
    if wave.FINALIZER in finalizers:
        # First the inputs are disowned, or deleting the workload would delete them with it.
        inputs = [
            found for kind in DATA_KINDS for found in view.list(kind, workload.ref.namespace, role=METADATA)
        ]
        if owned := [
            found.ref for found in inputs if any(owner["uid"] == workload.uid for owner in _owners(found))
        ]:
            view.wake(owned)
            raise Waiting(Reason.WAVE_LEFTOVERS, f"waiting for Wave's owner reference to be taken off {owned[0]}")
        metadata = {"finalizers": [each for each in finalizers if each != wave.FINALIZER] or None}
        return _step(view, workload, "Wave's finalizer is removed", {"metadata": metadata})
    unschedulable = workload.at("spec", "template", "spec", "schedulerName") == wave.INVALID_SCHEDULER
    if unschedulable and not first_missing(view, template_uses(workload)):
        scheduler = workload.annotations.get(wave.REAL_SCHEDULER) or "default-scheduler"
        fields = {
            "metadata": {"annotations": {wave.REAL_SCHEDULER: None}},
            "spec": {"template": {"spec": {"schedulerName": scheduler}}},
        }
        return _step(view, workload, "its inputs exist, so its pods may be scheduled", fields)
    return None


def _step(view: View, workload: KubeObject, message: str, fields: Json) -> Plan:
    view.wake([workload.ref])
    return Plan(Patch("WaveUndone", message, fields, Permit.ADOPTION | Permit.KEYED_DIGEST))


def disown(view: View, found: KubeObject | None) -> Plan | None:
    if found is None:
        return None
    kept = [owner for owner in _owners(found) if not _added_by_wave(view, found.ref.namespace, owner)]
    fields = {"metadata": {"ownerReferences": kept or None}}
    return Plan(Patch("WaveUndone", "Wave's owner reference is removed", fields, Permit.ADOPTION))


def _added_by_wave(view: View, namespace: str, owner: Json) -> bool:
    kind = kind_of(owner["apiVersion"], owner["kind"])
    ref = or_none(lambda: Ref(kind, namespace, owner["name"])) if kind and kind in WORKLOAD_KINDS else None
    workload = view.get(ref, METADATA) if ref else None
    return (
        workload is not None
        and workload.uid == owner["uid"]
        and wave.FINALIZER in (workload.at("metadata", "finalizers") or ())
    )


def _owners(found: KubeObject) -> list[Json]:
    return found.at("metadata", "ownerReferences") or []
