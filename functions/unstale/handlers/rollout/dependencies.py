"""What each object has `rollout` read and write."""

from collections.abc import Hashable, Iterator
from functools import lru_cache, partial

from unstale.contract.dependencies import Dependencies, Given, Names, Place, of_kinds, scope_of
from unstale.contract.inputs import or_none
from unstale.contract.policy import Policy
from unstale.formats.kind_names import TEMPLATE_ANNOTATIONS
from unstale.formats.pod_templates import template_uses
from unstale.formats.values import parse_time
from unstale.handlers.rollout import jobs, keys, slots, wave
from unstale.handlers.rollout.compat import rollout_request, widest_request, workload_selector
from unstale.handlers.rollout.kinds import Workload, adapt
from unstale.handlers.rollout.phases import PROBATION
from unstale.handlers.rollout.record import Phase, Record, read_record
from unstale.handlers.rollout.request import RolloutRequest
from unstale.model import kinds, marks
from unstale.model.errors import BadValue
from unstale.model.kinds import (
    ARGO_ROLLOUT,
    CLUSTER_TRUST_BUNDLE,
    CRON_JOB,
    PROVIDER_POD_STATUS,
    WORKLOAD_KINDS,
)
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref, namespace_ref


def dependencies(ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
    if (scope := scope_of(ref, policy)) is not None:
        return Dependencies(writes=(*_everyone(policy, scope, found if scope else None),))
    if ref.kind in (*policy.workload_kinds, CRON_JOB):
        return _of_workload(adapt(found), policy) if found else Dependencies(writes=(ref,))
    if ref == slots.LEDGER.ref(policy.home):
        return Dependencies(writes=(ref,))
    if ref.kind == CLUSTER_TRUST_BUNDLE:
        return Dependencies(neighbours=(*_everyone(policy, "", None),))
    if ref.kind not in (*kinds.DATA_KINDS, PROVIDER_POD_STATUS):
        return Dependencies()
    workloads = Given(namespace_ref(ref.namespace), partial(_readers_in, policy))
    # What is held back may be anywhere.
    held = (
        of_kinds(WORKLOAD_KINDS, labels=keys.WAITING) if found and marks.PROMOTED in found.annotations else ()
    )
    return Dependencies((), held, (workloads, Names(CRON_JOB, ref.namespace, keys.RUN_ON_CHANGE)))


def _everyone(policy: Policy, scope: str, namespace: KubeObject | None) -> Iterator[Place]:
    """All that may have opted in, and all that carry a record."""
    yield Names(CRON_JOB, scope, keys.RUN_ON_CHANGE)
    yield Names(CRON_JOB, scope, f"{keys.INPUTS_ID},!{keys.RUN_ON_CHANGE}")
    selector = "" if not scope and policy[keys.NAMESPACES] else workload_selector(policy, namespace)
    yield from of_kinds(policy.workload_kinds, scope, selector)
    if selector:
        yield from of_kinds(WORKLOAD_KINDS, scope, f"{keys.INPUTS_ID},!{selector}")
    if selector and not scope:
        others = partial(of_kinds, policy.workload_kinds, labels=f"!{keys.INPUTS_ID},!{selector}")
        labelled = Names(kinds.NAMESPACE, labels=keys.ROLLOUT)
        yield Given(labelled, lambda each: () if workload_selector(policy, each) else others(each.ref.name))


def _readers_in(policy: Policy, namespace: KubeObject) -> Iterator[Place]:
    for names in of_kinds(policy.workload_kinds, namespace.ref.name, workload_selector(policy, namespace)):
        # A Rollout may have opted in for a Deployment that has no label.
        yield (
            Given(names, lambda each: [adapt(each).template_from or each])
            if names.kind == ARGO_ROLLOUT
            else names
        )


def _of_workload(workload: Workload, policy: Policy) -> Dependencies:
    found, ref, namespace = workload.found, workload.ref, namespace_ref(workload.ref.namespace)
    record = or_none(lambda: read_record(found))
    if ref.kind == CRON_JOB:
        request = or_none(lambda: jobs.job_request(found))
        return Dependencies(_reads(workload, request, record), (ref,)) if request else Dependencies()
    if workload.is_generated:
        return Dependencies()
    try:
        request = rollout_request(found, policy, _unlabelled(namespace))
    except BadValue:
        return Dependencies(writes=(ref,))
    # Under only-namespaces nobody watches Namespaces, so any of them may have opted in.
    takes_part = request or policy.scope or workload.template_from or wave.has_leftovers(found, policy)
    request = request or or_none(lambda: widest_request(found, policy))
    may_be_awaited = (record and record.followed) or workload.template_from or workload.has_operator
    has_ended = may_be_awaited and workload.progress().finished(
        0 if workload.template_from else workload.generation
    )
    # The record of an operator's workload may be in the ledger alone, with nothing here to show it.
    neighbours: tuple[Place, ...] = (
        *of_kinds(WORKLOAD_KINDS if has_ended else (), ref.namespace, keys.WAITING),
        *[found] * workload.has_operator,
    )
    writes, reads = (ref, *filter(None, [workload.template_from])), _reads(workload, request, record)
    if request and policy.listed_workloads.get(ref.kind, TEMPLATE_ANNOTATIONS) != TEMPLATE_ANNOTATIONS:
        # Only its pods tell what it reads, and nothing watches those.
        reads = of_kinds(kinds.DATA_KINDS, ref.namespace)
    only_with = None if takes_part else namespace
    return Dependencies(reads, writes, neighbours, only_with, partial(_signs, workload, record))


@lru_cache(maxsize=512)
def _unlabelled(namespace: Ref) -> KubeObject:
    """A declaration cannot read the real Namespace."""
    return KubeObject(namespace, {"metadata": {}})


def _reads(
    workload: Workload, request: RolloutRequest | None, record: Record | None
) -> tuple[Ref | Names, ...]:
    found, namespace = workload.found, workload.ref.namespace
    reads: list[Ref | Names] = [*filter(None, [workload.template_from])]
    if request or keys.INPUTS_ID in found.labels or wave.REAL_SCHEDULER in found.annotations:
        # One that does not count can still be the required one that a restart waits for.
        reads += (use.input for use in or_none(lambda: template_uses(found)) or ())
    if request:
        reads += (*(use.input for use in request.uses), *request.after)
        reads += (Names(kind, namespace, test=request.names) for kind, _ in request.patterns)
        reads += (use.ref or Names(CLUSTER_TRUST_BUNDLE) for use in request.bundles)
        reads += [Names(PROVIDER_POD_STATUS, namespace)] if request.classes else []
    is_awaited = (
        marks.DUE in found.annotations or keys.WAITING in found.labels or (record and record.followed)
    )
    if not workload.wanted_pods and is_awaited:
        # A Rollout may be running its template, and then has the status and the `after` that count.
        reads += of_kinds(WORKLOAD_KINDS if keys.WAITING in found.labels else [ARGO_ROLLOUT], namespace)
    return tuple(dict.fromkeys(reads))


def _signs(workload: Workload, record: Record | None) -> Hashable:
    """What in its status can move a rollout on, or end a wait that a report shows. Polls see the steps between."""
    progress, last = workload.progress(), workload.last_status_write
    if record is None:
        # Its record may be in the ledger, or on the Deployment whose template it runs.
        return progress if workload.has_operator or marks.DUE in workload.found.annotations else None
    if record.failed or record.undone:
        return progress
    if record.phase == Phase.ROLLING:
        return progress.finished(record.generation), progress.paused, progress.given_up
    # The time of the status is the only clock that there is here.
    if record.ready and (record.deadline or not last or last <= parse_time(record.ready) + PROBATION):
        return progress.old_pods, min(progress.available, record.pods)
    return progress.old_pods, bool(record.restarted) and progress.observed < workload.generation
