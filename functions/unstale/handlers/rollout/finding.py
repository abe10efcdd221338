"""Finds the workloads that an event or a sweep concerns."""

from collections.abc import Iterable, Iterator
from functools import partial

from unstale.contract.handler import Subject
from unstale.contract.inputs import or_none
from unstale.contract.view import CONTEXT, METADATA, Finder
from unstale.handlers.rollout import jobs, keys, order
from unstale.handlers.rollout.compat import workload_selector
from unstale.handlers.rollout.request import RolloutRequest
from unstale.handlers.rollout.triggers import has_operator
from unstale.handlers.rollout.workloads import opted_in, referred_to, request_of
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, NAMESPACE, PROVIDER_POD_STATUS, WORKLOAD_KINDS
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref, namespace_ref


def readers_of(view: Finder, changed: Ref) -> Iterator[Subject]:
    if changed.namespace:
        selector = workload_selector(view.policy, view.get(namespace_ref(changed.namespace), METADATA))
        workloads: Iterable[Subject] = view.scan(WORKLOAD_KINDS, changed.namespace, selector)
    else:
        workloads = _workloads(view, "")
    for workload in (each for each in workloads if isinstance(each, KubeObject)):
        request = or_none(partial(request_of, view, workload))
        if request and (deployment := referred_to(workload)):
            yield deployment
        elif _reads(request, changed):
            yield workload
    for cron_job in jobs.cron_jobs(view, changed.namespace) if changed.kind != PROVIDER_POD_STATUS else ():
        if _reads(or_none(partial(jobs.job_request, cron_job)), changed):
            yield cron_job


def _reads(request: RolloutRequest | None, changed: Ref) -> bool:
    if request is None:
        return False
    if changed.kind == CLUSTER_TRUST_BUNDLE:
        return any(use.ref in (None, changed) for use in request.bundles)
    if changed.kind == PROVIDER_POD_STATUS:
        return bool(request.classes)
    # An input that is left out can still be the required one that a restart was waiting for.
    return request.names(changed) or any(use.input == changed for use in request.everything)


def around(view: Finder, changed: Ref) -> Iterator[Subject]:
    """A workload that has changed, the one whose template it runs, and those that wait for it."""
    found = view.get(changed, METADATA)
    if found and not _may_take_part(view, found):
        return
    yield changed
    found = view.get(changed, CONTEXT) if found else None
    if found and (deployment := referred_to(found)):
        yield deployment
        found = view.get(deployment, CONTEXT)
    if found and (workload := or_none(partial(opted_in, view, found))):
        yield from order.waiting_for(view, workload)


def _may_take_part(view: Finder, found: KubeObject) -> bool:
    if {keys.ROLLOUT, keys.INPUTS_ID} & set(found.labels) or keys.WORKLOAD_GENERATION in found.annotations:
        return True
    # Its record may be in the ledger alone.
    if has_operator(found):
        return True
    return not workload_selector(view.policy, view.get(namespace_ref(found.ref.namespace), METADATA))


def everyone(view: Finder, namespace: str) -> Iterator[Subject]:
    """All that may have opted in or that carry a record, in one namespace or anywhere."""
    yield from jobs.cron_jobs(view, namespace)
    yield from jobs.cron_jobs(view, namespace, f"{keys.INPUTS_ID},!{keys.RUN_ON_CHANGE}")
    yield from _workloads(view, namespace)


def _workloads(view: Finder, namespace: str) -> Iterator[Subject]:
    if namespace:
        selector = workload_selector(view.policy, view.get(namespace_ref(namespace), METADATA))
    else:
        selector = "" if view.policy[keys.NAMESPACES] else workload_selector(view.policy)
    yield from _with_referred(view.scan(WORKLOAD_KINDS, namespace, selector))
    if not selector:
        return
    yield from view.scan(WORKLOAD_KINDS, namespace, f"{keys.INPUTS_ID},!{selector}")
    for each in () if namespace else view.list(NAMESPACE, labels=keys.ROLLOUT, role=METADATA):
        if not workload_selector(view.policy, each):
            yield from _with_referred(
                view.scan(WORKLOAD_KINDS, each.ref.name, f"!{keys.INPUTS_ID},!{selector}")
            )


def _with_referred(workloads: Iterable[KubeObject]) -> Iterator[Subject]:
    for workload in workloads:
        yield workload
        if deployment := referred_to(workload):
            yield deployment
