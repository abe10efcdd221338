"""An object as the API server returned it."""

import base64
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, SECRET, Kind
from unstale.model.marks import FIELD_MANAGER
from unstale.model.refs import Ref

T = TypeVar("T")
Json = dict[str, Any]
DATA_FIELDS = ("data", "binaryData")
# A ClusterTrustBundle reads as data with this one key.
TRUST_BUNDLE_KEY = "trustBundle"
TOKEN_TYPE = "kubernetes.io/service-account-token"


@dataclass(eq=False)
class KubeObject:
    """Neither it nor its body is ever changed."""

    ref: Ref
    body: Json = field(repr=False)
    # False when only the metadata was asked for.
    complete: bool = True
    # Roughly the bytes that it took on the wire, for bounding memory.
    size: int = 0

    def __post_init__(self) -> None:
        self.labels: Mapping[str, str] = self.at("metadata", "labels") or {}
        self.annotations: Mapping[str, str] = self.at("metadata", "annotations") or {}
        self._results: dict[Hashable, Any] = {}
        self._asking: dict[Hashable, threading.Lock] = {}

    def once(self, question: Hashable, answer: Callable[[], T]) -> T:
        """For what many targets ask of one object. The answer lasts as long as this read of it, and no longer."""
        if question not in self._results:
            # Threads that ask together wait for the first, since an answer may be slow or large.
            with self._asking.setdefault(question, threading.Lock()):
                if question not in self._results:
                    self._results[question] = answer()
            self._asking.pop(question, None)
        result: T = self._results[question]
        return result

    def at(self, *path: str) -> Any:
        """The value under these keys, or None if any of them is absent."""
        value: Any = self.body
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def condition(self, name: str) -> Json:
        """The entry of that type among the status's conditions; empty if there is none."""
        entries = self.at("status", "conditions")
        return (
            next((each for each in entries if dig(each, "type") == name), {})
            if isinstance(entries, list)
            else {}
        )

    @property
    def version(self) -> str:
        return str(self.body["metadata"]["resourceVersion"])

    @property
    def uid(self) -> str:
        return str(self.body["metadata"]["uid"])

    @property
    def terminating(self) -> bool:
        return "deletionTimestamp" in self.body["metadata"]

    @property
    def seniority(self) -> tuple[str, Ref]:
        """Sorts the older object first, with a stable order inside one second."""
        return self.body["metadata"].get("creationTimestamp") or "", self.ref

    @property
    def writes(self) -> list[Json]:
        """The managed-fields entries, other than those for the status."""
        entries = self.body["metadata"].get("managedFields") or []
        return [entry for entry in entries if entry.get("subresource") != "status"]

    @property
    def last_written(self) -> str:
        """RFC 3339 time of the last write, to the second. A write that only removes fields leaves no trace."""
        return str(max([self.seniority[0], *(entry.get("time") or "" for entry in self.writes)]))

    @property
    def our_last_write(self) -> str:
        """Its time, or nothing if the managed fields show none."""
        ours = (entry for entry in self.writes if entry.get("manager") == FIELD_MANAGER)
        return max((entry.get("time") or "" for entry in ours), default="")

    @property
    def last_written_by_us(self) -> bool:
        """False also if another writer wrote within the same second."""
        newest = {entry.get("manager") for entry in self.writes if entry.get("time") == self.last_written}
        return newest == {FIELD_MANAGER}

    @property
    def without_content(self) -> "KubeObject":
        if not self.complete:
            return self
        return self.once("metadata", lambda: KubeObject(self.ref, {"metadata": self.body["metadata"]}, False))

    @cached_property
    def data(self) -> Mapping[str, bytes]:
        """The decoded content of a ConfigMap (text and binary), a Secret or a ClusterTrustBundle."""
        assert self.complete, "only metadata was read"
        return Data(self.ref.kind, self.body)


def dig(value: Any, *path: str) -> Any:
    """What lies under these keys, or None if the way there is not made of maps."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


class Data(Mapping[str, bytes]):
    """Decodes a value each time that it is asked for. Kept, it would have every object in memory twice."""

    def __init__(self, kind: Kind, body: Mapping[str, Any]) -> None:
        text, binary = body.get("data"), body.get("binaryData")
        if kind == SECRET:
            text, binary = None, text
        elif kind == CLUSTER_TRUST_BUNDLE:
            text, binary = {TRUST_BUNDLE_KEY: dig(body, "spec", TRUST_BUNDLE_KEY)}, None
        self._base64: Mapping[str, str | None] = binary or {}
        self._values = {key: value for key, value in (text or {}).items() if value is not None}
        self._values |= {key: value or "" for key, value in self._base64.items()}

    def __getitem__(self, key: str) -> bytes:
        value: str = self._values[key]
        return base64.b64decode(value) if key in self._base64 else value.encode()

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
