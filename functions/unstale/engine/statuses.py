"""Writes a target's outcome into the status of the object that declares it, as `kubectl wait` and Flux read it."""

from unstale.contract.dependencies import flattened
from unstale.engine.decisions import Decision
from unstale.engine.gate import home_pause
from unstale.engine.view import Context
from unstale.engine.writes import merge_patch
from unstale.formats.values import format_time
from unstale.model.errors import Conflict, Denied
from unstale.model.objects import Json
from unstale.model.outcomes import Reason, State

STATUS = "status"
MAX_MESSAGE_LENGTH = 1000


def status_patch(context: Context, decision: Decision) -> Json:
    """Empty unless the function keeps a status and it differs. A passing fault leaves the status as it is."""
    view, handler, plan = decision.view, context.registry[decision.task.function], decision.plan
    if (found := view.declaration) is None or (decision.retry and not plan.retry) or not decision.is_target:
        return {}
    if not any(need.subresource == STATUS and need.kind == found.ref.kind for need in handler.needs):
        return {}
    [target] = flattened(handler.dependencies(found.ref, found, view.policy).writes)
    if decision.task.subject not in (found.ref, target):
        return {}
    ready, generation = decision.state == State.FRESH, found.at("metadata", "generation")
    reason = "UpToDate" if ready else plan.reason
    message = "the target is up to date" if ready else plan.message.removeprefix(f"{found.ref}: ")
    before = found.condition("Ready")
    if (
        reason == before.get("reason") == Reason.WRITE_DENIED
        and before.get("observedGeneration") == generation
    ):
        # A webhook may word each denial differently, and each new status would lead to another attempt.
        message = before["message"]

    def condition(name: str, holds: bool) -> Json:
        earlier = found.condition(name)
        since = earlier["lastTransitionTime"] if earlier.get("status") == str(holds) else None
        return {
            "type": name,
            "status": str(holds),
            "reason": reason,
            "message": message[:MAX_MESSAGE_LENGTH],
            "observedGeneration": generation,
            "lastTransitionTime": since or format_time(view.now.replace(microsecond=0)),
        }

    status = {
        "observedGeneration": generation,
        "target": f"{target.kind}/{target.name}" if target != found.ref else None,
        "conditions": [
            condition("Ready", ready),
            condition("Stalled", decision.state in (State.REFUSED, State.FAILED)),
        ],
    }
    return merge_patch(found.body, {STATUS: status | plan.status}, exclusive=[STATUS])


def write_status(context: Context, decision: Decision, patch: Json) -> None:
    """Only the pause of the home namespace holds it. Under any other, the status is what says that it is paused."""
    declaration = decision.view.declaration
    assert declaration is not None
    with decision.catching():
        try:
            if not home_pause(context):
                context.reads.cluster.patch(declaration, patch, STATUS)
        except Conflict:
            pass  # Checking again finds that the declaration has moved.
        except Denied as error:
            decision.warn(declaration.ref, Reason.WRITE_DENIED, f"its status cannot be written: {error}")
