"""Which objects trust-manager is set to write too, and what it has left behind."""

from collections.abc import Collection, Iterator

from unstale.contract.handler import Peer
from unstale.contract.inputs import BUNDLE_KEY
from unstale.contract.ownership import is_copy
from unstale.contract.view import METADATA, Scanner
from unstale.formats.keystores import store_content
from unstale.handlers.trust import keys
from unstale.model.kinds import DATA_KINDS, SECRET, Kind
from unstale.model.objects import DATA_FIELDS, KubeObject, dig
from unstale.model.refs import Ref

BUNDLE = Kind("trust.cert-manager.io", "Bundle", "v1alpha1", "bundles", namespaced=False)
NAME = "trust-manager"
TARGET_LABEL = "trust.cert-manager.io/bundle"
_STORE_SUFFIXES = (".jks", ".p12", ".pfx")


def frozen_keys(target: KubeObject, kept: Collection[str]) -> list[str]:
    """The keys that held a Bundle, in a target which that Bundle no longer owns. Pods may still mount them."""
    owners = target.at("metadata", "ownerReferences") or ()
    if any(each.get("apiVersion", "").startswith(f"{BUNDLE.group}/") for each in owners):
        return []
    theirs = [entry for entry in target.writes if entry.get("manager") == NAME]
    sections = (dig(each, "fieldsV1", f"f:{name}") for each in theirs for name in DATA_FIELDS)
    written = {key[2:] for section in sections for key in section or ()}

    def looks_like_its_store(key: str) -> bool:
        """A restore from a backup keeps the label, and loses who wrote what."""
        return TARGET_LABEL in target.labels and (
            key.endswith(_STORE_SUFFIXES) or bool(store_content(target.data[key]))
        )

    others = (key for key in target.data if key not in kept)
    return sorted(key for key in others if key in written or looks_like_its_store(key))


def _overlap(view: Scanner, arguments: Collection[str], opt_in_labels: Collection[str]) -> Iterator[Ref]:
    theirs = view.scan(DATA_KINDS, labels=TARGET_LABEL, role=METADATA)
    return (found.ref for found in theirs if is_copy(found) or _shares_key(view, found))


def _shares_key(view: Scanner, found: KubeObject) -> bool:
    """trust-manager owns single keys, so it can share an object with an injection under another key."""
    injected = keys.INJECT_BUNDLE in found.labels or keys.INJECT_TRUSTED_CA in found.labels
    bundle = view.get(Ref(BUNDLE, "", found.ref.name)) if injected else None
    section = "secret" if found.ref.kind == SECRET else "configMap"
    theirs = bundle and bundle.at("spec", "target", section, "key")
    return bool(theirs == found.annotations.get(keys.BUNDLE_KEY, BUNDLE_KEY).strip())


PEER = Peer(NAME, NAME, _overlap)
