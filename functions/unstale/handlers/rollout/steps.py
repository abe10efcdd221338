"""The next step for one workload: record a baseline, wait, restart, or say where it stands."""

from dataclasses import replace
from datetime import datetime

from unstale.contract.inputs import or_none
from unstale.contract.plans import (
    BEHIND,
    Disruption,
    Permit,
    Plan,
    Put,
    Refusal,
    Symptom,
    Waiting,
    due_annotation,
)
from unstale.contract.view import View
from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout import keys, slots
from unstale.handlers.rollout.comparison import DROP_OUR_KEYS, Comparison
from unstale.handlers.rollout.inputs import content_digest, first_missing
from unstale.handlers.rollout.progress import generation_of, progress_of, time_allowed, why_pods_stay
from unstale.handlers.rollout.record import Record, inputs_id, next_marker
from unstale.handlers.rollout.request import RolloutRequest
from unstale.model import marks
from unstale.model.kinds import KNATIVE_SERVICE
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import State

_KEEP_THE_MARKER = (
    f"have it ignore the pod template's annotation {keys.RESTARTED_FOR} (for Argo CD: ignoreDifferences with "
    "managedFieldsManagers [unstale], and RespectIgnoreDifferences=true), then run `kubectl rollout restart`"
)
_NO_BASELINE = Symptom(keys.NO_BASELINE, "its baseline is yet to be taken, which restarts nothing")
_NEW_PODS = (f"~ pod template: a new {keys.RESTARTED_FOR}, so its pods are replaced",)
# A peer's annotation opts in too, and of a Secret only digests are recorded.
_PERMITS = Permit.ADOPTION | Permit.KEYED_DIGEST


class Steps:
    """Plans for one workload that has opted in."""

    def __init__(self, view: View, workload: KubeObject, request: RolloutRequest) -> None:
        self._view = view
        self._workload = workload
        self._request = request
        self._comparison = comparison = Comparison(view, workload, request)
        self._record = comparison.record
        self._queue = slots.keep_up(view, workload.ref, comparison.stored or Record())
        self._progress = progress_of(workload)
        if self._record.deadline and self._progress.finished(self._record.generation):
            self._record = self._record.not_rolling()

    def plan(self) -> Plan:
        if self._queue:
            # The queue follows the record, so it has to be looked at again once that is written.
            self._view.wake([self._workload.ref])
        for warning in self._request.warnings:
            self._view.warn(self._workload.ref, "BadValue", warning)
        # Otherwise the repair of damage that the pods never saw would count as a change.
        self._view.wait_for_upstream(self._comparison.tampered_newcomers(), unless_stuck=True)
        if self._request.problem:
            return self._held_by_problem()
        if self._comparison.changed and self._comparison.user_restarted_since():
            record = replace(
                self._record,
                inputs=self._comparison.digests,
                restarted=self._comparison.template,
                repeated=False,
            )
            return self._at_rest(record, "ChangeTakenUp", "its own template edit took up the changed inputs")
        if self._comparison.changed or (self._comparison.marker_removed and not self._record.repeated):
            return self._towards_restart()
        return self._at_rest(
            self._record, "BaselineRecorded", "the digests of its inputs are recorded", _NO_BASELINE
        )

    def _held_by_problem(self) -> Plan:
        """A first baseline is still taken, so that a change is not lost while the mistake stands."""
        message = f"{self._workload.ref}: {self._request.problem}; restarts are held"
        stored = self._comparison.stored
        record = replace(stored, ticket="") if stored else self._record
        self._view.warn(self._workload.ref, "BadValue", message)
        return Plan(
            self._put(record, "BaselineRecorded", "restarts are held", None),
            State.REFUSED,
            "BadValue",
            message,
        )

    def _at_rest(self, record: Record, reason: str, message: str, symptom: Symptom | None = None) -> Plan:
        record = replace(
            record.not_waiting(), template=self._comparison.template if self._request.settle else ""
        )
        if self._comparison.stored and self._comparison.stored.deadline and not record.deadline:
            reason, message, symptom = "RolloutFinished", "all its pods have been replaced", None
        due = parse_time(record.deadline) if record.deadline else None
        return replace(
            self._state(record, due), change=self._put(record, reason, message, due), symptom=symptom
        )

    def _state(self, record: Record, deadline: datetime | None) -> Plan:
        if self._comparison.marker_removed:
            cause = f"another writer removed the mark of our restart twice, so old pods may remain; {_KEEP_THE_MARKER}"
            return self._warned(State.REFUSED, "Fight", cause)
        if record.undone:
            return self._warned(
                State.WAITING, "RolledBack", "it was rolled back, and stays so until an input changes again"
            )
        if missing := first_missing(self._view, self._request.uses):
            return self._warned(State.WAITING, "InputMissing", _missing(missing))
        if deadline and deadline <= self._view.now:
            return self._warned(State.REFUSED, "RolloutStuck", "its rollout has not finished by its deadline")
        unobserved = bool(record.restarted) and self._progress.observed < generation_of(self._workload)
        if not (self._progress.old_pods or unobserved or deadline):
            return Plan()
        if why := why_pods_stay(self._workload):
            return Plan(None, State.WAITING, "PodsNotReplaced", why)
        return Plan(None, State.WAITING, "RolloutInProgress", "its pods have not all been replaced yet")

    def _towards_restart(self) -> Plan:
        view, workload = self._view, self._workload
        if missing := first_missing(view, self._request.required):
            view.warn(workload.ref, "InputMissing", _missing(missing))
            return self._wait("InputMissing", _missing(missing))
        try:
            view.wait_for_upstream(self._comparison.inputs.found, unless_stuck=True)
            view.wait_for_upstream(self._comparison.changed_refs)
        except Waiting:
            # Damage that is about to be repaired leaves no trace, unless a slot has to be given back.
            if not self._record.ticket:
                raise
            return self._wait(BEHIND, "waiting for an input to be brought up to date")
        if workload.ref.kind == KNATIVE_SERVICE and workload.at("spec", "template", "metadata", "name"):
            raise Refusal(
                workload.ref,
                "FixedRevisionName",
                "its template names its Revision, so no new one can be made",
            )
        # A change on top of an unfinished rollout is likely its fix, and must not wait behind it.
        return (
            None if self._record.deadline else self._wait_for_time() or self._wait_for_slot()
        ) or self._restart()

    def _wait_for_time(self) -> Plan | None:
        now, request = self._view.now, self._request
        settled = max(now, parse_time(self._since) + request.settle) if request.settle else now
        start = request.windows.next_open(settled) if request.windows else settled
        if start <= now:
            return None
        reason, what = (
            ("Settling", "further changes") if start == settled else ("OutsideWindow", "its window")
        )
        return self._wait(reason, f"the restart waits for {what} until {format_time(start)}", start)

    def _wait_for_slot(self) -> Plan | None:
        queue, ref, ticket = self._queue, self._workload.ref, self._record.ticket
        if queue is None or why_pods_stay(self._workload):
            return None
        if stuck := queue.stuck_on(ref, self._versions()):
            message = (
                f"the rollout of {stuck} is stuck on the same change, so this one waits for a further change"
            )
            self._view.warn(ref, "HeldBack", message)
            return self._wait("HeldBack", message)
        if ticket and queue.has_slot(ref, ticket, self._view.now):
            return None
        # Moved on only once it has passed, or every turn of the queue would rewrite every workload in it.
        due = or_none(lambda: parse_time(self._workload.annotations.get(marks.DUE, ""))) if ticket else None
        due = due if due and due > self._view.now else queue.next_expiry(self._view.now)
        plan = self._wait(
            "Queued",
            "the restart waits for a place under max-rollouts",
            due,
            ticket or self._workload.version,
        )
        return replace(plan, until=None)

    def _wait(self, reason: str, message: str, until: datetime | None = None, ticket: str = "") -> Plan:
        since = self._since if self._request.settle else ""
        record = replace(
            self._record,
            since=since,
            seen=self._comparison.seen,
            template=self._comparison.template,
            ticket=ticket,
        )
        due = until or (parse_time(record.deadline) if record.deadline else None)
        return Plan(self._put(record, reason, message, due), State.WAITING, reason, message, until)

    def _restart(self) -> Plan:
        comparison, workload, before = self._comparison, self._workload, self._record
        repeat = not comparison.changed
        marker = before.marker if repeat else next_marker(before.marker, comparison.digests)
        record = replace(
            before.not_waiting(),
            inputs=comparison.digests,
            marker=marker,
            restarted=comparison.template,
            repeated=repeat,
            undone="",
            template=comparison.template if self._request.settle else "",
        )
        due = None
        if why := why_pods_stay(workload):
            record = record.not_rolling()
            self._view.warn(workload.ref, "PodsNotReplaced", f"its template is updated, but {why}")
        elif self._queue or self._request.settle or self._request.windows:
            due = self._view.now + time_allowed(workload)
            cause = self._versions() if self._queue else {}
            generation, place = generation_of(workload) + 1, before.ticket or before.place
            record = replace(
                record, deadline=format_time(due), generation=generation, place=place, cause=cause
            )
        for ref in comparison.changed_refs:
            if (source := comparison.inputs.found[ref]) and source.at("immutable"):
                self._view.warn(
                    workload.ref,
                    "ImmutableInput",
                    f"{ref} is immutable, so a kubelet may keep serving its old data",
                )
        names = ", ".join(comparison.changed[:5]) + (" and more" if len(comparison.changed) > 5 else "")
        message = f"restarted for a change of {names}"
        symptom = Symptom("RestartDue", f"it has not restarted for a change of {names}", _NEW_PODS)
        if repeat:
            message = "restarted again, because another writer undid the restart"
            symptom = Symptom("RestartUndone", "another writer undid its restart", _NEW_PODS)
        template = {"spec": {"template": {"metadata": {"annotations": {keys.RESTARTED_FOR: marker}}}}}
        # A manifest that holds our whole state rewinds it without a trace, so only the ledger can count repeats.
        disruption = Disruption(marker, DROP_OUR_KEYS) if comparison.record_is_in_a_manifest else None
        fields = self._fields(record, due) | template
        change = Put("Restarted", message, fields, _PERMITS, may_be_repair=False, disruption=disruption)
        return Plan(change, symptom=symptom, culprit=next(iter(comparison.changed_refs), None))

    @property
    def _since(self) -> str:
        return self._record.since or format_time(self._view.now)

    def _versions(self) -> dict[str, str]:
        """Of the whole of each changed input, since workloads use different keys of it."""
        found = self._comparison.inputs.found
        return {
            f"{ref.kind}/{ref.name}": content_digest(self._view, found[ref])
            for ref in self._comparison.changed_refs[: slots.MAX_CAUSES]
        }

    def _put(self, record: Record, reason: str, message: str, due: datetime | None) -> Put:
        fields = self._fields(record, due)
        return Put(reason, message, fields, _PERMITS, may_be_repair=not self._comparison.intact)

    def _fields(self, record: Record, due: datetime | None) -> Json:
        annotations = {keys.INPUTS: record.render(), **due_annotation(due)}
        return {
            "metadata": {
                "labels": {keys.INPUTS_ID: inputs_id(record.uid, record.inputs)},
                "annotations": annotations,
            }
        }

    def _warned(self, state: State, reason: str, message: str) -> Plan:
        self._view.warn(self._workload.ref, reason, message)
        return Plan(None, state, reason, message)


def _missing(what: str) -> str:
    return f"{what} is required and missing, so nothing restarts"
