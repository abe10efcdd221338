"""Reads labels and annotations."""

from collections.abc import Callable
from typing import TypeVar

from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.objects import KubeObject

T = TypeVar("T")
D = TypeVar("D")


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


def is_true(text: str | None) -> bool:
    return (text or "").strip().lower() == "true"
