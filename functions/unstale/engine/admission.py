"""Learns from the answer to a write what admission webhooks make of it, so that the write is not made for ever.

What was learned is kept on the target, in the annotation `unstale.dev/admitted`.
"""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from unstale.contract.plans import Own, Put
from unstale.engine.key_names import key_namer
from unstale.engine.view import RecordingView
from unstale.engine.writes import Write, difference, merge_patch
from unstale.formats.words import some
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS
from unstale.model.objects import DATA_FIELDS, Json, KubeObject, dig
from unstale.model.outcomes import Notice, Reason

VERSION = 1
# Above this, the answer to an ordinary write is not worth its bytes. What admission did then shows at the next look.
SMALL_BYTES = 32 << 10

Path = tuple[str, ...]


class Admitted(Struct, omit_defaults=True):
    """Where the stored object differs from what we sent."""

    v: int
    paths: list[Path]
    # Of the values that we sent and that were stored, where admission did more than add a key.
    digest: str = ""


def worth_learning(write: Write, first_attempt: bool) -> bool:
    if write.ref.kind not in DATA_KINDS or write.bookkeeping or not isinstance(write.change, Put | Own):
        return False
    return write.body is not None and (not first_attempt or write.size < SMALL_BYTES)


def is_explained(view: RecordingView, write: Write) -> bool:
    """Whether the write would only undo what admission did to the last one."""
    target = write.base.object
    if not (target and write.patch and (known := _read(target))):
        return False
    return set(_paths(write.patch)) <= set(known.paths) and known.digest == _digest(view, write.patch, target)


def dropped_keys(write: Write) -> list[str]:
    """Of a write that is explained: the data keys that admission keeps out of the target."""
    target, patch = write.base.object, write.patch or {}
    sent = (key for field in DATA_FIELDS for key, value in patch.get(field, {}).items() if value is not None)
    return sorted(key for key in sent if target and key not in target.data)


def learn(view: RecordingView, write: Write, stored: KubeObject) -> tuple[Json, list[Notice]]:
    """The patch that brings the annotation up to date, empty if it is, and a warning of what is new."""
    residue = difference(write.change, stored, write.wanted or {})
    known, paths, warnings = _read(stored), sorted(_paths(residue)), []
    if paths and (known is None or known.paths != paths):
        name = key_namer(view, write.ref, stored)
        names = some(
            f"{path[0]} {name(path[-1])}" if path[0] in DATA_FIELDS else " ".join(path[-2:]) for path in paths
        )
        message = f"an admission webhook changes what Unstale writes here ({names}); that is left as it is"
        warnings.append(Notice(write.ref, Reason.CHANGED_BY_ADMISSION, message))
    text = (
        msgspec.json.encode(Admitted(VERSION, paths, _digest(view, residue, stored))).decode()
        if paths
        else None
    )
    return merge_patch(stored.body, {"metadata": {"annotations": {marks.ADMITTED: text}}}), warnings


def _read(found: KubeObject) -> Admitted | None:
    if marks.ADMITTED not in found.annotations:
        return None
    try:
        known = msgspec.json.decode(found.annotations[marks.ADMITTED], type=Admitted)
    except (msgspec.DecodeError, RecursionError):
        return None
    return known if known.v == VERSION else None


def _paths(patch: Json, above: Path = ()) -> Iterator[Path]:
    for key, value in patch.items():
        yield from _paths(value, (*above, key)) if isinstance(value, dict) else [(*above, key)]


def _digest(view: RecordingView, patch: Json, stored: KubeObject) -> str:
    changed = [path for path in sorted(_paths(patch)) if dig(patch, *path) is not None]
    values = [(path, dig(patch, *path), stored.at(*path)) for path in changed]
    return view.secret_digest(str(stored.ref), msgspec.json.encode(values)) if changed else ""
