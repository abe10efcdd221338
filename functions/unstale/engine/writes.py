"""Turns a handler's change into a merge patch: adds our mark, and removes what we wrote before and no longer do."""

from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from unstale.contract.handler import Handler
from unstale.contract.ownership import MAX_MARK_LENGTH, mark_metadata, own_mark
from unstale.contract.plans import Delete, Own, Patch, Put, Refusal, Waiting, data_fields
from unstale.engine.reads import Read
from unstale.formats.documents import patched
from unstale.formats.words import some
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS, SECRET, Kind
from unstale.model.marks import FIELD_MANAGER
from unstale.model.objects import DATA_FIELDS, Json, KubeObject, dig
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

MAX_DATA_BYTES = 1 << 20


def merge_patch(actual: Json, wanted: Json, exclusive: Collection[str] = ()) -> Json:
    """Empty if nothing differs. Within the `exclusive` fields, keys that are not wanted are removed."""
    patch: Json = {}
    for field, value in wanted.items():
        # Outside data, a typed client that saves the object adds empty values, which are not worth a write.
        patch |= _differing(actual, {field: value}, field in exclusive, keep_blanks=field not in DATA_FIELDS)
    return patch


def _differing(actual: Json, wanted: Json, exclusive: bool, keep_blanks: bool) -> Json:
    patch: Json = {}
    for key, value in wanted.items():
        present = actual.get(key)
        if not isinstance(value, dict):
            if value != present:
                patch[key] = value
            continue
        inner = present if isinstance(present, dict) else {}
        foreign = [name for name in inner if name not in value and (inner[name] or not keep_blanks)]
        if changes := _differing(inner, value, exclusive, keep_blanks) | dict.fromkeys(
            foreign if exclusive else ()
        ):
            patch[key] = changes
    return patch


def data_size(kind: Kind, body: Json) -> int:
    """The size of a ConfigMap's or Secret's content, as the API server counts it."""
    text, encoded = ({}, body.get("data")) if kind == SECRET else (body.get("data"), body.get("binaryData"))
    text_bytes = sum(
        len(value) if value.isascii() else len(value.encode()) for value in (text or {}).values() if value
    )
    return text_bytes + sum(len((value or "").rstrip("=")) * 3 // 4 for value in (encoded or {}).values())


# The note in our mark that lets other functions write their keys in the object, which is then kept by key.
SHARED = "shared"
_CONTENT_FIELDS = (*DATA_FIELDS, "spec")
_KEY_FIELDS = ("labels", "annotations")


class Write(Struct, frozen=True):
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


def forgotten_keys(target: KubeObject, change: Patch) -> set[str]:
    """The keys that we wrote, and that this change does not mention."""
    return _ours(target) - data_keys(change.fields)


def shared_key(write: Write) -> str | None:
    """Describes the conflict that a manifest will meet, if this write gives one of its fields another value."""
    target = write.base.object
    if target is None or not write.patch:
        return None
    for entry in target.writes:
        # Helm 3 does not apply on the server, but Helm 4 will when it takes the release over.
        applies = entry.get("operation") == "Apply" or entry.get("manager") == "helm"
        owned = entry.get("fieldsV1") or {}
        owned = {"f:data": owned.get("f:stringData")} | owned
        if applies and (fields := sorted(_taken(owned, write.patch))):
            change, usual = write.change, "remove it from the chart or manifest, or give it this value there"
            return (
                f"the manifest of {entry.get('manager')} has {some(fields)}, which Unstale changes "
                f"({change.message}). Its next server-side apply, as in Helm 4, will fail with a conflict or undo "
                f"that; {change.disruption.remedy if change.disruption else usual}"
            )
    return None


def _taken(owned: Json, patch: Json, above: str = "") -> Iterator[str]:
    """A field that is removed, or a list that is owned item by item, gives no conflict."""
    for key, value in patch.items():
        inner = owned.get(f"f:{key}")
        if inner and isinstance(value, dict):
            yield from _taken(inner, value, f"{above}{key}.")
        # A scheduler's name is only ever put back to what the manifest has.
        elif inner == {} and not isinstance(value, dict | None) and key != "schedulerName":
            yield above + key


def _ours(target: KubeObject) -> set[str]:
    return {
        key for entry in target.writes if entry.get("manager") == FIELD_MANAGER for key in _keys_of(entry)
    }


def _keys_of(entry: Json) -> set[str]:
    owned = (key for name in DATA_FIELDS for key in dig(entry, "fieldsV1", f"f:{name}") or ())
    return {key[2:] for key in owned if key.startswith("f:")}
