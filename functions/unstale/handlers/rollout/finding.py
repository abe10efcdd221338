"""Finds the workloads that an event or a sweep concerns."""

from collections.abc import Iterable, Iterator
from functools import partial

from unstale.contract.handler import Subject
from unstale.contract.inputs import or_none
from unstale.contract.view import CONTEXT, METADATA, Finder
from unstale.handlers.rollout import keys, order
from unstale.handlers.rollout.compat import rollout_request, workload_selector
from unstale.handlers.rollout.triggers import has_operator
from unstale.handlers.rollout.workloads import opted_in, referred_to
from unstale.model.kinds import NAMESPACE, WORKLOAD_KINDS
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref, namespace_ref


def readers_of(view: Finder, changed: Ref) -> Iterator[Subject]:
    namespace = view.get(namespace_ref(changed.namespace), METADATA)
    for workload in view.scan(WORKLOAD_KINDS, changed.namespace, workload_selector(view.policy, namespace)):
        request = or_none(partial(rollout_request, workload, view.policy, namespace))
        if request and (deployment := referred_to(workload)):
            yield deployment
        # An input that is left out can still be the required one that a restart was waiting for.
        elif request and (request.names(changed) or any(use.input == changed for use in request.everything)):
            yield workload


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
