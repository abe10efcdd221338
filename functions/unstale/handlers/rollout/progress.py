"""How far each kind of workload has come with replacing its pods, by its status."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from unstale.formats.documents import dig_list
from unstale.handlers.rollout.triggers import Trigger, time_in
from unstale.model.kinds import ARGO_ROLLOUT, DAEMON_SET, DEPLOYMENT_CONFIG, KNATIVE_SERVICE, STATEFUL_SET
from unstale.model.objects import KubeObject, dig

DEFAULT_DEADLINE = timedelta(minutes=10)
# Kubernetes' own way to say that there is no deadline.
_NO_DEADLINE = 2**31 - 1


@dataclass(frozen=True)
class Progress:
    # The generation that the status speaks of.
    observed: int
    old_pods: bool
    # Numbers of pods: those that it should have, and those that are available and not known to be old.
    wanted: int
    available: int
    # Grows as the rollout gets on.
    score: int = 0
    # Whether it stands still on purpose, so that no deadline runs.
    paused: bool = False
    # Whether its controller has called it failed.
    given_up: bool = False

    def finished(self, generation: int) -> bool:
        return self.observed >= generation and not self.old_pods and self.available >= self.wanted


def generation_of(workload: KubeObject) -> int:
    return number(workload.at("metadata", "generation"))


def progress_of(workload: KubeObject, old_revision: int = 0) -> Progress:
    """Revisions up to `old_revision` are known to predate a change."""
    kind, status = workload.ref.kind, workload.at("status")
    if kind == KNATIVE_SERVICE:
        return _of_knative(workload, old_revision)
    if kind == DAEMON_SET:
        wanted = dig(status, "desiredNumberScheduled")
        names = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    else:
        wanted = 1 if workload.at("spec", "replicas") is None else workload.at("spec", "replicas")
        names = ("replicas", "updatedReplicas", "availableReplicas")
    present, updated, available = (number(dig(status, name)) for name in names)
    # A DeploymentConfig counts the pods of its last revision as updated, whatever its template says.
    behind = kind == DEPLOYMENT_CONFIG and present > 0 and 0 < revision_of(workload) <= old_revision
    progress = Progress(
        number(dig(status, "observedGeneration")),
        present > updated or behind,
        number(wanted),
        min(updated, available),
        score=updated + max(0, available - max(0, present - updated)),
        paused=bool(workload.at("spec", "paused")),
        given_up=workload.condition("Progressing").get("reason") == "ProgressDeadlineExceeded",
    )
    return _of_argo(workload, progress) if kind == ARGO_ROLLOUT else progress


def _of_knative(service: KubeObject, old_revision: int) -> Progress:
    status, ready = service.at("status"), service.condition("Ready").get("status")
    # The names still agree for a moment after a change, before the new Revision exists.
    behind = dig(status, "latestReadyRevisionName") != dig(status, "latestCreatedRevisionName")
    serving = [each for each in dig_list(dig(status, "traffic")) if dig(each, "percent") or dig(each, "tag")]
    others = {str(dig(each, "revisionName")) for each in serving} - {dig(status, "latestCreatedRevisionName")}
    on_old = old_revision > 0 and any(_revision_number(name) <= old_revision for name in others)
    observed = number(dig(status, "observedGeneration"))
    return Progress(observed, behind or on_old or ready == "Unknown", 1, int(ready == "True"))


def _of_argo(rollout: KubeObject, progress: Progress) -> Progress:
    status = rollout.at("status")
    promoted = dig(status, "stableRS") == dig(status, "currentPodHash")
    asked, made = time_in(Trigger.RESTART_AT.on(rollout)), time_in(dig(status, "restartedAt"))
    restarting = asked is not None and asked != made
    index = number(dig(status, "currentStepIndex"))
    step = dig_list(rollout.at("spec", "strategy", "canary", "steps"))[index : index + 1]
    runs = ("prePromotionAnalysisRunStatus", "postPromotionAnalysisRunStatus")
    # Argo's own deadline leaves these out: pauses, analyses, and the delay before old pods are scaled down.
    paused = (
        dig(status, "pauseConditions")
        or any(dig(each, name) is not None for each in step for name in ("pause", "analysis", "experiment"))
        or any(dig(status, "blueGreen", run, "status") == "Running" for run in runs)
        or (dig(status, "stableRS") and promoted and not restarting and progress.available >= progress.wanted)
    )
    aborted = bool(dig(status, "abort"))
    return replace(
        progress,
        old_pods=progress.old_pods or not promoted or restarting,
        score=progress.score + index,
        paused=(progress.paused or bool(paused)) and not aborted,
        given_up=progress.given_up or aborted,
    )


def revision_of(workload: KubeObject) -> int:
    """The number of the last revision, on the kinds that may go on running an older one."""
    if workload.ref.kind == KNATIVE_SERVICE:
        return max(1, _revision_number(str(workload.at("status", "latestCreatedRevisionName"))))
    return number(workload.at("status", "latestVersion"))


def _revision_number(name: str) -> int:
    return number(name.rpartition("-")[2])


def last_progress(workload: KubeObject) -> datetime | None:
    """On the kinds whose controller notes it."""
    condition = workload.condition("Progressing")
    return None if condition.get("status") == "False" else time_in(condition.get("lastUpdateTime"))


def finished_at(workload: KubeObject) -> datetime | None:
    done = ("NewReplicaSetAvailable", "NewReplicationControllerAvailable")
    return last_progress(workload) if workload.condition("Progressing").get("reason") in done else None


def available_since(workload: KubeObject) -> datetime | None:
    return time_in(workload.condition("Available").get("lastTransitionTime"))


def last_status_write(workload: KubeObject) -> datetime | None:
    entries = workload.at("metadata", "managedFields") or ()
    times = (time_in(entry.get("time")) for entry in entries if entry.get("subresource") == "status")
    return max(filter(None, times), default=None)


def time_allowed(workload: KubeObject) -> timedelta:
    """From one step of progress to the next."""
    own = workload.at("spec", "progressDeadlineSeconds")
    seconds = number(own or workload.at("spec", "strategy", "rollingParams", "timeoutSeconds"))
    return timedelta(seconds=seconds) if 0 < seconds < _NO_DEADLINE else DEFAULT_DEADLINE


def why_pods_stay(workload: KubeObject) -> str | None:
    """Why a change of the template does not replace all pods by itself."""
    kind = workload.ref.kind
    if workload.at("spec", "paused"):
        return "it is paused, so its pods are replaced only once it is resumed"
    if workload.at("spec", "updateStrategy", "type") == "OnDelete":
        return "its strategy is OnDelete, so it is waiting for a manual restart"
    if kind == STATEFUL_SET and workload.at("spec", "updateStrategy", "rollingUpdate", "partition"):
        return "its partition keeps some pods as they are"
    triggers = workload.at("spec", "triggers")
    if (
        kind == DEPLOYMENT_CONFIG
        and triggers is not None
        and all(dig(t, "type") != "ConfigChange" for t in dig_list(triggers))
    ):
        return "it has no ConfigChange trigger, so it is waiting for `oc rollout latest`"
    for target in dig_list(workload.at("spec", "traffic")) if kind == KNATIVE_SERVICE else ():
        if dig(target, "revisionName") and (dig(target, "percent") or dig(target, "tag")):
            return f"its traffic is pinned to the Revision {str(target['revisionName'])[:70]}"
    return None


def number(value: Any) -> int:
    """Argo Rollouts writes its generations as text."""
    return int(value) if str(value).isdecimal() and len(str(value)) < 20 else 0
