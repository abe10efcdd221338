"""`rollout`: a workload restarts once when what its pods read has changed."""

from collections.abc import Iterator

from unstale.contract.inputs import or_none, refusing
from unstale.contract.plans import Plan, Put, Refusal
from unstale.contract.view import Subject, View, book_ref
from unstale.declarations.peers import rollout_request, workload_selector
from unstale.handlers.rollout import leftovers, places
from unstale.handlers.rollout.record import Record
from unstale.handlers.rollout.steps import Steps
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS, WORKLOAD_KINDS
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

# A workload that one of these controls gets its template from that owner, which would undo our write.
_GENERATING_GROUPS = ("serving.knative.dev", "argoproj.io", "apps.openshift.io")
_GENERATING_KINDS = ("Revision", "Rollout", "DeploymentConfig")


class Rollout:
    name = "rollout"

    def affected(self, view: View, changed: Ref) -> Iterator[Subject]:
        selector = workload_selector(view.policy)
        if changed == book_ref(view.policy.home, places.BOOK):
            yield from places.about_to_start(view)
        elif changed.kind in DATA_KINDS:
            workloads = view.scan(WORKLOAD_KINDS, changed.namespace, selector)
            yield from (workload for workload in workloads if _reads(view, workload, changed))
        elif changed.kind in WORKLOAD_KINDS:
            found = view.metadata(changed)
            if found is None or not selector or {marks.ROLLOUT, marks.INPUTS_ID} & set(found.labels):
                yield changed

    def subjects(self, view: View, namespace: str) -> Iterator[Subject]:
        selector = workload_selector(view.policy)
        yield from view.scan(WORKLOAD_KINDS, namespace, selector)
        if selector:
            yield from view.scan(WORKLOAD_KINDS, namespace, f"{marks.INPUTS_ID},!{selector}")
        if not namespace:
            yield from places.everyone(view)

    def may_write(self, view: View, ref: Ref, found: KubeObject | None) -> bool:
        return False

    def derive(self, view: View, subject: Ref) -> Plan | None:
        workload = view.get(subject)
        if subject.kind in DATA_KINDS:
            return leftovers.disown(view, workload)
        own = workload if workload and not _is_generated(workload) else None
        if own and (undo := leftovers.undo(view, own)):
            return undo
        with refusing(subject):
            request = rollout_request(own, view.policy) if own and not own.terminating else None
        if own is None or request is None:
            places.keep_up(view, subject, Record())
            return _forget(own)
        if not own.at("spec", "template", "spec"):
            raise Refusal(
                subject, "NoTemplate", "it has no pod template; opt in the workload that it refers to"
            )
        return Steps(view, own, request).plan()


def _reads(view: View, workload: KubeObject, changed: Ref) -> bool:
    request = or_none(lambda: rollout_request(workload, view.policy))
    if request is None:
        return False
    # An input that is left out can still be the required one that a restart was waiting for.
    return request.names(changed) or any(use.input == changed for use in (*request.uses, *request.required))


def _is_generated(workload: KubeObject) -> bool:
    return any(
        owner.get("kind") in _GENERATING_KINDS and owner.get("apiVersion", "").startswith(_GENERATING_GROUPS)
        for owner in workload.at("metadata", "ownerReferences") or ()
    )


def _forget(workload: KubeObject | None) -> Plan | None:
    """So that opting in again is a first sight, which restarts nothing."""
    if workload is None or marks.INPUTS_ID not in workload.labels or workload.terminating:
        return None
    metadata = {"labels": {marks.INPUTS_ID: None}, "annotations": {marks.INPUTS: None, marks.DUE: None}}
    return Plan(
        Put("BaselineRemoved", "it no longer follows its inputs", {"metadata": metadata}, routine=True)
    )
