"""ClusterTrustBundles that a projected volume reads, by name or by signer."""

from functools import partial

from unstale.contract.inputs import or_none
from unstale.contract.view import CONTEXT, View
from unstale.formats.pod_templates import BundleUse
from unstale.formats.selectors import selector_from_object
from unstale.model.digests import digest
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE
from unstale.model.objects import TRUST_BUNDLE_KEY, KubeObject


def projected(view: View, use: BundleUse) -> list[KubeObject]:
    if use.ref:
        return [*filter(None, [view.get(use.ref)])]
    # As for the kubelet, no selector matches nothing, and an empty one everything.
    if use.selector is None or (selector := or_none(partial(selector_from_object, use.selector))) is None:
        return []
    return [
        view.get(each)
        for each in view.list(CLUSTER_TRUST_BUNDLE, role=CONTEXT)
        if each.at("spec", "signerName") == use.signer and selector.matches(each.labels)
    ]


def bundles_digest(bundles: list[KubeObject]) -> str:
    """The kubelet merges them, so their names and their order mean nothing."""
    return digest(*sorted({each.data.get(TRUST_BUNDLE_KEY, b"") for each in bundles}))
