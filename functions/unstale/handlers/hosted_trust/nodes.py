"""What a NodePool's own status says about its nodes."""

from datetime import datetime

from unstale.contract.inputs import or_none
from unstale.contract.plans import Plan, without_status
from unstale.formats.values import parse_time
from unstale.model import marks
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Reason


def by_status(pool: KubeObject, config: KubeObject, now: datetime) -> Plan:
    for name in ("ValidMachineConfig", "ValidGeneratedPayload"):
        if pool.condition(name).get("status") == "False":
            return Plan(None, Reason.POOL_HALTED, f"its condition {name} is False, so no node is updated")
    if not (updating := pool.condition("UpdatingConfig")):
        return without_status(pool.ref)
    if updating.get("status") != "False":
        return Plan(None, Reason.NODES_BEHIND, "its nodes are being updated")
    generation = pool.at("metadata", "generation") or 0
    unseen = updating.get("observedGeneration", generation) < generation
    # An edit of the ConfigMap leaves the generation alone, so only the times tell that no update has followed it.
    edited = _last_edit(config) if pool.at("status", "replicas") != 0 else ""
    if not unseen and edited <= str(updating.get("lastTransitionTime") or edited):
        return Plan()
    cause = (
        "its spec.pausedUntil holds the update" if is_paused(pool, now) else "its update has not begun yet"
    )
    return Plan(None, Reason.NODES_BEHIND, cause)


def is_paused(found: KubeObject, now: datetime) -> bool:
    value = str(found.at("spec", "pausedUntil") or "")
    until = or_none(lambda: parse_time(value))
    return value.lower() == "true" or bool(until and until > now)


def _last_edit(config: KubeObject) -> str:
    ours = [each.get("time") or "" for each in config.writes if each.get("manager") == marks.FIELD_MANAGER]
    return max((time for time in ours if time > config.seniority[0]), default="")
