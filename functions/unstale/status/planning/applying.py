"""What an object would be after its manifest was applied, as far as its managed fields can tell."""

import json
from typing import Any

from unstale.cluster.client import LAST_APPLIED
from unstale.contract.dating import is_deploy_tool
from unstale.model import marks
from unstale.model.kinds import CRON_JOB, NAMESPACE, SECRET, SERVICE, WORKLOAD_KINDS
from unstale.model.objects import Json, KubeObject

# Where no deploy tool has written an object, the manifest replaces what all but these wrote.
_AMENDERS = (marks.FIELD_MANAGER, "kubectl-label", "kubectl-annotate", "kubectl-rollout", "kube-controller")
# The API server fills these in. Managed fields do not tell them from what a manifest once had.
_OF_WORKLOADS = {
    *("progressDeadlineSeconds", "replicas", "revisionHistoryLimit", "strategy", "updateStrategy"),
    *("persistentVolumeClaimRetentionPolicy", "podManagementPolicy", "volumeMode"),
    *("concurrencyPolicy", "failedJobsHistoryLimit", "successfulJobsHistoryLimit"),
    *("dnsPolicy", "restartPolicy", "schedulerName", "serviceAccount", "terminationGracePeriodSeconds"),
    *("imagePullPolicy", "protocol", "terminationMessagePath", "terminationMessagePolicy"),
    *("failureThreshold", "path", "periodSeconds", "scheme", "successThreshold", "timeoutSeconds"),
    *("apiVersion", "defaultMode", "divisor", "expirationSeconds"),
}
_OF_SERVICES = {
    *("clusterIP", "clusterIPs", "internalTrafficPolicy", "ipFamilies", "ipFamilyPolicy", "sessionAffinity"),
    *("externalTrafficPolicy", "nodePort", "protocol", "targetPort", "type"),
}
_DEFAULTED = {**dict.fromkeys((*WORKLOAD_KINDS, CRON_JOB), _OF_WORKLOADS), SERVICE: _OF_SERVICES}


def applied(manifest: KubeObject, live: KubeObject | None) -> Json:
    """What the manifest leaves out goes, unless another writer or the API server put it there."""
    ref, old = manifest.ref, live.body if live else {"metadata": {}}
    entries = old["metadata"].get("managedFields") or []
    if any(map(is_deploy_tool, entries)):
        others = [each for each in entries if not is_deploy_tool(each)]
    else:
        others = [each for each in entries if str(each.get("manager")).startswith(_AMENDERS)]
    own = {"kubernetes.io/metadata.name": ref.name} if ref.kind == NAMESPACE else {}
    annotations = {key: value for key, value in manifest.annotations.items() if key != LAST_APPLIED}
    metadata = {"labels": {**manifest.labels, **own}, "annotations": annotations}
    given = manifest.body | {"metadata": metadata, "status": None}
    defaulted = _DEFAULTED.get(ref.kind, set())
    body: Json = _merged(old, given, [each.get("fieldsV1") or {} for each in others], defaulted)
    body["metadata"] = old["metadata"] | {name: body["metadata"][name] for name in metadata}
    kept = {name: old[name] for name in ("status", *(["spec"] if own else [])) if name in old}
    return ({"type": old.get("type", "Opaque")} if ref.kind == SECRET else {}) | body | kept


def _merged(live: Any, given: Any, theirs: list[Json], defaulted: set[str]) -> Any:
    """`theirs` are the other writers' managed fields at this place."""
    if isinstance(given, list) and isinstance(live, list):
        before = {_identity(each, index): each for index, each in enumerate(live)}
        items = [
            _merged(old := before.pop(_identity(each, index), None), each, _of_item(theirs, old), defaulted)
            for index, each in enumerate(given)
        ]
        for each in before.values():
            if any("." in own for own in _of_item(theirs, each)):
                items.insert(live.index(each), each)
        return items
    if not isinstance(given, dict):
        return given
    live, merged = live if isinstance(live, dict) else {}, {}
    for key in live | given:
        inner = [each[f"f:{key}"] for each in theirs if f"f:{key}" in each]
        if given.get(key) is not None:
            merged[key] = _merged(live.get(key), given[key], inner, defaulted)
        elif key in live and (key in defaulted or {} in inner):
            merged[key] = live[key]
        elif inner and isinstance(live.get(key), dict | list):
            merged[key] = _merged(live[key], type(live[key])(), inner, defaulted)
    return merged


def _identity(item: Any, index: int) -> str:
    return str(item.get("mountPath") or item.get("name") or index if isinstance(item, dict) else index)


def _of_item(theirs: list[Json], item: Any) -> list[Json]:
    """Managed fields name an item of a list by its keys, as in `k:{"name":"main"}`."""
    named = (each for fields in theirs for each in fields.items() if each[0].startswith("k:"))
    return [
        own for key, own in named if isinstance(item, dict) and json.loads(key[2:]).items() <= item.items()
    ]
