"""What a mirror's source offers, and what a receiver accepts."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from unstale.contract.inputs import annotation
from unstale.formats.patterns import Globs, parse_globs
from unstale.formats.selectors import parse_selector
from unstale.formats.values import parse_bool, parse_list
from unstale.handlers.mirror import keys
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import SECRET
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


@dataclass(frozen=True)
class Offer:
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


@dataclass(frozen=True)
class Acceptance:
    """An existing object's request to be kept in step with one of these sources."""

    sources: tuple[Ref, ...] = field(default=())
    # Whether keys that the source lacks are removed from it.
    exclusive: bool = False
    # Whether a peer created the object, in which case it becomes a copy of ours.
    adopt: bool = False
    peer: str = ""


def copy_name(source: KubeObject) -> str:
    return source.annotations.get(keys.AS, source.ref.name).strip()


def native_offer(source: KubeObject) -> Offer | None:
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


def native_acceptance(found: KubeObject) -> Acceptance:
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
