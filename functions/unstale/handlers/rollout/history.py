"""The cause that `kubectl rollout history` shows for a revision."""

from unstale.handlers.rollout import keys
from unstale.handlers.rollout.edits import is_in_manifest
from unstale.model.kinds import DAEMON_SET, DEPLOYMENT, STATEFUL_SET
from unstale.model.objects import KubeObject

_OURS = "unstale: "


def cause_of_restart(workload: KubeObject, message: str, time: str) -> dict[str, str]:
    """The annotation, unless the user keeps it."""
    if workload.ref.kind not in (DEPLOYMENT, STATEFUL_SET, DAEMON_SET) or not _is_left_to_us(workload):
        return {}
    return {keys.CHANGE_CAUSE: f"{_OURS}{message} at {time}"}


def cause_of_edit(workload: KubeObject) -> dict[str, str]:
    """Someone else's revision inherits our cause. A Deployment hands on an empty value, but not a removal."""
    present = workload.annotations.get(keys.CHANGE_CAUSE)
    return {keys.CHANGE_CAUSE: ""} if present and _is_left_to_us(workload) else {}


def _is_left_to_us(workload: KubeObject) -> bool:
    present = workload.annotations.get(keys.CHANGE_CAUSE) or _OURS
    return present.startswith(_OURS) and not is_in_manifest(workload, keys.CHANGE_CAUSE)
