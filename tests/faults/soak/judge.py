"""Compares what the targets held with the edits that were made. Pure, and it knows nothing of the engine.

Every value of a source is a token that can be recognised in a target. Revisions are etcd's, so they put the
edits and the versions of all objects into one order.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from unstale.model.refs import Ref


@dataclass(frozen=True, eq=False)
class Version:
    revision: int
    uid: str
    # The object's `data` or `spec`. None once it is deleted.
    content: dict | None
    # Whether it carries a record of its inputs.
    recorded: bool = False


@dataclass(eq=False)
class Source:
    """One value that a user edits."""

    name: str
    # (revision, token), oldest first. While the token is None, the source gives nothing.
    edits: list[tuple[int, str | None]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Target:
    """It should hold the present token of each of its sources, however long the chain between, and no other."""

    ref: Ref
    sources: tuple[Source, ...]
    read: Callable[[dict], set[str]]
    rolls_nodes: bool = False
    # Unstale made it, so it comes back when deleted.
    created: bool = False

    def wanted(self):
        return {source.edits[-1][1] for source in self.sources} - {None}


@dataclass
class Absence:
    """The revisions at which a workload opted out, and in again."""

    start: int
    end: float = math.inf


@dataclass(frozen=True, eq=False)
class Workload:
    ref: Ref
    inputs: tuple[Source | Target, ...]
    absences: list[Absence] = field(default_factory=list)


@dataclass
class Verdict:
    stale: list[str] = field(default_factory=list)
    backward: list[str] = field(default_factory=list)
    needless: list[str] = field(default_factory=list)
    # A create has no precondition, so the promise allows these. They must still end fresh.
    older_recreations: int = 0
    writes: int = 0
    pod_restarts: int = 0
    node_rolls: int = 0


class Judge:
    def __init__(self, targets, workloads, versions, since):
        """`versions` maps a Ref to all its Versions. At the revision `since`, everything was fresh."""
        self._targets = targets
        self._workloads = workloads
        self._versions = versions
        self._since = since
        self._tokens = {}
        # The revisions that a rival wrote and the UIDs that it deleted. All else is held against Unstale.
        self.foreign = set()

    def holds(self, target):
        return self._held(target, self._versions[target.ref][-1])

    def verdict(self):
        verdict = Verdict()
        for target in self._targets:
            self._judge_target(target, verdict)
        for workload in self._workloads:
            self._judge_workload(workload, verdict)
        return verdict

    def _judge_target(self, target, verdict):
        reached = dict.fromkeys(target.sources, 0)
        first, *later = self._since_start(target.ref)
        for before, version in zip([first, *later], later, strict=False):
            if self._is_foreign(version):
                continue
            verdict.writes += 1
            held, where = self._held(target, version), f"{target.ref} at revision {version.revision}"
            positions = _explaining_edits(reached, held, version.revision)
            if positions is None and before.content is None:
                positions = _explaining_edits(dict.fromkeys(reached, 0), held, version.revision)
                verdict.older_recreations += positions is not None
            if positions is None:
                verdict.backward.append(f"{where} went to {_named(target, held)}")
            reached = positions or reached
            if target.rolls_nodes:
                verdict.node_rolls += 1
                if held == self._held(target, before) and not self._is_foreign(before):
                    verdict.needless.append(f"{where} rolled nodes for what it already held")
        if (held := self.holds(target)) != target.wanted():
            wanted = _named(target, target.wanted())
            verdict.stale.append(f"{target.ref} holds {_named(target, held)}, not {wanted}")

    def _judge_workload(self, workload, verdict):
        """A restart is for values that its inputs had since the restart before, and one of them must be new.

        From outside there is no telling which values those were, so all that are possible are carried along.
        """
        timelines = [self._timeline(each) for each in workload.inputs]
        first, *later = self._since_start(workload.ref)
        template, restarted = first.content["template"], self._since
        possible = [_during(timeline, restarted, restarted) for timeline in timelines]
        for before, version in pairwise([first, *later]):
            left = [each for each in workload.absences if restarted < each.start < version.revision]
            # Only an opt-out excuses a new baseline. Changes before that are no longer owed a restart.
            if left and version.recorded and not before.recorded:
                possible = [_during(timeline, left[0].start, version.revision) for timeline in timelines]
                restarted = version.revision
            if version.content["template"] == template:
                continue
            verdict.pod_restarts += 1
            if left and version.revision < left[-1].end:
                verdict.needless.append(f"{workload.ref} restarted at revision {version.revision}, opted out")
            seen = [_during(timeline, restarted, version.revision) for timeline in timelines]
            new = [{each for each in now if old - {each}} for old, now in zip(possible, seen, strict=True)]
            if not any(new):
                verdict.needless.append(f"{workload.ref} restarted at revision {version.revision}")
            only_cause = sum(map(bool, new)) == 1
            possible = [fresh if fresh and only_cause else now for fresh, now in zip(new, seen, strict=True)]
            template, restarted = version.content["template"], version.revision
        for timeline, values in zip(timelines, possible, strict=True):
            revision, present = timeline[-1]
            if present not in values | _during(timeline, restarted, restarted):
                verdict.stale.append(f"{workload.ref} did not restart for the change at revision {revision}")

    def _timeline(self, used):
        """A rival's damage is left out: it is no reason for a restart, and neither is its repair."""
        if isinstance(used, Source):
            return used.edits
        ours = (each for each in self._since_start(used.ref) if not self._is_foreign(each))
        return [(each.revision, self._held(used, each)) for each in ours]

    def _since_start(self, ref):
        versions = self._versions[ref][:]
        return versions[bisect_right(versions, self._since, key=lambda each: each.revision) - 1 :]

    def _is_foreign(self, version):
        return (version.uid if version.content is None else version.revision) in self.foreign

    def _held(self, target, version):
        if version not in self._tokens:
            self._tokens[version] = frozenset(() if version.content is None else target.read(version.content))
        return self._tokens[version]


def _explaining_edits(reached, held, revision):
    """For each source, its earliest edit that explains `held` without going back. None if there is no such edit."""
    positions = {}
    for source, start in reached.items():
        its = next((token for _, token in source.edits if token in held), None)
        edits = enumerate(source.edits[start:], start)
        positions[source] = next((n for n, (at, token) in edits if token == its and at < revision), None)
    if None in positions.values() or held != {source.edits[n][1] for source, n in positions.items()} - {None}:
        return None
    return positions


def _during(timeline, start, end):
    first, last = (bisect_right(timeline, moment, key=lambda entry: entry[0]) for moment in (start, end))
    return {value for _, value in timeline[first - 1 : last]}


def _named(target, held):
    names = {
        token: f"{source.name} of revision {at}"
        for source in target.sources
        for at, token in source.edits[::-1]
    }
    return ", ".join(sorted(names.get(token, f"unknown {token[:40]!r}") for token in held)) or "nothing"
