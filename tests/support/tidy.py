"""Removes what a test made, at once, so that the next test's sweep does not meet it."""

from contextlib import contextmanager

from unstale.cluster.client import collection_path
from unstale.local.crds import CRD, USUAL_KINDS
from unstale.local.waiting import wait_for
from unstale.model import kinds
from unstale.model.kinds import NAMESPACE, Kind
from unstale.model.marks import DEFAULT_HOME

_RBAC, _ADMISSION = "rbac.authorization.k8s.io", "admissionregistration.k8s.io"
_METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_MERGE_PATCH = "application/merge-patch+json"
_MADE_BY_KUBERNETES = {(kinds.CONFIG_MAP, "kube-root-ca.crt"), (kinds.SERVICE_ACCOUNT, "default")}

ACCESS = (
    NAMESPACE,
    kinds.SERVICE_ACCOUNT,
    *(Kind(_RBAC, name, "v1", f"{name.lower()}s") for name in ("Role", "RoleBinding")),
    *(Kind(_RBAC, name, "v1", f"{name.lower()}s", False) for name in ("ClusterRole", "ClusterRoleBinding")),
)
# What could refuse a deletion goes first, and an owner goes before what it would make again.
CONTENT = (
    Kind(_ADMISSION, "ValidatingAdmissionPolicyBinding", "v1", "validatingadmissionpolicybindings", False),
    Kind(_ADMISSION, "ValidatingAdmissionPolicy", "v1", "validatingadmissionpolicies", False),
    Kind("", "ResourceQuota", "v1", "resourcequotas"),
    *USUAL_KINDS,
    kinds.DERIVATION,
    kinds.DEPLOYMENT,
    kinds.STATEFUL_SET,
    kinds.DAEMON_SET,
    kinds.REPLICA_SET,
    kinds.CRON_JOB,
    kinds.JOB,
    kinds.POD,
    kinds.SERVICE,
    *kinds.DATA_KINDS,
    kinds.EVENT,
    kinds.FRESHNESS_REPORT,
    CRD,
)


def has_fixed_name(namespace):
    return namespace.startswith(("openshift-", "kube-")) or namespace in ("default", DEFAULT_HOME)


@contextmanager
def tidied(cluster, of=(*CONTENT, *ACCESS)):
    """Removes the objects of these kinds that appear inside the block, and resets the marks on Namespaces."""
    snapshot = _Snapshot(cluster, of)
    try:
        yield
    finally:
        snapshot.restore()


class _Snapshot:
    def __init__(self, cluster, of):
        self._cluster = cluster
        self._request = cluster.api.request
        self._before = {kind: {each["uid"]: each for each in self._list(kind)} for kind in of}

    def restore(self):
        doomed = self._close_namespaces() if NAMESPACE in self._before else set()
        for kind in self._before:
            if kind != NAMESPACE:
                self._remove_new(kind, doomed)
        # The namespace controller would take five seconds and hundreds of requests for each.
        for name in doomed:
            body = {"metadata": {"name": name}, "spec": {"finalizers": []}}
            self._request("PUT", f"{collection_path(NAMESPACE)}/{name}/finalize", body=body, expect=(404,))

    def _list(self, kind):
        answer = self._request("GET", collection_path(kind), accept=_METADATA_LIST, expect=(404,))
        return [item["metadata"] for item in answer.body.get("items") or ()]

    def _close_namespaces(self):
        doomed = set()
        for now in self._list(NAMESPACE):
            path, before = (
                f"{collection_path(NAMESPACE)}/{now['name']}",
                self._before[NAMESPACE].get(now["uid"]),
            )
            if "deletionTimestamp" in now or not (before or has_fixed_name(now["name"])):
                self._request("DELETE", path, expect=(404, 409))
                doomed.add(now["name"])
            elif now != before:
                marks = {
                    part: dict.fromkeys(now.get(part, ())) | (before or {}).get(part, {})
                    for part in ("labels", "annotations")
                }
                self._request("PATCH", path, body={"metadata": marks}, content_type=_MERGE_PATCH)
        return doomed

    def _remove_new(self, kind, doomed):
        emptied = set()
        new = [each for each in self._list(kind) if each["uid"] not in self._before[kind]]
        for each in new:
            namespace = each.get("namespace", "")
            path = f"{collection_path(kind, namespace)}/{each['name']}"
            if each.get("finalizers") and kind != CRD:
                release = {"metadata": {"finalizers": None}}
                self._request("PATCH", path, body=release, content_type=_MERGE_PATCH, expect=(404,))
            if namespace in doomed:
                emptied.add(namespace)
            elif (kind, each["name"]) not in _MADE_BY_KUBERNETES:
                self._request("DELETE", path, expect=(404,))
        for namespace in emptied:
            self._request("DELETE", collection_path(kind, namespace), accept=_METADATA_LIST)
        if kind == CRD and new:
            wait_for(lambda: all(each["uid"] in self._before[CRD] for each in self._list(CRD)), "CRDs to go")
            self._cluster.forget_discovery()
