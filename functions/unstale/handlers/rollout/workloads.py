"""A workload that has opted in, with whatever runs its pods.

An Argo Rollout with `workloadRef` runs the template of a Deployment. Either of the two may opt in. The record and
the restart are the Deployment's, so that a change goes through the Rollout's steps, and the Rollout's status is judged.
"""

from unstale.model.reasons import Reason
from dataclasses import dataclass, replace

from unstale.contract.inputs import or_none
from unstale.contract.plans import Waiting
from unstale.contract.view import CONTEXT, METADATA, Reader
from unstale.formats.words import some
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.compat import label_on, rollout_request
from unstale.handlers.rollout.progress import Progress, generation_of, number, progress_of
from unstale.handlers.rollout.request import RolloutRequest
from unstale.model.errors import Denied
from unstale.model.kinds import ARGO_ROLLOUT, CRON_JOB, DEPLOYMENT
from unstale.model.objects import KubeObject, dig
from unstale.model.refs import Ref, namespace_ref

# A workload that one of these controls gets its template from that owner, which would undo our write.
_GENERATING_GROUPS = ("serving.knative.dev", "argoproj.io", "apps.openshift.io")
_GENERATING_KINDS = ("Revision", "Rollout", "DeploymentConfig")


@dataclass(frozen=True)
class Workload:
    # The object with the pod template.
    found: KubeObject
    request: RolloutRequest
    # The Rollouts that refer to it.
    rollouts: tuple[KubeObject, ...] = ()

    def slowest(self, old_revision: int = 0) -> tuple[KubeObject, Progress]:
        """Of the objects that run its pods, one that has not finished, if there is any."""
        running = [(rollout, progress_through(rollout)) for rollout in self.rollouts]
        if not running or self.found.at("spec", "replicas") != 0:
            running.append((self.found, progress_of(self.found, old_revision)))
        return min(running, key=lambda each: each[1].finished(generation_of(self.found)))


def opted_in(view: Reader, found: KubeObject) -> Workload | None:
    """Raises BadValue or Waiting."""
    if (
        found.terminating
        or is_generated(found)
        or found.at("spec", "workloadRef")
        or label_on(found) is False
    ):
        return None
    request = request_of(view, found)
    # Such a Deployment is scaled to zero, so others need not pay for the list.
    if found.ref.kind != DEPLOYMENT or (request and found.at("spec", "replicas") != 0):
        return Workload(found, request) if request else None
    if (rollouts := referring_to(view, found.ref)) is None:
        if not request and keys.INPUTS_ID in found.labels and found.at("spec", "replicas") == 0:
            # Its record may be a Rollout's, and forgetting it would lose the changes until the right is back.
            message = f"{found.ref} may serve an Argo Rollout, and Unstale may not list those"
            raise Waiting(Reason.ROLLOUTS_UNSEEN, f"{message}; if it does not, label it {keys.ROLLOUT}=false")
        return Workload(found, request) if request else None
    if rollout_request(found, view.policy) is None:
        if any(label_on(rollout) is False for rollout in rollouts):
            return None
        # Each as if it held the template itself.
        spec = {"spec": {"template": found.at("spec", "template"), "workloadRef": found.ref.name}}
        asked = (request_of(view, KubeObject(each.ref, each.body | spec)) for each in rollouts)
        request = next(filter(None, asked), request)
    return Workload(found, request, rollouts) if request else None


def request_of(view: Reader, found: KubeObject) -> RolloutRequest | None:
    return rollout_request(found, view.policy, view.get(namespace_ref(found.ref.namespace), METADATA))


def idle_options(found: KubeObject) -> str | None:
    """Names the annotations of `rollout` on a workload whose metadata shows no sign of taking part."""
    label = keys.RUN_ON_CHANGE if found.ref.kind == CRON_JOB else keys.ROLLOUT
    options = [key for key in (keys.ALSO, keys.EXCEPT, keys.AFTER, *keys.TIMING) if key in found.annotations]
    # One that opted out may keep them. The record of a Rollout or of an owned workload may be kept elsewhere.
    is_known = found.labels.keys() & {label, keys.INPUTS_ID} or keys.WORKLOAD_GENERATION in found.annotations
    if not options or is_known or found.at("metadata", "ownerReferences"):
        return None
    return f"it has not opted in, so nothing comes of {some(options)}; label it {label}=true"


def referred_to(rollout: KubeObject) -> Ref | None:
    """The Deployment whose template it runs."""
    reference = rollout.at("spec", "workloadRef")
    if dig(reference, "kind") != DEPLOYMENT.name:
        return None
    return or_none(lambda: Ref(DEPLOYMENT, rollout.ref.namespace, str(dig(reference, "name") or "")))


def referring_to(view: Reader, deployment: Ref) -> tuple[KubeObject, ...] | None:
    """None if Rollouts may not be listed. A Deployment has not opted in to them, and still works as itself."""
    try:
        rollouts = view.list(ARGO_ROLLOUT, deployment.namespace, role=CONTEXT)
    except Denied:
        return None
    return tuple(each for each in rollouts if referred_to(each) == deployment and not each.terminating)


def progress_through(rollout: KubeObject) -> Progress:
    """In generations of the Deployment that it refers to."""
    progress = progress_of(rollout)
    current = progress.observed >= generation_of(rollout)
    return replace(
        progress, observed=number(rollout.at("status", "workloadObservedGeneration")) if current else 0
    )


def is_generated(workload: KubeObject) -> bool:
    return any(
        owner.get("kind") in _GENERATING_KINDS and owner.get("apiVersion", "").startswith(_GENERATING_GROUPS)
        for owner in workload.at("metadata", "ownerReferences") or ()
    )
