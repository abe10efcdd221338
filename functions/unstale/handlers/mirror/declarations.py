"""What a mirror's source offers and what a receiver accepts, in our annotations or in Reflector's."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache, partial

from msgspec import Struct

from unstale.contract.handler import Peer
from unstale.contract.inputs import annotation, is_true, or_none
from unstale.contract.ownership import is_copy
from unstale.contract.policy import Policy
from unstale.contract.view import METADATA, Scanner
from unstale.formats.patterns import Globs, compile_with_lookahead, parse_globs
from unstale.formats.selectors import parse_selector
from unstale.formats.values import parse_bool, parse_list
from unstale.handlers.mirror import keys
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import DATA_KINDS, SECRET
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref, check_key, check_name, is_label_key

MAX_ACCEPTED_SOURCES = 10
MAX_ACCOUNTS = 20
NamespaceTest = Callable[[KubeObject], bool]
# A copied opt-in would have us act in the receiver's namespace on the source's word. kubectl's record holds the data.
_NEVER_COPIED = re.compile(
    r"(.+\.)?unstale\.dev/.*|config\.openshift\.io/inject-trusted-cabundle|reflector\.v1\.k8s\.emberstack\.com/.*"
    r"|kubectl\.kubernetes\.io/last-applied-configuration"
)
# One source is parsed once for each of its destinations.
_selector = lru_cache(256)(parse_selector)

REFLECTOR = "reflector"
_THEIRS = "reflector.v1.k8s.emberstack.com/"
ALLOWED = _THEIRS + "reflection-allowed"
AUTO = _THEIRS + "reflection-auto"
REFLECTS = _THEIRS + "reflects"
AUTO_REFLECTS = _THEIRS + "auto-reflects"
MAX_PATTERNS = 500
_KNOWN = {
    *(ALLOWED, f"{AUTO}-enabled", REFLECTS, AUTO_REFLECTS),
    *(f"{key}-namespaces{end}" for key in (ALLOWED, AUTO) for end in ("", "-selector")),
    # Reflector's own records.
    *(_THEIRS + "reflected-version", _THEIRS + "reflected-at"),
}


class Offer(Struct, frozen=True):
    source: KubeObject
    # The name of each copy, and the namespaces that get one.
    name: str
    pushes_to: NamespaceTest
    # The only namespaces that can match, where they are all spelled out.
    namespaces: tuple[str, ...] | None = None
    # The namespaces in which an existing object of any name may ask for it.
    lends_to: NamespaceTest | None = None
    # The source's key for each key of the copy. None copies all.
    keys: Mapping[str, str] | None = None
    labels: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()
    # The labels and annotations that it asks to have copied, and that never are.
    withheld: tuple[str, ...] = ()
    # The ServiceAccounts that pull images with each copy.
    accounts: tuple[str, ...] = ()
    # The selected namespaces whose names stand on the source.
    spelled_out: tuple[str, ...] = ()
    prune: bool = False
    # The peer whose annotations this was translated from.
    peer: str = ""

    def data_from(self, data: Mapping[str, bytes]) -> Mapping[str, bytes] | None:
        """The part of the source's data that a copy gets. None if a key is missing."""
        if self.keys is None:
            return data
        has_all = all(theirs in data for theirs in self.keys.values())
        return {ours: data[theirs] for ours, theirs in self.keys.items()} if has_all else None


class Acceptance(Struct, frozen=True):
    """An existing object's request to be kept in step with one of these sources."""

    sources: tuple[Ref, ...] = ()
    # Whether keys that the source lacks are removed from it.
    exclusive: bool = False
    # Whether a peer created the object, in which case it becomes a copy of ours.
    adopt: bool = False


def copy_name(source: KubeObject) -> str:
    return source.annotations.get(keys.AS, source.ref.name).strip()


def mirror_offer(source: KubeObject, policy: Policy) -> Offer | None:
    """Our own declarations always win over Reflector's."""
    if keys.MIRROR in source.labels:
        return _native_offer(source)
    return _reflector_offer(source) if has_unlabelled_mirrors(policy) else None


def is_mirror_source(found: KubeObject, policy: Policy) -> bool:
    """Also if its declaration makes no sense."""
    return keys.MIRROR in found.labels or (has_unlabelled_mirrors(policy) and _is_reflected(found))


def mirror_acceptance(found: KubeObject, policy: Policy) -> Acceptance:
    if marks.ACCEPT_FROM in found.annotations or not has_unlabelled_mirrors(policy):
        return _native_acceptance(found)
    return _reflector_acceptance(found)


def has_unlabelled_mirrors(policy: Policy) -> bool:
    return REFLECTOR in policy.compat


def offer_of(policy: Policy, source: KubeObject) -> Offer | None:
    """None also for a declaration that makes no sense, which matches nothing."""
    return source.once(("offer", policy), lambda: or_none(partial(mirror_offer, source, policy)))


def _native_offer(source: KubeObject) -> Offer | None:
    try:
        if not parse_bool(source.labels[keys.MIRROR]):
            return None
    except BadValue as error:
        raise BadValue(f"label {keys.MIRROR}: {error}") from None
    names = annotation(source, keys.TO, parse_globs, None)
    selector = annotation(source, keys.TO_SELECTOR, _selector, None)
    if names is None and selector is None:
        raise BadValue(f"it needs the annotation {keys.TO} or {keys.TO_SELECTOR}")

    def pushes_to(namespace: KubeObject) -> bool:
        named = names is None or names.matches(namespace.ref.name)
        return named and (selector is None or selector.matches(namespace.labels))

    labels = annotation(source, keys.COPY_LABELS, _parse_metadata_keys, ())
    annotations = annotation(source, keys.COPY_ANNOTATIONS, _parse_metadata_keys, ())
    withheld = tuple(filter(_NEVER_COPIED.fullmatch, (*labels, *annotations)))
    return Offer(
        source,
        annotation(source, keys.AS, check_name, source.ref.name),
        pushes_to,
        namespaces=names.literals if names else None,
        lends_to=pushes_to,
        keys=annotation(source, keys.KEYS, _parse_keys, None),
        labels=tuple(key for key in labels if key not in withheld),
        annotations=tuple(key for key in annotations if key not in withheld),
        withheld=withheld,
        accounts=annotation(source, keys.PULL_SECRET_FOR, _parse_accounts, ())
        if source.ref.kind == SECRET
        else (),
        spelled_out=names.plain_names if names else (),
        prune=annotation(source, keys.PRUNE, parse_bool, False),
    )


def _native_acceptance(found: KubeObject) -> Acceptance:
    def parse(text: str) -> Acceptance:
        paths = [item.split("/") for item in parse_list(text)]
        if len(paths) > MAX_ACCEPTED_SOURCES:
            raise BadValue(f"more than {MAX_ACCEPTED_SOURCES} sources")
        if not paths or any(len(path) != 2 for path in paths):
            raise BadValue("on a ConfigMap or Secret it takes namespace/name")
        return Acceptance(tuple(Ref(found.ref.kind, *path) for path in paths))

    return annotation(found, marks.ACCEPT_FROM, parse, Acceptance())


def accepted_namespaces(namespace: KubeObject) -> Globs:
    return annotation(
        namespace, marks.ACCEPT_FROM, lambda text: parse_globs(text) if parse_list(text) else Globs(), Globs()
    )


def _parse_keys(text: str) -> dict[str, str]:
    origins: dict[str, str] = {}
    for item in parse_list("=".join(part.strip() for part in text.split("="))):
        theirs, renamed, ours = item.partition("=")
        if origins.setdefault(check_key(ours if renamed else theirs), check_key(theirs)) != theirs:
            raise BadValue(f"two keys would become {ours or theirs}")
    if not origins:
        raise BadValue("names no key")
    return origins


def _parse_metadata_keys(text: str) -> tuple[str, ...]:
    names = parse_list(text)
    if bad := [key for key in names if not is_label_key(key)]:
        raise BadValue(f"{bad[0][:70]!r} is not the key of a label or annotation")
    return tuple(names)


def _parse_accounts(text: str) -> tuple[str, ...]:
    names = parse_list(text)
    if not 1 <= len(names) <= MAX_ACCOUNTS:
        raise BadValue(f"must name 1 to {MAX_ACCOUNTS} ServiceAccounts, such as default")
    return tuple(map(check_name, names))


def _is_reflected(found: KubeObject) -> bool:
    """A mirror does not pass changes on."""
    return is_true(found.annotations.get(ALLOWED)) and not found.annotations.get(REFLECTS, "").strip()


def _reflector_offer(source: KubeObject) -> Offer | None:
    if not _is_reflected(source):
        return None
    allowed = _namespace_test(source, f"{ALLOWED}-namespaces")
    automatic = (
        _namespace_test(source, f"{AUTO}-namespaces")
        if is_true(source.annotations.get(f"{AUTO}-enabled"))
        else None
    )

    def pushes_to(namespace: KubeObject) -> bool:
        return automatic is not None and allowed(namespace) and automatic(namespace)

    return Offer(
        source, source.ref.name, pushes_to, None if automatic else (), allowed, prune=True, peer=REFLECTOR
    )


def _reflector_acceptance(found: KubeObject) -> Acceptance:
    def parse(text: str) -> Acceptance:
        if not text:
            return Acceptance()
        path = [part.strip() for part in text.split("/")]
        if len(path) != 2:
            raise BadValue("it takes namespace/name")
        return Acceptance((Ref(found.ref.kind, *path),), True, is_true(found.annotations.get(AUTO_REFLECTS)))

    return annotation(found, REFLECTS, parse, Acceptance())


def _namespace_test(source: KubeObject, key: str) -> NamespaceTest:
    """With neither a list nor a selector every namespace matches; with both, either is enough."""
    patterns = annotation(source, key, lambda text: _patterns(text) if text else None, None)
    selector = annotation(
        source, f"{key}-selector", lambda text: parse_selector(text) if text else None, None
    )
    if patterns is None and selector is None:
        return lambda namespace: True
    return lambda namespace: (
        (selector is not None and selector.matches(namespace.labels))
        or any(matches(namespace.ref.name) for matches in patterns or ())
    )


def _patterns(text: str) -> list[Callable[[str], bool]]:
    items = [item.strip() for item in text.split(",") if item.strip()]
    if len(items) > MAX_PATTERNS:
        raise BadValue(f"more than {MAX_PATTERNS} patterns")
    return [compile_with_lookahead(item) for item in items]


def _overlap(view: Scanner, arguments: Collection[str], opt_in_labels: Collection[str]) -> Iterator[Ref]:
    for found in view.scan(DATA_KINDS, role=METADATA):
        if REFLECTS in found.annotations:
            shared = is_copy(found) or any(key in opt_in_labels for key in found.labels if key != keys.MIRROR)
        else:
            pushes = _is_reflected(found) and is_true(found.annotations.get(f"{AUTO}-enabled"))
            shared = pushes and copy_name(found) == found.ref.name and is_true(found.labels.get(keys.MIRROR))
        if shared:
            yield found.ref


def _unhonoured(found: KubeObject) -> Iterator[tuple[str, str]]:
    for key in found.annotations:
        if key.startswith(_THEIRS) and key not in _KNOWN:
            yield key, "Unstale does not know it, so whatever it did stops"
    if is_true(found.annotations.get(ALLOWED)) and not _is_reflected(found):
        yield ALLOWED, "this is itself a mirror, so nothing is copied from it; reflect its source instead"


PEER = Peer(
    REFLECTOR,
    "kubernetes-reflector",
    _overlap,
    lambda found: found.ref.kind in DATA_KINDS and _is_reflected(found),
    _unhonoured,
    DATA_KINDS,
)
