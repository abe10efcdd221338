"""`rollout`: a workload restarts once when what its pods read has changed."""

from unstale.model.reasons import Reason
from collections.abc import Iterator

from unstale.contract.event_filter import EventFilter
from unstale.contract.handler import Handler, Subject
from unstale.contract.inputs import refusing
from unstale.contract.plans import Plan, Put, Refusal
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT, Finder, Reader, View
from unstale.handlers.rollout import finding, interests, jobs, keys, leftovers, slots, storage
from unstale.handlers.rollout.compat import PEERS, label_on, rollout_request
from unstale.handlers.rollout.freshness import IN_PROGRESS
from unstale.handlers.rollout.progress import generation_of
from unstale.handlers.rollout.record import Record
from unstale.handlers.rollout.steps import Steps
from unstale.handlers.rollout.triggers import has_operator
from unstale.handlers.rollout.workloads import (
    is_generated,
    opted_in,
    progress_through,
    referred_to,
    referring_to,
)
from unstale.model import marks
from unstale.model.kinds import (
    CLUSTER_TRUST_BUNDLE,
    CRON_JOB,
    DATA_KINDS,
    DEPLOYMENT,
    JOB,
    NAMESPACE,
    PROVIDER_POD_STATUS,
    WORKLOAD_KINDS,
)
from unstale.model.needs import GET, PATCH, READ, Need
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, State
from unstale.model.refs import Ref


class Rollout(Handler):
    name = "rollout"
    stage = 90
    needs = (
        *(Need(kind, READ) for kind in DATA_KINDS),
        *(Need(kind, PATCH) for kind in WORKLOAD_KINDS),
        Need(CLUSTER_TRUST_BUNDLE, READ, component="cluster-trust-bundles"),
        Need(PROVIDER_POD_STATUS, ("list",), component="secrets-store-csi"),
        # Read even without the component, so that one which asks for a Job is told why it gets none.
        Need(CRON_JOB, READ, essential=False),
        Need(CRON_JOB, ("patch",), watched=False, component="run-on-change"),
        Need(JOB, (*GET, "create", "patch"), watched=False, component="run-on-change"),
    )
    opt_in = {keys.ROLLOUT: (*WORKLOAD_KINDS, NAMESPACE), keys.RUN_ON_CHANGE: (CRON_JOB,)}
    annotations = {
        **dict.fromkeys((keys.ALSO, keys.EXCEPT), (*WORKLOAD_KINDS, CRON_JOB)),
        keys.AFTER: WORKLOAD_KINDS,
        **dict.fromkeys(keys.TIMING, (*WORKLOAD_KINDS, NAMESPACE)),
    }
    records = (keys.INPUTS, keys.INPUTS_ID, keys.RESTARTED_FOR, marks.DUE)
    shared_annotations = (keys.CHANGE_CAUSE,)
    settings = keys.SETTINGS
    peers = PEERS

    def event_filter(self, policy: Policy) -> EventFilter:
        return interests.event_filter(policy)

    def affected(self, view: Finder, changed: Ref) -> Iterator[Subject]:
        if changed == slots.LEDGER.ref(view.policy.home):
            yield from slots.about_to_start(view)
        elif changed.kind == CRON_JOB:
            yield changed
        elif changed.kind in (*DATA_KINDS, CLUSTER_TRUST_BUNDLE, PROVIDER_POD_STATUS):
            yield from finding.readers_of(view, changed)
        elif changed.kind in WORKLOAD_KINDS:
            yield from finding.around(view, changed)

    def subjects(self, view: Finder, namespace: str) -> Iterator[Subject]:
        yield from finding.everyone(view, namespace)
        if not namespace:
            yield from slots.everyone(view)
            yield from (ref for _, refs in storage.ledgers(view) for ref in refs)

    def unused_ledgers(self, view: Reader) -> list[KubeObject]:
        return [found for found, refs in storage.ledgers(view) if not refs]

    def may_write(self, policy: Policy, ref: Ref, found: KubeObject | None) -> bool:
        return False

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind in DATA_KINDS:
            return leftovers.disown(view, target)
        if ref.kind == JOB:
            return jobs.plan_job(view, ref, target)
        if ref.kind == CRON_JOB:
            request = jobs.job_request(target)
            return (
                jobs.plan_cron_job(view, target, request)
                if target and request
                else _forget(view, ref, target)
            )
        with refusing(ref):
            if target and not is_generated(target) and (undo := leftovers.undo(view, target)):
                return undo
            if target and target.at("spec", "workloadRef"):
                _check_reference(view, target)
            workload = opted_in(view, target) if target else None
        if workload is None:
            return _forget(view, ref, target)
        if not workload.found.at("spec", "template", "spec"):
            raise Refusal(ref, Reason.NO_TEMPLATE, "it has no pod template")
        if workload.rollouts:
            view.declared_by(workload.rollouts[0])
        return Steps(view, workload).plan()

    def examine(self, view: Reader, outcome: Outcome) -> Outcome:
        """A Deployment that runs pods itself may also lend its template to a Rollout, which deriving does not ask."""
        ref = outcome.target
        if ref and ref.kind == CRON_JOB and outcome.reason == keys.NO_BASELINE:
            return outcome.becomes(State.STALE, outcome.reason, jobs.NOT_FOLLOWED)
        if ref and ref.kind == DEPLOYMENT and outcome.state == State.FRESH:
            for rollout in referring_to(view, ref) or ():
                found, progress = view.get(ref, CONTEXT), progress_through(rollout)
                if found and (progress.old_pods or progress.observed < generation_of(found)):
                    message = f"the pods of {rollout.ref} have not all been replaced yet"
                    return outcome.becomes(IN_PROGRESS.state, IN_PROGRESS.reason, message, rollout.ref)
        return outcome

    def why_idle(self, found: KubeObject) -> str | None:
        if deployment := referred_to(found):
            return f"it runs the template of {deployment}, which is restarted for it"
        if found.ref.kind not in WORKLOAD_KINDS or not is_generated(found):
            return None
        owner = found.at("metadata", "ownerReferences")[0]
        return f"its template comes from the {owner['kind']} {owner['name']}; opt that in instead"


def _check_reference(view: View, rollout: KubeObject) -> None:
    """Refuses a Rollout that has opted in, if the object with its template cannot be restarted for it."""
    if rollout_request(rollout, view.policy) is None:
        return
    if (ref := referred_to(rollout)) is None:
        raise Refusal(
            rollout.ref, Reason.NO_TEMPLATE, "its workloadRef names no Deployment, the only kind supported"
        )
    if (deployment := view.get(ref, CONTEXT)) is None:
        raise Refusal(rollout.ref, Reason.NO_TEMPLATE, f"its workloadRef names {ref}, which does not exist")
    if label_on(deployment) is False:
        raise Refusal(rollout.ref, Reason.NO_TEMPLATE, f"its template is that of {ref}, which has opted out")


def _forget(view: View, ref: Ref, workload: KubeObject | None) -> Plan | None:
    """So that opting in again is a first sight, which restarts nothing."""
    has_record = workload is not None and keys.INPUTS_ID in workload.labels
    may_be_in_ledger = workload is None or (has_operator(workload) and not is_generated(workload))
    if may_be_in_ledger:
        storage.forget(view, ref)
    if has_record or may_be_in_ledger or view.policy[keys.MAX_ROLLOUTS]:
        slots.keep_up(view, ref, Record())
    if workload is None or not has_record or workload.terminating or is_generated(workload):
        return None
    return Plan(Put("BaselineRemoved", "it no longer follows its inputs", {}), State.IGNORED)


HANDLER = Rollout()
