"""Versions of a ConfigMap or Secret: the snapshot of its last good one, and the promotion of its present one."""

import shlex
from collections.abc import Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from unstale.contract.inputs import is_true
from unstale.contract.view import View
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.kinds import SECRET
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

VERSION = 1
_SUFFIX = ".unstale-good"


class Trial(Struct, frozen=True, omit_defaults=True):
    """The annotation `unstale.dev/trial` on a snapshot. Versions are as `version_of` gives them."""

    v: int
    # The version that the snapshot holds, and since when. Until one has been good, the snapshot is empty.
    good: str = ""
    since: str = ""
    # The source's present version, when that was first seen, and the last that passed its first stage.
    latest: str = ""
    seen: str = ""
    passed: str = ""
    # Why the latest has not passed: a Reason, and a sentence.
    reason: str = ""
    message: str = ""


def snapshot_ref(source: Ref) -> Ref:
    """Raises BadValue if the name leaves no room."""
    return replace(source, name=source.name + _SUFFIX)


def source_of(snapshot: Ref) -> Ref | None:
    """The object whose snapshot would have this name."""
    return (
        replace(snapshot, name=snapshot.name.removesuffix(_SUFFIX))
        if snapshot.name.endswith(_SUFFIX)
        else None
    )


def trial_on(snapshot: KubeObject | None) -> Trial:
    """One that is absent, damaged or of a later release has proved nothing."""
    if snapshot is None:
        return Trial(VERSION)
    try:
        trial = msgspec.json.decode(snapshot.annotations.get(marks.TRIAL, ""), type=Trial)
    except (msgspec.DecodeError, RecursionError):
        return Trial(VERSION)
    return trial if trial.v == VERSION else Trial(VERSION)


def keeps_good(found: KubeObject) -> bool:
    return is_true(found.labels.get(marks.KEEP_GOOD)) or marks.FIRST in found.annotations


def version_of(view: View, found: KubeObject, source: Ref | None = None) -> str:
    """Stands for its content. That of a snapshot counts as its source's."""
    ref = source or found.ref
    key = view.secret_digest() if ref.kind == SECRET else ""
    return found.once(("version", ref, key), lambda: version_of_data(view, ref, found.data))


def version_of_data(view: View, source: Ref, data: Mapping[str, bytes]) -> str:
    return (view.secret_digest if source.kind == SECRET else digest)(str(source), *_parts(data))


def promotion(source: KubeObject, data: Mapping[str, bytes]) -> str:
    """The value of `unstale.dev/promoted` for this content.

    A user has to be able to compute it, so it is not keyed. It stands only on the object whose data it is made from.
    """
    return digest(source.uid, *_parts(data))


def is_promoted(found: KubeObject) -> bool:
    said = found.annotations.get(marks.PROMOTED)
    return (
        bool(said)
        and found.complete
        and said == found.once("promotion", lambda: promotion(found, found.data))
    )


def command(verb: str, ref: Ref) -> str:
    return f"`{shlex.join(['unstale', verb, *ref.address])}`"


def _parts(data: Mapping[str, bytes]) -> list[str | bytes]:
    return [part for key in sorted(data) for part in (key, data[key])]
