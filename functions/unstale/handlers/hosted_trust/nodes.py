"""What a NodePool's own status says about its nodes."""

from unstale.model.reasons import Reason
from datetime import datetime

from unstale.contract.inputs import or_none
from unstale.contract.nodes import frozen_if_held, without_status
from unstale.contract.view import METADATA, Reader
from unstale.formats.values import parse_time
from unstale.model import marks
from unstale.model.kinds import CONFIG_MAP, NODE_POOL
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, State


def examine(view: Reader, outcome: Outcome) -> Outcome:
    ref = outcome.target
    if ref and ref.kind == CONFIG_MAP:
        return frozen_if_held(view, outcome, outcome.differs)
    if not (ref and ref.kind == NODE_POOL and outcome.state == State.FRESH and (pool := view.get(ref))):
        return outcome
    for name in ("ValidMachineConfig", "ValidGeneratedPayload"):
        if pool.condition(name).get("status") == "False":
            return outcome.becomes(
                State.REFUSED, Reason.POOL_HALTED, f"its condition {name} is False, so no node is updated"
            )
    if not (updating := pool.condition("UpdatingConfig")):
        return without_status(outcome, pool)
    if updating.get("status") != "False":
        return outcome.becomes(State.WAITING, Reason.NODES_BEHIND, "its nodes are being updated")
    generation = pool.at("metadata", "generation") or 0
    unseen = updating.get("observedGeneration", generation) < generation
    # An edit of the ConfigMap leaves the generation alone, so only the times tell that no update has followed it.
    config = view.get(outcome.sources[0], METADATA) if outcome.sources else None
    edited = _last_edit(config) if config and pool.at("status", "replicas") != 0 else ""
    if not unseen and edited <= str(updating.get("lastTransitionTime") or edited):
        return outcome
    cause = (
        "its spec.pausedUntil holds the update"
        if is_paused(pool, view.now)
        else "its update has not begun yet"
    )
    return outcome.becomes(State.WAITING, Reason.NODES_BEHIND, cause)


def is_paused(found: KubeObject, now: datetime) -> bool:
    value = str(found.at("spec", "pausedUntil") or "")
    until = or_none(lambda: parse_time(value))
    return value.lower() == "true" or bool(until and until > now)


def _last_edit(config: KubeObject) -> str:
    ours = [each.get("time") or "" for each in config.writes if each.get("manager") == marks.FIELD_MANAGER]
    return max((time for time in ours if time > config.seniority[0]), default="")
