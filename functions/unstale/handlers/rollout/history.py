"""The cause that `kubectl rollout history` shows for a revision."""

from unstale.handlers.rollout import keys
from unstale.model.kinds import DAEMON_SET, DEPLOYMENT, STATEFUL_SET
from unstale.model.objects import KubeObject

_OURS = "unstale: "


def cause_of_restart(workload: KubeObject, message: str, time: str) -> dict[str, str]:
    """The annotation, unless the user keeps it."""
    present = workload.annotations.get(keys.CHANGE_CAUSE) or _OURS
    if workload.ref.kind not in (DEPLOYMENT, STATEFUL_SET, DAEMON_SET) or not present.startswith(_OURS):
        return {}
    return {keys.CHANGE_CAUSE: f"{_OURS}{message} at {time}"}


def cause_of_edit(workload: KubeObject) -> dict[str, str]:
    """Someone else's revision inherits our cause. A Deployment hands on an empty value, but not a removal."""
    return (
        {keys.CHANGE_CAUSE: ""} if workload.annotations.get(keys.CHANGE_CAUSE, "").startswith(_OURS) else {}
    )
