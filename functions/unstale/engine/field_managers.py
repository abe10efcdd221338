"""What a target's managed fields tell about who wrote its data keys."""

from unstale.contract.plans import Patch
from unstale.engine.writes import Write, data_keys
from unstale.formats.words import some
from unstale.model.marks import FIELD_MANAGER
from unstale.model.objects import DATA_FIELDS, Json, KubeObject, dig


def forgotten_keys(target: KubeObject, change: Patch) -> set[str]:
    """The keys that we wrote, and that this change does not mention."""
    return _ours(target) - data_keys(change.fields)


def shared_key(write: Write) -> str | None:
    """Describes the conflict that a manifest will meet, if this write fills a key that it ships empty."""
    target = write.base.object
    if target is None or not write.patch or not (filled := data_keys(write.patch)):
        return None
    for entry in target.writes:
        # Helm 3 does not apply on the server, but Helm 4 will when it takes the release over.
        applies = entry.get("operation") == "Apply" or entry.get("manager") == "helm"
        if applies and (keys := sorted(key for key in filled & _keys_of(entry) if not target.data.get(key))):
            return (
                f"the manifest of {entry.get('manager')} has the empty key {some(keys)}, which Unstale fills. Its next "
                "server-side apply, as in Helm 4, will fail with a conflict or empty the key; remove the key from the "
                "chart or manifest"
            )
    return None


def _ours(target: KubeObject) -> set[str]:
    return {
        key for entry in target.writes if entry.get("manager") == FIELD_MANAGER for key in _keys_of(entry)
    }


def _keys_of(entry: Json) -> set[str]:
    owned = (key for name in DATA_FIELDS for key in dig(entry, "fieldsV1", f"f:{name}") or ())
    return {key[2:] for key in owned if key.startswith("f:")}
