"""Remembers which objects take part and which read which, and so tells the changes that can matter."""

import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from unstale.contract.event_filter import Interest, Names
from unstale.contract.policy import Policy
from unstale.contract.registry import Registry
from unstale.logs import log_bug
from unstale.model import marks
from unstale.model.hints import MAX_HINTS, NO_HINTS, Hints
from unstale.model.kinds import CONFIG_MAP, DATA_KINDS, KINDS, NAMESPACE, Kind
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

# The group, the kind in lower case (users may type it in any), the namespace and the name.
_Key = tuple[str, str, str, str]
# An object that names more has them kept in a filter of this size.
MAX_NAMES, FILTER_BITS = 16, 4096


class _Entry(NamedTuple):
    """One reason why the objects under a key matter to a function."""

    function: str
    # The object whose interest this is; None for the function's own.
    holder: Ref | None
    is_input: bool
    test: Callable[[str], bool] | None

    @property
    def reader(self) -> Ref | None:
        return self.holder if self.is_input else None


class Index:
    """Holds names only, for one policy. Thread-safe.

    Watches lag behind each other, so an input can change before the interest in it is known. That loses
    nothing: whatever adds an interest is followed by an event about its holder, or by a sweep.
    """

    def __init__(self, registry: Registry, policy: Policy) -> None:
        handlers = [registry[name] for name in policy.functions]
        self._filters = {each.name: each.event_filter(policy) for each in handlers}
        self._chosen = [(each.name, kind) for each in handlers for kind in each.chosen_kinds(policy)]
        self._keys = {
            each.name: {*each.opt_in, *each.labels, *each.annotations, *each.records} for each in handlers
        }
        self._covers = policy.covers
        self._misplaced_keys = registry.misplaced_keys
        self._policy_ref = Ref(CONFIG_MAP, policy.home, marks.POLICY_NAME)
        self.whole_kinds = {kind for each in self._filters.values() for kind in each.with_spec} - set(
            DATA_KINDS
        )
        filtered = {
            NAMESPACE,
            *(kind for each in self._filters.values() for kind in (*each.kinds, *each.with_spec)),
        }
        # If these cannot be watched, some interests are unknown. A component gives its rights to all or to none.
        self.needed_kinds = filtered & {
            each.kind for each in registry.needs(policy.functions) if each.watched and not each.component
        }
        self._lock = threading.Lock()
        self._interests: dict[Ref, dict[str, Interest]] = {}
        self._entries: dict[_Key, set[_Entry]] = {}
        for name, declared in self._filters.items():
            unfiltered = {need.kind for need in registry[name].needs if need.watched} - set(declared.kinds)
            self._enter(name, None, Interest(targets=(*declared.fixed, *map(Names, unfiltered))))

    @property
    def size(self) -> int:
        return len(self._interests)

    def observe(self, found: KubeObject, *, deleted: bool = False) -> Hints | None:
        """Takes in a version of an object. Returns the hints for its event, or None if it needs no event."""
        ref = found.ref
        if ref.namespace and not self._covers(ref.namespace):
            return None
        keys = _keys_on(found)
        asked = {function: self._interest(function, found, keys) for function in self._filters}
        interests = {function: interest for function, interest in asked.items() if interest}
        with self._lock:
            before = self._replace(ref, {} if deleted else interests)
            parts = (*before.items(), *interests.items())
            concerned = [
                (function, ref) for function, interest in parts if self._is_active(function, interest)
            ]
            concerned += [(each.function, each.reader or ref) for each in self._entries_for(ref)]
        # A Namespace can pause, consent or opt in for everything in it.
        if ref.kind == NAMESPACE or ref == self._policy_ref:
            return NO_HINTS
        if concerned or (not deleted and self._misplaced_keys(found)):
            return self._hints(ref, concerned)
        return None

    def observe_status(self, workload: KubeObject) -> Hints | None:
        """As `observe`, if only the status has changed. That matters to readers, and while something is due."""
        if marks.DUE in workload.annotations or any(
            each.is_unfinished(workload) for each in self._filters.values()
        ):
            return self.observe(workload)
        with self._lock:
            concerned = [
                (each.function, each.reader) for each in self._entries_for(workload.ref) if each.reader
            ]
        return self._hints(workload.ref, concerned) if concerned else None

    def forget(self, kind: Kind, namespace: str) -> None:
        """Before a new list. An empty namespace means all of them."""
        with self._lock:
            for ref in [
                ref for ref in self._interests if ref.kind == kind and namespace in ("", ref.namespace)
            ]:
                self._replace(ref, {})

    def _hints(self, changed: Ref, concerned: list[tuple[str, Ref]]) -> Hints:
        if changed.kind not in KINDS:
            # The functions take no hint about a kind that only the policy names.
            return NO_HINTS
        look_at = {name: {ref for function, ref in concerned if function == name} for name in self._filters}
        hinted = {name: frozenset(refs) for name, refs in look_at.items() if len(refs) <= MAX_HINTS}
        return Hints(hinted, complete=len(hinted) == len(look_at))

    def _interest(self, function: str, found: KubeObject, keys: set[str]) -> Interest | None:
        declared = self._filters[function]
        try:
            interest = declared.interest(found)
        except Exception as error:
            log_bug(error, function=function, target=str(found.ref))
            interest = Interest(targets=tuple(Names(kind, found.ref.namespace) for kind in declared.kinds))
        is_marked = found.labels.get(marks.MANAGED) == function or not keys.isdisjoint(self._keys[function])
        interest = interest and replace(interest, inputs=_bounded(interest.inputs))
        return replace(interest or Interest(), only_with=None) if is_marked else interest

    def _is_active(self, function: str, interest: Interest) -> bool:
        return interest.only_with is None or function in self._interests.get(interest.only_with, ())

    def _entries_for(self, ref: Ref) -> Iterator[_Entry]:
        for function, chosen in self._chosen:
            if chosen.names(ref.kind) and not self._filters[function].kinds:
                yield _Entry(function, None, False, None)
        for key in {
            _key(ref.kind, namespace, name) for namespace in (ref.namespace, "") for name in (ref.name, "")
        }:
            for entry in self._entries.get(key, ()):
                function, holder = entry.function, entry.holder
                is_active = holder is None or self._is_active(function, self._interests[holder][function])
                if is_active and (entry.test is None or entry.test(ref.name)):
                    yield entry

    def _replace(self, holder: Ref, interests: dict[str, Interest]) -> dict[str, Interest]:
        if self._interests.get(holder) == interests:
            return interests
        before = self._interests.pop(holder, {})
        for function, interest in before.items():
            for key, entry in set(_entries_of(function, holder, interest)):
                self._entries[key].remove(entry)
                if not self._entries[key]:
                    del self._entries[key]
        for function, interest in interests.items():
            self._interests[holder] = interests
            self._enter(function, holder, interest)
        return before

    def _enter(self, function: str, holder: Ref | None, interest: Interest) -> None:
        for key, entry in _entries_of(function, holder, interest):
            self._entries.setdefault(key, set()).add(entry)


@dataclass(frozen=True, slots=True)
class _Blurred:
    """A Bloom filter of names. It passes a few others too, which costs an event and loses none."""

    bits: int

    def __call__(self, name: str) -> bool:
        return bool(self.bits & _bit(name))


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


def _entries_of(function: str, holder: Ref | None, interest: Interest) -> Iterator[tuple[_Key, _Entry]]:
    for is_input, named in ((True, interest.inputs), (False, interest.targets)):
        for each in named:
            test = each.test if isinstance(each, Names) else None
            yield _key(each.kind, each.namespace, each.name), _Entry(function, holder, is_input, test)


def _keys_on(found: KubeObject) -> set[str]:
    """Its labels and annotations. A function may also declare a whole prefix."""
    keys = {*found.labels, *found.annotations}
    return keys | {f"{key.partition('/')[0]}/" for key in keys}
