"""Remembers which objects take part and which read which, and so tells the changes that can matter."""

import threading
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from unstale.contract.dependencies import Dependencies, Given, Names, flattened, scope_of
from unstale.contract.handler import Handler
from unstale.contract.policy import Policy
from unstale.contract.registry import Registry
from unstale.formats.selectors import parse_selector
from unstale.logs import log_bug
from unstale.model import marks
from unstale.model.hints import MAX_HINTS, NO_HINTS, Hints
from unstale.model.kinds import KINDS, Kind
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref, namespace_ref

# The group, the kind in lower case (users may type it in any), the namespace and the name.
_Key = tuple[str, str, str, str]
# An object that names more has them kept in a filter of this size.
MAX_NAMES, FILTER_BITS = 16, 4096
LABEL_SLOTS = 1 << 16
_NOWHERE = frozenset[Ref]()
_selector = lru_cache(256)(parse_selector)


class _Entry(NamedTuple):
    """One reason why some objects matter to a function."""

    function: str
    named: Ref | Names
    # A change to one that is read is sent with its readers as hints, and to one that is written with itself.
    is_read: bool


class _Part(NamedTuple):
    """What one object has to do with one function."""

    entries: frozenset[_Entry]
    only_with: Ref | None
    status: Hashable


class Index:
    """Holds names only, for one policy. Thread-safe.

    Watches lag behind each other, so an input can change before its reader is known. That loses nothing: whatever
    adds a reader is followed by an event about that reader, or by a sweep.
    """

    def __init__(self, registry: Registry, policy: Policy) -> None:
        self._handlers = [registry[name] for name in policy.functions]
        self._keys = {each.name: each.keys for each in registry}
        self._policy = policy
        self._misplaced_keys = registry.misplaced_keys
        self.whole_kinds = registry.whole_kinds | {*policy.listed_workloads}
        # If these cannot be watched, some readers are unknown. A component gives its rights to all or to none.
        self.needed_kinds = {
            each.kind
            for each in registry.needs(policy.functions)
            if each.watched and "list" in each.verbs and not each.component
        }
        self._lock = threading.Lock()
        self._parts: dict[Ref, dict[str, _Part]] = {}
        self._holders: dict[_Key, dict[_Entry, set[Ref]]] = {}
        # How many objects take part in each function and namespace. The empty namespace counts them all.
        self._counts = Counter[tuple[str, str]]()
        # A digest of each object's last labels. Two that share a slot cost a needless event, and never lose one.
        self._labels = array("q", [0]) * LABEL_SLOTS

    @property
    def size(self) -> int:
        return len(self._parts)

    def observe(
        self, found: KubeObject, *, created: bool = False, deleted: bool = False, status_only: bool = False
    ) -> Hints | None:
        """Takes in a version of an object. Returns the hints for its event, or None if it needs no event."""
        ref = found.ref
        if ref.namespace and not self._policy.covers(ref.namespace):
            return None
        is_scope = scope_of(ref, self._policy) is not None
        parts = {each.name: part for each in self._handlers if (part := self._part(each, found, is_scope))}
        with self._lock:
            before = self._replace(ref, {} if deleted else parts)
            same_labels = self._note_labels(found) or created
            concerned = {
                (entry.function, holder if entry.is_read else ref)
                for entry, holder in self._concerning(found, same_labels, before)
                if entry.is_read or not status_only
            }
            for function, part in (*before.items(), *parts.items()):
                # A status matters if it changes what the function says of the object.
                if self._is_active(function, part) and not (
                    status_only and before.get(function) == parts.get(function)
                ):
                    concerned.add((function, ref))
        if is_scope:
            return self._hints_for_scope(found)
        if concerned or not (deleted or status_only or not self._misplaced_keys(found)):
            return self._hints(ref, concerned)
        return None

    def hints_for(self, ref: Ref) -> Hints:
        """For another look at an object that has not changed."""
        with self._lock:
            return self._hints(ref, {(function, ref) for function in self._parts.get(ref, ())})

    def forget(self, kind: Kind, namespace: str) -> None:
        """Before a new list. An empty namespace means all of them."""
        with self._lock:
            for ref in [ref for ref in self._parts if ref.kind == kind and namespace in ("", ref.namespace)]:
                self._replace(ref, {})

    def _hints_for_scope(self, found: KubeObject) -> Hints:
        """A Namespace can pause, consent or opt in for all in it. Each function searches if it could find anything."""
        if found.ref in (self._policy.ref, namespace_ref(self._policy.home)):
            return NO_HINTS

        def could_find(handler: Handler) -> bool:
            own = self._declared(handler, found)[0]
            places = (
                each.others if isinstance(each, Given) else each for each in own.writes + own.neighbours
            )
            return any(
                not isinstance(each, Names) or self._counts[handler.name, each.namespace] for each in places
            )

        return Hints({each.name: _NOWHERE for each in self._handlers if not could_find(each)})

    def _hints(self, changed: Ref, concerned: set[tuple[str, Ref]]) -> Hints:
        if changed.kind not in KINDS:
            # The functions take no hint about a kind that only the policy names.
            return NO_HINTS
        look_at = dict.fromkeys(self._policy.functions, _NOWHERE)
        for function in {function for function, _ in concerned}:
            look_at[function] = refs = frozenset(ref for name, ref in concerned if name == function)
            if len(refs) > MAX_HINTS or any(ref.kind.is_foreign for ref in refs):
                del look_at[function]
        return Hints(look_at, complete=len(look_at) == len(self._handlers))

    def _declared(self, handler: Handler, found: KubeObject) -> tuple[Dependencies, Hashable]:
        """With what matters of its status. After a bug, anything near the object may matter."""
        ref = found.ref
        try:
            own = handler.dependencies(ref, found, self._policy)
            return own, own.status()
        except Exception as error:
            log_bug(error, function=handler.name, target=str(ref))
            near = tuple(Names(need.kind, ref.namespace) for need in handler.needs)
            return Dependencies(near, (ref,)), None

    def _part(self, handler: Handler, found: KubeObject, is_scope: bool) -> _Part | None:
        ref = found.ref
        own, status = (Dependencies(), None) if is_scope else self._declared(handler, found)
        is_marked = found.labels.get(marks.MANAGED) == handler.name or handler.keys.are_on(found)
        if not (is_marked or own.reads or own.writes):
            return None
        # What is selected by our labels has dependencies of its own.
        others = (
            each
            for each in flattened(own.writes)
            if each != ref and not (isinstance(each, Names) and each.labels)
        )
        entries = [_Entry(handler.name, each, True) for each in _bounded(own.reads)]
        entries += (_Entry(handler.name, each, False) for each in others)
        return _Part(frozenset(entries), None if is_marked else own.only_with, status)

    def _is_active(self, function: str, part: _Part) -> bool:
        return part.only_with is None or function in self._parts.get(part.only_with, ())

    def _note_labels(self, found: KubeObject) -> bool:
        """Whether they are known to be as they were."""
        slot, digest = hash(found.ref) % LABEL_SLOTS, hash((found.ref, frozenset(found.labels.items())))
        last, self._labels[slot] = self._labels[slot], digest
        return last == digest

    def _concerning(
        self, found: KubeObject, same_labels: bool, before: Mapping[str, _Part]
    ) -> Iterator[tuple[_Entry, Ref]]:
        ref = found.ref

        def matches(named: Names, function: str) -> bool:
            # Its earlier labels are not known, but one of the function's own would have given it a part.
            was_apart = function not in before and self._keys[function].is_label(named.labels)
            is_known = same_labels or was_apart
            return ref in named and (
                not (named.labels and is_known) or _selector(named.labels).matches(found.labels)
            )

        for key in {
            _key(ref.kind, namespace, name) for namespace in (ref.namespace, "") for name in (ref.name, "")
        }:
            for entry, holders in self._holders.get(key, {}).items():
                named, function = entry.named, entry.function
                if isinstance(named, Ref) or matches(named, function):
                    active = (
                        each for each in holders if self._is_active(function, self._parts[each][function])
                    )
                    yield from ((entry, each) for each in active)

    def _replace(self, holder: Ref, parts: dict[str, _Part]) -> dict[str, _Part]:
        if (before := self._parts.pop(holder, {})) != parts:
            for key, entry in _keyed(before):
                self._holders[key][entry].remove(holder)
                if not self._holders[key][entry]:
                    del self._holders[key][entry]
                if not self._holders[key]:
                    del self._holders[key]
            for key, entry in _keyed(parts):
                self._holders.setdefault(key, {}).setdefault(entry, set()).add(holder)
        for function in before.keys() ^ parts.keys():
            for place in {(function, holder.namespace), (function, "")}:
                self._counts[place] += 1 if function in parts else -1
                if not self._counts[place]:
                    del self._counts[place]
        if parts:
            self._parts[holder] = before if before == parts else parts
        return before


class _Blurred(Struct, frozen=True):
    """A Bloom filter of names. It passes a few others too, which costs an event and loses none."""

    bits: int

    def __call__(self, ref: Ref) -> bool:
        return bool(self.bits & _bit(ref.name))


def _bit(name: str) -> int:
    return 1 << zlib.crc32(name.encode()) % FILTER_BITS if name else (1 << FILTER_BITS) - 1


def _bounded(named: tuple[Ref | Names, ...]) -> tuple[Ref | Names, ...]:
    """However much one object names, it takes little memory."""
    if len(named) <= MAX_NAMES:
        return named
    bits: dict[tuple[Kind, str], int] = defaultdict(int)
    for each in named:
        bits[each.kind, each.namespace] |= _bit(each.name)
    return tuple(Names(*place, test=_Blurred(own)) for place, own in bits.items())


def _key(kind: Kind, namespace: str, name: str) -> _Key:
    return kind.group, kind.name.lower(), namespace, name


def _keyed(parts: dict[str, _Part]) -> Iterator[tuple[_Key, _Entry]]:
    for entry in (entry for part in parts.values() for entry in part.entries):
        yield _key(entry.named.kind, entry.named.namespace, entry.named.name), entry
