"""What managed fields tell about the writers of a workload and of its inputs."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from unstale.contract.dating import data_writers, deploy_tool, is_deploy_tool, last_data_write
from unstale.contract.view import METADATA, View
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.kinds import Workload, adapt
from unstale.model import marks
from unstale.model.errors import Denied
from unstale.model.kinds import SECRET
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import is_label_value

# An input, and the key that is used if it is only one.
Source = tuple[KubeObject | None, str | None]

# How long a restart waits for a deploy tool to get to the workload, and at most if the tool keeps writing inputs.
UPGRADE_WAIT = timedelta(seconds=10)
MAX_UPGRADE_WAIT = timedelta(seconds=30)
# Helm gives each hook five minutes. A release whose Helm was killed stays pending for ever.
_MAX_HOOKS_WAIT = timedelta(minutes=15)
RELEASE_NAME = "meta.helm.sh/release-name"

# These write a workload only to restart it.
_RESTARTERS = ("Reloader", "kubectl-rollout")


def deploy_tools(workload: KubeObject) -> set[str]:
    return {*filter(None, map(deploy_tool, _template_writers(workload)))}


def last_upgrade_write(workload: KubeObject, sources: Iterable[Source]) -> datetime | None:
    """When one of these was last written, of those whose last writer also deploys the workload."""
    tools, times = deploy_tools(workload), []
    for found, key in sources if tools else ():
        writers = (data_writers(found, key) or found.writes) if found else []
        latest = max((entry.get("time") or "" for entry in writers), default="")
        last = [entry for entry in writers if entry.get("time") == latest]
        if last and all(deploy_tool(entry) in tools for entry in last):
            times.append(latest)
    return datetime.fromisoformat(max(times)) if times else None


def is_helms(entry: Json) -> bool:
    """By what it owns, since programs that embed Helm write under their own names."""
    return _has_annotation(entry, RELEASE_NAME)


def is_edited_by_argos_command(workload: KubeObject) -> bool:
    """Its `undo` puts back a ReplicaSet's template, which has the API server's defaults and so looks like a new one."""
    return any(entry["manager"] == "kubectl-argo-rollouts" for entry in _template_writers(workload))


def has_record_in_manifest(workload: KubeObject) -> bool:
    return any(
        _has_annotation(each, keys.INPUTS)
        for each in workload.writes
        if each.get("manager") != marks.FIELD_MANAGER
    )


def is_in_manifest(workload: KubeObject, annotation: str) -> bool:
    return any(is_deploy_tool(entry) and _has_annotation(entry, annotation) for entry in workload.writes)


def wait_for_hooks(view: View, workload: KubeObject, warnings: list[Notice]) -> datetime | None:
    """When to look again, if an upgrade of its Helm release has yet to get to it. Hooks may run for minutes."""
    if view.by_hand or not (name := workload.annotations.get(RELEASE_NAME)) or not is_label_value(name):
        return None
    try:
        # Only in its own namespace, or an annotation would show the state of others' releases.
        revisions = view.list(SECRET, workload.ref.namespace, f"owner=helm,name={name}", METADATA)
    except Denied as error:
        if not view.look:
            raise
        # Someone who may read no Secret still learns that the workload is stale.
        message = f"it is not known whether Helm is still upgrading it: {error}"
        warnings.append(Notice(workload.ref, Reason.UNREADABLE, message))
        return None
    newest = max(revisions, key=lambda each: each.labels.get("version", "").zfill(9), default=None)
    if newest is None or newest.labels.get("status") not in ("pending-upgrade", "pending-rollback"):
        return None
    began = newest.seniority[0]
    # From then on Helm may be waiting for the very pods that a restart would bring.
    reached = any(is_helms(entry) and (entry.get("time") or "") >= began for entry in workload.writes)
    age = view.now - datetime.fromisoformat(began)
    # No event tells of the end of an upgrade that leaves the workload as it is.
    return None if reached or age >= _MAX_HOOKS_WAIT else view.now + UPGRADE_WAIT - age % UPGRADE_WAIT


def edited_after(workload: KubeObject, sources: Sequence[Source], settle: timedelta | None) -> bool:
    """Whether a new template came after these inputs, where both have changed since we last looked.

    Times are whole seconds, and a tie goes to the template, since its pods take a moment to start. A time is that of
    a writer's last write to any field, so it only counts if it is close to the inputs'.
    """
    times = [last_data_write(found, key).time if found else "" for found, key in sources]
    if not all(times):
        return False
    written = datetime.fromisoformat(max(times))
    if _was_at_rest_before(adapt(workload), written):
        return False
    close = settle or (MAX_UPGRADE_WAIT if last_upgrade_write(workload, sources) else None)
    for entry in _template_writers(workload):
        gap = datetime.fromisoformat(entry["time"]) - written
        if gap >= timedelta() and (entry["manager"] in _RESTARTERS or (close and gap <= close)):
            return True
    return False


def rewritten_since_template(workload: KubeObject, sources: Sequence[Source]) -> bool:
    """Whether one of these inputs was written after the last edit of the template, whose pods may have missed that."""
    edited = max((entry["time"] for entry in _template_writers(workload)), default="")
    return bool(edited) and any(last_data_write(found, key).time > edited for found, key in sources if found)


def _was_at_rest_before(workload: Workload, moment: datetime) -> bool:
    """Whether the controller had dealt with the present template by then, which shows that it is the older."""
    last_active = workload.finished_at or workload.last_status_write
    return (
        workload.progress().observed >= workload.generation
        and last_active is not None
        and last_active < moment
    )


def _template_writers(workload: KubeObject) -> list[Json]:
    return [
        entry
        for entry in workload.writes
        if entry.get("manager") not in (None, marks.FIELD_MANAGER)
        and entry.get("time")
        and any(dig(entry, "fieldsV1", "f:spec", name) for name in ("f:template", "f:jobTemplate"))
    ]


def _has_annotation(entry: Json, key: str) -> bool:
    return dig(entry, "fieldsV1", "f:metadata", "f:annotations", f"f:{key}") is not None
