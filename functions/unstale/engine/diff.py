"""The difference between an object and what it should be, as a JSON merge patch."""

from collections.abc import Collection
from typing import Any

from unstale.model.kinds import SECRET, Kind
from unstale.model.objects import DATA_FIELDS, Json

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


def patched(actual: Any, patch: Json) -> Json:
    result = dict(actual) if isinstance(actual, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = patched(result.get(key), value) if isinstance(value, dict) else value
    return result


def data_size(kind: Kind, body: Json) -> int:
    """The size of a ConfigMap's or Secret's content, as the API server counts it."""
    text, encoded = ({}, body.get("data")) if kind == SECRET else (body.get("data"), body.get("binaryData"))
    text_bytes = sum(
        len(value) if value.isascii() else len(value.encode()) for value in (text or {}).values() if value
    )
    return text_bytes + sum(len((value or "").rstrip("=")) * 3 // 4 for value in (encoded or {}).values())
