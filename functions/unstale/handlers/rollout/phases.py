"""The phases of a rollout, and the one table of what leads from each to the next."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout.kinds import Progress, Workload
from unstale.handlers.rollout.record import Phase, Record

# Pods that are lost this soon after a rollout are put down to its change.
PROBATION = timedelta(minutes=5)
# Pods that crash are available now and then, so it takes this long to believe in them again.
RECOVERY = timedelta(minutes=2)
# Following costs writes and events. So where nothing depends on a rollout, it starts only if one is found unfinished
# between these ages, which a sweep falls into.
SLOW, RECENT = timedelta(minutes=1), timedelta(minutes=15)


@dataclass(frozen=True)
class Observation:
    """What the object that runs the pods says now. Its public tests are the signs in `TRANSITIONS`."""

    runner: Workload
    progress: Progress
    # The generation of the object with the template, and that template's digest.
    generation: int
    template: str
    bake: timedelta
    now: datetime

    def left_to_user(self, record: Record) -> bool:
        return bool(self.runner.why_pods_stay) and not self.progress.paused

    def superseded(self, record: Record) -> bool:
        """What happens to the pods from here on is due to someone else's edit."""
        return record.restarted != self.template or self.progress.old_pods or self.left_to_user(record)

    def finished(self, record: Record) -> bool:
        return self.progress.finished(record.generation)

    def stalled(self, record: Record) -> bool:
        given_up = self.progress.observed >= record.generation and self.progress.given_up
        return not self._is_paused(record) and (given_up or self.time_is_up(record))

    def moving(self, record: Record) -> bool:
        return not self.stalled(record)

    def short_of_pods(self, record: Record) -> bool:
        """Whether fewer are available than were before the restart, or than were at its end."""
        return self.progress.available < min(record.pods, self.progress.wanted)

    def time_is_up(self, record: Record) -> bool:
        return (due := self.due(record)) is not None and due <= self.now

    def found_without_pods(self, record: Record) -> bool:
        """Once it has finished, a few missing pods are more likely a scale-up or a drained node."""
        none_left = not self.progress.available and not self.progress.old_pods
        return self._is_found_wanting(record) and self._did_finish(record) and none_left

    def found_unfinished(self, record: Record) -> bool:
        if not self._is_found_wanting(record) or self._did_finish(record):
            return False
        return self.now - parse_time(record.at) >= SLOW and (
            self.progress.old_pods or self.short_of_pods(record)
        )

    def is_recent(self, record: Record) -> bool:
        return bool(record.at) and self.now - parse_time(record.at) <= RECENT

    def due(self, record: Record) -> datetime | None:
        """While there is one, even a past one, `unstale watch` also reports changes of the status."""
        if record.deadline:
            return parse_time(record.deadline)
        if record.ready:
            return parse_time(record.ready) + self.bake + PROBATION
        return parse_time(record.at) if record.followed and record.at else None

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
        return replace(
            record, generation=generation, progress=0, ready="", pods=0, failed="", deadline=deadline
        )

    def _entering(self, phase: Phase, record: Record) -> Record:
        match phase:
            case Phase.AT_REST:
                return record.not_rolling()
            case Phase.ROLLING if not record.followed:
                return replace(self.begin(record, self.generation, self.now), progress=self.progress.score)
            case Phase.ROLLING | Phase.STUCK:
                return replace(record, failed=phase.value if phase == Phase.STUCK else "")
            case Phase.BAKING | Phase.RECOVERING:
                ready, failed = (
                    format_time(self.now.replace(microsecond=0)),
                    "" if phase == Phase.BAKING else record.failed,
                )
                return replace(
                    record,
                    ready=ready,
                    deadline=ready,
                    pods=self.progress.available,
                    progress=0,
                    failed=failed,
                )
            case Phase.PROBATION:
                return replace(record, deadline="", failed="", place="")
            case Phase.LOST:
                generation = record.generation or self.generation
                return replace(
                    record, generation=generation, failed=phase.value, ready="", pods=0, deadline="", place=""
                )

    def _noted(self, record: Record) -> Record:
        """Moves the deadline and the counts on, within the phase."""
        if record.phase in (Phase.ROLLING, Phase.STUCK):
            return replace(record, deadline="") if self._is_paused(record) else self._with_progress(record)
        if record.phase in (Phase.BAKING, Phase.RECOVERING):
            # The pods may have been away for a moment that we did not see.
            ready = parse_time(record.ready)
            ready = max(ready, min(self.runner.available_since or ready, self.now))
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
        # Where the controller notes the time, no progress is missed by not writing down each step.
        elif score > record.progress and not (noted and before - now > allowed * 0.75):
            deadline = now + allowed
        else:
            return record
        return replace(record, deadline=format_time(deadline), progress=score)

    def _is_paused(self, record: Record) -> bool:
        return self.progress.observed >= record.generation and self.progress.paused

    def _is_found_wanting(self, record: Record) -> bool:
        progress = self.progress
        is_ours = (
            record.restarted == self.template and self.is_recent(record) and not self.runner.why_pods_stay
        )
        return (
            is_ours and progress.observed >= self.generation and not (progress.finished(0) or progress.paused)
        )

    def _did_finish(self, record: Record) -> bool:
        finished = self.runner.finished_at
        return finished is not None and finished >= parse_time(record.at) - timedelta(seconds=1)


_If = Observation
# In each phase, the first sign that holds decides.
TRANSITIONS: dict[Phase, dict[Callable[[Observation, Record], bool], Phase]] = {
    Phase.AT_REST: {_If.found_without_pods: Phase.LOST, _If.found_unfinished: Phase.ROLLING},
    Phase.ROLLING: {_If.left_to_user: Phase.AT_REST, _If.finished: Phase.BAKING, _If.stalled: Phase.STUCK},
    Phase.STUCK: {_If.left_to_user: Phase.AT_REST, _If.finished: Phase.BAKING, _If.moving: Phase.ROLLING},
    Phase.BAKING: {
        _If.superseded: Phase.AT_REST,
        _If.short_of_pods: Phase.LOST,
        _If.time_is_up: Phase.PROBATION,
    },
    Phase.PROBATION: {
        _If.superseded: Phase.AT_REST,
        _If.time_is_up: Phase.AT_REST,
        _If.short_of_pods: Phase.LOST,
    },
    Phase.LOST: {_If.left_to_user: Phase.AT_REST, _If.finished: Phase.RECOVERING},
    Phase.RECOVERING: {
        _If.superseded: Phase.AT_REST,
        _If.short_of_pods: Phase.LOST,
        _If.time_is_up: Phase.PROBATION,
    },
}
