"""`rollout`: a workload restarts once when what its pods read has changed."""

from collections.abc import Iterator

from unstale.contract.handler import Handler, Subject
from unstale.contract.handler import Keys as Keys
from unstale.contract.handler import Peer as Peer
from unstale.contract.inputs import or_none, refusing
from unstale.contract.ledger import Ledger as Ledger
from unstale.contract.plans import Own as Own
from unstale.contract.plans import Patch as Patch
from unstale.contract.plans import Permit as Permit
from unstale.contract.plans import Plan, Put, Refusal
from unstale.contract.plans import Symptom as Symptom
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT as CONTEXT
from unstale.contract.view import METADATA, Finder, Reader, View
from unstale.handlers.rollout import keys, leftovers, slots
from unstale.handlers.rollout.compat import PEERS, rollout_request, workload_selector
from unstale.handlers.rollout.record import Record
from unstale.handlers.rollout.steps import Steps
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS, WORKLOAD_KINDS
from unstale.model.needs import API_ADDRESS as API_ADDRESS
from unstale.model.needs import GET as GET
from unstale.model.needs import OWN as OWN
from unstale.model.needs import PATCH, READ, Need
from unstale.model.objects import KubeObject
from unstale.model.outcomes import State
from unstale.model.refs import Ref

# A workload that one of these controls gets its template from that owner, which would undo our write.
_GENERATING_GROUPS = ("serving.knative.dev", "argoproj.io", "apps.openshift.io")
_GENERATING_KINDS = ("Revision", "Rollout", "DeploymentConfig")


class Rollout(Handler):
    name = "rollout"
    stage = 90
    needs = (*(Need(kind, READ) for kind in DATA_KINDS), *(Need(kind, PATCH) for kind in WORKLOAD_KINDS))
    opt_in = {keys.ROLLOUT: WORKLOAD_KINDS}
    annotations = dict.fromkeys((*keys.TUNING, keys.RESTARTED_FOR), WORKLOAD_KINDS)
    records = (keys.INPUTS, keys.INPUTS_ID, marks.DUE)
    settings = (keys.MAX_ROLLOUTS,)
    peers = PEERS

    def affected(self, view: Finder, changed: Ref) -> Iterator[Subject]:
        selector = workload_selector(view.policy)
        if changed == slots.LEDGER.ref(view.policy.home):
            yield from slots.about_to_start(view)
        elif changed.kind in DATA_KINDS:
            workloads = view.scan(WORKLOAD_KINDS, changed.namespace, selector)
            yield from (workload for workload in workloads if _reads(view, workload, changed))
        elif changed.kind in WORKLOAD_KINDS:
            found = view.get(changed, METADATA)
            if found is None or not selector or {keys.ROLLOUT, keys.INPUTS_ID} & set(found.labels):
                yield changed

    def subjects(self, view: Finder, namespace: str) -> Iterator[Subject]:
        selector = workload_selector(view.policy)
        yield from view.scan(WORKLOAD_KINDS, namespace, selector)
        if selector:
            yield from view.scan(WORKLOAD_KINDS, namespace, f"{keys.INPUTS_ID},!{selector}")
        if not namespace:
            yield from slots.everyone(view)

    def may_write(self, policy: Policy, ref: Ref, found: KubeObject | None) -> bool:
        return False

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind in DATA_KINDS:
            return leftovers.disown(view, target)
        own = target if target and not _is_generated(target) else None
        with refusing(ref):
            if own and (undo := leftovers.undo(view, own)):
                return undo
            request = rollout_request(own, view.policy) if own and not own.terminating else None
        if own is None or request is None:
            slots.keep_up(view, ref, Record())
            return _forget(own)
        if not own.at("spec", "template", "spec"):
            raise Refusal(ref, "NoTemplate", "it has no pod template; opt in the workload that it refers to")
        return Steps(view, own, request).plan()

    def why_idle(self, found: KubeObject) -> str | None:
        owners = found.at("metadata", "ownerReferences")
        return (
            f"its template comes from the {owners[0]['kind']} {owners[0]['name']}; opt that in instead"
            if owners
            else None
        )


def _reads(view: Reader, workload: KubeObject, changed: Ref) -> bool:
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
    if workload is None or keys.INPUTS_ID not in workload.labels or workload.terminating:
        return None
    return Plan(Put("BaselineRemoved", "it no longer follows its inputs", {}), State.IGNORED)


HANDLER = Rollout()
