"""Labels and annotations that mean the same on every object."""

import difflib
from collections.abc import Callable, Iterable
from typing import TypeVar

from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.objects import KubeObject

T = TypeVar("T")
D = TypeVar("D")

_LABELS = frozenset({*marks.OPT_IN_LABELS, marks.MANAGED, marks.MIRROR_OF, marks.INPUTS_ID})
_ANNOTATIONS = marks.KNOWN_KEYS - _LABELS


def annotation(found: KubeObject, key: str, parse: Callable[[str], T], default: D) -> T | D:
    if key not in found.annotations:
        return default
    try:
        return parse(found.annotations[key].strip())
    except BadValue as error:
        raise BadValue(f"annotation {key}: {error}") from None


def pause_on(found: KubeObject) -> str | None:
    """Why the object stops our writes, or None. A label counts too: a stop switch should err towards stopping."""
    for value in (found.annotations.get(marks.PAUSED), found.labels.get(marks.PAUSED)):
        if value is not None and value.strip().lower() != "false":
            reason = " ".join(value.split())[:200]
            return f"{found.ref} is paused" + ("" if reason.lower() in ("", "true") else f": {reason}")
    return None


def misplaced_keys(found: KubeObject) -> str | None:
    """Describes the keys under our prefix that have no effect, which are nearly always typing mistakes."""
    problems = [
        *(_problem(key, "label", "an annotation") for key in _strays(found.labels, _LABELS | {marks.PAUSED})),
        *(_problem(key, "annotation", "a label") for key in _strays(found.annotations, _ANNOTATIONS)),
    ]
    return "; ".join(sorted(problems)[:5]) or None


def _strays(keys: Iterable[str], known: frozenset[str]) -> list[str]:
    return [key for key in keys if key not in known and key.startswith(marks.PREFIX)]


def _problem(key: str, used_as: str, other_use: str) -> str:
    if key in marks.KNOWN_KEYS:
        return f"{used_as} {key} has no effect: it must be {other_use}"
    names = sorted(known.removeprefix(marks.PREFIX) for known in marks.KNOWN_KEYS)
    close = difflib.get_close_matches(key.removeprefix(marks.PREFIX), names, n=1, cutoff=0.7)
    return f"{used_as} {key} is unknown" + (f" (did you mean {marks.PREFIX}{close[0]}?)" if close else "")
