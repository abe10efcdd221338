"""`mirror`: copies of a ConfigMap or Secret follow it, in the namespaces that consent."""

from collections.abc import Iterator
from functools import partial
from itertools import count

from msgspec.structs import replace

from unstale.contract import versions
from unstale.contract.dependencies import Dependencies, Given, Names, Place, of_kinds, scope_of
from unstale.contract.handler import Handler
from unstale.contract.inputs import is_true, or_none, refusing
from unstale.contract.keys import Keys
from unstale.contract.ownership import own_mark
from unstale.contract.plans import NO_TARGET, Patch, Permit, Plan, Refusal, Symptom
from unstale.contract.policy import Policy
from unstale.contract.view import METADATA, Reader, View
from unstale.formats.words import some
from unstale.handlers.mirror import copies, declarations, keys, snapshots
from unstale.handlers.mirror.declarations import Offer, has_unlabelled_mirrors, is_mirror_source, offer_of
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.kinds import DATA_KINDS, NAMESPACE, SECRET, SERVICE_ACCOUNT
from unstale.model.needs import OWN, PATCH, Need
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Notice, Reason, State
from unstale.model.refs import Ref, is_dns_subdomain, namespace_ref

# A new namespace has this many sources told at once that they lack its consent. The next sweep tells the rest.
SOURCES_TOLD_AT_ONCE = 3
_KEYS = Keys(
    opt_in={keys.MIRROR: DATA_KINDS, marks.KEEP_GOOD: DATA_KINDS},
    annotations=dict.fromkeys((*keys.ANNOTATIONS, marks.FIRST, marks.PROMOTED), DATA_KINDS)
    | {keys.PULL_SECRET_FOR: (SECRET,), marks.ACCEPT_FROM: (*DATA_KINDS, NAMESPACE)},
    # `prune` is also read on a source that has just opted out.
    options={keys.MIRROR: tuple(key for key in (*keys.ANNOTATIONS, marks.FIRST) if key != keys.PRUNE)},
    records=(*keys.RECORDS, keys.VERSION, marks.SNAPSHOT, marks.TRIAL, marks.DUE, marks.POLL_UNTIL),
    key_list=keys.MIRRORED_KEYS,
)

# So that an edited record cannot cause requests without end.
MAX_ENTRIES = 100
_KEY_FOR_TYPE = {
    "kubernetes.io/dockerconfigjson": ".dockerconfigjson",
    "kubernetes.io/dockercfg": ".dockercfg",
}


class Mirror(Handler):
    name = keys.NAME
    stage = 40
    needs = (
        *(Need(kind, OWN) for kind in DATA_KINDS),
        Need(SERVICE_ACCOUNT, PATCH, component="pull-secrets"),
    )
    settings = (keys.MIRROR_NAMESPACES,)
    keys = _KEYS
    peers = (declarations.PEER,)

    def dependencies(self, ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
        if (scope := scope_of(ref, policy)) is not None:
            return _of_scope(policy, scope, found if scope else None)
        if ref.kind in DATA_KINDS:
            return _of_data(ref, found, policy)
        if ref.kind != SERVICE_ACCOUNT or found is None:
            return Dependencies()
        added = filter(None, found.annotations.get(keys.PULL_SECRETS, "").split(","))
        reads = tuple(Names(SECRET, ref.namespace, name=name) for name in added)
        sources = Given(Names(SECRET, labels=keys.MIRROR), lambda each: [each])
        return Dependencies(reads, (ref,) if reads else (), (sources,))

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind == SERVICE_ACCOUNT:
            return _derive_account(view, target) if target else None
        source = versions.source_of(ref)
        if source and (plan := snapshots.derive(view, source, target)):
            return plan
        plan = copies.derive(view, ref, target)
        if plan is None and target and versions.keeps_good(target):
            # This refuses a name that is too long.
            snapshots.of(view, ref, METADATA)
        return _reviewed(view, target, plan) if target and is_mirror_source(target, view.policy) else plan

    def remarks(self, policy: Policy, found: KubeObject) -> Iterator[Notice]:
        if found.ref.kind in DATA_KINDS and is_true(found.labels.get(keys.MIRROR)) and not found.terminating:
            yield Notice(
                found.ref, Reason.NO_EFFECT, f"no namespace matches its {keys.TO} and {keys.TO_SELECTOR}"
            )


def _of_data(ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
    """An object that has stopped being a source can still pause or prune its copies."""
    # A snapshot is labelled as a copy is, and so is found with them.
    copies_made = Names(ref.kind, labels=f"{keys.MIRROR_OF}={copies.source_label(ref)}")
    source = [*filter(None, [versions.source_of(ref)])]
    if found is None:
        accounts = [_accounts_with(ref.name, ref.namespace)] if ref.kind == SECRET else []
        return Dependencies((), (ref,), (copies_made, *accounts, *source))
    mark, accepted = (
        own_mark(found, keys.NAME),
        or_none(partial(declarations.mirror_acceptance, found, policy)),
    )
    reads: tuple[Ref | Names, ...] = (
        *([mark.declared_by] if mark else ()),
        *(accepted.sources if accepted else ()),
    )
    writes: list[Place] = [ref] if reads or accepted is None or keys.MIRROR_OF in found.labels else []
    if marks.KEEP_GOOD in found.labels or marks.FIRST in found.annotations:
        snapshot = tuple(filter(None, [or_none(partial(versions.snapshot_ref, ref))]))
        # The copies that are held depend on it too.
        reads += snapshot
        writes += snapshot
    if offer := offer_of(policy, found):
        writes += copies.destinations(policy, offer)
    if ref.kind == SECRET and is_mirror_source(found, policy):
        writes.append(_accounts_with(declarations.copy_name(found)))
    return Dependencies(reads, tuple(writes), (copies_made, *source))


def _of_scope(policy: Policy, scope: str, namespace: KubeObject | None) -> Dependencies:
    def accepting(found: KubeObject) -> list[Ref]:
        return [found.ref] if found.ref in _of_data(found.ref, found, policy).writes else []

    # An object accepts a source by annotation, and gets its label only when we first hear of it.
    unlabelled = {
        each.kind: Given(each, accepting) for each in of_kinds(DATA_KINDS, scope, f"!{keys.MIRROR_OF}")
    }
    told = count()

    def fed_by(source: KubeObject) -> Iterator[Place]:
        if not is_mirror_source(source, policy):
            return
        offer: Offer | None = offer_of(policy, source)
        if scope in ("", source.ref.namespace):
            own = _of_data(source.ref, source, policy)
            # The source may have been paused with its namespace.
            yield from (source.ref, *(own.neighbours if scope else ()), *own.writes)
        elif offer and namespace and copies.selects(offer, namespace):
            if copies.permitted(policy, source.ref, namespace):
                yield from copies.written_in(offer, namespace)
            elif next(told) < SOURCES_TOLD_AT_ONCE:
                yield source.ref
        yield unlabelled[source.ref.kind]

    sources = of_kinds(DATA_KINDS, labels="" if has_unlabelled_mirrors(policy) else keys.MIRROR)
    marked = (
        *of_kinds(DATA_KINDS, scope, keys.MIRROR_OF),
        *of_kinds(DATA_KINDS, scope, marks.KEEP_GOOD),
        Names(SERVICE_ACCOUNT, scope, keys.HAS_PULL_SECRETS),
    )
    by_peer = unlabelled.values() if has_unlabelled_mirrors(policy) else ()
    return Dependencies(writes=(*marked, *(Given(each, fed_by) for each in sources), *by_peer))


def _reviewed(view: View, source: KubeObject, plan: Plan | None) -> Plan:
    """`plan` is for a source that is a copy too. What is wrong with its own offer does not stop that write."""
    try:
        return (plan or NO_TARGET).adding(*_review(view, source))
    except Refusal as refusal:
        if plan is None:
            raise
        if plan.reason.state in (State.FRESH, State.IGNORED):
            plan = replace(
                plan,
                reason=refusal.reason,
                message=str(refusal),
                private_message=refusal.plan.private_message,
            )
        return plan.adding(refusal.notice, *refusal.plan.warnings)


def _review(view: View, source: KubeObject) -> list[Notice]:
    """What the owner of a source has to hear: each reason why a copy that it asks for is not kept up."""
    with refusing(source.ref):
        offer = declarations.mirror_offer(source, view.policy)
    if offer is None:
        return []
    copies.check_mirrorable(source)
    _check_consent(view, offer)
    _check_unclaimed(view, offer)
    if outside := [name for name in offer.spelled_out if not view.policy.covers(name)]:
        raise Refusal(
            source.ref, Reason.OUT_OF_SCOPE, f"the policy's only-namespaces leaves out {some(outside)}"
        )
    if offer.accounts and not _is_pull_secret(offer, source):
        cause = f"{keys.PULL_SECRET_FOR} needs copies of the type kubernetes.io/dockerconfigjson"
        raise Refusal(source.ref, Reason.WRONG_TYPE, cause)
    snapshots.check_stage(view, source)
    if offer.withheld:
        return [Notice(source.ref, Reason.NEVER_COPIED, f"{some(offer.withheld)} is never copied")]
    return []


def _check_consent(view: View, offer: Offer) -> None:
    ref = offer.source.ref
    selected = () if keys.may_mirror_anywhere(view.policy, ref.namespace) else copies.selected(view, offer)
    if not (namespaces := [each for each in selected if not copies.permitted(view.policy, ref, each)]):
        return
    bad = f"annotation {marks.ACCEPT_FROM}: must list namespaces"
    warnings = [
        Notice(each.ref, Reason.BAD_VALUE, bad) for each in namespaces if copies.consents(each, ref) is None
    ]
    # Whoever reads the source's Events may not be allowed to learn any name that is not on the source already.
    known = [each.ref.name for each in namespaces if each.ref.name in offer.spelled_out]
    parts = [some(known)] if known else []
    if len(known) < len(namespaces):
        parts.append("some namespaces that it selects (unstale explain names them)")
    named = f"{ref}: {_no_consent(offer, ', '.join(each.ref.name for each in namespaces))}"
    raise Refusal(
        ref,
        Reason.NO_CONSENT,
        _no_consent(offer, " or from ".join(parts)),
        warnings=warnings,
        private_message=named,
    )


def _no_consent(offer: Offer, who: str) -> str:
    return f"it has no consent from {who}; {copies.how_to_consent(offer.source.ref)}"


def _check_unclaimed(view: View, offer: Offer) -> None:
    source = offer.source
    rivals = copies.original_offers(view, source.ref.kind, offer.name)
    older = [each for each in rivals if each.source.seniority < source.seniority]
    for namespace in copies.selected(view, offer) if older else ():
        here = [each for each in older if each.source.ref.path != f"{namespace.ref.name}/{offer.name}"]
        if copies.permitted(view.policy, source.ref, namespace) and copies.pushing(view, here, namespace):
            cause = (
                f"an older source already has its copy where this one wants it; choose a name with {keys.AS}"
            )
            raise Refusal(source.ref, Reason.NAME_TAKEN, cause)


def _is_pull_secret(offer: Offer, source: KubeObject) -> bool:
    """Whether the kubelet can use the copies. It passes over a Secret of any other type."""
    key = _KEY_FOR_TYPE.get(source.at("type"))
    return key is not None and (offer.keys is None or key in offer.keys)


def _accounts_with(secret: str, namespace: str = "") -> Names:
    """Those to which we added this Secret."""
    return Names(SERVICE_ACCOUNT, namespace, _label_for(secret))


def _derive_account(view: View, account: KubeObject) -> Plan | None:
    """The `imagePullSecrets` of a ServiceAccount that a source names in `pull-secret-for`.

    A pod gets its account's entries once, when it is created, while the kubelet looks for the Secret at each attempt
    to pull. So an entry does not wait for its copy.
    """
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
    return wanted and _is_pull_secret(offer, source)


def _record(account: KubeObject, names: list[str]) -> Json:
    earlier = [key for key in account.labels if key.startswith(keys.PULL_SECRET_LABEL_PREFIX)]
    labels = dict.fromkeys([keys.HAS_PULL_SECRETS, *earlier])
    labels |= dict.fromkeys([keys.HAS_PULL_SECRETS, *map(_label_for, names)] if names else (), "true")
    return {"labels": labels, "annotations": {keys.PULL_SECRETS: ",".join(names) or None}}


def _label_for(secret: str) -> str:
    """By this label an account is found when a source no longer names it."""
    return keys.PULL_SECRET_LABEL_PREFIX + digest(secret, length=16)


HANDLER = Mirror()
