"""How far each kind of workload has come with replacing its pods."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from unstale.formats.documents import dig_list
from unstale.model.kinds import DAEMON_SET, DEPLOYMENT_CONFIG, KNATIVE_SERVICE, STATEFUL_SET
from unstale.model.objects import KubeObject, dig

MAX_ROLLOUT_TIME = timedelta(minutes=10)


@dataclass(frozen=True)
class Progress:
    # The generation that the status speaks of.
    observed: int
    old_pods: bool
    available: bool

    def finished(self, generation: int) -> bool:
        return self.observed >= generation and not self.old_pods and self.available


def generation_of(workload: KubeObject) -> int:
    return _number(workload.at("metadata", "generation"))


def progress_of(workload: KubeObject) -> Progress:
    status = workload.at("status")
    observed = _number(dig(status, "observedGeneration"))
    if workload.ref.kind == KNATIVE_SERVICE:
        # The names still agree for a moment after a change, before the new Revision exists.
        ready = workload.condition("Ready").get("status")
        behind = dig(status, "latestReadyRevisionName") != dig(status, "latestCreatedRevisionName")
        return Progress(observed, behind or ready == "Unknown", ready == "True")
    if workload.ref.kind == DAEMON_SET:
        wanted = dig(status, "desiredNumberScheduled")
        names = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    else:
        wanted = 1 if workload.at("spec", "replicas") is None else workload.at("spec", "replicas")
        names = ("replicas", "updatedReplicas", "availableReplicas")
    present, updated, available = (_number(dig(status, name)) for name in names)
    return Progress(observed, present > updated, min(updated, available) >= _number(wanted))


def time_allowed(workload: KubeObject) -> timedelta:
    own = workload.at("spec", "progressDeadlineSeconds")
    own = own or workload.at("spec", "strategy", "rollingParams", "timeoutSeconds")
    return timedelta(seconds=min(_number(own), MAX_ROLLOUT_TIME.total_seconds())) or MAX_ROLLOUT_TIME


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
    return None


def _number(value: Any) -> int:
    """Argo Rollouts writes its observed generation as text."""
    return int(value) if str(value).isdecimal() and len(str(value)) < 20 else 0
