"""The reads of one request: each made once, and dated so that the engine knows what it must confirm."""

import dataclasses
import itertools
import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from msgspec.structs import replace

from unstale.cluster.client import Cluster, Query
from unstale.engine.concurrency import WorkerPool
from unstale.model import budget
from unstale.model.errors import ClusterError, Oversized
from unstale.model.kinds import CONFIG_MAP, DATA_KINDS, NAMESPACE
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

T = TypeVar("T")
R = TypeVar("R")
Key = Ref | Query

# From this many on, one list of Namespaces by name is cheaper than a request for each.
NAMESPACES_FOR_A_LIST = 5
# The same for the inputs in one namespace. Their list cannot select by name, so it has to save more.
INPUTS_FOR_A_LIST = 64


@dataclass(eq=False)
class Read:
    """The answer to one get or list. It has `moved` once it is known, or feared, to be out of date."""

    key: Key
    # An absent object is an empty tuple.
    objects: tuple[KubeObject, ...]
    # Ticks of the request's own counter: the cluster held these objects at some point between the two.
    started: int
    finished: int
    moved: bool = False
    used: bool = True
    _indexes: dict[object, dict[Hashable, list[KubeObject]]] = field(default_factory=dict, init=False)

    def where(self, key: Callable[[KubeObject], Hashable], value: Hashable) -> Sequence[KubeObject]:
        if key not in self._indexes:
            index: dict[Hashable, list[KubeObject]] = {}
            for found in self.objects:
                shown = found.without_content if found.ref.kind in DATA_KINDS else found
                index.setdefault(key(shown), []).append(found)
            self._indexes[key] = index
        return self._indexes[key].get(value, ())

    @cached_property
    def size(self) -> int:
        return sum(each.size for each in self.objects)

    @property
    def object(self) -> KubeObject | None:
        return self.objects[0] if self.objects else None


class Reads:
    """Shares each read among the targets of one request, and reads again to confirm. Thread-safe."""

    def __init__(self, cluster: Cluster, pool: WorkerPool) -> None:
        self.cluster = cluster
        self.pool = pool
        # With Roles alone, a Namespace can be read by name but not listed.
        self.may_list_namespaces = False
        # A command on a user's machine has no limit on its memory to keep to.
        self.is_bounded = True
        # The lock guards all below. A read that is under way or has failed stays too, or each target would wait for it.
        self._lock = threading.Lock()
        self._memo: dict[tuple[Key, bool], Read | Future[Read]] = {}
        self._asked_in = Counter[str]()
        self._forgotten: set[Key] = set()
        self._ticks = self._largest = self.spent = 0

    def tick(self) -> int:
        with self._lock:
            self._ticks += 1
            return self._ticks

    def spend(self, size: int) -> None:
        """Counts bytes that the request now holds against its budget."""
        with self._lock:
            self.spent += size

    def read(self, key: Key, *, content: bool) -> Read:
        # Most reads are known, and looking one up is a single atomic step.
        known = (
            self._memo.get((key, True)) or self._memo.get((key, content)) or self._first_read(key, content)
        )
        read = known if isinstance(known, Read) else known.result()
        read.used = True
        return read

    def _first_read(self, key: Key, content: bool) -> Read | Future[Read]:
        mine: Future[Read] = Future()
        with self._lock:
            known = self._memo.get((key, True)) or self._memo.setdefault((key, content), mine)
        if known is mine:
            self._begin(key, content, mine)
            if content and isinstance(key, Ref) and key.kind == CONFIG_MAP:
                self._load_config_maps(key.namespace)
        return known

    def holds(self, key: Key) -> bool:
        return (key, True) in self._memo

    def seed(self, listed: KubeObject) -> None:
        """Takes in an object from a list. When that list began is not known, so it counts as long ago."""
        self._store(Read(listed.ref, (listed,), 0, self.tick()), listed.complete)

    def within_budget(self, work: Callable[[T], R], items: Sequence[T], seconds: float = math.inf) -> list[R]:
        """Works on the items from the first on, until that has cost the budget or the time. It does at least one."""
        limit, until = self.spent + budget.BYTES, time.monotonic() + seconds
        results: dict[int, R] = {}
        turns = itertools.count()

        def take(_: object) -> None:
            if not results or (self.spent < limit and time.monotonic() < until):
                turn = next(turns)
                results[turn] = work(items[turn])

        self.pool.each(take, items, at_once=budget.at_once(self._largest))
        return [results[turn] for turn in range(len(results))]

    def peek(self, ref: Ref) -> KubeObject | None:
        return next((read.object for read in self._live(ref)), None)

    def load_namespaces(self, refs: Iterable[Ref]) -> None:
        """Reads many Namespaces in one request. A few are left to be read when they are needed."""
        unread = [ref for ref in refs if not self._live(ref)]
        if self._worth_a_list(unread):
            self._refresh_together(unread)

    def refresh(self, keys: Iterable[Key]) -> None:
        """Reads the metadata again. An earlier read is then either confirmed as of now, or marked as moved."""
        distinct = self._refresh_inputs(dict.fromkeys(keys))
        namespaces = [key for key in distinct if isinstance(key, Ref) and key.kind == NAMESPACE]
        groups: list[list[Ref] | Key] = list(distinct)
        if self._worth_a_list(namespaces):
            groups = [
                namespaces,
                *(key for key in distinct if not isinstance(key, Ref) or key.kind != NAMESPACE),
            ]
        self.pool.each(
            lambda group: (
                self._refresh_together(group) if isinstance(group, list) else self._refresh_one(group)
            ),
            groups,
        )

    def forget(self, key: Key) -> None:
        with self._lock:
            self._forgotten.add(key)
            for read in self._live(key):
                read.moved = True
            for content in (True, False):
                self._memo.pop((key, content), None)

    def shed(self, pending: Container[Ref]) -> None:
        """Between batches, if much is held. A list that is in use stays, or each batch would read it again."""
        with self._lock:
            reads = [read for key in {key for key, _ in self._memo} for read in self._live(key)]
        over_budget = sum(read.size for read in reads) > budget.BYTES
        for read in reads:
            if over_budget and not (read.used if isinstance(read.key, Query) else read.key in pending):
                self.forget(read.key)
            read.used = False

    def _load_config_maps(self, namespace: str) -> None:
        """Once many were asked for by name. Not so Secrets, of which only those in use may be read."""
        with self._lock:
            self._asked_in[namespace] += 1
            if self._asked_in[namespace] != INPUTS_FOR_A_LIST:
                return
        for read in self._list_some(Query(CONFIG_MAP, namespace)).values():
            # One that was forgotten may have been written while the list was under way.
            self._store(read, content=True, unless=self._forgotten)

    def _refresh_inputs(self, keys: dict[Key, None]) -> list[Key]:
        """Where one namespace has many. Returns the keys that are left."""
        groups: dict[Query, list[Ref]] = defaultdict(list)
        for ref in (key for key in keys if isinstance(key, Ref) and key.kind in DATA_KINDS):
            groups[Query(ref.kind, ref.namespace, metadata_only=True)].append(ref)
        for query, refs in groups.items():
            listed = self._list_some(query) if len(refs) >= INPUTS_FOR_A_LIST else {}
            for ref in listed.keys() & refs:
                self._compare(listed[ref])
                del keys[ref]
        return [*keys]

    def _list_some(self, query: Query) -> dict[Ref, Read]:
        """As many as half the budget holds. The rest are read by name, as are all after a failure."""
        started, size, found = self.tick(), 0, []
        with suppress(ClusterError):
            for each in self.cluster.list(query):
                found.append(each)
                if (size := size + each.size) > budget.BYTES // 2:
                    break
        finished = self.tick()
        return {each.ref: Read(each.ref, (each,), started, finished) for each in found}

    def _worth_a_list(self, namespaces: list[Ref]) -> bool:
        return self.may_list_namespaces and len(namespaces) >= NAMESPACES_FOR_A_LIST

    def _begin(self, key: Key, content: bool, future: Future[Read]) -> None:
        try:
            read = self._fetch(key, content)
        except BaseException as error:
            future.set_exception(error)
            raise
        with self._lock:
            self.spent += read.size
            self._largest = max([self._largest, *(each.size for each in read.objects[:1])])
            # If it was forgotten while it was under way, nothing else would ever tell that it has moved.
            read.moved = self._memo.get((key, content)) is not future
            if not read.moved:
                self._memo[key, content] = read
            if not (read.objects or read.moved):
                # What is absent has no content left to read.
                self._memo.setdefault((key, True), read)
            future.set_result(read)

    def _fetch(self, key: Key, content: bool) -> Read:
        started = self.tick()
        if isinstance(key, Query):
            objects = tuple(self._list_all(replace(key, metadata_only=not content)))
        else:
            objects = tuple(filter(None, [self.cluster.get(key, metadata_only=not content)]))
        return Read(key, objects, started, self.tick())

    def _list_all(self, query: Query) -> Iterator[KubeObject]:
        size, most = 0, budget.LIST_BYTES_IN_A_NAMESPACE if query.namespace else budget.LIST_BYTES
        for each in self.cluster.list(query):
            if (size := size + each.size) > most and self.is_bounded:
                where = query.namespace or "the cluster"
                raise Oversized(
                    f"the {query.kind.plural} in {where} are larger than {most >> 20} MiB together"
                )
            yield each

    def _refresh_one(self, key: Key) -> None:
        try:
            self._compare(self._fetch(key, content=False))
        except ClusterError:
            # Whoever needs it reads it again, and so meets the error.
            self.forget(key)

    def _refresh_together(self, namespaces: list[Ref]) -> None:
        names = ",".join(ref.name for ref in namespaces)
        try:
            listed = self._fetch(Query(NAMESPACE, labels=f"kubernetes.io/metadata.name in ({names})"), False)
        except ClusterError:
            self.pool.each(self._refresh_one, namespaces)
            return
        found = {each.ref: (each,) for each in listed.objects}
        for ref in namespaces:
            self._compare(dataclasses.replace(listed, key=ref, objects=found.get(ref, ())))

    def _compare(self, fresh: Read) -> None:
        earlier = self._live(fresh.key)
        if earlier and all(_versions(read) == _versions(fresh) for read in earlier):
            for read in earlier:
                read.started = fresh.started
        else:
            self.forget(fresh.key)
            self._store(fresh, content=False)

    def _store(self, read: Read, content: bool, unless: Container[Key] = ()) -> None:
        with self._lock:
            if read.key not in unless and self._memo.setdefault((read.key, content), read) is read:
                self.spent += read.size

    def _live(self, key: Key) -> list[Read]:
        both = self._memo.get((key, True)), self._memo.get((key, False))
        return [each for each in both if isinstance(each, Read)]


def _versions(read: Read) -> list[tuple[str, str]]:
    return [(each.uid, each.version) for each in read.objects]
