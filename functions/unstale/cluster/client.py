"""Fresh reads and guarded writes. Nothing is remembered except, briefly, which kinds are served."""

import time
from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus
from urllib.parse import quote

from msgspec import Struct

from unstale.cluster.api import JSON, Api, error_for
from unstale.cluster.connection import Connection
from unstale.model import budget
from unstale.model.errors import Conflict, Denied, Expired, GroupDown, Oversized, Unavailable
from unstale.model.kinds import DATA_KINDS, POD, SECRET, Kind
from unstale.model.marks import FIELD_MANAGER
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.refs import Ref, check_namespace

DISCOVERY_SECONDS = 10.0
# Parsed, an object takes several times its size on the wire, and a scan holds two pages.
MAX_PAGE_ITEMS = 256
# Before sizes are known: at most 6 MB, even if every ConfigMap or Secret is as large as can be.
FIRST_DATA_PAGE_ITEMS = 4
# `kubectl apply` keeps a copy of up to 256 kB of the content in the metadata.
FIRST_METADATA_PAGE_ITEMS = 64
_METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_MERGE_PATCH = "application/merge-patch+json"
_STRATEGIC_PATCH = "application/strategic-merge-patch+json"
_APPLY = "application/apply-patch+yaml"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Query(Struct, frozen=True):
    """Which objects to list. An empty namespace means all of them."""

    kind: Kind
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    metadata_only: bool = False

    @property
    def selectors(self) -> dict[str, str]:
        both = {"labelSelector": self.labels, "fieldSelector": self.fields}
        return {name: value for name, value in both.items() if value}


class Page(Struct, frozen=True):
    items: list[KubeObject]
    # The version of the collection, from which a watch can start.
    version: str
    more: bool
    # Asks for this page again. Empty for the first.
    token: str = ""


class WatchEvent(Struct, frozen=True):
    # ADDED, MODIFIED, DELETED, or BOOKMARK, which has no object.
    type: str
    version: str
    object: KubeObject | None


class Cluster:
    def __init__(self, api: Api, manager: str = FIELD_MANAGER) -> None:
        self.api = api
        self._as_writer = {"fieldManager": manager}
        self._discovered: dict[str, tuple[float, dict[str, Json]]] = {}
        # When each aggregated group was last seen to be down, so that not every request waits for it.
        self._down_at: dict[str, float] = {}

    @classmethod
    def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> "Cluster":
        return cls(Api(Connection(kubeconfig, context)))

    def serves(self, kind: Kind) -> bool:
        return self._serves_exactly(self._as_served(kind))

    def _as_served(self, kind: Kind) -> Kind:
        """In the newest of its versions that the cluster has."""
        if not kind.older_versions:
            return kind
        versions = (replace(kind, version=each) for each in (kind.version, *kind.older_versions))
        return next(filter(self._serves_exactly, versions), kind)

    def _path(self, ref: Ref) -> str:
        return f"{collection_path(self._as_served(ref.kind), ref.namespace)}/{quote(ref.name, ':')}"

    def _serves_exactly(self, kind: Kind) -> bool:
        if not kind.optional:
            return True
        path = f"/apis/{kind.api_version}"
        return kind.api_version in self._discover("/apis") and kind.plural in self._discover(path)

    def find_kind(self, group: str, name: str, version: str = "") -> Kind | None:
        """Any served kind, by its name or plural in any letter case. By default in the preferred version."""
        for api_version in self._discover("/apis") if group else ["v1"]:
            served_group, _, served_version = api_version.rpartition("/")
            if served_group != group or version not in ("", served_version):
                continue
            for plural, each in self._discover(f"/apis/{api_version}" if group else "/api/v1").items():
                if "/" not in plural and name.lower() in (plural, each["kind"].lower()):
                    return Kind(group, each["kind"], served_version, plural, each["namespaced"])
        return None

    def accepts_new(self, kind: Kind) -> bool:
        """Asked afresh. False from the moment that its CRD is being deleted, before any object of the kind goes."""
        path = f"/apis/{kind.api_version}"
        self._discovered.pop(path, None)
        return "create" in self._discover(path).get(kind.plural, {}).get("verbs", ())

    def forget_discovery(self) -> None:
        self._discovered, self._down_at = {}, {}

    def expect(self, kind: Kind) -> None:
        """An event about a kind that was absent a moment ago means that it has just been installed."""
        paths = (f"/apis/{kind.group}/{each}" for each in (kind.version, *kind.older_versions))
        if kind.optional and not any(kind.plural in self._discovered.get(path, (0, ""))[1] for path in paths):
            self.forget_discovery()

    def _discover(self, path: str) -> dict[str, Json]:
        """The API versions under this path, each group's preferred one first, or else its resources."""
        asked_at, names = self._discovered.get(path, (-DISCOVERY_SECONDS, {}))
        if (now := time.monotonic()) - asked_at >= DISCOVERY_SECONDS:
            try:
                body = self._ask_discovery(path, now)
            except Denied as error:
                # Everyone may ask this, except while an API server that is starting has not loaded its roles.
                raise Unavailable(str(error), error.status) from None
            versions = (each for group in body.get("groups", ()) for each in group["versions"])
            names = {each["groupVersion"]: each for each in versions}
            names |= {each["name"]: each for each in body.get("resources") or ()}
            self._discovered[path] = now, names
        return names

    def _ask_discovery(self, path: str, now: float) -> Json:
        if now - self._down_at.get(path, -DISCOVERY_SECONDS) >= DISCOVERY_SECONDS:
            try:
                return self.api.request("GET", path, expect=(404,)).body
            except Unavailable as error:
                if error.status != HTTPStatus.SERVICE_UNAVAILABLE or not path.startswith("/apis/"):
                    raise
            # This raises if it is the API server itself that is in trouble.
            self.api.request("GET", "/apis")
            self._down_at[path] = time.monotonic()
        message = f"the aggregated API {path.removeprefix('/apis/')} is down"
        raise GroupDown(message, HTTPStatus.SERVICE_UNAVAILABLE)

    def get(self, ref: Ref, *, metadata_only: bool = False) -> KubeObject | None:
        """None means that the object is absent. A read that fails raises."""
        accept = _METADATA if metadata_only else JSON
        answer = self.api.request("GET", self._path(ref), accept=accept, expect=(404,))
        return None if answer.code == 404 else _wrap(ref.kind, answer.body, not metadata_only, answer.size)

    def accepts_token(self, token: str) -> bool:
        """Whether the API server would let this bearer token in. A review stores nothing."""
        body = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
        answer = self.api.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", body=body)
        return dig(answer.body, "status", "authenticated") is True

    def pages(self, query: Query, token: str = "") -> Iterator[Page]:
        """Pages of a bounded size in bytes. An object may come twice if a page expired on the way."""
        limit = MAX_PAGE_ITEMS
        if query.kind in DATA_KINDS:
            limit = FIRST_METADATA_PAGE_ITEMS if query.metadata_only else FIRST_DATA_PAGE_ITEMS
        accept = _METADATA_LIST if query.metadata_only else JSON
        path = collection_path(self._as_served(query.kind), query.namespace)
        while True:
            paging = {"limit": str(limit), "continue": token} if token else {"limit": str(limit)}
            try:
                parameters = query.selectors | paging
                answer = self.api.request("GET", path, parameters, accept=accept, expect=(404, 410))
            except Oversized:
                if limit == 1:
                    raise
                limit = max(1, limit // 8)
                continue
            if answer.code == 404:
                return
            # The answer to an expired page carries a token that goes on from the same place, in newer data.
            token = dig(answer.body, "metadata", "continue") or ""
            if answer.code == 410:
                if not token:
                    raise Expired("a list expired before its last page", 410)
                continue
            items = answer.body.get("items") or []
            size = answer.size // max(len(items), 1)
            objects = [_wrap(query.kind, item, not query.metadata_only, size) for item in items]
            version = answer.body["metadata"].get("resourceVersion", "")
            yield Page(objects, version, bool(token), paging.get("continue", ""))
            if not token:
                return
            limit = max(1, min(MAX_PAGE_ITEMS, budget.BYTES // 2 // size))

    def list(self, query: Query) -> Iterator[KubeObject]:
        return (item for page in self.pages(query) for item in page.items)

    def watch(self, query: Query, version: str, seconds: int) -> Iterator[WatchEvent]:
        """Each change after `version`, until the API server ends the watch."""
        options = {"resourceVersion": version, "timeoutSeconds": str(seconds), "allowWatchBookmarks": "true"}
        path = collection_path(self._as_served(query.kind), query.namespace)
        accept = _METADATA if query.metadata_only else JSON
        parameters = {"watch": "true", **query.selectors, **options}
        for event in self.api.stream(path, parameters, accept, seconds + 15):
            body = event["object"]
            if event["type"] == "ERROR":
                raise error_for(body.get("code", 500), body, 0, query.kind == SECRET)
            is_bookmark = event["type"] == "BOOKMARK"
            changed = None if is_bookmark else _wrap(query.kind, body, not query.metadata_only, 0)
            yield WatchEvent(event["type"], body["metadata"]["resourceVersion"], changed)

    def create(self, ref: Ref, fields: Json, *, whole_answer: bool = False) -> KubeObject:
        """Raises Conflict if the object exists. Like a patch, it returns metadata only, unless asked for all."""
        metadata = {**fields.get("metadata", {}), "name": ref.name}
        body = {**fields, "apiVersion": ref.kind.api_version, "kind": ref.kind.name, "metadata": metadata}
        path, accept = collection_path(ref.kind, ref.namespace), JSON if whole_answer else _METADATA
        answer = self.api.request("POST", path, self._as_writer, body, accept=accept)
        return _wrap(ref.kind, answer.body, whole_answer, answer.size)

    def patch(
        self, seen: KubeObject, patch: Json, subresource: str = "", *, whole_answer: bool = False
    ) -> KubeObject:
        """A merge patch that holds only if the object is still the version that was seen."""
        body = {**patch, "metadata": {**patch.get("metadata", {}), "resourceVersion": seen.version}}
        written = self.patch_unguarded(seen.ref, body, subresource, whole_answer=whole_answer)
        if written is None:
            raise Conflict(f"{seen.ref} was deleted", 404)
        return written

    def patch_unguarded(
        self, ref: Ref, patch: Json, subresource: str = "", *, whole_answer: bool = False
    ) -> KubeObject | None:
        path = self._path(ref) + (subresource and f"/{subresource}")
        accept = JSON if whole_answer else _METADATA
        # A schema that lacks a field which the policy names would otherwise drop it in silence.
        query = self._as_writer | ({"fieldValidation": "Strict"} if ref.kind.is_foreign else {})
        # The API server applies a strategic patch with less work: about half for a large object.
        form = _STRATEGIC_PATCH if not ref.kind.optional and _is_plain(patch) else _MERGE_PATCH
        answer = self.api.request(
            "PATCH", path, query, patch, content_type=form, accept=accept, expect=(404,)
        )
        return None if answer.code == 404 else _wrap(ref.kind, answer.body, whole_answer, answer.size)

    def apply_metadata(self, seen: KubeObject, metadata: Json, manager: str) -> None:
        """Server-side, so that `manager` owns the keys even if they already hold these values. It creates nothing."""
        kind = seen.ref.kind
        named = {**metadata, "name": seen.ref.name, "uid": seen.uid}
        body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": named}
        query = {"fieldManager": manager, "force": "true"}
        self.api.request("PATCH", self._path(seen.ref), query, body, content_type=_APPLY, accept=_METADATA)

    def delete(self, seen: KubeObject) -> None:
        """Deletes only the very object and version that was seen."""
        body = {"preconditions": {"uid": seen.uid, "resourceVersion": seen.version}}
        if self.api.request("DELETE", self._path(seen.ref), body=body, expect=(404,)).code == 404:
            raise Conflict(f"{seen.ref} was deleted", 404)


def collection_path(kind: Kind, namespace: str = "") -> str:
    root = f"/apis/{kind.api_version}" if kind.group else f"/api/{kind.version}"
    scope = f"/namespaces/{check_namespace(namespace)}" if namespace and kind.namespaced else ""
    return f"{root}{scope}/{kind.plural}"


def object_path(ref: Ref) -> str:
    return f"{collection_path(ref.kind, ref.namespace)}/{quote(ref.name, ':')}"


def _is_plain(patch: Json) -> bool:
    """Whether it means the same as a strategic patch, which would merge lists and obey keys such as `$patch`."""
    return not any(
        key.startswith("$") or isinstance(value, list) or (isinstance(value, dict) and not _is_plain(value))
        for key, value in patch.items()
    )


def _wrap(kind: Kind, body: Json, complete: bool, size: int) -> KubeObject:
    metadata = body["metadata"]
    # This annotation holds a Secret's data inside its metadata, so it stops here.
    (metadata.get("annotations") or {}).pop(LAST_APPLIED, None)
    if kind == POD:
        # They are half of a pod, and tell us nothing.
        metadata.pop("managedFields", None)
    return KubeObject(Ref(kind, metadata.get("namespace", ""), metadata["name"]), body, complete, size)
