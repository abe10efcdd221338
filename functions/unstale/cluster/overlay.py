"""A cluster that keeps its writes to itself, and shows them on top of what the real one holds. It sends only GET."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache

from msgspec.structs import replace

from unstale.cluster.client import Cluster, Page, Query
from unstale.formats.documents import patched
from unstale.formats.selectors import parse_selector
from unstale.formats.values import format_time
from unstale.model.errors import Conflict, Denied
from unstale.model.kinds import DATA_KINDS, Kind
from unstale.model.marks import FIELD_MANAGER
from unstale.model.objects import DATA_FIELDS, Json, KubeObject, dig
from unstale.model.refs import Ref

# Once the same has been asked about this many namespaces, or values of a label, one list answers for the rest.
ASKED_FOR_A_LIST = 10
_ONE_LABEL = re.compile(r"([\w./-]+)=[\w.-]+")
_selector = cache(parse_selector)


class Underlay:
    """The real cluster for one command. Each thing is read once, so all overlays on it start from the same state."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.objects: dict[Ref, KubeObject | None] = {}
        # What each list gave, by scope.
        self._lists: dict[Query, dict[str, list[Ref]]] = {}
        self._asked = Counter[Query]()

    def get(self, ref: Ref, metadata_only: bool = False) -> KubeObject | None:
        if not self._knows(ref, metadata_only):
            namesakes = f"metadata.name={ref.name}" if ref.namespace else ""
            wide = Query(ref.kind, fields=namesakes, metadata_only=metadata_only)
            if not self._widens(wide):
                self.objects[ref] = self.cluster.get(ref, metadata_only=metadata_only)
            elif not self._knows(ref, metadata_only):
                self.objects[ref] = None
        return self.objects[ref]

    def refs(self, query: Query) -> list[Ref]:
        if query not in self._lists:
            scope, wide = _scope_of(query)
            if scope and self._widens(wide):
                return self._lists[wide].get(scope, [])
            self._read(query)
        return self._lists[query].get("", [])

    def _knows(self, ref: Ref, metadata_only: bool) -> bool:
        found = self.objects.get(ref)
        return (found.complete or metadata_only) if found else ref in self.objects

    def _widens(self, wide: Query) -> bool:
        if wide in self._lists:
            return True
        self._asked[wide] += 1
        try:
            if self._asked[wide] == ASKED_FOR_A_LIST:
                self._read(wide)
        except Denied:
            return False
        return wide in self._lists

    def _read(self, query: Query) -> None:
        refs: dict[str, list[Ref]] = defaultdict(list)
        for found in self.cluster.list(query):
            if not self._knows(found.ref, query.metadata_only):
                self.objects[found.ref] = found
            for scope in _scopes(found):
                refs[scope].append(found.ref)
        self._lists[query] = refs


class Overlay(Cluster):
    """For one thread. No controller and no admission webhook acts on what is written here."""

    def __init__(self, under: Underlay, now: datetime) -> None:
        super().__init__(under.cluster.api)
        self._discovered = under.cluster._discovered
        self._under = under
        self._now = format_time(now.replace(microsecond=0))
        # None has been deleted.
        self._written: dict[Ref, KubeObject | None] = {}
        self._by_scope: dict[tuple[Kind, str], set[Ref]] = defaultdict(set)
        self._writes = Counter[Ref]()

    def put(self, ref: Ref, body: Json | None, manager: str = FIELD_MANAGER) -> KubeObject | None:
        """Replaces, creates or deletes the object. Raises Denied if the API server never allows that change."""
        before, stored = self.get(ref), None
        if before and body and (field := _fixed_field(before, body)):
            raise Denied(f"the API server would refuse it, since its {field} is immutable")
        self._writes[ref] += 1
        if body is not None:
            old = before.body if before else {"metadata": {}}
            own = {
                "name": ref.name,
                "uid": before.uid if before else f"new {ref} {self._writes[ref]}",
                "creationTimestamp": before.seniority[0] if before else self._now,
                "resourceVersion": f"planned-{self._writes[ref]}",
                "generation": old["metadata"].get("generation", 0) + (old.get("spec") != body.get("spec")),
            } | ({"namespace": ref.namespace} if ref.namespace else {})
            if ref.kind in DATA_KINDS and (fields := _written_data(old, body)):
                entry = {"manager": manager, "operation": "Update", "time": self._now, "fieldsV1": fields}
                own["managedFields"] = [*old["metadata"].get("managedFields", ()), entry]
            stored = KubeObject(ref, body | {"metadata": body.get("metadata", {}) | own})
            for scope in _scopes(stored):
                self._by_scope[ref.kind, scope].add(ref)
        self._written[ref] = stored
        return stored

    def get(self, ref: Ref, *, metadata_only: bool = False) -> KubeObject | None:
        found = self._written[ref] if ref in self._written else self._under.get(ref, metadata_only)
        return found.without_content if found and metadata_only else found

    def pages(self, query: Query, token: str = "") -> Iterator[Page]:
        written = map(self._written.get, self._by_scope.get((query.kind, _scope_of(query)[0]), ()))
        real = (self._under.objects[ref] for ref in self._under.refs(query) if ref not in self._written)
        items = [*filter(None, real), *(each for each in written if each and _selects(query, each))]
        items.sort(key=lambda each: each.ref.path)
        yield Page([each.without_content if query.metadata_only else each for each in items], "", False)

    def create(self, ref: Ref, fields: Json, *, whole_answer: bool = False) -> KubeObject:
        if self.get(ref):
            raise Conflict(f"{ref} exists", 409)
        stored = self.put(ref, fields | {"apiVersion": ref.kind.api_version, "kind": ref.kind.name})
        assert stored is not None
        return stored.without_content

    def patch_unguarded(
        self, ref: Ref, patch: Json, subresource: str = "", *, whole_answer: bool = False
    ) -> KubeObject | None:
        if (found := self.get(ref)) is None:
            return None
        if patch.get("metadata", {}).get("resourceVersion", found.version) != found.version:
            raise Conflict(f"{ref} has changed", 409)
        stored = self.put(ref, patched(found.body, patch))
        return stored and stored.without_content

    def delete(self, seen: KubeObject) -> None:
        self.put(seen.ref, None)

    def accepts_token(self, token: str) -> bool:
        raise Denied("a review of a token takes a POST")


def _scopes(found: KubeObject) -> set[str]:
    """The groups that it is looked up in: the whole cluster, its namespace, and each of its labels."""
    return {"", found.ref.namespace, *map("=".join, found.labels.items())}


def _scope_of(query: Query) -> tuple[str, Query]:
    """A group that holds all its answers, and the query that gives all groups of that sort."""
    if not query.namespace and (label := _ONE_LABEL.fullmatch(query.labels)):
        return query.labels, replace(query, labels=label[1])
    return query.namespace, replace(query, namespace="")


def _written_data(before: Json, after: Json) -> Json:
    """As managed fields, by which the engine dates a change."""
    written: Json = {
        f"f:{name}": {
            f"f:{key}": {}
            for key, value in (after.get(name) or {}).items()
            if value != dig(before, name, key)
        }
        for name in DATA_FIELDS
    }
    return {name: keys for name, keys in written.items() if keys}


def _fixed_field(before: KubeObject, after: Json) -> str | None:
    fields = ("type", *((*DATA_FIELDS, "immutable") if before.at("immutable") else ()))
    changed = (name for name in fields if (before.at(name) or None) != (after.get(name) or None))
    return next(changed, None) if before.ref.kind in DATA_KINDS else None


def _selects(query: Query, found: KubeObject) -> bool:
    for term in filter(None, query.fields.split(",")):
        path, _, value = term.partition("=")
        if (found.at(*path.rstrip("!").split(".")) == value) == path.endswith("!"):
            return False
    return not query.labels or _selector(query.labels).matches(found.labels)
