"""Plays the user: what kubectl would do, on plain dicts of any served kind."""

from collections.abc import Iterable
from functools import partial

from unstale.cluster.client import Cluster, Query, collection_path, object_path
from unstale.local import samples
from unstale.local.waiting import LocalError, wait_for
from unstale.model.kinds import NAMESPACE, Kind, kind_of
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

_MERGE = "application/merge-patch+json"


class Admin:
    def __init__(self, cluster: Cluster, manager: str = "kubectl") -> None:
        """Another `manager` plays another writer, such as an operator."""
        self.cluster = cluster
        self._api = cluster.api
        self._as_user = {"fieldManager": manager}

    def ref(self, obj: Json) -> Ref:
        kind = self.kind(obj["apiVersion"], obj["kind"])
        namespace = obj["metadata"].get("namespace", "") if kind.namespaced else ""
        return Ref(kind, namespace, obj["metadata"]["name"])

    def kind(self, api_version: str, name: str) -> Kind:
        group, _, version = api_version.rpartition("/")
        if (kind := kind_of(api_version, name)) is None or kind.version != version:
            self.cluster.forget_discovery()
            kind = self.cluster.find_kind(group, name, version)
        if kind is None:
            raise LocalError(f"the cluster does not serve {name} in {api_version}")
        return kind

    def create(self, obj: Json) -> Ref:
        ref = self.ref(obj)
        self._api.request("POST", collection_path(ref.kind, ref.namespace), self._as_user, obj)
        return ref

    def apply(self, obj: Json) -> Ref:
        """Server-side, taking over fields that others own."""
        ref, query = self.ref(obj), self._as_user | {"force": "true"}
        self._api.request("PATCH", object_path(ref), query, obj, content_type="application/apply-patch+yaml")
        return ref

    def ensure_namespace(self, name: str) -> str:
        body = samples.namespace(name)
        self._api.request("POST", collection_path(NAMESPACE), self._as_user, body, expect=(409,))
        return name

    def get(self, ref: Ref) -> KubeObject | None:
        return self.cluster.get(ref)

    def list(self, kind: Kind, namespace: str = "", labels: str = "") -> list[KubeObject]:
        return [*self.cluster.list(Query(kind, namespace, labels))]

    def patch(self, ref: Ref, merge_patch: Json) -> None:
        self._api.request("PATCH", object_path(ref), self._as_user, merge_patch, content_type=_MERGE)

    def set_status(self, ref: Ref, status: Json) -> None:
        """Merges into the status, whether or not the kind keeps it in a subresource."""
        path, body = f"{object_path(ref)}/status", {"status": status}
        answer = self._api.request("PATCH", path, self._as_user, body, content_type=_MERGE, expect=(404,))
        if answer.code == 404:
            self.patch(ref, body)

    def delete(self, ref: Ref) -> None:
        self._api.request("DELETE", object_path(ref), expect=(404,))

    def install_crds(self, docs: Iterable[Json]) -> None:
        """Returns once every kind is served."""
        docs = [*docs]
        for doc in docs:
            self.apply(doc)
        for doc in docs:
            wait_for(partial(self._served, doc["spec"]), f"{doc['metadata']['name']} to be served")
        self.cluster.forget_discovery()

    def _served(self, spec: Json) -> bool:
        self.cluster.forget_discovery()
        if (kind := self.cluster.find_kind(spec["group"], spec["names"]["plural"])) is None:
            return False
        return self._api.request("GET", collection_path(kind), {"limit": "1"}, expect=(404,)).code == 200
