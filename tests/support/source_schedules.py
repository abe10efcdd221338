"""Schedules in which the events come from the source's own index, fed by watches that lag behind each other."""

from collections import namedtuple
from functools import cache

import orjson

from tests.support.memory_api import MemoryApi
from tests.support.promise import Broken
from tests.support.schedules import Schedules, State
from tests.support.stepping import Hinted
from unstale.cluster.client import Cluster
from unstale.engine.engine import Engine
from unstale.handlers import REGISTRY
from unstale.model.hints import Hints
from unstale.model.kinds import CONFIG_MAP
from unstale.model.marks import DEFAULT_HOME, POLICY_NAME
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref, namespace_ref
from unstale.source.index import Index
from unstale.source.watcher import StatusFilter

# `seen` holds the version of each object that the source last saw, and `unseen` the changes still on their way.
WatchedState = namedtuple("WatchedState", [*State._fields, "seen", "unseen"])


class SourceSchedules(Schedules):
    """Every write, ours too, enters the watch of its kind. No event is lost, and none comes but the source's."""

    def __init__(self, setting, *, batches=False, **options):
        self._batches, self._hints_for = batches, cache(self._hints_for)
        super().__init__(setting, **options)
        self._policy = REGISTRY.read_policy(
            DEFAULT_HOME, self._settled.get(Ref(CONFIG_MAP, DEFAULT_HOME, POLICY_NAME))
        )

    def start(self, edits, faults=0):
        state = super().start(edits, faults)
        return WatchedState(*state, frozenset(state.store.objects.items()), ())

    def moves(self, state):
        watches = [("observe", kind) for kind in dict.fromkeys(ref.kind for ref, _ in state.unseen)]
        moves = [move for move in super().moves(state) if not (watches and move == ("wait",))]
        can_batch = self._batches and len(_batchable(state)) > 1
        return [*watches, *moves, *([("batch",)] if can_batch else [])]

    def finish(self, state, path):
        super().finish(state, path)
        api = MemoryApi(state.store)
        Engine(Cluster(api), DEFAULT_HOME, concurrency=0, clock=lambda: state.store.now).sweep("last")
        if caught := [ref for ref in api.store.changed_since(state.store) if "-ledger-" not in ref.name]:
            raise Broken(
                f"a sweep caught {caught[0]} after {[str(each[:2]) for each in path if each[0] == 'edit']}"
            )
        return 1

    def _changed_by_others(self, state, store):
        return self._into_watches(state, super()._changed_by_others(state, store))

    def _send(self, state, step):
        reply, after = super()._send(state, step)
        return reply, self._into_watches(state, after)

    def _into_watches(self, before, after):
        if self._settling:
            return after
        changed = [
            ref for ref in after.store.changed_since(before.store) if ref.kind in REGISTRY.watched_kinds()
        ]
        unseen = (*before.unseen, *((ref, after.store.objects.get(ref)) for ref in changed))
        return after._replace(
            events=before.events, unseen=tuple(sorted(unseen, key=lambda each: each[0].kind))
        )

    def _observe(self, state, kind):
        ref, text = change = next(each for each in state.unseen if each[0].kind == kind)
        unseen, events = list(state.unseen), state.events
        unseen.remove(change)
        if hints := self._hints_for(state.seen, ref, text):
            # As in the work queue, a change merges into the event that still waits.
            for waiting in [each for each in _batchable(state) if each.ref == ref]:
                events, hints = events - {waiting}, hints | waiting.hints
            events |= {Hinted(ref, hints)}
        seen = frozenset(pair for pair in (dict(state.seen) | {ref: text}).items() if pair[1])
        return state._replace(seen=seen, unseen=tuple(unseen), events=events)

    def _batch(self, state):
        first, second = _batchable(state)[:2]
        hints = Hints((first.hints | second.hints).look_at, frozenset({first.ref, second.ref}))
        return state._replace(
            events=state.events - {first, second} | {Hinted(namespace_ref(DEFAULT_HOME), hints)}
        )

    def _hints_for(self, seen, ref, text):
        index, statuses = Index(REGISTRY, self._policy), StatusFilter(1)

        def as_watched(ref, text):
            found = KubeObject(ref, orjson.loads(text))
            return found if ref.kind in index.whole_kinds else found.without_content

        for pair in seen:
            index.observe(as_watched(*pair))
        if before := dict(seen).get(ref):
            statuses.observe(as_watched(ref, before), b"")
        found = as_watched(ref, text or before)
        if text and not statuses.observe(found, b""):
            return index.observe(found, status_only=True)
        return index.observe(found, created=not before, deleted=not text)


def _batchable(state):
    hinted = (each for each in state.events if isinstance(each, Hinted))
    return sorted((each for each in hinted if each.hints.complete and not each.hints.changed), key=str)
