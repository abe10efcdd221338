"""The mark on what Unstale creates. It grants nothing: what is written always follows from a real declaration."""

import json
from collections.abc import Iterable, Mapping

from msgspec import Struct

from unstale.contract.plans import Refusal
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import Kind, kind_named
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

VERSION = 1
MAX_MARK_LENGTH = 2048


class Mark(Struct, frozen=True):
    function: str
    declared_by: Ref
    # What the function has to remember once the declaration is gone.
    notes: Mapping[str, object]


def mark_metadata(function: str, target: Ref, declared_by: Ref, notes: Mapping[str, object]) -> Json:
    record = {
        "v": VERSION,
        "by": str(declared_by),
        "self": str(target),
        **{k: v for k, v in notes.items() if v},
    }
    text = json.dumps(record, sort_keys=True, separators=(",", ":"))
    return {"labels": {marks.MANAGED: function}, "annotations": {marks.OWNER: text}}


def read_mark(found: KubeObject) -> Mark | None:
    """None unless the mark is whole and names this very object, so that someone's copy of it is not ours."""
    return found.once("mark", lambda: _parse_mark(found))


def _parse_mark(found: KubeObject) -> Mark | None:
    function, text = found.labels.get(marks.MANAGED), found.annotations.get(marks.OWNER, "")
    if not function or len(text) > MAX_MARK_LENGTH:
        return None
    try:
        record = json.loads(text)
        if record["v"] != VERSION or record["self"] != str(found.ref):
            return None
        return Mark(function, parse_ref(record["by"]), record)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def own_mark(found: KubeObject | None, function: str) -> Mark | None:
    mark = read_mark(found) if found else None
    return mark if mark and mark.function == function else None


def is_copy(found: KubeObject) -> bool:
    """Whether its whole content comes from elsewhere, by our mark or by its own request."""
    return marks.MANAGED in found.labels or marks.ACCEPT_FROM in found.annotations


def name_taken(ref: Ref, remedy: str = "rename or delete it") -> Refusal:
    return Refusal(ref, Reason.NAME_TAKEN, f"it exists and is not ours, so it is left alone; {remedy}")


def parse_ref(text: str, further: Iterable[Kind] = ()) -> Ref:
    """The reverse of `str(ref)`. A foreign kind that is not among `further` has no plural, so no cluster serves it."""
    kind, _, path = text.partition(" ")
    namespace, _, name = path.rpartition("/")
    if not name:
        raise BadValue("names no object")
    singular, _, group = kind.partition(".")
    try:
        return Ref(kind_named(kind, further), namespace, name)
    except BadValue:
        if not (unknown := Kind(group, singular, "", "", bool(namespace))).is_foreign:
            raise
        return Ref(unknown, namespace, name)
