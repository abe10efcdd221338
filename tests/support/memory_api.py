"""As much of the Kubernetes API as the engine uses, in memory. test_api_contract.py holds it to the real one.

A Store never changes: a request gives a reply and the next Store, so an exploration can branch from any moment.
Left out: defaults, validation, admission, finalizers and server-side apply. Managed fields take a list as
one value. Events are not kept.
"""

import threading
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from typing import NamedTuple

import orjson

from unstale.cluster.api import Answer, error_for
from unstale.formats.selectors import parse_selector
from unstale.model.digests import digest
from unstale.model.kinds import DATA_KINDS, DEPLOYMENT, EVENT, KINDS, POD, SECRET, SERVICE
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref, namespace_ref

START = datetime(2026, 1, 1, tzinfo=UTC)
_KINDS = {(kind.api_version, kind.plural): kind for kind in (*KINDS, SERVICE, EVENT, POD)}
_MANAGED_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")
_selector = cache(parse_selector)


class Call(NamedTuple):
    method: str
    path: str
    query: tuple = ()
    body: bytes = b"null"
    metadata_only: bool = False

    @classmethod
    def of(cls, method, path, query, body, accept):
        pairs = tuple(sorted((query or {}).items()))
        return cls(method, path, pairs, orjson.dumps(body), "PartialObjectMetadata" in accept)

    @property
    def place(self):
        """The kind, namespace, name and subresource. The kind is None for discovery."""
        return _place(self.path)

    def sees(self, ref, labels):
        """Whether the reply to this read can depend on such an object."""
        kind, namespace, name, _ = self.place
        query = dict(self.query)
        name = name or query.get("fieldSelector", "").removeprefix("metadata.name=")
        where = kind == ref.kind and namespace in ("", ref.namespace) and name in ("", ref.name)
        return where and ("labelSelector" not in query or _selector(query["labelSelector"]).matches(labels))


class Reply(NamedTuple):
    code: int
    body: bytes = b"{}"

    def answer(self, expect):
        """What `Api.request` makes of it."""
        if self.code >= 300 and self.code not in expect:
            raise error_for(self.code, orjson.loads(self.body), "", about_secret=False)
        return Answer(self.code, orjson.loads(self.body), len(self.body))


@dataclass(frozen=True, eq=False)
class Store:
    # The optional kinds that are served.
    kinds: tuple = ()
    objects: dict = field(default_factory=dict)
    # Versions count for each name, also across deletion, so that writes to different objects commute.
    writes: dict = field(default_factory=dict)
    now: datetime = START
    # The seconds by which the API server's clock is ahead of the engine's.
    drift: int = 0

    @cached_property
    def identity(self):
        return frozenset(self.objects.items()), frozenset(self.writes.items()), self.now, self.drift

    @property
    def time(self):
        return f"{self.now + timedelta(seconds=self.drift):%Y-%m-%dT%H:%M:%SZ}"

    def get(self, ref):
        return _object(ref, self.objects[ref]) if ref in self.objects else None

    def changed_since(self, earlier):
        return [ref for ref, count in self.writes.items() if earlier.writes.get(ref) != count]

    def serve(self, call):
        """The reply, and the Store after it."""
        kind, namespace, name, subresource = call.place
        if kind is None:
            return self._discovery(call.path), self
        if kind == EVENT:
            return _reply(201, {"metadata": {"namespace": namespace, "name": "event"}}), self
        if kind.optional and kind not in self.kinds:
            return Reply(404), self
        body = orjson.loads(call.body)
        if call.method == "POST":
            return self._create(call, Ref(kind, namespace, body["metadata"]["name"]), body)
        if not name:
            return self._list(call), self
        if (found := self.get(Ref(kind, namespace, name))) is None:
            return Reply(404), self
        if call.method == "GET":
            return _reply(200, _shown(call, found.body)), self
        expected = (body or {}).get("preconditions" if call.method == "DELETE" else "metadata", {})
        if expected.get("resourceVersion", found.version) != found.version:
            return Reply(409), self
        if call.method == "PATCH":
            return self._patch(call, found, body if subresource else _without(body, "status"))
        if expected.get("uid", found.uid) != found.uid:
            return Reply(409), self
        return Reply(200), self._next(found.ref, _without(self.objects, found.ref))

    def _discovery(self, path):
        if path == "/apis":
            return _reply(
                200, {"groups": [{"versions": [{"groupVersion": k.api_version}]} for k in self.kinds]}
            )
        kinds = [kind for kind in (SERVICE, *self.kinds) if path.split("/", 2)[2] == kind.api_version]
        served = [
            {"name": kind.plural, "kind": kind.name, "namespaced": kind.namespaced, "verbs": ["create"]}
            for kind in kinds
        ]
        return _reply(200, {"resources": served})

    def _list(self, call):
        query, kind = dict(call.query), call.place[0]
        found = (self.get(ref) for ref in self.objects if ref.kind == kind)
        items = sorted(
            (each for each in found if call.sees(each.ref, each.labels)), key=lambda each: each.ref.path
        )
        items = [each for each in items if each.ref.path > query.get("continue", "")]
        page = items[: int(query.get("limit", len(items)))]
        metadata = {"continue": page[-1].ref.path} if len(page) < len(items) else {}
        return _reply(200, {"metadata": metadata, "items": [_shown(call, each.body) for each in page]})

    def _create(self, call, ref, body):
        if ref.namespace and namespace_ref(ref.namespace) not in self.objects:
            return Reply(404), self
        if ref in self.objects:
            return Reply(409), self
        body["metadata"] |= {
            "uid": digest(str(ref), str(self.writes.get(ref, 0)), length=12),
            "creationTimestamp": self.time,
            **({"namespace": ref.namespace} if ref.namespace else {}),
            **({"generation": 1} if ref.kind.group else {}),
        }
        if not ref.kind.group and ref.kind.name == "Namespace":
            body["metadata"].setdefault("labels", {})["kubernetes.io/metadata.name"] = ref.name
        if ref.kind == SECRET:
            body.setdefault("type", "Opaque")
        return self._save(call, 201, ref, _managed(call, self.time, {}, _trimmed(ref, body)))

    def _patch(self, call, found, patch):
        ref, old = found.ref, found.body
        new = _trimmed(ref, _merged(orjson.loads(self.objects[ref]), patch))
        if new == old:
            return _reply(200, _shown(call, old)), self
        fixed = ["type", *(("data", "binaryData", "immutable") if old.get("immutable") else ())]
        if ref.kind in DATA_KINDS and any(new.get(key) != old.get(key) for key in fixed):
            return Reply(422), self
        annotated = ref.kind == DEPLOYMENT and new["metadata"].get("annotations", {}) != found.annotations
        if ref.kind.group and (annotated or new.get("spec") != old.get("spec")):
            new["metadata"]["generation"] += 1
        is_tracked = "managedFields" in new["metadata"]
        return self._save(call, 200, ref, _managed(call, self.time, old, new) if is_tracked else new)

    def _save(self, call, code, ref, body):
        body["metadata"]["resourceVersion"] = str(self.writes.get(ref, 0) + 1)
        text = orjson.dumps(body, option=orjson.OPT_SORT_KEYS)
        return _reply(code, _shown(call, body)), self._next(ref, {**self.objects, ref: text})

    def _next(self, ref, objects):
        return replace(self, objects=objects, writes={**self.writes, ref: self.writes.get(ref, 0) + 1})


class MemoryApi:
    """Stands in for `Api`, holding the latest Store."""

    def __init__(self, store=None):
        self.store, self._lock = store or Store(), threading.Lock()

    def request(self, method, path, query=None, body=None, *, content_type="", accept="", expect=()):
        return self.reply_to(Call.of(method, path, query, body, accept)).answer(expect)

    def reply_to(self, call):
        with self._lock:
            reply, self.store = self.store.serve(call)
        return reply


@cache
def _place(path):
    root, *parts = path.split("/")[1:]
    split = 1 if root == "api" else 2
    api_version, rest = "/".join(parts[:split]), parts[split:]
    if not rest:
        return None, "", "", ""
    namespace, rest = (rest[1], rest[2:]) if rest[0] == "namespaces" and len(rest) > 2 else ("", rest)
    plural, name, subresource = [*rest, "", ""][:3]
    return _KINDS[api_version, plural], namespace, name, subresource


@cache
def _object(ref, text):
    return KubeObject(ref, orjson.loads(text))


def _reply(code, body):
    return Reply(code, orjson.dumps(body, option=orjson.OPT_SORT_KEYS))


def _shown(call, body):
    return {"metadata": body["metadata"]} if call.metadata_only else body


def _without(mapping, key):
    return {each: value for each, value in mapping.items() if each != key}


def _merged(present, patch):
    """RFC 7386. Not the engine's own function, which is among the things under test."""
    if not isinstance(patch, dict):
        return patch
    present = present if isinstance(present, dict) else {}
    merged = present | {key: _merged(present.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


def _managed(call, time, old, new):
    """The writer takes the fields that it sets or changes. Only taking one moves its time."""
    before, after = dict(_fields(old)), dict(_fields(new))
    taken = {path for path, value in after.items() if path not in before or before[path] != value}
    writer = dict(call.query).get("fieldManager", "client"), call.place[3]
    owners = {
        (entry["manager"], entry.get("subresource", "")): (entry.get("time"), set(_owned(entry["fieldsV1"])))
        for entry in new["metadata"].pop("managedFields", ())
    }
    owners = {name: (since, (paths & after.keys()) - taken) for name, (since, paths) in owners.items()}
    if taken:
        owners[writer] = time, taken | owners.get(writer, (time, set()))[1]
    entries = [
        {"manager": manager, "operation": "Update", "time": since, "fieldsV1": _as_tree(paths)}
        | ({"subresource": subresource} if subresource else {})
        for (manager, subresource), (since, paths) in sorted(owners.items())
        if paths
    ]
    new["metadata"] |= {"managedFields": entries} if entries else {}
    return new


def _fields(value, above=()):
    """Each path with its value. A map is a field too, which whoever made it keeps."""
    for key, each in value.items():
        path = (*above, key)
        if path in (("apiVersion",), ("kind",)) or (above == ("metadata",) and key not in _MANAGED_METADATA):
            continue
        if path != ("metadata",):
            yield path, {} if isinstance(each, dict) else each
        yield from _fields(each, path) if isinstance(each, dict) else ()


def _as_tree(paths):
    tree = {}
    for path in sorted(paths, reverse=True):
        node = tree
        for key in path:
            node = node.setdefault(f"f:{key}", {})
        node |= {".": {}} if node else {}
    return tree


def _owned(tree, above=()):
    for key, inner in tree.items():
        path = above if key == "." else (*above, key.removeprefix("f:"))
        yield from _owned(inner, path) if inner else [path]


def _trimmed(ref, body):
    """An empty map is stored as none."""
    optional = [(body["metadata"], "labels"), (body["metadata"], "annotations")]
    optional += [(body, key) for key in ("data", "binaryData") if ref.kind in DATA_KINDS]
    for holder, key in optional:
        if not holder.get(key):
            holder.pop(key, None)
    return body
