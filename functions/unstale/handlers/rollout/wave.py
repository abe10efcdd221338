"""Wave's annotations, and what Wave leaves behind on a workload."""

from msgspec.structs import replace

from unstale.contract.inputs import or_none
from unstale.contract.plans import Patch, Permit, Plan, Waiting
from unstale.contract.policy import Policy
from unstale.contract.view import METADATA, View
from unstale.formats.pod_templates import Absence, Use, template_uses
from unstale.handlers.rollout.inputs import first_missing
from unstale.handlers.rollout.request import RolloutRequest
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import DAEMON_SET, DATA_KINDS, DEPLOYMENT, STATEFUL_SET, WORKLOAD_KINDS, kind_of
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

PREFIX = "wave.pusher.com/"
OPT_IN = PREFIX + "update-on-config-change"
KINDS = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET)
FINALIZER = PREFIX + "finalizer"
# Wave's webhook keeps pods from being scheduled while an input is missing, and notes the real scheduler.
INVALID_SCHEDULER = PREFIX + "invalid"
REAL_SCHEDULER = PREFIX + "scheduling-disabled"


def request(workload: KubeObject, other: RolloutRequest | None = None) -> RolloutRequest | None:
    """`other` is what another peer's annotations ask for on the same workload; the two add up."""
    if workload.annotations.get(OPT_IN) != "true" or workload.ref.kind not in KINDS:
        return other
    uses, skipped = list(template_uses(workload)), []
    for kind in DATA_KINDS:
        key = f"{PREFIX}extra-{kind.plural}"
        for item in filter(None, map(str.strip, workload.annotations.get(key, "").split(","))):
            namespace, _, name = item.rpartition("/")
            try:
                ref = Ref(kind, namespace or workload.ref.namespace, name)
            except BadValue as error:
                skipped.append((key, f"an item is skipped: {error}"))
                continue
            if ref.namespace == workload.ref.namespace:
                uses.append(Use(ref, None, Absence.CHANGES))
            else:
                why = (
                    f"{ref} is in another namespace, which has not consented to being read; "
                    f"have its owner mirror it here ({marks.PREFIX}mirror, {marks.PREFIX}to) and name the copy"
                )
                skipped.append((key, why))
    other = other or RolloutRequest(())
    own, also_counts = {use.input for use in uses}, other.counts
    return replace(
        other,
        uses=(*other.uses, *uses),
        counts=lambda found: found.ref in own or also_counts(found),
        skipped=(*other.skipped, *skipped),
    )


def undo(view: View, workload: KubeObject) -> Plan | None:
    """Takes off what Wave left, which nothing else would once Wave is gone."""
    if "wave" not in view.policy.compat:
        return None
    finalizers = workload.at("metadata", "finalizers") or ()
    if FINALIZER in finalizers:
        # First the inputs are disowned, or deleting the workload would delete them with it.
        inputs = [
            found for kind in DATA_KINDS for found in view.list(kind, workload.ref.namespace, role=METADATA)
        ]
        if owned := [
            found.ref for found in inputs if any(owner["uid"] == workload.uid for owner in _owners(found))
        ]:
            message = f"waiting for Wave's owner reference to be taken off {owned[0]}"
            raise Waiting(Reason.WAVE_LEFTOVERS, message, wake=owned)
        metadata = {"finalizers": [each for each in finalizers if each != FINALIZER] or None}
        return _step(workload, "Wave's finalizer is removed", {"metadata": metadata})
    unschedulable = workload.at("spec", "template", "spec", "schedulerName") == INVALID_SCHEDULER
    if unschedulable and not first_missing(view, template_uses(workload)):
        scheduler = workload.annotations.get(REAL_SCHEDULER) or "default-scheduler"
        fields = {
            "metadata": {"annotations": {REAL_SCHEDULER: None}},
            "spec": {"template": {"spec": {"schedulerName": scheduler}}},
        }
        return _step(workload, "its inputs exist, so its pods may be scheduled", fields)
    return None


def _step(workload: KubeObject, message: str, fields: Json) -> Plan:
    return Plan(
        Patch("WaveUndone", message, fields, Permit.ADOPTION | Permit.KEYED_DIGEST), wake=[workload.ref]
    )


def has_leftovers(workload: KubeObject, policy: Policy) -> bool:
    finalizers = workload.at("metadata", "finalizers") or ()
    return "wave" in policy.compat and (FINALIZER in finalizers or REAL_SCHEDULER in workload.annotations)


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
        and FINALIZER in (workload.at("metadata", "finalizers") or ())
    )


def _owners(found: KubeObject) -> list[Json]:
    return found.at("metadata", "ownerReferences") or []
