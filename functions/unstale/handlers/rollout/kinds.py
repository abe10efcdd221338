"""One adapter for each kind of workload: its template, how to restart it, its pods, its progress and its failure."""

import sys
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import Enum
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from unstale.contract.inputs import or_none
from unstale.contract.view import CONTEXT, Reader
from unstale.formats.documents import dig_list
from unstale.formats.kind_names import TEMPLATE_ANNOTATIONS
from unstale.formats.pod_templates import pod_template
from unstale.formats.values import parse_time
from unstale.handlers.rollout import keys
from unstale.model import kinds
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.refs import Ref

DEFAULT_DEADLINE = timedelta(minutes=10)
NO_PROGRESS = "its rollout has made no progress within its deadline"
# Kubernetes' own way to say that there is no deadline.
_NO_DEADLINE = 2**31 - 1
# A workload that one of these controls gets its template from that owner, which would undo our write.
_GENERATING_GROUPS = ("serving.knative.dev", "argoproj.io", "apps.openshift.io")
_GENERATING_KINDS = ("Revision", "Rollout", "DeploymentConfig")


class Trigger(Enum):
    """The ways to have pods replaced, each by the field that is written. The marker counts; the others take a time."""

    MARKER = (*TEMPLATE_ANNOTATIONS, keys.RESTARTED_FOR)
    # Operators remove what others add to the template, but most leave this one, for `kubectl rollout restart`.
    RESTARTED_AT = (*TEMPLATE_ANNOTATIONS, keys.RESTARTED_AT)
    # Argo's restart in place.
    RESTART_AT = ("spec", "restartAt")

    def on(self, workload: KubeObject) -> str:
        return str(workload.at(*self.value) or "")


def nested(path: Sequence[str], value: object) -> Json:
    return {path[0]: nested(path[1:], value) if path[1:] else value}


class Progress(Struct, frozen=True):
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
    # Why its controller has called it failed, if it has.
    given_up: str = ""

    def finished(self, generation: int) -> bool:
        return self.observed >= generation and not self.old_pods and self.available >= self.wanted


class Workload:
    """What the kinds have in common. A CronJob needs no more."""

    # The fields of its status that count its pods: all, the updated ones, and the available ones.
    counts = ("replicas", "updatedReplicas", "availableReplicas")
    # Whether `kubectl rollout` knows it, and whether an `undo` puts its annotations back too.
    has_history = False
    undo_rewinds_annotations = False
    # Whether every edit of its template makes a revision, and its pods can stay on an old one by the user's choice.
    keeps_old_revisions = False
    # The most parts, between hyphens, that its pods' names add to its own.
    pod_name_parts = 2
    # Whether its inputs are those of its present pods, for lack of a template.
    reads_through_pods = False

    def __init__(self, found: KubeObject) -> None:
        self.found, self.ref = found, found.ref
        self.generation = number(found.at("metadata", "generation"))

    @staticmethod
    def name_on(pod: KubeObject) -> str | None:
        """That of the pod's owner of this kind. Not by selector, which a canary's pods match too."""
        return None

    @property
    def pod_labels(self) -> str:
        """A selector that matches its pods, and perhaps others."""
        labels = dig(self.template, "metadata", "labels") or self.found.at("spec", "selector", "matchLabels")
        selected = self.found.at("spec", "selector", "matchLabels") or self.found.at("spec", "selector")
        both = labels.items() if isinstance(labels, dict) and isinstance(selected, dict) else ()
        return ",".join(f"{key}={value}" for key, value in both if selected.get(key) == value)

    @property
    def template(self) -> Any:
        return pod_template(self.found)

    @property
    def template_from(self) -> Ref | None:
        """The object that holds its pod template, if that is another."""
        return None

    @property
    def owners(self) -> list[Json]:
        return self.found.at("metadata", "ownerReferences") or []

    @property
    def has_operator(self) -> bool:
        return any(owner.get("controller") for owner in self.owners)

    @property
    def is_generated(self) -> bool:
        return any(
            owner.get("kind") in _GENERATING_KINDS
            and owner.get("apiVersion", "").startswith(_GENERATING_GROUPS)
            for owner in self.owners
        )

    def trigger(self, in_place: bool) -> Trigger:
        return Trigger.RESTARTED_AT if self.has_operator else Trigger.MARKER

    def fields(self, trigger: Trigger, value: str) -> Json:
        """The write that restarts it."""
        return nested(trigger.value, value)

    @property
    def last_stamp(self) -> datetime | None:
        """The time of the last restart that anyone asked for by a time, or that Argo has made."""
        asked = Trigger.RESTARTED_AT.on(self.found), Trigger.RESTART_AT.on(self.found)
        return max(filter(None, map(time_in, (*asked, self.found.at("status", "restartedAt")))), default=None)

    @property
    def obstacle(self) -> str | None:
        """Why no restart can be made."""
        return None

    @property
    def why_pods_stay(self) -> str | None:
        """Why a change of the template does not replace all pods by itself."""
        if self.found.at("spec", "paused"):
            return "it is paused, so its pods are replaced only once it is resumed"
        if self.found.at("spec", "updateStrategy", "type") == "OnDelete":
            return "its strategy is OnDelete, so it is waiting for a manual restart"
        return None

    @property
    def why_stuck(self) -> str:
        return NO_PROGRESS

    @property
    def revision(self) -> int:
        """The number of the last one, on the kinds that may go on running an older one."""
        return 0

    @property
    def wanted_pods(self) -> int:
        replicas = self.found.at("spec", "replicas")
        return 1 if replicas is None else number(replicas)

    def progress(self, old_revision: int = 0) -> Progress:
        """Revisions up to `old_revision` are known to predate a change."""
        return self.found.once(("progress", old_revision), lambda: self._counted(old_revision))

    def _counted(self, old_revision: int) -> Progress:
        present, updated, available = (number(self.found.at("status", name)) for name in self.counts)
        return Progress(
            number(self.found.at("status", "observedGeneration")),
            present > updated or (present > 0 and 0 < self.revision <= old_revision),
            self.wanted_pods,
            min(updated, available),
            score=updated + max(0, available - max(0, present - updated)),
            paused=bool(self.found.at("spec", "paused")),
            given_up=NO_PROGRESS
            * (self.found.condition("Progressing").get("reason") == "ProgressDeadlineExceeded"),
        )

    @property
    def time_allowed(self) -> timedelta:
        """From one step of progress to the next."""
        own = self.found.at("spec", "progressDeadlineSeconds")
        seconds = number(own or self.found.at("spec", "strategy", "rollingParams", "timeoutSeconds"))
        return timedelta(seconds=seconds) if 0 < seconds < _NO_DEADLINE else DEFAULT_DEADLINE

    @property
    def last_progress(self) -> datetime | None:
        """On the kinds whose controller notes it."""
        condition = self.found.condition("Progressing")
        return None if condition.get("status") == "False" else time_in(condition.get("lastUpdateTime"))

    @property
    def finished_at(self) -> datetime | None:
        done = ("NewReplicaSetAvailable", "NewReplicationControllerAvailable")
        return self.last_progress if self.found.condition("Progressing").get("reason") in done else None

    @property
    def available_since(self) -> datetime | None:
        return time_in(self.found.condition("Available").get("lastTransitionTime"))

    @property
    def last_status_write(self) -> datetime | None:
        entries = self.found.at("metadata", "managedFields") or ()
        times = (time_in(entry.get("time")) for entry in entries if entry.get("subresource") == "status")
        return max(filter(None, times), default=None)


class Deployment(Workload):
    has_history = undo_rewinds_annotations = True

    @staticmethod
    def name_on(pod: KubeObject) -> str | None:
        return _behind_replica_set(pod, "pod-template-hash")


class StatefulSet(Workload):
    has_history, pod_name_parts = True, 1

    @staticmethod
    def name_on(pod: KubeObject) -> str | None:
        return _owner_named(pod, kinds.STATEFUL_SET)

    @property
    def why_pods_stay(self) -> str | None:
        partition = self.found.at("spec", "updateStrategy", "rollingUpdate", "partition")
        return super().why_pods_stay or ("its partition keeps some pods as they are" if partition else None)


class DaemonSet(Workload):
    counts = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    has_history, pod_name_parts = True, 1

    @staticmethod
    def name_on(pod: KubeObject) -> str | None:
        return _owner_named(pod, kinds.DAEMON_SET)

    @property
    def wanted_pods(self) -> int:
        return number(self.found.at("status", "desiredNumberScheduled"))


class DeploymentConfig(Workload):
    @staticmethod
    def name_on(pod: KubeObject) -> str | None:
        return pod.labels.get("deploymentconfig")

    @property
    def revision(self) -> int:
        """It counts the pods of that one as updated, whatever its template says."""
        return number(self.found.at("status", "latestVersion"))

    @property
    def why_pods_stay(self) -> str | None:
        triggers = self.found.at("spec", "triggers")
        by_hand = triggers is not None and all(
            dig(each, "type") != "ConfigChange" for each in dig_list(triggers)
        )
        why = "it has no ConfigChange trigger, so it is waiting for `oc rollout latest`"
        return super().why_pods_stay or (why if by_hand else None)


class KnativeService(Workload):
    keeps_old_revisions, pod_name_parts = True, 4

    @staticmethod
    def name_on(pod: KubeObject) -> str | None:
        return pod.labels.get("serving.knative.dev/service")

    @property
    def pod_labels(self) -> str:
        return f"serving.knative.dev/service={self.ref.name}"

    @property
    def obstacle(self) -> str | None:
        why = "its template names its Revision, so no new one can be made; give it a new name, or none"
        return why if dig(self.template, "metadata", "name") else None

    @property
    def why_pods_stay(self) -> str | None:
        pinned = next(filter(None, (dig(each, "revisionName") for each in self._routes("spec"))), None)
        return f"its traffic is pinned to the Revision {str(pinned)[:70]}" if pinned else None

    @property
    def revision(self) -> int:
        return max(1, _revision_number(self.found.at("status", "latestCreatedRevisionName")))

    def progress(self, old_revision: int = 0) -> Progress:
        status, ready = self.found.at("status"), self.found.condition("Ready").get("status")
        newest = dig(status, "latestCreatedRevisionName")
        # The names still agree for a moment after a change, before the new Revision exists.
        behind = dig(status, "latestReadyRevisionName") != newest
        others = {str(dig(each, "revisionName")) for each in self._routes("status")} - {newest}
        on_old = old_revision > 0 and any(_revision_number(name) <= old_revision for name in others)
        observed = number(dig(status, "observedGeneration"))
        # With `rollout-duration`, traffic moves over step by step.
        share = sum(
            number(each.get("percent"))
            for each in self._routes("status")
            if each.get("revisionName") == newest
        )
        reasons = {self.found.condition(name).get("reason") for name in ("Ready", "ConfigurationsReady")}
        # Knative's own message quotes the pod's log.
        failed = "Knative could not start its new Revision (RevisionFailed)" * ("RevisionFailed" in reasons)
        old_pods = behind or on_old or ready == "Unknown"
        return Progress(observed, old_pods, 1, int(ready == "True"), share, given_up=failed)

    def _routes(self, part: str) -> list[Json]:
        return [
            each
            for each in dig_list(self.found.at(part, "traffic"))
            if dig(each, "percent") or dig(each, "tag")
        ]


class ArgoRollout(Workload):
    @staticmethod
    def name_on(pod: KubeObject) -> str | None:
        return _behind_replica_set(pod, "rollouts-pod-template-hash")

    @property
    def template_from(self) -> Ref | None:
        reference = self.found.at("spec", "workloadRef")
        if dig(reference, "kind") != kinds.DEPLOYMENT.name:
            return None
        return or_none(lambda: Ref(kinds.DEPLOYMENT, self.ref.namespace, str(dig(reference, "name") or "")))

    def trigger(self, in_place: bool) -> Trigger:
        return Trigger.RESTART_AT if in_place else super().trigger(in_place)

    def progress(self, old_revision: int = 0) -> Progress:
        """With a `workloadRef`, in generations of the Deployment."""
        progress, status = super().progress(), self.found.at("status")
        promoted = dig(status, "stableRS") == dig(status, "currentPodHash")
        asked, made = time_in(Trigger.RESTART_AT.on(self.found)), time_in(dig(status, "restartedAt"))
        restarting = asked is not None and asked != made
        index = number(dig(status, "currentStepIndex"))
        step = dig_list(self.found.at("spec", "strategy", "canary", "steps"))[index : index + 1]
        runs = ("prePromotionAnalysisRunStatus", "postPromotionAnalysisRunStatus")
        # Argo's own deadline leaves these out: pauses, analyses, and the delay before old pods are scaled down.
        paused = (
            dig(status, "pauseConditions")
            or any(
                dig(each, name) is not None for each in step for name in ("pause", "analysis", "experiment")
            )
            or any(dig(status, "blueGreen", run, "status") == "Running" for run in runs)
            or (
                dig(status, "stableRS")
                and promoted
                and not restarting
                and progress.available >= progress.wanted
            )
        )
        aborted, observed = (
            "Argo Rollouts has aborted its rollout" * bool(dig(status, "abort")),
            progress.observed,
        )
        if is_invalid := (invalid := self.found.condition("InvalidSpec")).get("status") == "True":
            aborted = f"Argo Rollouts replaces no pod: {str(invalid.get('message'))[:300]}"
        if self.template_from:
            # While it is invalid, that holds for every template, and Argo notes none.
            noted = sys.maxsize if is_invalid else number(dig(status, "workloadObservedGeneration"))
            observed = noted if observed >= self.generation else 0
        return replace(
            progress,
            observed=observed,
            old_pods=progress.old_pods or not promoted or restarting or is_invalid,
            score=progress.score + index,
            paused=(progress.paused or bool(paused)) and not aborted,
            given_up=aborted or progress.given_up,
        )


class Listed(Workload):
    """Of a kind that the policy lists, as far as the object alone tells. `listed.py` adds what its pods do."""

    @property
    def has_operator(self) -> bool:
        return True


# A pod belongs to the first that claims it: Knative runs its pods in Deployments, and a label can outlive its use.
_ADAPTERS: dict[kinds.Kind, type[Workload]] = {
    kinds.KNATIVE_SERVICE: KnativeService,
    kinds.ARGO_ROLLOUT: ArgoRollout,
    kinds.DEPLOYMENT: Deployment,
    kinds.STATEFUL_SET: StatefulSet,
    kinds.DAEMON_SET: DaemonSet,
    kinds.DEPLOYMENT_CONFIG: DeploymentConfig,
}


def adapt(found: KubeObject) -> Workload:
    return _ADAPTERS.get(found.ref.kind, Listed if found.ref.kind.is_foreign else Workload)(found)


def rollouts_of(view: Reader, deployment: Ref) -> tuple[Workload, ...]:
    """The Argo Rollouts that run its template. Raises Denied without the right to list them."""
    listed = map(adapt, view.list(kinds.ARGO_ROLLOUT, deployment.namespace, role=CONTEXT))
    return tuple(each for each in listed if each.template_from == deployment and not each.found.terminating)


def owner_of(pod: KubeObject) -> Ref | None:
    for kind, adapter in _ADAPTERS.items():
        if name := adapter.name_on(pod):
            return or_none(partial(Ref, kind, pod.ref.namespace, name))
    return None


def number(value: Any) -> int:
    """Argo Rollouts writes its generations as text."""
    text = str(value)
    return int(text) if text.isdecimal() and len(text) < 20 else 0


def time_in(text: object) -> datetime | None:
    """For a field that others write, and that may hold anything."""
    moment = or_none(lambda: parse_time(text)) if isinstance(text, str) else None
    return moment if moment and 2000 < moment.year < 2900 else None


def _owner_named(pod: KubeObject, kind: kinds.Kind) -> str | None:
    owners = pod.at("metadata", "ownerReferences") or ()
    of_kind = (each for each in owners if (each["apiVersion"], each["kind"]) == (kind.api_version, kind.name))
    return next((owner["name"] for owner in of_kind), None)


def _behind_replica_set(pod: KubeObject, hash_label: str) -> str | None:
    """A ReplicaSet is named after its owner, with the hash that its pods have in this label."""
    name = _owner_named(pod, kinds.REPLICA_SET) if hash_label in pod.labels else None
    return name and name.rpartition("-")[0]


def _revision_number(name: object) -> int:
    return number(str(name).rpartition("-")[2])
