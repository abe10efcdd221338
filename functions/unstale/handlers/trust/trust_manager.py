"""Which objects trust-manager is set to write too."""

from collections.abc import Collection, Iterator

from unstale.contract.handler import Peer
from unstale.contract.inputs import BUNDLE_KEY
from unstale.contract.ownership import is_copy
from unstale.contract.view import METADATA, Finder
from unstale.handlers.trust import keys
from unstale.model.kinds import DATA_KINDS, SECRET, Kind
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

BUNDLE = Kind("trust.cert-manager.io", "Bundle", "v1alpha1", "bundles", namespaced=False)


def _overlap(view: Finder, arguments: Collection[str], opt_in_labels: Collection[str]) -> Iterator[Ref]:
    theirs = view.scan(DATA_KINDS, labels="trust.cert-manager.io/bundle", role=METADATA)
    return (found.ref for found in theirs if is_copy(found) or _shares_key(view, found))


def _shares_key(view: Finder, found: KubeObject) -> bool:
    """trust-manager owns single keys, so it can share an object with an injection under another key."""
    injected = keys.INJECT_BUNDLE in found.labels or keys.INJECT_TRUSTED_CA in found.labels
    bundle = view.get(Ref(BUNDLE, "", found.ref.name)) if injected else None
    theirs = bundle and bundle.at(
        "spec", "target", "secret" if found.ref.kind == SECRET else "configMap", "key"
    )
    return bool(theirs == found.annotations.get(keys.BUNDLE_KEY, BUNDLE_KEY).strip())


PEER = Peer("trust-manager", "trust-manager", _overlap)
