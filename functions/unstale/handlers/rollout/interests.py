"""Which changes can matter to `rollout`."""

from collections.abc import Iterator
from functools import partial

from unstale.contract.event_filter import EventFilter, Interest, Names
from unstale.contract.inputs import or_none
from unstale.contract.policy import Policy
from unstale.formats.pod_templates import template_uses
from unstale.handlers.rollout import jobs, keys, slots, wave
from unstale.handlers.rollout.compat import rollout_request
from unstale.handlers.rollout.request import RolloutRequest
from unstale.handlers.rollout.triggers import has_operator
from unstale.handlers.rollout.workloads import is_generated, referred_to
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import (
    ARGO_ROLLOUT,
    CLUSTER_TRUST_BUNDLE,
    CRON_JOB,
    DATA_KINDS,
    PROVIDER_POD_STATUS,
    WORKLOAD_KINDS,
)
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref, namespace_ref

_WITH_TEMPLATE = (*WORKLOAD_KINDS, CRON_JOB)


def event_filter(policy: Policy) -> EventFilter:
    kinds, queue = (
        (*DATA_KINDS, CLUSTER_TRUST_BUNDLE, PROVIDER_POD_STATUS, *_WITH_TEMPLATE),
        slots.LEDGER.ref(policy.home),
    )
    return EventFilter(kinds, partial(_interest, policy), with_spec=_WITH_TEMPLATE, fixed=(queue,))


def _interest(policy: Policy, found: KubeObject) -> Interest | None:
    if found.ref.kind == CRON_JOB:
        asked = or_none(lambda: jobs.job_request(found))
        return Interest(tuple(dict.fromkeys(_inputs(found, asked)))) if asked else None
    if found.ref.kind not in WORKLOAD_KINDS or is_generated(found):
        return None
    namespace = namespace_ref(found.ref.namespace)
    try:
        request = rollout_request(found, policy, KubeObject(namespace, {"metadata": {"resourceVersion": ""}}))
    except BadValue:
        return Interest()
    # Under only-namespaces nobody watches Namespaces, so any of them may have opted in.
    takes_part = request or policy.scope or referred_to(found) or _has_leftovers(found, policy)
    labelled = {"metadata": {"resourceVersion": "labelled", "labels": {keys.ROLLOUT: "true"}}}
    request = request or or_none(lambda: rollout_request(found, policy, KubeObject(namespace, labelled)))
    inputs = tuple(dict.fromkeys(_inputs(found, request)))
    return Interest(inputs, only_with=None if takes_part else namespace)


def _inputs(workload: KubeObject, request: RolloutRequest | None) -> Iterator[Ref | Names]:
    namespace = workload.ref.namespace
    if deployment := referred_to(workload):
        yield deployment
    if request or keys.INPUTS_ID in workload.labels or wave.REAL_SCHEDULER in workload.annotations:
        # One that does not count can still be the required one that a restart waits for.
        yield from (use.input for use in or_none(lambda: template_uses(workload)) or ())
    if request:
        yield from (use.input for use in request.uses)
        yield from (Names(kind, namespace, test=matches) for kind, matches in request.patterns)
        yield from request.after
        yield from (use.ref or Names(CLUSTER_TRUST_BUNDLE) for use in request.bundles)
        if request.classes:
            yield Names(PROVIDER_POD_STATUS, namespace)
    if has_operator(workload) and keys.INPUTS not in workload.annotations:
        # Its record may be in the ledger alone, so nothing here tells whether its status is waited for.
        yield workload.ref
    if marks.DUE in workload.annotations and workload.at("spec", "replicas") == 0:
        # A Rollout may be running its template, and then has the status that is waited for.
        yield Names(ARGO_ROLLOUT, namespace)


def _has_leftovers(workload: KubeObject, policy: Policy) -> bool:
    finalizers = workload.at("metadata", "finalizers") or ()
    return "wave" in policy.compat and (
        wave.FINALIZER in finalizers or wave.REAL_SCHEDULER in workload.annotations
    )
