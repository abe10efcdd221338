"""Why no function keeps up an object, or derives anything from it, and the keys that ask for something in vain."""

from collections.abc import Collection, Iterator

from unstale.contract.inputs import is_true
from unstale.contract.ownership import read_mark
from unstale.contract.policy import Policy
from unstale.contract.registry import Registry
from unstale.contract.view import CONTEXT, METADATA
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import CRON_JOB, DATA_KINDS, DEPLOYMENT
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Outcome, Reason, State, unreadable
from unstale.model.refs import Ref
from unstale.status.survey import Survey


def why_ignored(survey: Survey, ref: Ref) -> list[str]:
    """Raises BadValue if there is no such object."""
    if (found := survey.cluster.get(ref)) is None:
        raise BadValue(f"{ref} does not exist")
    if ref == survey.policy_ref:
        return ["it is the policy, which concerns every target"]
    if not survey.policy.covers(ref.namespace):
        return ["the policy's only-namespaces excludes it"]
    registry = survey.registry
    reasons = [
        registry.misplaced_keys(found),
        *(remark.message for each in registry for remark in each.remarks(survey.policy, found)),
    ]
    reasons += [
        f"it is annotated for {peer.name}, which is not in the policy's compat; preview with --compat {peer.name}"
        for peer in registry.peers
        if peer.name not in survey.policy.compat and registry.opt_in.keys().isdisjoint(found.labels)
        if peer.is_asked_by and peer.is_asked_by(found)
    ][:1]
    if marks.MANAGED in found.labels and not read_mark(found):
        reasons.append(
            f"its {marks.OWNER} mark does not name it, so it is someone's copy of an object of ours"
        )
    return [*filter(None, reasons)] or [_about_labels(registry, survey.policy, found)]


def _about_labels(registry: Registry, policy: Policy, found: KubeObject) -> str:
    kind = DEPLOYMENT if found.ref.kind in policy.listed_workloads else found.ref.kind
    labels = [label for label, kinds in registry.opt_in.items() if kind in kinds]
    if not labels:
        return "nothing that has opted in is derived from it"
    label = next((each for each in labels if each in found.labels), None)
    if label is None and kind in DATA_KINDS:
        return f"nothing that has opted in reads it, and it has none of the labels {', '.join(labels)}"
    if label is None:
        return f"it has no label {labels[0]}=true"
    if not is_true(found.labels[label]):
        return f"its label {label} is not true"
    if found.terminating:
        return "it is being deleted"
    return "it has opted in, but asks for nothing"


def misplaced(survey: Survey, namespace: str, judged: Collection[Ref | None]) -> Iterator[Outcome]:
    """Our own keys on workloads, as warnings. What may not be listed is passed over, since no target is missed."""
    for found in survey.new_view().scan((*survey.policy.workload_kinds, CRON_JOB), namespace, role=METADATA):
        if found.ref in judged:
            continue
        if problem := survey.registry.misplaced_keys(found):
            yield _warning("engine", Notice(found.ref, Reason.UNKNOWN_KEY, problem))
        for handler in () if problem else survey.registry:
            yield from (
                _warning(handler.name, each) for each in handler.remarks(survey.policy, found) if each.warning
            )


def unhonoured(survey: Survey, namespace: str, *, as_rows: bool) -> Iterator[Outcome]:
    """What the peers in the policy's `compat` did and Unstale does not. Otherwise than as rows, they are warnings."""
    view = survey.new_view()
    for peer, function in survey.registry.peers.items():
        for kind in peer.kinds if peer.name in survey.policy.compat else ():
            for found in view.scan([kind], namespace, role=METADATA if kind in DATA_KINDS else CONTEXT):
                for key, loss in peer.unhonoured(found):
                    cause = f"{peer.name}'s annotation {key} is not honoured: {loss}"
                    if as_rows:
                        yield Outcome(function, found.ref, State.REFUSED, Reason.NOT_HONOURED, cause)
                    else:
                        yield _warning(function, Notice(found.ref, Reason.NOT_HONOURED, cause))
    yield from (unreadable(error) for _, error in view.unlisted if as_rows)


def _warning(function: str, notice: Notice) -> Outcome:
    return Outcome(function, notice.about, State.IGNORED, Reason.NO_TARGET, notices=(notice,))
