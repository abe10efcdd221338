"""Tracks a rollout of ours in its record: under way, baking, on probation, and done; or stuck, or lost."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout.progress import (
    Progress,
    available_since,
    finished_at,
    last_progress,
    time_allowed,
    why_pods_stay,
)
from unstale.handlers.rollout.record import LOST, STUCK, Record
from unstale.model.objects import KubeObject

# Pods that are lost this soon after a rollout are put down to its change.
PROBATION = timedelta(minutes=5)
# Pods that crash are available now and then, so it takes this long to believe in them again.
RECOVERY = timedelta(minutes=2)
# Following costs writes and events. So where nothing depends on a rollout, it starts only if one is found unfinished
# between these ages, which a sweep falls into.
SLOW, RECENT = timedelta(minutes=1), timedelta(minutes=15)
_SECOND = timedelta(seconds=1)


def is_recent(record: Record, now: datetime) -> bool:
    return bool(record.at) and now - parse_time(record.at) <= RECENT


def is_short_of_pods(record: Record, progress: Progress) -> bool:
    """Whether fewer are available than were before the restart, or than were at its end."""
    return progress.available < min(record.pods, progress.wanted)


@dataclass(frozen=True)
class RolloutTracker:
    """Moves a record on by what the object that runs the pods says now."""

    runner: KubeObject
    progress: Progress
    # That of the object with the template.
    generation: int
    bake: timedelta
    now: datetime

    def begin(self, record: Record, generation: int, start: datetime) -> Record:
        deadline = format_time(start + time_allowed(self.runner))
        return replace(
            record, generation=generation, progress=0, ready="", pods=0, failed="", deadline=deadline
        )

    def advance(self, record: Record, template: str) -> Record:
        """`template` is the digest of the present one."""
        if record.restarted != template and (record.ready or not record.followed):
            # What happens to the pods from here on is due to someone else's edit.
            return record.not_rolling() if record.followed else record
        if why_pods_stay(self.runner) and not self.progress.paused:
            return record.not_rolling() if record.followed else record
        if not record.followed:
            return self._noticed(record)
        if record.ready:
            return self._after_ready(record)
        if self.progress.finished(record.generation):
            ready = format_time(self.now.replace(microsecond=0))
            return self._baking(replace(record, ready=ready, pods=self.progress.available, progress=0))
        return record if record.failed == LOST else self._under_way(record)

    def due(self, record: Record) -> datetime | None:
        """While there is one, even a past one, `unstale watch` also reports changes of the status."""
        if record.deadline:
            return parse_time(record.deadline)
        if record.ready:
            return parse_time(record.ready) + self.bake + PROBATION
        return parse_time(record.at) if record.followed and record.at else None

    def _noticed(self, record: Record) -> Record:
        progress = self.progress
        if not record.at or progress.observed < self.generation or progress.finished(self.generation):
            return record
        if progress.paused or not is_recent(record, self.now):
            return record
        restarted, finished = parse_time(record.at), finished_at(self.runner)
        if finished and finished >= restarted - _SECOND:
            # It did finish, so a few missing pods are more likely a scale-up or a drained node.
            lost = not progress.available and not progress.old_pods
            return replace(record, generation=self.generation, pods=0, failed=LOST) if lost else record
        if self.now - restarted < SLOW or not (progress.old_pods or is_short_of_pods(record, progress)):
            return record
        begun = self.begin(record, self.generation, self.now)
        return self._under_way(replace(begun, progress=progress.score))

    def _under_way(self, record: Record) -> Record:
        progress, now, allowed = self.progress, self.now, time_allowed(self.runner)
        current = progress.observed >= record.generation
        if current and progress.paused:
            return replace(record, deadline="", failed="")
        if current and progress.given_up:
            return replace(record, failed=STUCK)
        score, noted = max(record.progress, progress.score if current else 0), last_progress(self.runner)
        before = parse_time(record.deadline) if record.deadline else None
        if before is None:
            deadline = now + allowed
        elif noted and before <= now:
            deadline = max(before, min(noted, now) + allowed)
        # Where the controller notes the time, no progress is missed by not writing down each step.
        elif score > record.progress and not (noted and before - now > allowed * 0.75):
            deadline = now + allowed
        else:
            deadline, score = before, record.progress
        return replace(
            record, deadline=format_time(deadline), progress=score, failed="" if deadline > now else STUCK
        )

    def _after_ready(self, record: Record) -> Record:
        progress = self.progress
        if progress.old_pods:
            return record.not_rolling()
        record = replace(record, pods=min(record.pods, progress.wanted))
        in_time = record.deadline or self.now < parse_time(record.ready) + self.bake + PROBATION
        if in_time and is_short_of_pods(record, progress):
            return replace(record, failed=LOST, ready="", pods=0, deadline="", place="")
        if record.deadline and (since := available_since(self.runner)):
            # They may have been away for a moment that we did not see.
            record = replace(record, ready=max(record.ready, format_time(min(since, self.now))))
        return self._baking(record) if record.deadline or not in_time else record

    def _baking(self, record: Record) -> Record:
        ready, lost = parse_time(record.ready), record.failed == LOST
        baked = ready + (max(self.bake, RECOVERY) if lost else self.bake)
        if baked > ready and self.now < baked:
            return replace(record, deadline=format_time(baked), failed=LOST if lost else "")
        if self.now < ready + self.bake + PROBATION:
            return replace(record, deadline="", failed="", place="")
        return record.not_rolling()
