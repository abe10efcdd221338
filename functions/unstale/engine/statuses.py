"""Writes a target's outcome into the status of the object that declares it."""

from unstale.engine.decisions import Decision, home_pause
from unstale.engine.diff import merge_patch
from unstale.engine.view import Context
from unstale.model.errors import Conflict, Denied
from unstale.model.objects import Json

STATUS = "status"


def status_patch(context: Context, decision: Decision) -> Json:
    """Empty unless the function keeps a status and it differs. A passing fault leaves the status as it is."""
    view, handler = decision.view, context.registry[decision.task.function]
    if (declaration := view.declaration) is None or (decision.retry and decision.has_failed):
        return {}
    if not any(need.subresource == STATUS and need.kind == declaration.ref.kind for need in handler.needs):
        return {}
    outcome = decision.outcome()
    status = outcome and handler.status(declaration, outcome, view.named_sources, view.now)
    return merge_patch(declaration.body, {STATUS: status}) if status else {}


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
            decision.view.warn(declaration.ref, "WriteDenied", f"its status cannot be written: {error}")
