"""Which data keys a message may name. A template can make a Secret's value the name of a key."""

from collections.abc import Callable

from unstale.engine.view import RecordingView
from unstale.model import marks
from unstale.model.kinds import DERIVATION, SECRET
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

HIDDEN = "(hidden)"


def key_namer(view: RecordingView, ref: Ref, target: KubeObject | None) -> Callable[[str], str]:
    """Of a Secret that a Derivation fills, or that follows such a one, only the keys in `spec.data` are named."""
    sources = [each for source, each in view.named_sources.items() if source.kind == SECRET]
    # A source that is gone may have been one.
    is_derived = None in sources or any(map(_is_derived, filter(None, [target, view.declaration, *sources])))
    if ref.kind != SECRET or not is_derived:
        return str
    declared = view.declaration if view.declaration and view.declaration.ref.kind == DERIVATION else None
    public = (declared and declared.at("spec", "data")) or {}
    return lambda key: key if key in public else HIDDEN


def _is_derived(found: KubeObject) -> bool:
    marked = marks.DERIVED_BY in found.labels or marks.ACCEPT_DERIVATION in found.annotations
    return marked or found.ref.kind == DERIVATION
