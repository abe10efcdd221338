"""Joins what the engine says of workloads with what their pods show, and adds those that have not opted in."""

from unstale.model.reasons import Reason
import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

from unstale.cluster.client import Cluster
from unstale.contract.inputs import or_none
from unstale.contract.view import CONTEXT, Reader
from unstale.engine.pool import WorkerPool
from unstale.engine.view import Context, RecordingView
from unstale.formats.pod_templates import Absence, Use, template_uses
from unstale.formats.values import parse_bool
from unstale.formats.words import counted
from unstale.handlers.rollout.keys import NO_BASELINE, ROLLOUT
from unstale.model import kinds
from unstale.model.errors import ClusterError, Denied
from unstale.model.objects import KubeObject, dig
from unstale.model.outcomes import Outcome, State, unreadable
from unstale.model.refs import Ref
from unstale.status.ages import UNDATED, Ages, Doubt
from unstale.status.baselines import Baseline
from unstale.status.pods import Consumer, Pod, Reading, read_consumers, template_source
from unstale.status.remedies import address

# The reason of a workload that is fresh by its record and status, where only its pods can tell the rest.
PODS_DECIDE = "PodsDecide"
NOT_OPTED_IN = Reason.NOT_OPTED_IN
_RESTARTABLE = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)


def is_workload(outcome: Outcome) -> bool:
    return outcome.target is not None and outcome.target.kind in kinds.WORKLOAD_KINDS


def is_settled_by_pods(outcome: Outcome) -> bool:
    """Whether its pods may correct the outcome, although the workload is not fresh."""
    is_pinned = (
        outcome.reason == Reason.PODS_NOT_REPLACED
        and outcome.target
        and outcome.target.kind == kinds.KNATIVE_SERVICE
    )
    return bool(is_pinned) or outcome.reason in (NO_BASELINE, Reason.ROLLED_BACK)


def before_pods(context: Context, outcome: Outcome, *, preview: bool) -> Outcome:
    """Takes back a "fresh" that the workload alone cannot show. It uses what judging the workload has read."""
    found = context.reads.peek(outcome.target) if outcome.target and is_workload(outcome) else None
    if found is None or outcome.state != State.FRESH:
        return outcome
    if outcome.reason == NO_BASELINE:
        # A preview asks what would happen, and a peer's workload has no baseline until it does.
        return outcome if preview and ROLLOUT not in found.labels else replace(outcome, state=State.WAITING)
    inputs = {ref: each for ref in outcome.sources if (each := context.reads.peek(ref))}
    uses = _with_unmounted(or_none(partial(template_uses, found)) or (), outcome)
    is_open = True
    # The search for Rollouts reports it if they cannot be listed.
    with contextlib.suppress(ClusterError):
        is_open = Baseline(RecordingView(context), found).is_open(uses, inputs)
        is_open = is_open or _has_other_pods(context, found)
    return replace(outcome, reason=PODS_DECIDE) if is_open else outcome


def _has_other_pods(context: Context, workload: KubeObject) -> bool:
    """Whether pods serve that its status does not count."""
    ref = workload.ref
    if ref.kind == kinds.DEPLOYMENT:
        rollouts = RecordingView(context).list(kinds.ARGO_ROLLOUT, ref.namespace, role=CONTEXT)
        return ref in map(template_source, rollouts)
    return _is_pinned(workload) or template_source(workload) is not None


def _is_pinned(workload: KubeObject) -> bool:
    """Whether a Knative Service routes to a Revision other than its newest."""
    routes = (workload.at(part, "traffic") for part in ("spec", "status"))
    names = {
        str(dig(each, "revisionName") or "") for part in routes if isinstance(part, list) for each in part
    }
    return bool(names - {"", workload.at("status", "latestCreatedRevisionName")})


def _with_unmounted(uses: Collection[Use], outcome: Outcome) -> tuple[Use, ...]:
    """Adds the inputs that it follows although its pods do not name them, as by `unstale.dev/also`."""
    others = set(outcome.sources) - {use.input for use in uses}
    return *uses, *(Use(ref, None, Absence.CHANGES) for ref in sorted(others) if ref.kind in kinds.DATA_KINDS)


@dataclass(frozen=True)
class Consumers:
    """Goes through namespaces, and corrects the outcome of each workload by its pods."""

    cluster: Cluster
    view: Reader
    # Whether all pods are looked at: also those that are shutting down, and those of what has not opted in.
    thorough: bool = True
    # Whether one that has not opted in can be probably stale, and whether it must be shown not to be.
    guess: bool = False
    strict: bool = False
    # These narrow the look to the readers of some inputs, or to one reader. Those are named even if all seems well.
    inputs: Collection[Ref] | None = None
    reader: Ref | None = None

    def join(self, pool: WorkerPool, outcomes: list[Outcome], namespaces: Collection[str]) -> list[Outcome]:
        workloads: dict[str, list[Outcome]] = defaultdict(list)
        others = []
        for outcome in outcomes:
            if outcome.target and is_workload(outcome) and outcome.target.namespace in namespaces:
                workloads[outcome.target.namespace].append(outcome)
            else:
                others.append(outcome)
        joined = pool.each(lambda name: self._in(name, workloads[name]), sorted(namespaces))
        return others + [outcome for group in joined for outcome in group]

    def _in(self, namespace: str, outcomes: list[Outcome]) -> list[Outcome]:
        followed = {each.target: each for each in outcomes if each.target and each.state != State.IGNORED}
        try:
            consumers = read_consumers(self.cluster, namespace, self._kinds(followed))
        except ClusterError as error:
            return self._unseen(namespace, outcomes, error)
        ages = Ages(self.cluster, strict=self.strict)
        joined = [self._followed(ages, consumers, outcome) for outcome in outcomes]
        for ref, consumer in consumers.items() if self.thorough else ():
            own = followed.get(ref) or followed.get(consumer.template_from.ref)
            if own is None or (self.strict and own.is_current):
                joined += self._other(ages, consumer, own)
        return joined

    def _kinds(self, followed: Collection[Ref]) -> Collection[kinds.Kind]:
        if self.thorough:
            return kinds.WORKLOAD_KINDS
        used, linked = {ref.kind for ref in followed}, {kinds.DEPLOYMENT, kinds.ARGO_ROLLOUT}
        return sorted(used | linked if used & linked else used)

    def _unseen(self, namespace: str, outcomes: list[Outcome], error: ClusterError) -> list[Outcome]:
        unseen = unreadable(error, f"the workloads and pods in {namespace} were not seen")
        doubted = [
            replace(outcome.becomes(State.FAILED, Reason.UNREADABLE, unseen.message), forbidden=unseen.forbidden)
            if outcome.state == State.FRESH and (self.thorough or outcome.reason == PODS_DECIDE)
            else outcome
            for outcome in outcomes
        ]
        return [*doubted, unseen] if self.thorough or not isinstance(error, Denied) else doubted

    def _followed(self, ages: Ages, consumers: dict[Ref, Consumer], outcome: Outcome) -> Outcome:
        if outcome.state != State.FRESH and not is_settled_by_pods(outcome):
            return outcome
        if outcome.target not in consumers or outcome.target is None:
            return outcome.becomes(State.WAITING, "Changing", "it was deleted during this look")
        consumer = consumers[outcome.target]
        # A Rollout's pods are also those of the Deployment whose template they have.
        sharing = [
            each for each in consumers.values() if each is consumer or each.template_from is consumer.found
        ]
        try:
            if outcome.state != State.FRESH and outcome.reason != NO_BASELINE:
                return _fresh_if_all_are_new(ages, [pod for each in sharing for pod in each.pods], outcome)
            baseline = Baseline(self.view, consumer.found)
            if old := [pod for each in sharing for pod in self._old_pods(ages, each, baseline, outcome)]:
                return _waiting_for(old, outcome)
            readings = [
                (pod, reading)
                for each in sharing
                for pod in each.pods
                if self.thorough or not pod.terminating
                for reading in _readings_of(pod, each, outcome)
                if reading.use.input in outcome.sources and self._counts(reading.use.input)
            ]
            # An edit that took a change up is known to have followed it, even within one second.
            doubt = (ages.lenient() if baseline.restarted else ages).doubt(readings, baseline.bar)
        except ClusterError as error:
            return _unread(outcome, error)
        if doubt is None:
            return replace(outcome, reason="") if outcome.reason == PODS_DECIDE else outcome
        doubted = _doubted(outcome, doubt, Reason.FIRST_BASELINE, ", and Unstale has not restarted it since")
        return replace(doubted, remedies=_restart(consumer))

    def _old_pods(self, ages: Ages, consumer: Consumer, baseline: Baseline, outcome: Outcome) -> list[Pod]:
        """Those that our last restart has yet to replace."""

        def is_old(pod: Pod) -> bool:
            unmarked = bool(consumer.marker) and pod.marker != consumer.marker
            if unmarked or pod.created < str(consumer.found.at("spec", "restartAt") or ""):
                return True
            # The user's own edit of the template can take up a change, and then the marker stays the same.
            writes = map(ages.written, outcome.sources if baseline.restarted and pod.terminating else ())
            return any(write and (not write.time or pod.started <= write.time) for write in writes)

        return [pod for pod in consumer.pods if (self.thorough or not pod.terminating) and is_old(pod)]

    def _other(self, ages: Ages, consumer: Consumer, own: Outcome | None) -> Iterator[Outcome]:
        """For the inputs that it reads and does not follow."""
        left_out = {use for use in consumer.uses if self._counts(use.input)}
        left_out -= {use for use in left_out if own and use.input in own.sources}
        if not left_out or self.reader not in (None, consumer.found.ref):
            return
        why, opt_in = _why_not_restarted(consumer, own is not None)
        at_start = any(use.only_at_start for use in left_out)
        how = "it reads this only at start" if at_start else "its mounted files follow, but nothing restarts"
        inputs = tuple(sorted({use.input for use in left_out}))
        outcome = Outcome(
            "", consumer.found.ref, State.IGNORED, NOT_OPTED_IN, f"{why}; {how}", inputs, remedies=opt_in
        )
        readings = (
            (pod, each)
            for pod in consumer.pods
            for each in pod.readings
            if each.use in left_out and (self.strict or (self.guess and each.use.only_at_start))
        )
        try:
            doubt = ages.doubt(readings)
        except ClusterError as error:
            yield _unread(outcome, error)
            return
        if doubt:
            outcome = _doubted(outcome, doubt, NOT_OPTED_IN, f"; {why}")
            yield replace(outcome, sources=doubt.inputs, remedies=(*opt_in, *_restart(consumer)))
        elif self.strict and self.inputs:
            proven = outcome.becomes(State.FRESH, NOT_OPTED_IN, f"{why}; no pod is older than the last write")
            yield replace(proven, remedies=())
        elif self.inputs or self.reader:
            yield outcome

    def _counts(self, ref: Ref) -> bool:
        return self.inputs is None or ref in self.inputs


def _fresh_if_all_are_new(ages: Ages, pods: list[Pod], outcome: Outcome) -> Outcome:
    """A pod of an old template has the present values too, if it was made after they were written."""
    times = [
        write.time for ref in outcome.sources if ref.kind in kinds.DATA_KINDS if (write := ages.written(ref))
    ]
    if pods and times and all(times) and min(pod.created for pod in pods) > max(times):
        return outcome.becomes(
            State.FRESH, Reason.NEW_PODS, "its pods are of an earlier template, but newer than its inputs"
        )
    return outcome


def _readings_of(pod: Pod, consumer: Consumer, outcome: Outcome) -> list[Reading]:
    own = {each.use for each in pod.readings}
    unmounted = set(_with_unmounted(consumer.uses, outcome)) - set(consumer.uses)
    return [*pod.readings, *(Reading(use, pod.started, False) for use in unmounted - own)]


def _waiting_for(old: list[Pod], outcome: Outcome) -> Outcome:
    pods = counted(len(old), "old pod")
    if all(pod.terminating for pod in old):
        return outcome.becomes(State.WAITING, Reason.OLD_PODS, f"{pods} still shutting down")
    return outcome.becomes(State.WAITING, Reason.OLD_PODS, f"{pods} still there")


def _doubted(outcome: Outcome, doubt: Doubt, reason: str, addition: str) -> Outcome:
    if doubt.state == State.FAILED:
        return outcome.becomes(doubt.state, UNDATED, doubt.cause, doubt.inputs[0])
    return outcome.becomes(doubt.state, reason, doubt.cause + addition, doubt.inputs[0])


def _unread(outcome: Outcome, error: ClusterError) -> Outcome:
    failed = outcome.becomes(State.FAILED, Reason.UNREADABLE, str(error))
    return replace(failed, forbidden=unreadable(error).forbidden)


def _why_not_restarted(consumer: Consumer, follows_others: bool) -> tuple[str, tuple[tuple[str, ...], ...]]:
    """Why nothing restarts it, and the command that opts it in."""
    ref, label = consumer.found.ref, consumer.found.labels.get(ROLLOUT)
    if ref.kind == kinds.POD:
        return "it belongs to no workload that can opt in", ()
    if follows_others or (label and or_none(lambda: parse_bool(label))):
        return "it has opted in, but does not follow this input", ()
    if label is None:
        return "it has not opted in", (("label", *address(ref), f"{ROLLOUT}=true"),)
    return f"its label {ROLLOUT} is not true", ()


def _restart(consumer: Consumer) -> tuple[tuple[str, ...], ...]:
    ref = consumer.found.ref
    return (("rollout", "restart", *address(ref)),) if ref.kind in _RESTARTABLE else ()
