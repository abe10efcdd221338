"""What managed fields tell about the writers of a workload and of its inputs."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from unstale.contract.dating import data_writers, last_data_write
from unstale.handlers.rollout.progress import finished_at, generation_of, last_status_write, progress_of
from unstale.model import marks
from unstale.model.objects import Json, KubeObject, dig

# An input, and the key that is used if it is only one.
Source = tuple[KubeObject | None, str | None]

# How long a restart waits for a deploy tool to get to the workload, and at most if the tool keeps writing inputs.
UPGRADE_WAIT = timedelta(seconds=10)
MAX_UPGRADE_WAIT = timedelta(seconds=30)

# The beginnings of the field managers of Helm, Flux's two controllers, Argo CD and `kubectl apply`.
_DEPLOY_TOOLS = (
    "helm",
    "terraform-provider-helm",
    "kustomize-controller",
    "argocd",
    "kubectl-client-side-apply",
)
# These write a workload only to restart it.
_RESTARTERS = ("Reloader", "kubectl-rollout")


def deploy_tools(workload: KubeObject) -> set[str]:
    return {entry["manager"] for entry in _template_writers(workload) if _is_deploy_tool(entry)}


def last_upgrade_write(workload: KubeObject, sources: Iterable[Source]) -> datetime | None:
    """When one of these was last written, of those whose last writer also deploys the workload."""
    tools, times = deploy_tools(workload), []
    for found, key in sources if tools else ():
        writers = (data_writers(found, key) or found.writes) if found else []
        latest = max((entry.get("time") or "" for entry in writers), default="")
        last = [entry for entry in writers if entry.get("time") == latest]
        if last and all(_is_deploy_tool(entry) and entry["manager"] in tools for entry in last):
            times.append(latest)
    return datetime.fromisoformat(max(times)) if times else None


def edited_after(workload: KubeObject, sources: Sequence[Source], settle: timedelta | None) -> bool:
    """Whether a new template came after these inputs, where both have changed since we last looked.

    Times are whole seconds, and a tie goes to the template, since its pods take a moment to start. A time is that of
    a writer's last write to any field, so it only counts if it is close to the inputs'.
    """
    times = [last_data_write(found, key).time if found else "" for found, key in sources]
    if not all(times):
        return False
    written = datetime.fromisoformat(max(times))
    if _was_at_rest_before(workload, written):
        return False
    close = settle or (MAX_UPGRADE_WAIT if last_upgrade_write(workload, sources) else None)
    for entry in _template_writers(workload):
        gap = datetime.fromisoformat(entry["time"]) - written
        if gap >= timedelta() and (entry["manager"] in _RESTARTERS or (close and gap <= close)):
            return True
    return False


def _was_at_rest_before(workload: KubeObject, moment: datetime) -> bool:
    """Whether the controller had dealt with the present template by then, which shows that it is the older."""
    if progress_of(workload).observed < generation_of(workload):
        return False
    last_active = finished_at(workload) or last_status_write(workload)
    return last_active is not None and last_active < moment


def _template_writers(workload: KubeObject) -> list[Json]:
    return [
        entry
        for entry in workload.writes
        if entry.get("manager") not in (None, marks.FIELD_MANAGER)
        and entry.get("time")
        and any(dig(entry, "fieldsV1", "f:spec", name) for name in ("f:template", "f:jobTemplate"))
    ]


def _is_deploy_tool(entry: Json) -> bool:
    manager = str(entry.get("manager"))
    return manager.startswith(_DEPLOY_TOOLS) or (manager == "kubectl" and entry.get("operation") == "Apply")
