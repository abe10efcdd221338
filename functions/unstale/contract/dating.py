"""When the data of a ConfigMap or Secret was last written, by its managed fields.

They date each writer, not each key, so a time here is the latest that the write can have been. A write that only
removes keys leaves no trace.
"""

from collections.abc import Iterable

from msgspec import Struct

from unstale.model.objects import Json, KubeObject, dig

_DATA_FIELDS = ("f:data", "f:binaryData", "f:stringData")
# By the beginning of a field manager's name, which may go on with a version or differ from one object to the next.
# kapp is left out: it replaces a workload whole, record and all, so a change that waited for it would be lost.
_DEPLOY_TOOLS = {
    "argocd": "Argo CD",
    "fleetagent": "Fleet",
    "helm-controller": "Flux",
    "kustomize-controller": "Flux",
    "helm": "Helm",
    "kubectl-client-side-apply": "kubectl",
    "pulumi-kubernetes": "Pulumi",
    "Terraform": "Terraform",
    "terraform-provider": "Terraform",
}
GITOPS_TOOLS = ("Argo CD", "Fleet", "Flux")


class DataWrite(Struct, frozen=True):
    # RFC 3339 in UTC, to the second, so that times sort as text. Empty if it cannot be dated at all.
    time: str
    # Empty if no writer is on record. Then a pod that is older than `time` may still have the data.
    manager: str = ""


def deploy_tool(entry: Json) -> str | None:
    """The name of the tool that made this entry of the managed fields, if it is one that applies manifests."""
    manager = str(entry.get("manager"))
    if manager == "kubectl" and entry.get("operation") == "Apply":
        return "kubectl"
    return next((tool for start, tool in _DEPLOY_TOOLS.items() if manager.startswith(start)), None)


def is_deploy_tool(entry: Json) -> bool:
    return deploy_tool(entry) is not None


def data_writers(found: KubeObject, key: str | None = None) -> list[Json]:
    """The entries that own data, so that someone who only labels the object does not count."""
    return [entry for entry in found.writes if (key in _keys([entry]) if key else _owns_data(entry))]


def last_data_write(found: KubeObject, key: str | None = None) -> DataWrite:
    """Of one key, or of any."""
    return found.once(("last write", key), lambda: _last_data_write(found, key))


def _last_data_write(found: KubeObject, key: str | None) -> DataWrite:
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
