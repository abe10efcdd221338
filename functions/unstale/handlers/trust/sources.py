"""What goes into a named bundle: the CAs of its sources, and those that left it while a rotation completes."""

import base64
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from msgspec import Struct

from unstale.contract.dependencies import Names
from unstale.contract.inputs import annotation, is_true, opted_in, refusing
from unstale.contract.ledger import NAME_PREFIX, Edit, Ledger
from unstale.contract.plans import Refusal
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT, METADATA, Reader, Role, View
from unstale.formats.pem import CaFile, Certificate, certificate_from_der, read_ca_file
from unstale.formats.values import format_time, parse_bool, parse_time
from unstale.formats.words import some
from unstale.handlers.trust import keys
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, CONFIG_MAP, DATA_KINDS, NAMESPACE, SECRET
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref, check_key

MAX_SOURCES = 100
EVERY_KEY = "*"

MAX_OVERLAP = timedelta(days=366)
MAX_RETIRED = 200
_LEDGER_PREFIX = "bundle-"


@dataclass
class Supply:
    refs: list[Ref] = field(default_factory=list)
    # By fingerprint, each with a source that holds it.
    trusted: dict[str, tuple[Certificate, Ref]] = field(default_factory=dict)
    distrusted: set[str] = field(default_factory=set)
    # Each CA that has left and is still within the overlap, with the time when that ends.
    retired: list[tuple[Certificate, datetime]] = field(default_factory=list)
    problems: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    # The target's labels for the sources that it had, and that the policy now excludes.
    excluded: set[str] = field(default_factory=set)


def bundles_fed_by(found: KubeObject) -> list[str]:
    prefix = keys.BUNDLE_SOURCE_PREFIX
    return sorted(key.removeprefix(prefix) for key in found.labels if key.startswith(prefix))


def label_for(source: Ref) -> str:
    """A target carries this for each source, so that it is found when the source loses its label or is deleted."""
    return keys.SOURCE_LABEL_PREFIX + digest(str(source), length=16)


class _MaySupply(Struct, frozen=True):
    """Unlike a lambda it is equal for all targets of a bundle, so that the event source tests it once."""

    policy: Policy

    def __call__(self, ref: Ref) -> bool:
        return keys.may_supply(self.policy, ref.namespace)


def of_bundle(bundle: str, policy: Policy) -> tuple[Names, ...]:
    label = keys.BUNDLE_SOURCE_PREFIX + bundle
    return tuple(Names(kind, labels=label, test=_MaySupply(policy)) for kind in keys.BUNDLE_KINDS)


def why_no_supplier(policy: Policy, found: KubeObject) -> str | None:
    namespace = found.ref.namespace
    if bundles_fed_by(found) and not keys.may_supply(policy, namespace):
        return f"its namespace may not supply CAs; add {namespace} to bundle-namespaces in the policy"
    return None


def _candidates(view: Reader, labels: str, role: Role) -> list[KubeObject]:
    """Only from supplying namespaces, so that no other can slow a bundle by editing a labelled object."""
    names = view.policy[keys.BUNDLE_NAMESPACES].literals
    if names is None:
        names = tuple(each.ref.name for each in view.list(NAMESPACE, role=METADATA))
    distinct = dict.fromkeys([view.policy.home, *names])
    supplying = [name for name in distinct if keys.may_supply(view.policy, name)]
    scopes = [*((kind, name) for name in supplying for kind in DATA_KINDS), (CLUSTER_TRUST_BUNDLE, "")]
    return [found for kind, namespace in scopes for found in view.list(kind, namespace, labels, role)]


def gather(view: View, bundle: str) -> Supply:
    label = keys.BUNDLE_SOURCE_PREFIX + bundle
    supply = Supply()
    for source in _candidates(view, label, CONTEXT):
        try:
            if opted_in(source, label):
                _add(view, supply, source, bundle)
        except Refusal as problem:
            supply.problems.append(problem.notice)
            supply.refs.append(source.ref)
    if len(supply.refs) > MAX_SOURCES:
        cause = f"the bundle {bundle} has more than {MAX_SOURCES} sources"
        raise Refusal(supply.refs[-1], Reason.TOO_MANY_SOURCES, cause)
    return supply


def add_excluded(view: View, supply: Supply, target: KubeObject) -> None:
    """A mistyped setting must not take a CA away. Only a source's own label, or its deletion, does that."""
    policy, bundle = view.policy, target.labels[keys.INJECT_BUNDLE]
    label = keys.BUNDLE_SOURCE_PREFIX + bundle
    had = {key for key in target.labels if key.startswith(keys.SOURCE_LABEL_PREFIX)}
    lost = had - {*map(label_for, supply.refs)}
    for source in (each for kind in DATA_KINDS if lost for each in view.list(kind, "", label, METADATA)):
        is_lost = label_for(source.ref) in lost
        if is_lost and is_true(source.labels[label]) and why_no_supplier(policy, source):
            cause = (
                f"bundle-namespaces in the policy no longer has {source.ref.namespace}, so the bundle {bundle} stays "
                f"as it is; add that again, or take this source out by removing its label {label}"
            )
            supply.problems.append(Refusal(source.ref, Reason.SOURCE_EXCLUDED, cause).notice)
            supply.excluded.add(label_for(source.ref))
    hidden = [name for name in policy[keys.BUNDLE_NAMESPACES].plain_names if not policy.covers(name)]
    if lost and hidden:
        cause = (
            f"only-namespaces in the policy hides {some(hidden)}, which may supply the bundle {bundle}, so that "
            "stays as it is; add it there, or remove it from bundle-namespaces"
        )
        supply.problems.append(Refusal(target.ref, Reason.SOURCE_EXCLUDED, cause).notice)
        supply.excluded |= lost


def _add(view: View, supply: Supply, source: KubeObject, bundle: str) -> None:
    if source.labels.get(keys.INJECT_BUNDLE) == bundle:
        message = f"it is a target of the bundle {bundle}, so it does not count as a source"
        supply.warnings.append(Notice(source.ref, Reason.OWN_SOURCE, message))
        return
    view.get(source)
    with refusing(source.ref):
        names = _keys_to_read(source)
        distrust = annotation(source, keys.DISTRUST, parse_bool, False)
    if not names:
        raise Refusal(source.ref, Reason.SOURCE_MISSING, "it has no keys")
    files = [_file_at(source, key) for key in names]
    trusted = [each for file in files for each in file.trusted]
    rejected = [each for file in files for each in file.rejected]
    if distrust:
        supply.distrusted.update(each.fingerprint for each in (*trusted, *rejected))
    else:
        for certificate in trusted:
            supply.trusted.setdefault(certificate.fingerprint, (certificate, source.ref))
        if rejected:
            subjects = some(each.subject for each in rejected)
            message = f"left out, as its trust settings rule out servers: {subjects}"
            supply.warnings.append(Notice(source.ref, Reason.NOT_FOR_SERVERS, message))
    supply.refs.append(source.ref)


def _keys_to_read(source: KubeObject) -> list[str]:
    # A Secret's other keys are private, and are not even parsed unless it asks for that.
    default = "ca.crt" if source.ref.kind == SECRET else EVERY_KEY
    key = annotation(
        source, keys.SOURCE_KEY, lambda text: text if text == EVERY_KEY else check_key(text), default
    )
    return sorted(source.data) if key == EVERY_KEY else [key]


def _file_at(source: KubeObject, key: str) -> CaFile:
    if key not in source.data:
        raise Refusal(source.ref, Reason.SOURCE_MISSING, f"key {key}: it does not exist")
    with refusing(source.ref, f"key {key}", Reason.BAD_CERTIFICATE):
        return read_ca_file(source.data[key])


class _Entry(Struct):
    """A CA that is in the bundle, or left it at that time."""

    der: bytes
    retired: str = "2000-01-01T00:00:00Z"

    def __post_init__(self) -> None:
        certificate_from_der(self.der)
        if parse_time(self.retired).year > 3000:
            raise ValueError("no overlap could be added to this time")


def add_retired(view: View, bundle: str, supply: Supply, overlap: timedelta) -> list[Edit]:
    """Returns what the ledger is to note."""
    entries = view.ledger(ledger := _ledger_of(bundle))
    # Once begun, every target keeps the ledger up, or a CA that left long ago would look as if it had just left.
    is_kept = (entries or (overlap and supply.trusted)) and not supply.problems
    edits = [Edit(ledger, partial(_updated, supply, view.now))] if is_kept else []
    entries = edits[0].apply(entries) if edits else entries
    for entry in entries.values():
        if overlap and "retired" in entry and (end := _retired_at(entry) + overlap) > view.now:
            supply.retired.append((certificate_from_der(base64.b64decode(entry["der"])), end))
    return edits


def unused_ledgers(view: Reader) -> list[KubeObject]:
    """Those of bundles with no target and no source. While either is left, the other may be about to return."""
    home = view.policy.home
    ledgers = view.list(CONFIG_MAP, home, f"{marks.MANAGED}=ledger", METADATA)
    unused = {each.ref: each for each in ledgers if each.ref.name.startswith(NAME_PREFIX + _LEDGER_PREFIX)}
    for kind in keys.BUNDLE_KINDS if unused else ():
        for target in view.list(kind, "", keys.INJECT_BUNDLE, METADATA):
            unused.pop(_ledger_of(target.labels[keys.INJECT_BUNDLE]).ref(home), None)
    for source in _candidates(view, "", METADATA) if unused else ():
        for bundle in bundles_fed_by(source):
            unused.pop(_ledger_of(bundle).ref(home), None)
    return [*unused.values()]


def _ledger_of(bundle: str) -> Ledger:
    return Ledger(_LEDGER_PREFIX + digest(bundle, length=16), dict[str, _Entry])


def _updated(supply: Supply, now: datetime, entries: Json) -> Json:
    present = {key: {"der": base64.b64encode(each.der).decode()} for key, (each, _) in supply.trusted.items()}
    left_now = {"retired": format_time(now)}
    gone = {key: left_now | entry for key, entry in entries.items() if key not in present}
    recent = [item for item in gone.items() if _retired_at(item[1]) + MAX_OVERLAP > now]
    newest = sorted(recent, key=lambda item: (item[1]["retired"], item[0]))[-MAX_RETIRED:]
    return {key: entry for key, entry in [*present.items(), *newest] if key not in supply.distrusted}


def _retired_at(entry: Json) -> datetime:
    return parse_time(entry["retired"])
