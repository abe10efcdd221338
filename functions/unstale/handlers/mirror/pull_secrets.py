"""The `imagePullSecrets` of the ServiceAccounts that a source names in `pull-secret-for`.

A pod gets its account's entries once, when it is created, while the kubelet looks for the Secret at each attempt to
pull. So an entry does not wait for its copy.
"""

from unstale.contract.dependencies import Names
from unstale.contract.ownership import own_mark
from unstale.contract.plans import Patch, Permit, Plan, Symptom
from unstale.contract.view import METADATA, Reader, View
from unstale.formats.words import some
from unstale.handlers.mirror import copies, keys
from unstale.handlers.mirror.declarations import Offer, offer_of
from unstale.model.digests import digest
from unstale.model.kinds import SECRET, SERVICE_ACCOUNT
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref, is_dns_subdomain, namespace_ref

# So that an edited record cannot cause requests without end.
MAX_ENTRIES = 100
_KEY_FOR_TYPE = {
    "kubernetes.io/dockerconfigjson": ".dockerconfigjson",
    "kubernetes.io/dockercfg": ".dockercfg",
}


def is_pull_secret(offer: Offer, source: KubeObject) -> bool:
    """Whether the kubelet can use the copies. It passes over a Secret of any other type."""
    key = _KEY_FOR_TYPE.get(source.at("type"))
    return key is not None and (offer.keys is None or key in offer.keys)


def accounts_with(secret: str, namespace: str = "") -> Names:
    """Those to which we added this Secret."""
    return Names(SERVICE_ACCOUNT, namespace, _label_for(secret))


def derive(view: View, account: KubeObject) -> Plan | None:
    recorded = [
        *filter(is_dns_subdomain, account.annotations.get(keys.PULL_SECRETS, "").split(",")[:MAX_ENTRIES])
    ]
    names = sorted({*recorded, *_names_asked_for(view, account.ref)})
    namespace = view.get(namespace_ref(account.ref.namespace), METADATA)
    if namespace is None or namespace.terminating or not (names or keys.HAS_PULL_SECRETS in account.labels):
        return None
    entries = account.at("imagePullSecrets") or []
    present = {entry.get("name") for entry in entries}
    wanted = [
        name for name in names if _is_wanted(view, account.ref, name, name in recorded, name in present)
    ]
    # An entry that was there before is the account's own, and never becomes ours to remove.
    ours = [name for name in wanted if name in recorded or name not in present]
    if not wanted and not recorded and keys.HAS_PULL_SECRETS not in account.labels:
        return None
    added, removed = [name for name in wanted if name not in present], set(recorded).difference(wanted)
    kept = [entry for entry in entries if entry.get("name") not in removed]
    fields: Json = {"metadata": _record(account, ours)}
    if added or kept != entries:
        fields["imagePullSecrets"] = [*kept, *({"name": name} for name in added)] or None
    message = (
        f"its imagePullSecrets have {some(wanted)}"
        if wanted
        else "no mirrored pull secret is meant for it any more"
    )
    # A source is read for its type alone, and only the name of its copy is written.
    change = Patch(
        "PullSecretsUpdated", message, fields, Permit.ADOPTION | Permit.CONSENT | Permit.KEYED_DIGEST
    )
    lacks = f"lack {some(added)}" if added else f"still have {some(sorted(removed))}"
    return Plan(change, symptom=Symptom(f"its imagePullSecrets {lacks}"))


def _names_asked_for(view: Reader, account: Ref) -> set[str]:
    sources = view.list(SECRET, labels=keys.MIRROR, role=METADATA, where=(_names_accounts, True))
    asking = (offer_of(view.policy, source) for source in sources)
    return {offer.name for offer in asking if offer and account.name in offer.accounts}


def _names_accounts(source: KubeObject) -> bool:
    return keys.PULL_SECRET_FOR in source.annotations


def _is_wanted(view: View, account: Ref, name: str, recorded: bool, present: bool) -> bool:
    ref = Ref(SECRET, account.namespace, name)
    offer = next(iter(copies.offers_for(view, ref)), None)
    if offer is None:
        # A copy that outlives its source is still what pods pull with.
        return recorded and view.get(ref, METADATA) is not None
    copy = view.get(ref, METADATA)
    follows = (
        copy is None
        or own_mark(copy, keys.NAME) is not None
        or copy.labels.get(keys.MIRROR_OF) == copies.source_label(offer.source.ref)
    )
    wanted = follows and account.name in offer.accounts
    if wanted == present or not (wanted or recorded):
        return wanted
    # Only a source whose entry changes is taken as one, so that its pause holds up no other's entry.
    source = view.get(offer.source)
    return wanted and is_pull_secret(offer, source)


def _record(account: KubeObject, names: list[str]) -> Json:
    earlier = [key for key in account.labels if key.startswith(keys.PULL_SECRET_LABEL_PREFIX)]
    labels = dict.fromkeys([keys.HAS_PULL_SECRETS, *earlier])
    labels |= dict.fromkeys([keys.HAS_PULL_SECRETS, *map(_label_for, names)] if names else (), "true")
    return {"labels": labels, "annotations": {keys.PULL_SECRETS: ",".join(names) or None}}


def _label_for(secret: str) -> str:
    """By this label an account is found when a source no longer names it."""
    return keys.PULL_SECRET_LABEL_PREFIX + digest(secret, length=16)
