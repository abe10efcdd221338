"""`rollout`: a workload restarts once when what its pods read has changed."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from unstale.contract.dependencies import Dependencies
from unstale.contract.handler import Handler
from unstale.contract.inputs import refusing
from unstale.contract.keys import Keys
from unstale.contract.plans import NO_TARGET, Plan, Put, Refusal
from unstale.contract.policy import LISTED_WORKLOADS, Policy
from unstale.contract.view import CONTEXT, DECLARATION, METADATA, Reader, Scanner, View
from unstale.formats.words import some
from unstale.handlers.rollout import jobs, keys, slots, storage, wave
from unstale.handlers.rollout.bystanders import bystanders
from unstale.handlers.rollout.compat import PEERS, label_on, rollout_request
from unstale.handlers.rollout.dependencies import dependencies
from unstale.handlers.rollout.kinds import Workload, adapt
from unstale.handlers.rollout.record import Record
from unstale.handlers.rollout.situation import member_of
from unstale.handlers.rollout.steps import plan_for
from unstale.model import kinds, marks
from unstale.model.kinds import CRON_JOB, DATA_KINDS, JOB, NAMESPACE, WORKLOAD_KINDS
from unstale.model.needs import GET, PATCH, READ, Need
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Outcome, Reason
from unstale.model.refs import Ref, namespace_ref

_KEYS = Keys(
    opt_in={keys.ROLLOUT: (*WORKLOAD_KINDS, NAMESPACE), keys.RUN_ON_CHANGE: (CRON_JOB,)},
    annotations={
        **dict.fromkeys((keys.ALSO, keys.EXCEPT), (*WORKLOAD_KINDS, CRON_JOB)),
        **dict.fromkeys((keys.AFTER, keys.RELOADS), WORKLOAD_KINDS),
        **dict.fromkeys(keys.TIMING, (*WORKLOAD_KINDS, NAMESPACE)),
    },
    records=(keys.INPUTS, keys.INPUTS_ID, keys.RESTARTED_FOR, keys.WAITING, marks.DUE, marks.POLL_UNTIL),
    in_templates=(keys.RESTARTED_FOR,),
    shared=(keys.CHANGE_CAUSE,),
)


class Rollout(Handler):
    name = "rollout"
    stage = 90
    needs = (
        *(Need(kind, READ) for kind in DATA_KINDS),
        *(Need(kind, PATCH, whole=True) for kind in WORKLOAD_KINDS),
        Need(kinds.CLUSTER_TRUST_BUNDLE, READ, component="cluster-trust-bundles"),
        Need(kinds.PROVIDER_POD_STATUS, ("list",), component="secrets-store-csi"),
        # Read even without the component, so that one which asks for a Job is told why it gets none.
        Need(CRON_JOB, READ, essential=False, whole=True),
        Need(CRON_JOB, ("patch",), watched=False, component="run-on-change"),
        Need(JOB, (*GET, "create", "patch"), watched=False, component="run-on-change"),
    )
    settings = keys.SETTINGS
    keys = _KEYS
    peers = PEERS

    def dependencies(self, ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
        return dependencies(ref, found, policy)

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref == slots.LEDGER.ref(view.policy.home):
            return NO_TARGET.adding(wake=slots.about_to_start(view))
        if ref.kind in DATA_KINDS:
            return wave.disown(view, target)
        if ref.kind == JOB:
            return jobs.plan_job(view, ref, target)
        if target and ref.kind == CRON_JOB:
            request = jobs.job_request(target)
            return jobs.plan_cron_job(view, target, request) if request else _forget(view, ref, target)
        with refusing(ref):
            if target and not adapt(target).is_generated and (undo := wave.undo(view, target)):
                return undo
            if target and target.at("spec", "workloadRef"):
                _check_reference(view, adapt(target))
            member = member_of(view, target) if target else None
        if member is None:
            return _forget(view, ref, target)
        if (namespace := view.get(namespace_ref(ref.namespace), METADATA)) and namespace.terminating:
            # Its pods and inputs are about to go, and no change is to blame.
            return None
        if not member.workload.found.at("spec", "template", "spec"):
            raise Refusal(ref, Reason.NO_TEMPLATE, "it has no pod template")
        for rollout in member.rollouts[:1]:
            view.get(rollout.found, DECLARATION)
        return plan_for(view, member)

    def remembered(self, view: Reader) -> list[Ref]:
        return [*slots.everyone(view), *(ref for _, refs in storage.ledgers(view) for ref in refs)]

    def unused_ledgers(self, view: Reader) -> list[KubeObject]:
        return [found for found, refs in storage.ledgers(view) if not refs]

    def beside(self, view: Scanner, ref: Ref, judged: Mapping[Ref, Outcome]) -> Iterator[Outcome]:
        return (
            bystanders(view, view.look, ref.name, judged) if view.look and ref.kind == NAMESPACE else iter(())
        )

    def remarks(self, policy: Policy, found: KubeObject) -> Iterator[Notice]:
        if found.ref.kind not in (*policy.workload_kinds, CRON_JOB):
            if found.ref.kind.is_foreign and keys.ROLLOUT in found.labels:
                message = f"the policy's {LISTED_WORKLOADS.key} does not list {found.ref.kind.resource}"
                yield Notice(found.ref, Reason.NO_EFFECT, message)
            return
        workload, remark = adapt(found), None
        if workload.template_from:
            remark = f"it runs the template of {workload.template_from}, which is restarted for it"
        elif workload.is_generated:
            remark = "its template comes from the {kind} {name}; opt that in instead".format_map(
                workload.owners[0]
            )
        if remark:
            yield Notice(found.ref, Reason.NO_EFFECT, remark, warning=False)
        label = keys.RUN_ON_CHANGE if found.ref.kind == CRON_JOB else keys.ROLLOUT
        options = [key for key in _KEYS.annotations if key in found.annotations]
        # One that opted out may keep them. The record of a Rollout or of an owned workload may be kept elsewhere.
        is_known = found.labels.keys() & {label, keys.INPUTS_ID} or found.annotations.keys() & {
            keys.WORKLOAD_GENERATION,
            keys.INPUTS,
        }
        if options and not (is_known or workload.owners):
            message = f"it has not opted in, so nothing comes of {some(options)}; label it {label}=true"
            yield Notice(found.ref, Reason.NO_EFFECT, message)


def _check_reference(view: View, rollout: Workload) -> None:
    """Refuses a Rollout that has opted in, if the object with its template cannot be restarted for it."""
    if rollout_request(rollout.found, view.policy) is None:
        return
    if (ref := rollout.template_from) is None:
        raise Refusal(
            rollout.ref, Reason.NO_TEMPLATE, "its workloadRef names no Deployment, the only kind supported"
        )
    if (deployment := view.get(ref, CONTEXT)) is None:
        raise Refusal(rollout.ref, Reason.NO_TEMPLATE, f"its workloadRef names {ref}, which does not exist")
    if label_on(deployment) is False:
        raise Refusal(rollout.ref, Reason.NO_TEMPLATE, f"its template is that of {ref}, which has opted out")


def _forget(view: View, ref: Ref, found: KubeObject | None) -> Plan:
    """So that opting in again is a first sight, which restarts nothing."""
    workload = adapt(found) if found else None
    has_record = found is not None and (
        keys.INPUTS_ID in found.labels or (ref.kind.is_foreign and keys.INPUTS in found.annotations)
    )
    may_be_in_ledger = workload is None or (workload.has_operator and not workload.is_generated)
    plan = NO_TARGET
    if has_record or may_be_in_ledger or view.policy[keys.MAX_ROLLOUTS]:
        plan = slots.keep_up(view, ref, Record())[1].adding(
            edits=storage.keeping(ref, None) if may_be_in_ledger else ()
        )
    if workload is None or not has_record or workload.found.terminating or workload.is_generated:
        return plan
    return replace(plan, change=Put("BaselineRemoved", "it no longer follows its inputs", {}))


HANDLER = Rollout()
