"""Why no function keeps up an object, or derives anything from it."""

from unstale.contract.annotations import is_true
from unstale.contract.ownership import read_mark
from unstale.contract.registry import Registry
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import DATA_KINDS
from unstale.model.objects import KubeObject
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
        *(text for each in registry for text in each.remarks(survey.policy, found)),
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
    return [*filter(None, reasons)] or [_about_labels(registry, found)]


def _about_labels(registry: Registry, found: KubeObject) -> str:
    kind = found.ref.kind
    labels = {label: each for each in registry for label, kinds in each.opt_in.items() if kind in kinds}
    if not labels:
        users = (each for each in registry if any(need.kind == kind for need in each.needs))
        reasons = (each.why_idle(found) for each in users)
        return next(filter(None, reasons), "nothing that has opted in is derived from it")
    label = next((each for each in labels if each in found.labels), None)
    if label is None and kind in DATA_KINDS:
        return f"nothing that has opted in reads it, and it has none of the labels {', '.join(labels)}"
    if label is None:
        return f"it has no label {next(iter(labels))}=true"
    if not is_true(found.labels[label]):
        return f"its label {label} is not true"
    if found.terminating:
        return "it is being deleted"
    return labels[label].why_idle(found) or "it has opted in, but asks for nothing"
