"""The order of delivery, on a clock that the test moves."""

import random

import pytest

from unstale.model.hints import NO_HINTS, Hints
from unstale.model.kinds import CONFIG_MAP
from unstale.model.refs import Ref, namespace_ref
from unstale.source.sink import SendResult
from unstale.source.work_queue import (
    ECHO_SECONDS,
    MAX_BATCH,
    MAX_OUTAGE_RETRY_SECONDS,
    MAX_RETRY_SECONDS,
    WorkQueue,
)

DONE, FAILED, AWAY = SendResult(), SendResult("503"), SendResult("refused", reached=False)


def ref(name, namespace="shop"):
    return Ref(CONFIG_MAP, namespace, str(name))


A, B, HOME = ref("a"), ref("b"), namespace_ref("home")


class Stepped(WorkQueue):
    def __init__(self, size=100, senders=4):
        self.now = 1000.0
        super().__init__(size, senders, HOME, lambda: self.now)

    def next(self):
        return self.take(wait=False)

    def drain(self):
        sent = []
        while item := self.next():
            sent.append(item.ref)
            self.done(item, DONE)
        return sent


@pytest.fixture
def queue():
    return Stepped()


def test_waiting_changes_to_one_object_merge(queue):
    for each in (A, B, A, A):
        queue.add(each)
        queue.now += 1
    assert queue.backlog() == (2, 4)
    assert (queue.drain(), queue.backlog()) == ([A, B], (0, 0))


@pytest.mark.parametrize("subject", [A, None])
def test_whatever_comes_during_a_delivery_gives_exactly_one_more(queue, subject):
    add = (lambda: queue.add(subject)) if subject else queue.add_sweep
    add()
    first = queue.next()
    for _ in range(3):
        add()
    assert queue.next() is None
    queue.done(first, DONE)
    second = queue.next()
    queue.done(second, DONE)
    assert (second.ref, second.id != first.id, queue.next()) == (subject, True, None)


def test_a_sweep_asked_for_between_retries_is_a_new_one(queue):
    queue.add_sweep()
    first = queue.next()
    queue.done(first, FAILED)
    assert queue.next() is None
    queue.add_sweep()
    retry = queue.next()
    queue.done(retry, DONE)
    assert retry.id == first.id != queue.next().id


def test_a_sweep_that_ran_out_of_time_goes_on_at_once(queue):
    queue.add_sweep()
    first = queue.next()
    queue.now += 45
    queue.done(first, FAILED)
    assert queue.next() is first


def test_retries_keep_the_id_grow_apart_and_hold_up_nobody(queue):
    queue.add(A)
    item, ids, waits = queue.next(), set(), []
    for _ in range(15):
        ids.add(item.id)
        queue.done(item, FAILED)
        queue.add(B)
        queue.add(A, echo=True)
        assert queue.drain() == [B]
        waits.append(item.retry_at - queue.now)
        queue.now = item.retry_at
        item = queue.next()
    assert len(ids) == 1
    assert waits[:11] == sorted(waits[:11])
    assert waits[0] <= 0.11
    assert 120 < waits[-1] <= MAX_RETRY_SECONDS


@pytest.mark.parametrize("in_flight", [True, False])
def test_a_new_change_does_not_wait_for_the_retry(queue, in_flight):
    queue.add(A)
    item = queue.next()
    steps = [lambda: queue.done(item, SendResult("429", retry_after=60)), lambda: queue.add(A)]
    for step in reversed(steps) if in_flight else steps:
        step()
    assert queue.drain() == [A]
    queue.now += 100
    assert queue.drain() == []


@pytest.mark.parametrize(("asked", "waited"), [(60, 60), (10**9, MAX_RETRY_SECONDS)])
def test_retry_after_is_honoured_within_reason(queue, asked, waited):
    queue.add(A)
    queue.done(queue.next(), SendResult("429", retry_after=asked))
    queue.now += waited - 1
    assert queue.drain() == []
    queue.now += 1
    assert queue.drain() == [A]


def test_all_goes_out_soon_after_a_long_outage(queue):
    queue.add(A)
    queue.add(B)
    for _ in range(100):
        queue.done(queue.next(), AWAY)
        assert queue.next() is None
        queue.now += MAX_OUTAGE_RETRY_SECONDS
    assert sorted(queue.drain()) == [A, B]


def test_namespaces_take_turns_and_none_gets_every_sender(queue):
    for number in range(50):
        queue.add(ref(number, "flood"))
    queue.add(A)
    assert [queue.next().ref for _ in range(3)] == [ref(0, "flood"), A, ref(1, "flood")]
    assert queue.next() is None
    queue.add(B)
    assert queue.next().ref == B


def test_a_full_queue_trades_the_flood_for_a_sweep(queue):
    queue.add(A)
    for number in range(99):
        queue.add(ref(number, "flood"))
    assert queue.overflows == 0
    queue.add(B)
    assert (queue.overflows, queue.drain()) == (1, [None, A, B])


def test_an_echo_waits_for_changes_events(queue):
    queue.add(A, echo=True)
    queue.add(B)
    ordinary = queue.next()
    assert (ordinary.ref, queue.next()) == (B, None)
    queue.done(ordinary, DONE)
    assert queue.drain() == [A]


def test_an_echo_waits_only_so_long_and_then_leaves_room(queue):
    queue.add_sweep()
    queue.next()
    for number in range(10):
        queue.add(ref(number, f"team-{number}"), echo=True)
    assert queue.next() is None
    queue.now += ECHO_SECONDS
    queue.add(B)
    assert [queue.next().ref for _ in range(3)] == [ref(0, "team-0"), ref(1, "team-1"), B]


@pytest.mark.parametrize("echoes", [(True, False), (False, True)])
def test_a_real_change_merged_with_an_echo_is_changes(queue, echoes):
    queue.add(B)
    queue.next()
    for echo in echoes:
        queue.add(A, echo=echo)
    assert queue.drain() == [A]
    queue.now += ECHO_SECONDS
    assert queue.drain() == []


@pytest.mark.parametrize("seed", range(20))
def test_every_change_is_followed_by_an_acknowledged_event_or_a_new_sweep(seed):
    chance, queue = random.Random(seed), Stepped(size=6 if seed % 2 else 100)
    refs = [ref(name, namespace) for name in "abcd" for namespace in "xyz"]
    owed, covers, flying = set(), {}, []

    def send():
        if len(flying) < 4 and (item := queue.next()):
            about = item.hints.changed or {item.ref}
            assert about.isdisjoint(each.ref for other in flying for each in other.members or [other])
            flying.append(item)
            # A sweep covers what came before its first attempt; an event, what came before this one.
            if item.ref or item.id not in covers:
                covers[item.id] = {
                    (changed, reader)
                    for changed, reader in owed
                    if not item.ref
                    or (changed in about and (reader in item.hints.refs or not item.hints.look_at))
                }

    def done(result):
        if flying:
            item = flying.pop(chance.randrange(len(flying)))
            queue.done(item, result)
            owed.difference_update(() if result.problem else covers[item.id])

    for step in range(300):
        if chance.random() < 0.6:
            owed.add((changed := chance.choice(refs), reader := ref(step)))
            queue.add(changed, chance.choice([NO_HINTS, at(reader), at(reader)]), echo=chance.random() < 0.5)
        send()
        if chance.random() < 0.5:
            done(chance.choice([DONE, DONE, FAILED, AWAY]))
        queue.now += chance.choice([0, 0.1, 3])
        assert queue.backlog()[0] <= (7 if seed % 2 else 12)
    for _ in range(40):
        queue.now += MAX_RETRY_SECONDS
        done(DONE)
        send()
    assert (owed, queue.backlog()) == (set(), (0, 0))


@pytest.mark.parametrize("seed", range(30))
def test_a_sender_is_woken_whenever_a_change_gives_it_something_to_send(seed, monkeypatch):
    queue, chance, woken, flying, spared = Stepped(), random.Random(seed), [], [], 0
    monkeypatch.setattr(queue._changed, "notify", lambda: woken.append(True))
    for _ in range(300):
        queue.now += chance.choice([0, 0, 1, ECHO_SECONDS])
        if flying and chance.random() < 0.6:
            queue.done(flying.pop(chance.randrange(len(flying))), chance.choice([DONE, DONE, FAILED]))
        flying += iter(queue.next, None)
        woken.clear()
        changed = ref(chance.randrange(20), chance.choice("abc"))
        queue.add(changed, chance.choice([NO_HINTS, at(changed)]), echo=chance.random() < 0.8)
        if not woken:
            spared += 1
            assert queue.next() is None
    assert spared


def at(*refs):
    return Hints({"rollout": frozenset(refs)}, complete=True)


@pytest.mark.parametrize("first_attempt", [None, FAILED])
def test_merged_changes_keep_all_their_hints(queue, first_attempt):
    queue.add(A, at(ref("web")))
    sent = first_attempt and queue.next()
    queue.add(A, at(ref("api")))
    if sent:
        queue.done(sent, first_attempt)
    assert queue.next().hints == at(ref("web"), ref("api"))


def test_a_change_without_hints_takes_them_from_the_merged_event(queue):
    queue.add(A, at(ref("web")))
    queue.add(A)
    assert queue.next().hints == NO_HINTS


def test_echoes_go_in_batches_one_after_the_other():
    queue = Stepped(size=10_000)
    echoes = [ref("copy", f"team-{number}") for number in range(MAX_BATCH + 2)]
    for each in echoes:
        queue.add(each, at(each), echo=True)
    first = queue.next()
    assert (first.ref, first.hints.changed, queue.next()) == (HOME, set(echoes[:MAX_BATCH]), None)
    queue.add(echoes[0], at(echoes[0]), echo=True)
    queue.done(first, DONE)
    second = queue.next()
    assert second.hints.changed == second.hints.refs == {echoes[0], *echoes[MAX_BATCH:]}
    queue.done(second, DONE)
    assert queue.backlog()[0] == 0


def test_a_batch_that_hangs_holds_up_other_echoes_only_so_long(queue):
    queue.add(A, at(A), echo=True)
    queue.next()
    queue.add(B, at(B), echo=True)
    assert queue.next() is None
    queue.now += ECHO_SECONDS
    assert queue.drain() == [B]


def test_however_slow_batches_are_a_third_waits_for_one_of_two():
    queue, sent = Stepped(senders=16), []
    for each in (A, B, ref("c")):
        queue.add(each, at(each), echo=True)
        queue.now += ECHO_SECONDS
        sent.append(queue.next())
    assert [item and item.ref for item in sent] == [A, B, None]
    queue.done(sent[0], DONE)
    assert queue.drain() == [ref("c")]


def test_the_members_of_a_batch_that_failed_go_alone(queue):
    for each in (A, B):
        queue.add(each, at(each), echo=True)
    queue.done(queue.next(), FAILED)
    queue.now += 1
    assert sorted(queue.drain()) == [A, B]
