"""The reasons for which a restart that is due is not made yet."""

from unstale.model.reasons import Reason
from dataclasses import dataclass
from datetime import datetime, timedelta

from unstale.contract.view import View
from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout import keys, order
from unstale.handlers.rollout.comparison import Comparison
from unstale.handlers.rollout.edits import (
    MAX_UPGRADE_WAIT,
    UPGRADE_WAIT,
    last_upgrade_write,
    wait_for_hooks,
)
from unstale.handlers.rollout.record import Record
from unstale.handlers.rollout.secrets_store import SYNCED
from unstale.handlers.rollout.slots import TIME_TO_START, Queue
from unstale.handlers.rollout.triggers import time_in
from unstale.handlers.rollout.workloads import Workload
from unstale.model import marks
from unstale.model.kinds import PROVIDER_CLASS
from unstale.model.outcomes import State


@dataclass(frozen=True)
class Wait:
    reason: str
    message: str
    # When it ends, if that is known, and otherwise when to look again.
    until: datetime | None = None
    due: datetime | None = None
    ticket: str = ""
    state: State = State.WAITING


@dataclass(frozen=True)
class Waits:
    """Each method gives one kind of wait, or None if that does not hold the restart."""

    view: View
    workload: Workload
    comparison: Comparison
    record: Record

    @property
    def since(self) -> str:
        return self.record.since or format_time(self.view.now)

    def for_hooks(self) -> Wait | None:
        at_once = self.workload.request.settle == timedelta()
        until = None if at_once else wait_for_hooks(self.view, self.workload.found)
        message = "the restart waits for the upgrade of its Helm release"
        return Wait("Settling", message, until) if until else None

    def for_upgrade(self) -> Wait | None:
        """A deploy tool writes inputs first. Restarting at once would pair the old image with the new settings."""
        if self.workload.request.settle is not None or self.view.by_hand:
            return None
        if not (written := last_upgrade_write(self.workload.found, self.comparison.changed_sources)):
            return None
        until = min(written + UPGRADE_WAIT, parse_time(self.since) + MAX_UPGRADE_WAIT)
        message = f"the restart waits for the rest of an upgrade until {format_time(until)}"
        return Wait(Reason.SETTLING, message, until) if until > self.view.now else None

    def for_synced_secret(self) -> Wait | None:
        """A secrets store's driver writes a rotation twice: to the pod's status, and to the Secret that it syncs."""
        comparison, request = self.comparison, self.workload.request
        synced = {ref for ref, found in comparison.inputs.found.items() if found and SYNCED in found.labels}
        if not (synced and request.classes) or request.settle is not None or self.view.by_hand:
            return None
        rotated = any(name.startswith(f"{PROVIDER_CLASS}/") for name in comparison.changed)
        if rotated == bool(synced & set(comparison.changed_refs)):
            return None
        until = parse_time(self.since) + UPGRADE_WAIT
        message = f"the restart waits for the rest of a rotation until {format_time(until)}"
        return Wait(Reason.SETTLING, message, until) if until > self.view.now else None

    def for_time(self) -> Wait | None:
        now, request = self.view.now, self.workload.request
        settled = max(now, parse_time(self.since) + request.settle) if request.settle else now
        start = request.windows.next_open(settled) if request.windows else settled
        if start <= now:
            return None
        reason, what = (
            (Reason.SETTLING, "further changes") if start == settled else (Reason.OUTSIDE_WINDOW, "its window")
        )
        return Wait(reason, f"the restart waits for {what} until {format_time(start)}", start)

    def for_others(self, in_cycle: bool) -> Wait | None:
        if not self.workload.request.after:
            return None
        changed = {ref: self.comparison.inputs.found.get(ref) for ref in self.comparison.changed_refs}
        if not (ahead := order.first_ahead(self.view, self.workload, changed, self.comparison.versions)):
            return None
        self.view.wake([ahead])
        message = f"the restart waits for the rollout of {ahead}"
        if in_cycle:
            return Wait(Reason.ORDER_CYCLE, f"{message}, and {keys.AFTER} forms a cycle", state=State.REFUSED)
        return Wait(Reason.WAITING_FOR_OTHER, message)

    def for_failure(self, queue: Queue) -> Wait | None:
        ref = self.workload.found.ref
        if not (failed := queue.stuck_on(ref, self.comparison.versions)):
            return None
        message = (
            f"the rollout of {failed} has failed on the same change, so this one waits for a further change"
        )
        self.view.warn(ref, Reason.HELD_BACK, message)
        return Wait(Reason.HELD_BACK, message)

    def for_slot(self, queue: Queue) -> Wait | None:
        found, now, ticket = self.workload.found, self.view.now, self.record.ticket
        if ticket and queue.has_slot(found.ref, ticket, now):
            return None
        # Only the next in turn moves its time on, once that has passed. So the others are never rewritten.
        due = time_in(found.annotations.get(marks.DUE)) if ticket else now + TIME_TO_START
        if queue.next_in_turn() == str(found.ref) and not (due and due > now):
            due = queue.next_expiry(now) or due
        message = "the restart waits for a place under max-rollouts"
        return Wait(Reason.QUEUED, message, due=due, ticket=ticket or found.version)
