"""The order of delivery, on a clock that the test moves."""

import random

import pytest

from unstale.model.kinds import CONFIG_MAP
from unstale.model.refs import Ref
from unstale.source.outbox import ECHO_SECONDS, MAX_OUTAGE_RETRY_SECONDS, MAX_RETRY_SECONDS, Outbox
from unstale.source.sink import Receipt

DONE, FAILED, AWAY = Receipt(), Receipt("503"), Receipt("refused", reached=False)


def ref(name, namespace="shop"):
    return Ref(CONFIG_MAP, namespace, str(name))


A, B = ref("a"), ref("b")


class Stepped(Outbox):
    def __init__(self, size=100, senders=4):
        self.now = 1000.0
        super().__init__(size, senders, lambda: self.now)

    def next(self):
        return self.take(wait=False)

    def drain(self):
        sent = []
        while letter := self.next():
            sent.append(letter.ref)
            self.settle(letter, DONE)
        return sent


@pytest.fixture
def box():
    return Stepped()


def test_waiting_changes_to_one_object_merge(box):
    for each in (A, B, A, A):
        box.add(each)
        box.now += 1
    assert box.backlog() == (2, 4)
    assert (box.drain(), box.backlog()) == ([A, B], (0, 0))


@pytest.mark.parametrize("subject", [A, None])
def test_whatever_comes_during_a_delivery_gives_exactly_one_more(box, subject):
    add = (lambda: box.add(subject)) if subject else box.add_sweep
    add()
    first = box.next()
    for _ in range(3):
        add()
    assert box.next() is None
    box.settle(first, DONE)
    second = box.next()
    box.settle(second, DONE)
    assert (second.ref, second.id != first.id, box.next()) == (subject, True, None)


def test_a_sweep_asked_for_between_retries_is_a_new_one(box):
    box.add_sweep()
    first = box.next()
    box.settle(first, FAILED)
    assert box.next() is None
    box.add_sweep()
    retry = box.next()
    box.settle(retry, DONE)
    assert retry.id == first.id != box.next().id


def test_a_sweep_that_ran_out_of_time_goes_on_at_once(box):
    box.add_sweep()
    first = box.next()
    box.now += 45
    box.settle(first, FAILED)
    assert box.next() is first


def test_retries_keep_the_id_grow_apart_and_hold_up_nobody(box):
    box.add(A)
    letter, ids, waits = box.next(), set(), []
    for _ in range(15):
        ids.add(letter.id)
        box.settle(letter, FAILED)
        box.add(B)
        box.add(A, echo=True)
        assert box.drain() == [B]
        waits.append(letter.retry_at - box.now)
        box.now = letter.retry_at
        letter = box.next()
    assert len(ids) == 1
    assert waits[:11] == sorted(waits[:11])
    assert waits[0] <= 0.11
    assert 120 < waits[-1] <= MAX_RETRY_SECONDS


@pytest.mark.parametrize("in_flight", [True, False])
def test_a_new_change_does_not_wait_for_the_retry(box, in_flight):
    box.add(A)
    letter = box.next()
    steps = [lambda: box.settle(letter, Receipt("429", retry_after=60)), lambda: box.add(A)]
    for step in reversed(steps) if in_flight else steps:
        step()
    assert box.drain() == [A]
    box.now += 100
    assert box.drain() == []


@pytest.mark.parametrize(("asked", "waited"), [(60, 60), (10**9, MAX_RETRY_SECONDS)])
def test_retry_after_is_honoured_within_reason(box, asked, waited):
    box.add(A)
    box.settle(box.next(), Receipt("429", retry_after=asked))
    box.now += waited - 1
    assert box.drain() == []
    box.now += 1
    assert box.drain() == [A]


def test_all_goes_out_soon_after_a_long_outage(box):
    box.add(A)
    box.add(B)
    for _ in range(100):
        box.settle(box.next(), AWAY)
        assert box.next() is None
        box.now += MAX_OUTAGE_RETRY_SECONDS
    assert sorted(box.drain()) == [A, B]


def test_namespaces_take_turns_and_none_gets_every_sender(box):
    for number in range(50):
        box.add(ref(number, "flood"))
    box.add(A)
    assert [box.next().ref for _ in range(3)] == [ref(0, "flood"), A, ref(1, "flood")]
    assert box.next() is None
    box.add(B)
    assert box.next().ref == B


def test_a_full_queue_trades_the_flood_for_a_sweep(box):
    box.add(A)
    for number in range(99):
        box.add(ref(number, "flood"))
    assert box.overflows == 0
    box.add(B)
    assert (box.overflows, box.drain()) == (1, [None, A, B])


def test_an_echo_waits_for_ordinary_events(box):
    box.add(A, echo=True)
    box.add(B)
    ordinary = box.next()
    assert (ordinary.ref, box.next()) == (B, None)
    box.settle(ordinary, DONE)
    assert box.drain() == [A]


def test_an_echo_waits_only_so_long_and_then_leaves_room(box):
    box.add_sweep()
    box.next()
    for number in range(10):
        box.add(ref(number, f"team-{number}"), echo=True)
    assert box.next() is None
    box.now += ECHO_SECONDS
    box.add(B)
    assert [box.next().ref for _ in range(3)] == [ref(0, "team-0"), ref(1, "team-1"), B]


@pytest.mark.parametrize("echoes", [(True, False), (False, True)])
def test_a_real_change_merged_with_an_echo_is_ordinary(box, echoes):
    box.add(B)
    box.next()
    for echo in echoes:
        box.add(A, echo=echo)
    assert box.drain() == [A]
    box.now += ECHO_SECONDS
    assert box.drain() == []


@pytest.mark.parametrize("seed", range(20))
def test_every_change_is_followed_by_an_acknowledged_event_or_a_new_sweep(seed):
    chance, box = random.Random(seed), Stepped(size=6 if seed % 2 else 100)
    refs = [ref(name, namespace) for name in "abcd" for namespace in "xyz"]
    owed, covers, flying = set(), {}, []

    def send():
        if len(flying) < 4 and (letter := box.next()):
            assert letter.ref not in [other.ref for other in flying]
            flying.append(letter)
            # A sweep covers what came before its first attempt; an event, what came before this one.
            if letter.ref or letter.id not in covers:
                covers[letter.id] = {change for change in owed if letter.ref in (None, change[0])}

    def settle(receipt):
        if flying:
            letter = flying.pop(chance.randrange(len(flying)))
            box.settle(letter, receipt)
            owed.difference_update(() if receipt.problem else covers[letter.id])

    for step in range(300):
        if chance.random() < 0.6:
            owed.add((changed := chance.choice(refs), step))
            box.add(changed, echo=chance.random() < 0.3)
        send()
        if chance.random() < 0.5:
            settle(chance.choice([DONE, DONE, FAILED, AWAY]))
        box.now += chance.choice([0, 0.1, 3])
        assert box.backlog()[0] <= (7 if seed % 2 else 12)
    for _ in range(40):
        box.now += MAX_RETRY_SECONDS
        settle(DONE)
        send()
    assert (owed, box.backlog()) == (set(), (0, 0))


@pytest.mark.parametrize("seed", range(30))
def test_a_sender_is_woken_whenever_a_change_gives_it_something_to_send(seed, monkeypatch):
    box, chance, woken, flying, spared = Stepped(), random.Random(seed), [], [], 0
    monkeypatch.setattr(box._changed, "notify", lambda: woken.append(True))
    for _ in range(300):
        box.now += chance.choice([0, 0, 1, ECHO_SECONDS])
        if flying and chance.random() < 0.6:
            box.settle(flying.pop(chance.randrange(len(flying))), chance.choice([DONE, DONE, FAILED]))
        flying += iter(box.next, None)
        woken.clear()
        box.add(ref(chance.randrange(20), chance.choice("abc")), echo=chance.random() < 0.8)
        if not woken:
            spared += 1
            assert box.next() is None
    assert spared
