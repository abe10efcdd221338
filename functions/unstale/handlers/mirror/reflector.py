"""Reflector's annotations."""

from collections.abc import Collection, Iterator

from unstale.contract.handler import Peer
from unstale.contract.inputs import annotation, is_true
from unstale.contract.ownership import is_copy
from unstale.contract.view import METADATA, Scanner
from unstale.formats.patterns import LookaheadPattern, compile_with_lookahead
from unstale.formats.selectors import parse_selector
from unstale.handlers.mirror import keys
from unstale.handlers.mirror.declarations import Acceptance, NamespaceTest, Offer, copy_name
from unstale.model.errors import BadValue
from unstale.model.kinds import DATA_KINDS
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

NAME = "reflector"
PREFIX = "reflector.v1.k8s.emberstack.com/"
ALLOWED = PREFIX + "reflection-allowed"
AUTO = PREFIX + "reflection-auto"
REFLECTS = PREFIX + "reflects"
AUTO_REFLECTS = PREFIX + "auto-reflects"
MAX_PATTERNS = 500
_KNOWN = {
    *(ALLOWED, f"{AUTO}-enabled", REFLECTS, AUTO_REFLECTS),
    *(f"{key}-namespaces{end}" for key in (ALLOWED, AUTO) for end in ("", "-selector")),
    # Reflector's own records.
    *(PREFIX + "reflected-version", PREFIX + "reflected-at"),
}


def is_source(found: KubeObject) -> bool:
    """A mirror does not pass changes on."""
    return is_true(found.annotations.get(ALLOWED)) and not found.annotations.get(REFLECTS, "").strip()


def offer(source: KubeObject) -> Offer | None:
    if not is_source(source):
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
        source, source.ref.name, pushes_to, None if automatic else (), allowed, prune=True, peer=NAME
    )


def acceptance(found: KubeObject) -> Acceptance:
    def parse(text: str) -> Acceptance:
        if not text:
            return Acceptance()
        path = [part.strip() for part in text.split("/")]
        if len(path) != 2:
            raise BadValue("it takes namespace/name")
        return Acceptance(
            (Ref(found.ref.kind, *path),), True, is_true(found.annotations.get(AUTO_REFLECTS)), NAME
        )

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
        or any(pattern.first_match_spans(namespace.ref.name) for pattern in patterns or ())
    )


def _patterns(text: str) -> list[LookaheadPattern]:
    items = [item.strip() for item in text.split(",") if item.strip()]
    if len(items) > MAX_PATTERNS:
        raise BadValue(f"more than {MAX_PATTERNS} patterns")
    return [compile_with_lookahead(item) for item in items]


def _overlap(view: Scanner, arguments: Collection[str], opt_in_labels: Collection[str]) -> Iterator[Ref]:
    for found in view.scan(DATA_KINDS, role=METADATA):
        if REFLECTS in found.annotations:
            shared = is_copy(found) or any(key in opt_in_labels for key in found.labels if key != keys.MIRROR)
        else:
            pushes = is_source(found) and is_true(found.annotations.get(f"{AUTO}-enabled"))
            shared = pushes and copy_name(found) == found.ref.name and is_true(found.labels.get(keys.MIRROR))
        if shared:
            yield found.ref


def _unhonoured(found: KubeObject) -> Iterator[tuple[str, str]]:
    for key in found.annotations:
        if key.startswith(PREFIX) and key not in _KNOWN:
            yield key, "Unstale does not know it, so whatever it did stops"
    if is_true(found.annotations.get(ALLOWED)) and not is_source(found):
        yield ALLOWED, "this is itself a mirror, so nothing is copied from it; reflect its source instead"


PEER = Peer(
    NAME,
    "kubernetes-reflector",
    _overlap,
    lambda found: found.ref.kind in DATA_KINDS and is_source(found),
    _unhonoured,
    DATA_KINDS,
)
