"""The phases of a rollout, and the one table of what leads from each to the next."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout.kinds import Progress, Workload
from unstale.handlers.rollout.pods import RECOVERY, Pod
from unstale.handlers.rollout.record import Phase, Record

# Pods that are lost this soon after a rollout are put down to its change.
PROBATION = timedelta(minutes=5)


class Observation(Struct, frozen=True):
    """What the object that runs the pods says now. Its public tests are the signs in `TRANSITIONS`."""

    runner: Workload
    progress: Progress
    # The digest of the template, and a way to read the pods that were made since the restart on a record.
    template: str
    new_pods: Callable[[Record], Sequence[Pod]]
    bake: timedelta
    now: datetime

    def left_to_user(self, record: Record) -> bool:
        return bool(self.runner.why_pods_stay) and not self.progress.paused

    def superseded(self, record: Record) -> bool:
        """What happens to the pods from here on is due to someone else's edit."""
        return record.restarted != self.template or self.progress.old_pods or self.left_to_user(record)

    def finished(self, record: Record) -> bool:
        return self.progress.finished(record.generation)

    def finished_unseen(self, record: Record) -> bool:
        """Whether its controller has noted the end, although pods are missing by now."""
        ended, is_replaced = (
            self.runner.finished_at,
            self.progress.observed >= record.generation and not self.progress.old_pods,
        )
        return bool(
            is_replaced and ended and record.at and ended >= parse_time(record.at) - timedelta(seconds=1)
        )

    def stalled(self, record: Record) -> bool:
        given_up = self.progress.observed >= record.generation and self.progress.given_up
        return not self._is_paused(record) and bool(given_up or self.time_is_up(record))

    def moving(self, record: Record) -> bool:
        return not self.stalled(record)

    def pods_fail(self, record: Record) -> bool:
        # The pods are only read if the status gives a reason to.
        is_suspect = self.progress.observed >= record.generation and not self.finished(record)
        return is_suspect and self.failure(record) is not None

    def pods_lost(self, record: Record) -> bool:
        """Whether fewer are available than at the rollout's end, and neither an eviction nor one crash explains it."""
        if (missing := self._missing(record)) <= 0:
            return False
        pods = self.new_pods(record)
        has_crashed = (self.bake or record.failed) and any(pod.has_crashed for pod in pods)
        return bool(has_crashed) or missing > sum(pod.is_excused(record.ready) for pod in pods)

    def time_is_up(self, record: Record) -> bool:
        return (end := self._end(record)) is not None and end <= self.now

    def stayed_up(self, record: Record) -> bool:
        return self.time_is_up(record) and not (record.failed and self.failure(record))

    def failure(self, record: Record) -> str | None:
        failures = (pod.failure(self.now) for pod in self.new_pods(record))
        return min(filter(None, failures), default=None)

    def due(self, record: Record) -> datetime | None:
        """When time alone moves it on. Probation just lapses."""
        return parse_time(record.deadline) if record.deadline and record.phase != Phase.STUCK else None

    def poll_until(self, record: Record) -> datetime | None:
        """A pod that never becomes ready changes nothing in the workload's status, so no event tells of its crash."""
        is_open = record.phase == Phase.ROLLING or (
            record.ready and not record.failed and self._missing(record) > 0
        )
        return self._end(record) if is_open else None

    def advance(self, record: Record) -> Record:
        while True:
            record = self._noted(record)
            signs = TRANSITIONS[record.phase].items()
            if (phase := next((phase for sign, phase in signs if sign(self, record)), None)) is None:
                return record
            record = self._entering(phase, record)

    def begin(self, record: Record, generation: int, start: datetime) -> Record:
        """A restart leads from any phase to `ROLLING`."""
        deadline = format_time(start + self.runner.time_allowed)
        return replace(record.not_rolling(), generation=generation, deadline=deadline, place=record.place)

    def _entering(self, phase: Phase, record: Record) -> Record:
        match phase:
            case Phase.AT_REST:
                return record.not_rolling()
            case Phase.ROLLING | Phase.STUCK:
                return replace(record, failed=phase.value if phase == Phase.STUCK else "")
            case Phase.BAKING | Phase.RECOVERING:
                failed = "" if phase == Phase.BAKING else record.failed
                ended = (
                    self.now if self.finished(record) else min(self.runner.finished_at or self.now, self.now)
                )
                ready = format_time(ended.replace(microsecond=0))
                return replace(
                    record, ready=ready, deadline=ready, pods=self.progress.wanted, progress=0, failed=failed
                )
            case Phase.PROBATION:
                return replace(record, ready=record.deadline, deadline="", failed="", lasted=0, place="")
            case Phase.LOST:
                lasted = (self.now - parse_time(record.ready)).total_seconds() if record.ready else 0
                record = replace(record, failed=phase.value, lasted=record.lasted or max(0, int(lasted)))
                return replace(record, ready="", pods=0, deadline="", place="")

    def _noted(self, record: Record) -> Record:
        """Moves the deadline and the counts on, within the phase."""
        if record.phase in (Phase.ROLLING, Phase.STUCK):
            return replace(record, deadline="") if self._is_paused(record) else self._with_progress(record)
        if record.phase in (Phase.BAKING, Phase.RECOVERING):
            # The pods may have been away for a moment that we did not see.
            ready = parse_time(record.ready)
            ready = max(ready, min(self.runner.available_since or ready, self.now.replace(microsecond=0)))
            bake = max(self.bake, RECOVERY) if record.failed else self.bake
            record = replace(record, ready=format_time(ready), deadline=format_time(ready + bake))
        return replace(record, pods=min(record.pods, self.progress.wanted)) if record.ready else record

    def _with_progress(self, record: Record) -> Record:
        now, allowed, noted = self.now, self.runner.time_allowed, self.runner.last_progress
        current = self.progress.observed >= record.generation
        score = max(record.progress, self.progress.score if current else 0)
        if current and self.progress.given_up:
            return record
        if not record.deadline:
            deadline = now + allowed
        elif (before := parse_time(record.deadline)) <= now and noted:
            deadline = max(before, min(noted, now) + allowed)
        # Writing down each step would cost a write for each pod.
        elif score > record.progress and before - now <= allowed * 0.75:
            deadline = now + allowed
        else:
            return record
        return replace(record, deadline=format_time(deadline), progress=score)

    def _is_paused(self, record: Record) -> bool:
        return self.progress.observed >= record.generation and self.progress.paused

    def _missing(self, record: Record) -> int:
        return min(record.pods, self.progress.wanted) - self.progress.available

    def _end(self, record: Record) -> datetime | None:
        if record.deadline:
            return parse_time(record.deadline)
        return parse_time(record.ready) + PROBATION if record.ready else None


_If, _REST, _LOST = Observation, Phase.AT_REST, Phase.LOST
_FAILED = {_If.pods_fail: _LOST, _If.pods_lost: _LOST}
# In each phase, the first sign that holds decides.
TRANSITIONS: dict[Phase, dict[Callable[[Observation, Record], bool], Phase]] = {
    Phase.AT_REST: {},
    Phase.ROLLING: {
        _If.left_to_user: _REST,
        _If.finished: Phase.BAKING,
        _If.pods_fail: _LOST,
        _If.finished_unseen: Phase.BAKING,
        _If.stalled: Phase.STUCK,
    },
    Phase.STUCK: {
        _If.left_to_user: _REST,
        _If.finished: Phase.BAKING,
        _If.pods_fail: _LOST,
        _If.moving: Phase.ROLLING,
    },
    Phase.BAKING: {_If.superseded: _REST, **_FAILED, _If.stayed_up: Phase.PROBATION},
    Phase.PROBATION: {_If.superseded: _REST, _If.time_is_up: _REST, **_FAILED},
    Phase.LOST: {_If.left_to_user: _REST, _If.finished: Phase.RECOVERING},
    Phase.RECOVERING: {_If.superseded: _REST, **_FAILED, _If.stayed_up: Phase.PROBATION},
}
