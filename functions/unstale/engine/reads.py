"""The reads of one request: each made once, and dated so that the engine knows what it must confirm."""

import itertools
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from unstale.cluster.client import Cluster, Query
from unstale.engine.pool import WorkerPool, at_once_for
from unstale.model.errors import ClusterError
from unstale.model.kinds import DATA_KINDS, NAMESPACE
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

T = TypeVar("T")
R = TypeVar("R")
Key = Ref | Query

KEPT_BYTES = 8 << 20
NOTABLE_BYTES = 16 << 10
# From this many on, one list of Namespaces by name is cheaper than a request for each.
NAMESPACES_FOR_A_LIST = 5
SCOUTS, MANY_ITEMS = 4, 16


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
    def large_objects(self) -> dict[int, int]:
        """Their sizes, by identity."""
        return {id(each): each.size for each in self.objects if each.size > NOTABLE_BYTES}

    @property
    def size(self) -> int:
        return sum(each.size for each in self.objects)

    @property
    def object(self) -> KubeObject | None:
        return self.objects[0] if self.objects else None


_Pending = Future[Read | BaseException]


class Reads:
    """Shares each read among the targets of one request, and reads again to confirm."""

    def __init__(self, cluster: Cluster, pool: WorkerPool) -> None:
        self.cluster = cluster
        self.pool = pool
        self.tick = itertools.count(1).__next__
        # With Roles alone, a Namespace can be read by name but not listed.
        self.may_list_namespaces = False
        # The size of all that has been fetched so far.
        self.fetched_bytes = 0
        self._largest = 0
        self._lock = threading.Lock()
        # By key, and by whether content was asked for. A future is a read that is under way, or one that failed:
        # that is kept too, or each target would wait for it.
        self._memo: dict[tuple[Key, bool], Read | _Pending] = {}

    def read(self, key: Key, *, content: bool) -> Read:
        known = self._memo.get((key, True)) or self._memo.get((key, content)) or self._begin(key, content)
        read = known if isinstance(known, Read) else known.result()
        if isinstance(read, BaseException):
            raise copy(read)
        read.used = True
        return read

    def seed(self, listed: KubeObject) -> None:
        """Takes in an object from a list. When that list began is not known, so it counts as long ago."""
        self._store(Read(listed.ref, (listed,), 0, self.tick()), listed.complete)

    def each_within_memory(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """For work that reads. Of many items a few go first, to show how large objects are here."""
        scouts = SCOUTS if len(items) > MANY_ITEMS else 0
        first = self.pool.each(work, items[:scouts], at_once=at_once_for(self._largest))
        return first + self.pool.each(work, items[scouts:], at_once=at_once_for(self._largest))

    def peek(self, ref: Ref) -> KubeObject | None:
        return next((read.object for read in self._live(ref)), None)

    def load_namespaces(self, refs: Iterable[Ref]) -> None:
        """Reads many Namespaces in one request. A few are left to be read when they are needed."""
        unread = [ref for ref in refs if not any(self._live(ref))]
        if self._worth_a_list(unread):
            self._refresh_together(unread)

    def refresh(self, keys: Iterable[Key]) -> None:
        """Reads the metadata again. An earlier read is then either confirmed as of now, or marked as moved."""
        distinct = list(dict.fromkeys(keys))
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
            for content in (True, False):
                if isinstance(read := self._memo.pop((key, content), None), Read):
                    read.moved = True

    def shed(self) -> None:
        """Between batches: if much is held, drops each large object, and then what the last batch did not use."""
        # A list stays, since it may be as large as all targets together, and each batch would read it again.
        self._shed(lambda read: isinstance(read.key, Ref) and bool(read.large_objects))
        self._shed(lambda read: not read.used)
        for read in self._finished():
            read.used = False

    def _shed(self, can_go: Callable[[Read], bool]) -> None:
        reads = self._finished()
        if sum(read.size for read in reads) > KEPT_BYTES:
            for read in filter(can_go, reads):
                self.forget(read.key)

    def _finished(self) -> list[Read]:
        with self._lock:
            return [read for read in self._memo.values() if isinstance(read, Read)]

    def _worth_a_list(self, namespaces: list[Ref]) -> bool:
        return self.may_list_namespaces and len(namespaces) >= NAMESPACES_FOR_A_LIST

    def _begin(self, key: Key, content: bool) -> Read | _Pending:
        future: _Pending = Future()
        with self._lock:
            if (known := self._memo.setdefault((key, content), future)) is not future:
                return known
        try:
            read = self._fetch(key, content)
        except BaseException as error:
            # A copy has no traceback, which would tie all that the request has read into a cycle.
            future.set_result(copy(error))
            raise
        with self._lock:
            self.fetched_bytes += read.size
            self._largest = max([self._largest, *read.large_objects.values()])
            if self._memo.get((key, content)) is future:
                self._memo[key, content] = read
                if not read.objects:
                    # What is absent has no content left to read.
                    self._memo.setdefault((key, True), read)
            else:
                # Forgotten while it was under way, so nothing would ever tell that it has moved.
                read.moved = True
        future.set_result(read)
        return read

    def _fetch(self, key: Key, content: bool) -> Read:
        started = self.tick()
        if isinstance(key, Query):
            objects = tuple(self.cluster.list(replace(key, metadata_only=not content)))
        else:
            objects = tuple(filter(None, [self.cluster.get(key, metadata_only=not content)]))
        return Read(key, objects, started, self.tick())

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
            self._compare(replace(listed, key=ref, objects=found.get(ref, ())))

    def _compare(self, fresh: Read) -> None:
        earlier = list(self._live(fresh.key))
        if earlier and all(_versions(read) == _versions(fresh) for read in earlier):
            for read in earlier:
                read.started = fresh.started
        else:
            self.forget(fresh.key)
            self._store(fresh, content=False)

    def _store(self, read: Read, content: bool) -> None:
        with self._lock:
            self._memo.setdefault((read.key, content), read)

    def _live(self, key: Key) -> Iterator[Read]:
        for content in (True, False):
            if isinstance(read := self._memo.get((key, content)), Read):
                yield read


def _versions(read: Read) -> list[tuple[str, str]]:
    return [(each.uid, each.version) for each in read.objects]
