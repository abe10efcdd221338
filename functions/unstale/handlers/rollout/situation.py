"""A workload that has opted in, with whatever runs its pods, and all that is known of it at one moment.

An Argo Rollout with `workloadRef` runs the template of a Deployment. Either of the two may opt in. The record and
the restart are the Deployment's, so that a change goes through the Rollout's steps, and the Rollout's status is judged.
"""

from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from unstale.contract.inputs import or_none
from unstale.contract.plans import Waiting
from unstale.contract.view import CONTEXT, METADATA, Change, Reader, View
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.comparison import Comparison
from unstale.handlers.rollout.compat import label_on, rollout_request
from unstale.handlers.rollout.kinds import Progress, Trigger, Workload, adapt, rollouts_of
from unstale.handlers.rollout.listed import WithPods, owners_above, with_pods
from unstale.handlers.rollout.phases import Observation
from unstale.handlers.rollout.pods import Pod, pods_in
from unstale.handlers.rollout.record import Phase, Record
from unstale.handlers.rollout.request import RolloutRequest
from unstale.handlers.rollout.slots import Queue
from unstale.model.errors import Denied
from unstale.model.kinds import DEPLOYMENT
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref, namespace_ref

_ANNOTATED = Trigger.MARKER, Trigger.RESTARTED_AT


class Member(Struct, frozen=True):
    # The object with the pod template, and the Rollouts that refer to it.
    workload: Workload
    request: RolloutRequest
    rollouts: tuple[Workload, ...] = ()

    @property
    def runners(self) -> list[Workload]:
        runs_pods = not self.rollouts or self.workload.wanted_pods
        return [*self.rollouts, *([self.workload] if runs_pods else ())]

    def pods(self, view: Reader) -> list[Pod]:
        """Raises Denied without the right to list them."""
        if isinstance(self.workload, WithPods):
            return [*self.workload.pods]
        return [pod for each in self.runners for pod in pods_in(view, each.ref.namespace, each)]

    def is_old(self, pod: Pod) -> bool:
        """Whether the last restart has yet to replace it."""
        if isinstance(self.workload, WithPods):
            return self.workload.is_old(pod)
        found = self.workload.found
        annotations = (
            (trigger.on(found), pod.found.annotations.get(trigger.value[-1])) for trigger in _ANNOTATED
        )
        return pod.created < Trigger.RESTART_AT.on(found) or any(
            ours not in ("", its) for ours, its in annotations
        )

    def new_pods(self, view: Reader, record: Record) -> list[Pod]:
        """Where the user's own edit took a change up, only their age tells them apart."""
        written = max((time.removesuffix("?") for time in record.written.values()), default="")
        try:
            return [pod for pod in self.pods(view) if pod.created >= written and not self.is_old(pod)]
        except Denied:
            return []

    def slowest(self, old_revision: int = 0) -> tuple[Workload, Progress]:
        """Of the objects that run its pods, one that has not finished, if there is any."""
        running = ((each, each.progress(old_revision)) for each in self.runners)
        return min(running, key=lambda each: each[1].finished(self.workload.generation))

    def confirmed(self, view: Reader, record: Record, progress: Progress) -> Progress:
        """Argo calls a restart in place done as it evicts the last pod, and still counts that one as available."""
        is_in_place = record.stamp and record.stamp == Trigger.RESTART_AT.on(self.workload.found)
        if is_in_place and record.phase in (Phase.ROLLING, Phase.STUCK) and not progress.old_pods:
            with suppress(Denied):
                if (pods := self.pods(view)) and sum(pod.is_ready for pod in pods) < progress.wanted:
                    return replace(progress, old_pods=True)
        return progress


class Situation(Struct, frozen=True):
    view: View
    member: Member
    comparison: Comparison
    observed: Observation
    # The comparison's, moved on by what is observed.
    record: Record
    queue: Queue
    in_audit: bool
    # A way along `after` that leads back to it.
    cycle: list[Ref]

    @property
    def workload(self) -> Workload:
        return self.member.workload

    @property
    def request(self) -> RolloutRequest:
        return self.member.request

    def change(self) -> Change | None:
        """What the restart that is due is for. Ask only once nothing upstream is behind."""
        return self.view.change_behind(self.comparison.changed_refs)

    @property
    def has_pods_to_follow(self) -> bool:
        has_pods = any(each.progress().wanted or each.progress().old_pods for each in self.member.runners)
        return has_pods and not self.observed.runner.why_pods_stay

    @property
    def is_capped(self) -> bool:
        return self.view.policy[keys.MAX_ROLLOUTS] is not None


def member_of(view: Reader, found: KubeObject) -> Member | None:
    """None if it has not opted in. Raises BadValue or Waiting."""
    workload = adapt(found)
    if (
        found.terminating
        or workload.is_generated
        or found.at("spec", "workloadRef")
        or label_on(found) is False
    ):
        return None
    if found.ref.kind.is_foreign or (view.policy.listed_workloads and workload.owners):
        if not _request_of(view, found) or _is_restarted_from_above(view, found):
            return None
        workload = with_pods(view, found) if found.ref.kind.is_foreign else workload
    request = _request_of(view, workload.found)
    # Such a Deployment is scaled to zero, so only a look pays for the list otherwise.
    if found.ref.kind != DEPLOYMENT or (request and workload.wanted_pods and not view.look):
        return Member(workload, request) if request else None
    try:
        rollouts = rollouts_of(view, found.ref)
    except Denied:
        if not request and keys.INPUTS_ID in found.labels and not workload.wanted_pods:
            # Its record may be a Rollout's, and forgetting it would lose the changes until the right is back.
            message = f"{found.ref} may serve an Argo Rollout, and Unstale may not list those"
            raise Waiting(
                Reason.ROLLOUTS_UNSEEN, f"{message}; if it does not, label it {keys.ROLLOUT}=false"
            ) from None
        return Member(workload, request) if request else None
    if rollout_request(found, view.policy) is None and not (request and workload.wanted_pods):
        if any(label_on(each.found) is False for each in rollouts):
            return None
        # Each as if it held the template itself.
        spec = {"spec": {"template": workload.template, "workloadRef": found.ref.name}}
        asked = (_request_of(view, KubeObject(each.ref, each.found.body | spec)) for each in rollouts)
        request = next(filter(None, asked), request)
    return Member(workload, request, rollouts) if request else None


def _is_restarted_from_above(view: Reader, found: KubeObject) -> bool:
    """Operators hand their labels down, and a Namespace opts in both. One change must still be one restart."""
    listed = (ref for ref in owners_above(view, found) if ref.kind in view.policy.listed_workloads)
    owners = filter(None, (view.get(ref, CONTEXT) for ref in listed))
    return any(or_none(partial(_request_of, view, each)) for each in owners)


def _request_of(view: Reader, found: KubeObject) -> RolloutRequest | None:
    return rollout_request(found, view.policy, view.get(namespace_ref(found.ref.namespace), METADATA))
