"""One way to time an edit, for every contender and every row."""

import gc
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import TypeVar

from benchmarks.contenders import QUIET_SECONDS, Contender, floor, product
from benchmarks.lab import Lab, Site
from benchmarks.machine import ProcessorClock
from benchmarks.observer import Observer
from benchmarks.results import Figure
from benchmarks.workloads import Workload
from unstale.local.waiting import LocalError

# Of etcd's quota of 2 GiB. Old versions count until a compaction, which comes only after minutes.
ETCD_ROOM = 1_400_000_000

Sample = TypeVar("Sample")
Starters = dict[str, Callable[[Site], AbstractContextManager[Contender]]]


@dataclass(frozen=True)
class Round:
    # From just before the first edit of the source until the last write to a target is seen.
    seconds: float
    to_first_write: float
    # Too long by the time that it takes to be sure of the quiet.
    to_quiet: float
    # How often each target was written.
    writes: list[int]
    # Until all is quiet again, so with Events and with what the contender's own writes cause.
    requests: Counter[str]
    # The seconds of processor time that each program took until every target was written.
    processor: dict[str, float]


class Lane:
    """One contender at work on one workload."""

    def __init__(self, workload: Workload, contender: Contender) -> None:
        self._workload = workload
        self._contender = contender
        self._observer = Observer(workload.site, workload.query, len(workload.targets))
        self._stored = 0
        self._rested_at = 0.0
        pids = {
            name: child.pid for name, child in workload.site.plane.children.items()
        } | contender.programs()
        self._clocks = {name: ProcessorClock(pid).seconds for name, pid in pids.items()}
        self._clocks["benchmark"] = time.process_time

    def play(self, edits: int = 1) -> Round:
        workload, contender, observer = self._workload, self._contender, self._observer
        self._stored += workload.round_bytes
        if self._stored > ETCD_ROOM:
            raise LocalError("so many rounds would fill etcd; ask for fewer")
        contents = [workload.new_data() for _ in range(edits)]
        react = contender.prepare(workload, contents[-1])
        requests = contender.api_requests()
        observer.reset()
        # For 100 ms after a list, such as the last round's check, a current API server may keep the next waiting.
        time.sleep(max(0, self._rested_at - time.monotonic()))
        with _without_collections():
            before = {name: clock() for name, clock in self._clocks.items()}
            started = time.perf_counter()
            for data in contents:
                workload.edit(data)
            react()
            observer.wait_for_every_target()
            processor = {name: clock() - before[name] for name, clock in self._clocks.items()}
        contender.wait_for_quiet()
        moments = observer.last_write, observer.first_write, time.perf_counter()
        workload.verify(contents[-1])
        self._rested_at = time.monotonic() + QUIET_SECONDS
        writes = [*observer.writes.values()]
        last, first, quiet = (moment - started for moment in moments)
        return Round(last, first, quiet, writes, contender.api_requests() - requests, processor)


def take_turns(
    players: Mapping[str, Callable[[], Sample]], rounds: int, *, warm_up: bool = True
) -> dict[str, list[Sample]]:
    """Each round starts with the next player, so that none always follows the same one."""
    names = [*players]
    for name in names if warm_up else ():
        players[name]()
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(players[name]())
    return samples


def releases(lab: Lab) -> Starters:
    other: Starters = {"other release": partial(product, release=lab.against)} if lab.against else {}
    return {"unstale": product, **other}


def play_in_turns(
    lab: Lab, starters: Starters, make: Callable[..., Workload], rounds: int, edits: int = 1
) -> dict[str, list[Round]]:
    """Each contender gets a cluster of its own, with a workload from `make`."""
    with ExitStack() as stack:
        players = {}
        for name, start in starters.items():
            site = stack.enter_context(lab.site())
            workload = make(site, opted_in=start is not floor)
            players[name] = partial(Lane(workload, stack.enter_context(start(site))).play, edits)
        return take_turns(players, rounds)


def times(name: str, rounds: Sequence[Round]) -> Figure:
    return Figure(name, "ms", [each.seconds * 1000 for each in rounds])


def where_time_goes(name: str, rounds: Sequence[Round]) -> str:
    spent = {program: median(each.processor[program] for each in rounds) for program in rounds[0].processor}
    parts = ", ".join(f"{program} {seconds * 1000:.1f}" for program, seconds in spent.items())
    first = median(each.to_first_write for each in rounds) * 1000
    quiet = median(each.to_quiet for each in rounds) * 1000
    return f"{name}, medians in ms: first write {first:.1f}, quiet {quiet:.0f}; processor time of {parts}"


@contextmanager
def _without_collections() -> Iterator[None]:
    """A pause of this process would count against whoever is being timed."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
