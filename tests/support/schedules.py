"""Every order in which edits, controllers, faults and the API calls of concurrent requests can follow each other."""

import contextlib
from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from tests.support import marks
from tests.support.memory_api import MemoryApi, Reply, Store
from tests.support.promise import Broken, History
from tests.support.stepping import SWEEP, first_step
from unstale.cluster.client import Cluster
from unstale.local.admin import Admin
from unstale.model.errors import ClusterError
from unstale.model.kinds import KINDS

# The replica dies after a write, and the event is sent again.
CRASH = "crash"
# A write is made but its answer is lost: the client sends it again, or gives up.
RESENT, UNANSWERED = "resent", "unanswered"
# A read or write does not reach the API server.
OUTAGE = "outage"
# The replica dies with a write on its way, which lands at any time, even after the event was sent again.
LATE = "late"
# A lone crash between two reads is not listed: it leaves the same cluster as one after the write before.
FAULTS = (CRASH, RESENT, UNANSWERED, OUTAGE)
MAX_MOVES = 5000


class State(NamedTuple):
    store: Store
    # One for each link.
    histories: tuple
    edits: tuple = ()
    faults_left: int = 0
    events: frozenset = frozenset()
    running: tuple = ()
    late: tuple = ()


class Tally(NamedTuple):
    states: int
    schedules: int


class Schedules:
    """A move is a tuple of a method's name and its arguments."""

    def __init__(self, setting, *, replicas=2, faults=FAULTS, echoes=False, late_creates=False, reduce=True):
        """With `echoes` each write of ours raises an event, as it does in a cluster unless the event is lost.

        `late_creates` lets a create carry an earlier value, which docs/operate/limits.md names as a limit.
        `reduce` skips orders that cannot differ. What it skips depends on earlier runs, so it is not for random ones.
        """
        self._late_creates, self._reduce = late_creates, reduce
        self.setting, self._replicas, self._faults, self._echoes = setting, replicas, faults, echoes
        self._stores, self._first_steps = {}, {}
        # A read that no write can affect may as well be made at once, so it is no point of choice.
        self._written, self._is_choice, self._misjudged = set(), {}, False
        self._serve, self._act, self._judge = cache(self._serve), cache(self._act), cache(self._judge)
        self._settled, self._settling = Store(setting.kinds), True
        for objects in (setting.objects, setting.later):
            api = MemoryApi(self._settled)
            created = frozenset(
                ref for each in objects if (ref := Admin(Cluster(api)).create(each)).kind in KINDS
            )
            for _, state in self.in_order(self.start(())._replace(store=api.store, events=created)):
                self._settled = state.store
        self._settling = False
        self._written, self._is_choice = set(), {}

    def start(self, edits, faults=0):
        blank = (History(),) * len(self.setting.links)
        histories = blank if self._settling else self._extended(blank, self._settled)
        return State(self._settled, histories, tuple(edits), faults)

    def explore(self, edits, faults=0):
        """Raises Broken, with the schedule, unless the promise holds in all of them."""
        with contextlib.suppress(Broken):
            list(self.in_order(self.start(edits)))
        while True:
            self._misjudged, counts = False, {}
            schedules = self._count(self.start(edits, faults), counts, [])
            if not self._misjudged:
                return Tally(len(counts), schedules)

    def _count(self, state, counts, path):
        if state not in counts and not self._misjudged:
            total = 0
            for move in self.moves(state):
                path.append(move)
                total += self._count(self.make(state, move, path), counts, path)
                path.pop()
            counts[state] = total or self.finish(state, path)
        return counts.get(state, 1)

    def in_order(self, state):
        """Each move and the state after it, when everything waits for what came before and nothing fails."""
        path = []
        while moves := self.moves(state._replace(faults_left=0)):
            path.append(moves[0])
            state = self.make(state, moves[0], path)
            yield moves[0], state
        if not self._settling:
            self.finish(state, path)

    def at_random(self, state, random):
        """Like `in_order`. Each run has its own pace for each kind of move, so that some stall before a write."""
        path, pace = [], defaultdict(lambda: random.choice((0.01, 0.1, 1)))
        while moves := self.moves(state):
            (move,) = random.choices(moves, [pace[_sort_of(each)] * _rarity(each) for each in moves])
            path.append(move)
            state = self.make(state, move, path)
        self.finish(state, path)

    def moves(self, state):
        steps = list(dict.fromkeys(state.running))
        moves = [("call", step, None) for step in steps] + [("land", step) for step in state.late]
        if len(state.running) < self._replicas:
            moves += [("deliver", event) for event in sorted(state.events, key=str)]
        moves += [("control", each) for each in self.setting.controllers if self._has_work(state.store, each)]
        moves += [("edit", name) for name in state.edits[:1]]
        if not moves and self.setting.timers and not self._settling and _due(state.store):
            return [("wait",)]
        for step in steps if state.faults_left and steps else ():
            writes = step.call.method != "GET"
            moves += [("call", step, fault) for fault in self._faults if writes or fault == OUTAGE]
        return moves

    def make(self, state, move, path):
        try:
            if len(path) > MAX_MOVES:
                raise Broken("it never settles")
            return getattr(self, f"_{move[0]}")(state, *move[1:])
        except Broken as broken:
            raise _with_schedule(broken, path) from None

    def finish(self, state, path):
        try:
            for link in self.setting.links:
                link.check_end(state.store)
            self.setting.in_the_end(state.store)
        except Broken as broken:
            raise _with_schedule(broken, path) from None
        return 1

    def _edit(self, state, name):
        state = state._replace(edits=state.edits[1:])
        if name == SWEEP:
            return state._replace(events=state.events | {SWEEP})
        edit = self.setting.edits[name] if isinstance(name, str) else name
        store = self._known(replace(state.store, drift=state.store.drift + self.setting.dated))
        after = self._changed_by_others(state, self._act(store, edit, False))
        return after._replace(events=state.events) if name in self.setting.unannounced else after

    def _control(self, state, controller):
        return self._changed_by_others(state, self._act(state.store, controller, True))

    def _has_work(self, store, controller):
        return self._act(store, controller, True) is not store

    def _wait(self, state):
        due = _due(state.store)
        now = min(due.values())
        events = frozenset(ref for ref, moment in due.items() if moment == now)
        return self._changed_by_others(
            state._replace(events=events), self._known(replace(state.store, now=now))
        )

    def _changed_by_others(self, state, store):
        events = state.events.union(store.changed_since(state.store))
        return state._replace(store=store, events=events, histories=self._judge(state.histories, None, store))

    def _deliver(self, state, event):
        key = event, state.store.now
        if key not in self._first_steps:
            self._first_steps[key] = first_step(event, state.store)
        state = state._replace(events=state.events - {event})
        step = self._to_next_choice(self._first_steps[key], state.store)
        # Until its first read that can matter, a request is no different from an event on its way.
        return self._go_on(state, step) if step.call else self._resume(state, step)

    def _call(self, state, step, fault):
        others = list(state.running)
        others.remove(step)
        state = state._replace(running=tuple(others), faults_left=state.faults_left - bool(fault))
        if not fault:
            return self._go_on(state, step)
        if fault == LATE:
            return state._replace(events=state.events | {step.event}, late=(*state.late, step))
        if fault != OUTAGE:
            state = self._send(state, step)[1]
        if fault == CRASH:
            return state._replace(events=state.events | {step.event})
        return self._resume(state, step if fault == RESENT else step.after(Reply(504), state.store))

    def _land(self, state, step):
        return self._send(state._replace(late=tuple(each for each in state.late if each is not step)), step)[
            1
        ]

    def _go_on(self, state, step):
        reply, state = self._send(state, step)
        return self._resume(state, step.after(reply, state.store))

    def _resume(self, state, step):
        step = self._to_next_choice(step, state.store)
        if step.call:
            return state._replace(running=_sorted(state, step) if self._reduce else (*state.running, step))
        return state._replace(events=state.events | {step.event}) if step.retry else state

    def _send(self, state, step):
        reply, store = self._serve(state.store, step.call)
        if store is state.store:
            return reply, state
        changed = [
            ref for ref in store.changed_since(state.store) if self._echoes or ref in self.setting.relayed
        ]
        histories = state.histories if self._settling else self._judge(state.histories, state.store, store)
        return reply, state._replace(store=store, histories=histories, events=state.events.union(changed))

    def _judge(self, histories, before, after):
        """`before` is None if the write was not ours."""
        if before:
            self.setting.always(before, after)
            pairs = zip(self.setting.links, histories, strict=True)
            histories = [link.check_write(each, before, after, self._late_creates) for link, each in pairs]
        return self._extended(histories, after)

    def _extended(self, histories, store):
        return tuple(
            link.extend(each, store) for link, each in zip(self.setting.links, histories, strict=True)
        )

    def _to_next_choice(self, step, store):
        while self._reduce and step.call and not self._can_matter(step.call):
            step = step.after(self._serve(store, step.call)[0], store)
        return step

    def _can_matter(self, call):
        if call not in self._is_choice:
            seen = (call.sees(ref, dict(labels)) for ref, labels in self._written)
            self._is_choice[call] = call.method != "GET" or any(seen)
        return self._is_choice[call]

    def _serve(self, store, call):
        reply, after = store.serve(call)
        return reply, self._learn(store, after)

    def _act(self, store, action, is_controller):
        api = MemoryApi(store)
        admin = Admin(Cluster(api))
        # An edit that is impossible now, such as one of a deleted object, is no edit.
        with contextlib.suppress(ClusterError):
            action(store, admin) if is_controller else action(admin)
        return self._learn(store, api.store)

    def _learn(self, before, after):
        if after is before:
            return before
        for ref in after.changed_since(before) if self._reduce else ():
            for found in filter(None, (before.get(ref), after.get(ref))):
                if (version := (ref, frozenset(found.labels.items()))) not in self._written:
                    self._written.add(version)
                    for call, is_choice in self._is_choice.items():
                        if not is_choice and call.sees(ref, found.labels):
                            self._is_choice[call] = self._misjudged = True
        return self._known(after)

    def _known(self, store):
        return self._stores.setdefault(store.identity, store)


class Play:
    """One schedule, written by hand: a single request is held up while everything else runs to its end."""

    def __init__(self, setting, **options):
        self._schedules = Schedules(setting, reduce=False, **options)
        self.state, self._path, self._held = self._schedules.start(()), [], None

    def edit(self, *names):
        for name in names:
            self.state = self.state._replace(edits=(name,))
            self._make("edit", name)
        return self

    def settle(self):
        while moves := self._schedules.moves(self.state):
            self._make(*moves[0])
        return self

    def hold(self, method, ref, event=None, containing=""):
        """Runs the held request, or a new one for `event`, until it is about to make such a call."""
        self._make("deliver", event) if event else self._release(None)
        while (
            not _is_about(step := self.state.running[0], method, ref)
            or containing.encode() not in step.call.body
        ):
            self._make("call", step, None)
        self._held, self.state = step, self.state._replace(running=())
        return self

    def release(self, fault=None):
        self._release(fault)
        return self

    def let_pass(self, **delta):
        """Meanwhile only the events for what falls due arrive."""
        store, delayed = self.state.store, self.state.events
        now = store.now + timedelta(**delta)
        due = frozenset(ref for ref, moment in _due(store).items() if moment <= now)
        self.state = self.state._replace(store=replace(store, now=now), events=due)
        self.state = self.settle().state._replace(events=delayed)
        return self

    def finish(self):
        self._schedules.finish(self.settle().state, self._path)

    def _release(self, fault):
        self.state = self.state._replace(running=(self._held,), faults_left=int(bool(fault)))
        self._make("call", self._held, fault)

    def _make(self, *move):
        self._path.append(move)
        self.state = self._schedules.make(self.state, move, self._path)


def _is_about(step, method, ref):
    kind, namespace, name, _ = step.call.place
    return (step.call.method, kind, namespace) == (method, ref.kind, ref.namespace) and name in ("", ref.name)


def _sort_of(move):
    return (move[1].event, move[1].call.method) if move[0] == "call" else move[0]


def _rarity(move):
    if move[0] != "call":
        return 0.2
    return {None: 1, OUTAGE: 0.01}.get(move[2], 0.2)


def _sorted(state, step):
    """Replicas are alike, so their order makes no new state."""
    return tuple(sorted((*state.running, step), key=id))


def _due(store):
    times = {ref: store.get(ref).annotations.get(marks.DUE) for ref in store.objects}
    due = {ref: datetime.fromisoformat(text) for ref, text in times.items() if text}
    # Polls are far apart here, which leaves fewer schedules.
    polled = (
        ref
        for ref in store.objects
        if int(store.get(ref).labels.get(marks.POLL_UNTIL, 0)) > store.now.timestamp()
    )
    ahead = {ref: moment for ref, moment in due.items() if moment > store.now}
    return dict.fromkeys(polled, store.now + timedelta(minutes=20)) | ahead


def _with_schedule(broken, path):
    lines = []
    for name, *arguments in path[-120:]:
        if name in ("call", "land"):
            step = arguments[0]
            selector = dict(step.call.query).get("labelSelector", "")
            arguments[0] = f"[{step.event}] {step.call.method} {step.call.path} {selector}"
        lines.append(" ".join([name, *(getattr(each, "__name__", str(each)) for each in arguments if each)]))
    return Broken("\n  ".join([f"{broken}, after:", *lines]))
