"""When the data of a ConfigMap or Secret was last written, by its managed fields.

They date each writer, not each key, so a time here is the latest that the write can have been. A write that only
removes keys leaves no trace.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from unstale.model.objects import Json, KubeObject, dig

_DATA_FIELDS = ("f:data", "f:binaryData", "f:stringData")
# The beginnings of the field managers of Helm, Flux's two controllers, Argo CD and `kubectl apply`.
_DEPLOY_TOOLS = (
    "helm",
    "terraform-provider-helm",
    "kustomize-controller",
    "argocd",
    "kubectl-client-side-apply",
)


@dataclass(frozen=True)
class DataWrite:
    # RFC 3339 in UTC, to the second, so that times sort as text. Empty if it cannot be dated at all.
    time: str
    # Empty if no writer is on record. Then a pod that is older than `time` may still have the data.
    manager: str = ""


def is_deploy_tool(entry: Json) -> bool:
    manager = str(entry.get("manager"))
    return manager.startswith(_DEPLOY_TOOLS) or (manager == "kubectl" and entry.get("operation") == "Apply")


def data_writers(found: KubeObject, key: str | None = None) -> list[Json]:
    """The entries that own data, so that someone who only labels the object does not count."""
    return [entry for entry in found.writes if (key in _keys([entry]) if key else _owns_data(entry))]


def last_data_write(found: KubeObject, key: str | None = None) -> DataWrite:
    """Of one key, or of any."""
    writes = [
        DataWrite(each.get("time") or "", each.get("manager") or "") for each in data_writers(found, key)
    ]
    if _has_untracked_data(found, key):
        # The API server tracks no writer of an object that was created empty, until one applies it.
        writes.append(DataWrite(min((each.get("time") or "" for each in found.writes), default="")))
    if any(not write.time for write in writes):
        return DataWrite("")
    created = DataWrite(found.seniority[0], next((each.get("manager") or "" for each in found.writes), ""))
    return max(writes, key=lambda write: write.time, default=created)


def _has_untracked_data(found: KubeObject, key: str | None) -> bool:
    if not found.complete:
        return not found.writes
    return bool({each for each in found.data if key in (None, each)} - _keys(found.writes))


def _owns_data(entry: Json) -> bool:
    return any(dig(entry, "fieldsV1", name) is not None for name in _DATA_FIELDS)


def _keys(entries: Iterable[Json]) -> set[str]:
    owned = (key for entry in entries for name in _DATA_FIELDS for key in dig(entry, "fieldsV1", name) or ())
    return {key.removeprefix("f:") for key in owned}
