"""Plays the soak. In each round edits and faults run together, then both stop and every target is judged."""

import itertools
import math
import random
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace

from tests.faults.soak.faults import FAULTS, STALLS
from tests.faults.soak.judge import Verdict

EDITS_PER_SECOND = 40
EDITS_PER_ROUND = 500
EDITS_PER_SWEEP = 150
# While a round waits for a fault to fire, slower edits leave the processor to the replicas.
OVERTIME_EDITS_PER_SECOND = 5
FIRING_SECONDS = 240
# The chance, after each edit, that something opts out, is deleted, or comes back.
LEAVING = 0.1
CAP = 4
WAITS = {"since": "a restart waited to settle", "ticket": "a restart queued under the cap"}


@dataclass(frozen=True)
class Result:
    edits: int
    rounds: int
    # Its stale targets are those of all rounds.
    verdict: Verdict
    fired: dict[str, int]
    malfunctions: list[str]

    @property
    def problems(self):
        verdict = self.verdict
        return [
            *(f"stale: {each}" for each in verdict.stale),
            *(f"backward write: {each}" for each in verdict.backward),
            *(f"needless restart: {each}" for each in verdict.needless),
            *(f"malfunction: {each}" for each in self.malfunctions),
            *(f"never fired: {name}" for name, count in self.fired.items() if not count),
        ]


def deal(seed, edits):
    """The faults and the edits of each round. Every fault comes at least once.

    A fault that ends in a sweep shares no round with one that must be survived without.
    """
    chance, hands = random.Random(seed), []
    at_once = max(3, math.ceil(len(FAULTS) * EDITS_PER_ROUND / edits))
    while sum(map(_length, hands)) < edits:
        cycle = [[fault] for fault in FAULTS if fault.blinding]
        for needs_sweep in (False, True):
            deck = [fault for fault in FAULTS if fault.needs_sweep == needs_sweep and not fault.blinding]
            chance.shuffle(deck)
            count = math.ceil(len(deck) / at_once)
            cycle += [deck[n::count] for n in range(count)]
        hands += chance.sample(cycle, len(cycle))
    scale = edits / sum(map(_length, hands))
    return [(hand, math.ceil(_length(hand) * scale)) for hand in hands]


def _length(hand):
    return EDITS_PER_ROUND // 4 if hand[0].blinding else EDITS_PER_ROUND


class Soak:
    def __init__(self, rig, say=lambda line: None):
        self._rig = rig
        self._say = say
        self._edits = 0
        self._random = random.Random(rig.seed)
        self._next_edit_at = 0
        self._cap = 0
        self._leavers = itertools.cycle(self._random.sample(rig.estate.leavers, len(rig.estate.leavers)))

    def run(self, rounds):
        """Each round is its faults and its number of edits, as `deal` gives them."""
        stale, dealt = [], {fault for faults, _ in rounds for fault in faults}
        for number, (faults, length) in enumerate(rounds, 1):
            began = time.monotonic()
            # A queue moves by events, so it has no place in a round that ends with a single sweep.
            self._set_cap(CAP if number % 2 and not faults[0].blinding else 0)
            self._play(faults, length)
            stopped = time.monotonic()
            verdict = self._rig.settle()
            stale += [f"after round {number}, {each}" for each in verdict.stale]
            self._say(
                f"round {number}/{len(rounds)}: {self._edits:,} edits, {len(verdict.stale)} stale"
                f" ({stopped - began:.0f} s, settled in {time.monotonic() - stopped:.0f} s)"
                f" under {'; '.join(fault.name for fault in faults)}"
            )
        # A sweep of a settled cluster must not restart or rewind anything either.
        self._rig.events.sweep()
        verdict = self._rig.settle()
        names = [
            *(fault.name for fault in FAULTS if fault in dealt),
            STALLS.name,
            *(each.LEFT for each in self._rig.estate.leavers),
        ]
        fired = {name: self._rig.fired[name] for name in names}
        fired |= {text: len(self._rig.history.waits[field]) for field, text in WAITS.items()}
        verdict = replace(verdict, stale=stale + verdict.stale)
        return Result(self._edits, len(rounds), verdict, fired, self._rig.malfunctions())

    def _set_cap(self, cap):
        """The watch follows a change of the policy with a sweep, which has to be over before the round."""
        if cap != self._cap:
            self._cap = cap
            self._rig.estate.set_cap(cap)
            self._rig.settle()

    def _play(self, faults, edits):
        rig, before = self._rig, self._rig.fired.copy()
        with ExitStack() as stack:
            stack.enter_context(STALLS.during(rig))
            lives = {fault: stack.enter_context(ExitStack()) for fault in faults}
            steps = {fault: lives[fault].enter_context(fault.during(rig)) for fault in faults}
            for made in range(edits):
                self._edit(EDITS_PER_SECOND, steps.values())
                if self._random.random() < LEAVING:
                    self._toggle(next(self._leavers))
                # Sweeps race with the events, but not late in a round, where they would hide a stale target.
                if made % EDITS_PER_SWEEP == 0 and made < edits / 2 and not rig.events.under_way["sweep"]:
                    rig.events.sweep()
            # All come back, since an orphan may rightly hold any of its source's last values.
            for leaver in rig.estate.leavers:
                if leaver.away:
                    self._toggle(leaver)
            # One fault can keep another from firing, so each now goes on only until it has fired.
            give_up_at = time.monotonic() + FIRING_SECONDS
            while steps and time.monotonic() < give_up_at:
                for fault in [*steps]:
                    if fault.blinding or rig.fired[fault.name] > before[fault.name]:
                        lives[fault].close()
                        del steps[fault]
                if steps:
                    self._edit(OVERTIME_EDITS_PER_SECOND, steps.values())
        if faults[0].needs_sweep:
            rig.events.sweep()

    def _toggle(self, leaver):
        self._edits += 1
        if leaver.away:
            leaver.come_back()
        else:
            leaver.leave()
            self._rig.fired.add(leaver.LEFT)

    def _edit(self, per_second, steps):
        time.sleep(max(0, self._next_edit_at - time.monotonic()))
        self._next_edit_at = time.monotonic() + 1 / per_second
        weights = self._rig.estate.weights
        (source,) = self._random.choices([*weights], [*weights.values()])
        self._random.choices([source.change, source.change_back, source.touch], [75, 15, 10])[0]()
        self._edits += 1
        for step in filter(None, steps):
            step()
