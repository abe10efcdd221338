"""What a target's managed fields tell about who wrote what."""

from collections.abc import Iterator

from unstale.contract.plans import Patch
from unstale.engine.writes import Write, data_keys
from unstale.formats.words import some
from unstale.model.marks import FIELD_MANAGER
from unstale.model.objects import DATA_FIELDS, Json, KubeObject, dig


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
