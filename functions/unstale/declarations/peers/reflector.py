"""Reflector's annotations."""

from unstale.declarations.annotations import annotation
from unstale.declarations.mirror import Acceptance, NamespaceTest, Offer
from unstale.formats.patterns import Pattern, compile_pattern
from unstale.formats.selectors import parse_selector
from unstale.model.errors import BadValue
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

NAME = "reflector"
PREFIX = "reflector.v1.k8s.emberstack.com/"
ALLOWED = PREFIX + "reflection-allowed"
AUTO = PREFIX + "reflection-auto"
REFLECTS = PREFIX + "reflects"
AUTO_REFLECTS = PREFIX + "auto-reflects"
MAX_PATTERNS = 500


def is_source(found: KubeObject) -> bool:
    """A mirror does not pass changes on."""
    return _is_true(found, ALLOWED) and not found.annotations.get(REFLECTS, "").strip()


def offer(source: KubeObject) -> Offer | None:
    if not is_source(source):
        return None
    allowed = _namespace_test(source, f"{ALLOWED}-namespaces")
    automatic = _namespace_test(source, f"{AUTO}-namespaces") if _is_true(source, f"{AUTO}-enabled") else None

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
        return Acceptance((Ref(found.ref.kind, *path),), True, _is_true(found, AUTO_REFLECTS), NAME)

    return annotation(found, REFLECTS, parse, Acceptance())


def _is_true(found: KubeObject, key: str) -> bool:
    return found.annotations.get(key, "").strip().lower() == "true"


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


def _patterns(text: str) -> list[Pattern]:
    items = [item.strip() for item in text.split(",") if item.strip()]
    if len(items) > MAX_PATTERNS:
        raise BadValue(f"more than {MAX_PATTERNS} patterns")
    return [compile_pattern(item) for item in items]
