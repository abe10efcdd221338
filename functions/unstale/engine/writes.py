"""Turns a handler's change into a write: adds our mark, and removes what we wrote before and no longer do."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from unstale.contract.handler import Handler
from unstale.contract.ownership import MAX_MARK_LENGTH, mark_metadata, own_mark
from unstale.contract.plans import Delete, Own, Patch, Put, Refusal, Waiting, data_fields
from unstale.engine.diff import MAX_DATA_BYTES, data_size, merge_patch, patched
from unstale.engine.reads import Read
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS
from unstale.model.objects import DATA_FIELDS, Json, KubeObject
from unstale.model.reasons import Reason
from unstale.model.refs import Ref

# The note in our mark that lets other functions write their keys in the object, which is then kept by key.
SHARED = "shared"
_CONTENT_FIELDS = (*DATA_FIELDS, "spec")
_KEY_FIELDS = ("labels", "annotations")


@dataclass(frozen=True)
class Write:
    """One request that brings a target to what its handler asked for."""

    change: Patch | Delete
    ref: Ref
    # The version being replaced, as it was read.
    base: Read
    # The change's fields with the engine's additions, and those of them that differ. Both are None for a delete.
    wanted: Json | None = None
    patch: Json | None = None
    # Whether the target cannot be changed in place, so that this deletes it and the next write creates it.
    remakes: bool = False
    # Whether only our own records change. The target is not stale for lack of such a write.
    bookkeeping: bool = False

    @property
    def body(self) -> Json | None:
        """A merge patch, or the whole of a new object. None deletes."""
        return None if self.remakes else self.patch

    @property
    def size(self) -> int:
        """Of the data that it sends."""
        return data_size(self.ref.kind, self.body or {})

    @property
    def result(self) -> Json | None:
        """The object as it will be in the end."""
        before = self.base.object.body if self.base.object else {}
        return None if self.patch is None else patched(before, self.patch)


def write_for(handler: Handler, change: Patch | Delete, base: Read, declared_by: Ref) -> Write | None:
    """None if the target needs none."""
    ref, target = base.key, base.object
    assert isinstance(ref, Ref)
    if isinstance(change, Delete):
        return Write(change, ref, base) if target and not target.terminating else None
    wanted = _wanted(handler, change, ref, target, declared_by)
    if target is None:
        return (
            _fitting(Write(change, ref, base, wanted, patched({}, wanted)))
            if isinstance(change, Own)
            else None
        )
    if not (patch := difference(change, target, wanted)):
        return None
    write = _fitting(Write(change, ref, base, wanted, patch, bookkeeping=_is_bookkeeping(handler, patch)))
    if not isinstance(change, Own) or change.disruption or not _fixed_for_life(target, patch):
        return write
    if target.terminating:
        raise Waiting(Reason.TERMINATING, "it is made again once its deletion has finished")
    return replace(write, remakes=True)


def difference(change: Patch | Delete, target: KubeObject, wanted: Json) -> Json:
    return merge_patch(target.body, wanted, _CONTENT_FIELDS if is_exclusive(change) else ())


def is_exclusive(change: Patch | Delete) -> bool:
    """Whether it removes the content that others wrote."""
    return (
        SHARED not in change.notes
        if isinstance(change, Own)
        else isinstance(change, Put) and change.exclusive
    )


def _wanted(handler: Handler, change: Patch, ref: Ref, target: KubeObject | None, declared_by: Ref) -> Json:
    if not isinstance(change, Put | Own):
        return change.fields
    present = target.body["metadata"] if target else {}
    records = {
        name: {key: None for key in present.get(name) or () if handler.keys.is_record(key)}
        for name in _KEY_FIELDS
    }
    layers: list[Json] = [{"metadata": records}]
    if isinstance(change, Own):
        layers += _marked(handler, change, ref, target, declared_by)
    if handler.keys.key_list and not is_exclusive(change):
        earlier = _earlier_keys(handler, target) if target else ()
        listed = {handler.keys.key_list: ",".join(sorted(data_keys(change.fields)))}
        layers += data_fields(ref.kind, dict.fromkeys(earlier)), {"metadata": {"annotations": listed}}
    wanted: Json = {}
    for layer in (*layers, change.fields):
        wanted = _overlaid(wanted, layer)
    return wanted


def _earlier_keys(handler: Handler, target: KubeObject) -> Iterable[str]:
    mark = own_mark(target, handler.name)
    if mark and SHARED not in mark.notes:
        return target.data
    return filter(None, target.annotations.get(handler.keys.key_list, "").split(","))


def _marked(
    handler: Handler, change: Own, ref: Ref, target: KubeObject | None, declared_by: Ref
) -> list[Json]:
    mark = own_mark(target, handler.name)
    earlier = {name: str(mark.notes.get(name, "")).split(",") if mark else [] for name in _KEY_FIELDS}
    dropped = {name: dict.fromkeys(filter(None, keys)) for name, keys in earlier.items()}
    lists = {name: ",".join(keys) for name, keys in change.chosen.items()}
    metadata = mark_metadata(handler.name, ref, declared_by, {**change.notes, **lists})
    if len(metadata["annotations"][marks.OWNER]) > MAX_MARK_LENGTH:
        raise Refusal(
            declared_by,
            Reason.TOO_LARGE,
            f"it asks for more labels and annotations than {marks.OWNER} can list",
        )
    return [{"metadata": each} for each in (dropped, dict(change.chosen), metadata)]


def _overlaid(below: Json, above: Json) -> Json:
    """Unlike applying a merge patch, this keeps each None."""
    both = (key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict))
    return below | above | {key: _overlaid(below[key], above[key]) for key in both}


def data_keys(fields: Json) -> set[str]:
    return {key for name in DATA_FIELDS for key, value in fields.get(name, {}).items() if value is not None}


def _is_bookkeeping(handler: Handler, patch: Json) -> bool:
    harmless = (marks.MANAGED, marks.OWNER, *handler.keys.shared)
    return patch.keys() == {"metadata"} and all(
        name in _KEY_FIELDS and all(key in harmless or handler.keys.is_record(key) for key in keys)
        for name, keys in patch["metadata"].items()
    )


def _fixed_for_life(target: KubeObject, patch: Json) -> bool:
    return "type" in patch or bool(target.at("immutable") and patch.keys() & DATA_FIELDS)


def _fitting(write: Write) -> Write:
    ref = write.ref
    if ref.kind in DATA_KINDS and (size := data_size(ref.kind, write.result or {})) > MAX_DATA_BYTES:
        raise Refusal(
            ref, Reason.TOO_LARGE, f"the result would be {size:,} bytes, and {MAX_DATA_BYTES:,} fit"
        )
    return write
