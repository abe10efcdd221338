"""Why no function keeps up an object, or derives anything from it."""

from functools import partial

from unstale.cli.freshness.survey import Survey
from unstale.contract.inputs import or_none
from unstale.contract.ownership import read_mark
from unstale.declarations.annotations import misplaced_keys
from unstale.declarations.peers import is_mirror_source, rollout_request
from unstale.declarations.policy import PEERS, Policy
from unstale.formats.values import parse_bool
from unstale.handlers.trust.sources import bundles_fed_by
from unstale.model import kinds, marks
from unstale.model.errors import BadValue
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

_DATA_LABELS = (marks.INJECT_BUNDLE, marks.INJECT_PROXY, marks.MIRROR)
_OPT_IN_LABELS = {
    kinds.CONFIG_MAP: (marks.INJECT_TRUSTED_CA, *_DATA_LABELS),
    kinds.SECRET: _DATA_LABELS,
    kinds.SERVICE_ACCOUNT: (marks.KUBECONFIG,),
    kinds.MACHINE_CONFIG_POOL: (marks.NODE_PROXY,),
    kinds.HOSTED_CLUSTER: (marks.HOSTED_TRUST,),
    **dict.fromkeys(kinds.WORKLOAD_KINDS, (marks.ROLLOUT,)),
}
_WITHOUT_A_LABEL = {
    kinds.NODE_POOL: f"its HostedCluster has no label {marks.HOSTED_TRUST}=true, or names no CA",
    kinds.MACHINE_CONFIG: f"it is not one that Unstale writes for a pool with the label {marks.NODE_PROXY}=true",
}
_WHEN_IDLE = {
    marks.MIRROR: f"no namespace matches its {marks.TO} and {marks.TO_SELECTOR}",
    marks.HOSTED_TRUST: "it has opted in, but names no CA ConfigMap",
}


def why_ignored(survey: Survey, ref: Ref) -> list[str]:
    """Raises BadValue if there is no such object."""
    if (found := survey.cluster.get(ref)) is None:
        raise BadValue(f"{ref} does not exist")
    if ref == survey.policy_ref:
        return ["it is the policy, which concerns every target"]
    if not survey.policy.covers(ref.namespace):
        return ["the policy's only-namespaces excludes it"]
    reasons = [
        misplaced_keys(found),
        *_about_bundles(found, survey.policy),
        _about_peers(found, survey.policy),
    ]
    if marks.MANAGED in found.labels and not read_mark(found):
        reasons.append(
            f"its {marks.OWNER} mark does not name it, so it is someone's copy of an object of ours"
        )
    return [*filter(None, reasons)] or [_about_labels(found)]


def _about_bundles(found: KubeObject, policy: Policy) -> list[str]:
    names = bundles_fed_by(found)
    if names and found.ref.namespace not in policy.bundle_suppliers:
        return [
            f"its namespace may not supply CAs; add {found.ref.namespace} to bundle-namespaces in the policy"
        ]
    return [
        f"nothing has the label {marks.INJECT_BUNDLE}={name}"
        if _is_true(found, marks.BUNDLE_SOURCE_PREFIX + name)
        else f"its label {marks.BUNDLE_SOURCE_PREFIX}{name} is not true"
        for name in names
    ]


def _about_peers(found: KubeObject, policy: Policy) -> str | None:
    if any(label in found.labels for label in marks.OPT_IN_LABELS):
        return None
    for peer in PEERS:
        supposed = Policy(policy.home, compat=(peer,))
        if found.ref.kind in kinds.WORKLOAD_KINDS:
            asks = or_none(partial(rollout_request, found, supposed)) is not None
        else:
            asks = found.ref.kind in kinds.DATA_KINDS and is_mirror_source(found, supposed)
        if asks and peer not in policy.compat:
            return f"it is annotated for {peer}, which is not in the policy's compat; preview with --compat {peer}"
    return None


def _about_labels(found: KubeObject) -> str:
    kind = found.ref.kind
    if kind not in _OPT_IN_LABELS:
        return _WITHOUT_A_LABEL.get(kind, "nothing that has opted in is derived from it")
    label = next((each for each in _OPT_IN_LABELS[kind] if each in found.labels), None)
    if label is None:
        if kind in kinds.DATA_KINDS:
            labels = ", ".join(_OPT_IN_LABELS[kind])
            return f"nothing that has opted in reads it, and it has none of the labels {labels}"
        return f"it has no label {_OPT_IN_LABELS[kind][0]}=true"
    if not _is_true(found, label):
        return f"its label {label} is not true"
    if found.terminating:
        return "it is being deleted"
    if kind in kinds.WORKLOAD_KINDS and (owners := found.at("metadata", "ownerReferences")):
        return f"its template comes from the {owners[0]['kind']} {owners[0]['name']}; opt that in instead"
    return _WHEN_IDLE.get(label, "it has opted in, but asks for nothing")


def _is_true(found: KubeObject, label: str) -> bool:
    return bool(or_none(lambda: parse_bool(found.labels[label])))
