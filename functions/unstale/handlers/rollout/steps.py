"""The next step for one workload: record a baseline, wait, restart, or say where it stands."""

from unstale.model.reasons import Reason
import dataclasses
from datetime import datetime

from msgspec.structs import replace

from unstale.contract.modes import in_audit
from unstale.contract.plans import BEHIND, Disruption, Permit, Plan, Put, Symptom, Waiting
from unstale.contract.view import View
from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout import history, keys, order, slots
from unstale.handlers.rollout.comparison import DROP_OUR_KEYS, Comparison
from unstale.handlers.rollout.edits import deploy_tools
from unstale.handlers.rollout.freshness import freshness, input_missing
from unstale.handlers.rollout.inputs import first_missing
from unstale.handlers.rollout.progress import generation_of, revision_of, why_pods_stay
from unstale.handlers.rollout.record import Record, next_marker
from unstale.handlers.rollout.templates import template_digest
from unstale.handlers.rollout.tracking import RolloutTracker
from unstale.handlers.rollout.triggers import Trigger, trigger_for
from unstale.handlers.rollout.waits import Wait, Waits
from unstale.handlers.rollout.workloads import Workload
from unstale.model.kinds import KNATIVE_SERVICE
from unstale.model.objects import Json
from unstale.model.outcomes import State

NO_BASELINE = Symptom(keys.NO_BASELINE, "its baseline is yet to be taken, which restarts nothing")
# A peer's annotation or a Namespace opts in too, and of a Secret only digests are recorded.
PERMITS = Permit.ADOPTION | Permit.KEYED_DIGEST


class Steps:
    """Plans for one workload that has opted in."""

    def __init__(self, view: View, workload: Workload) -> None:
        self._view = view
        self._workload = workload
        self._found, self._request = workload.found, workload.request
        self._comparison = comparison = Comparison(view, self._found, self._request)
        self._stored = comparison.stored or Record()
        runner, progress = workload.slowest(comparison.record.revision)
        self._tracker = RolloutTracker(
            runner, progress, generation_of(self._found), self._request.bake, view.now
        )
        self._record = self._tracker.advance(comparison.record, comparison.template)
        self._in_audit = any(in_audit(view, each) for each in (self._found, *workload.rollouts[:1]))
        if self._in_audit:
            self._record = replace(self._record, place="")
        self._capped = view.policy[keys.MAX_ROLLOUTS] is not None
        self._waits = Waits(view, workload, comparison, self._record)
        self._queue = self._keep_up_ledger()
        self._cycle = order.find_cycle(view, workload)

    def plan(self) -> Plan:
        comparison = self._comparison
        skipped = (f"annotation {key}: {why}" for key, why in self._request.skipped)
        for warning in (*self._request.warnings, *skipped):
            self._view.warn(self._found.ref, Reason.BAD_VALUE, warning)
        if self._cycle:
            way = " after ".join(f"{ref.kind}/{ref.name}" for ref in self._cycle)
            self._view.warn(self._found.ref, Reason.ORDER_CYCLE, f"annotation {keys.AFTER} forms a cycle: {way}")
        # Otherwise the repair of damage that the pods never saw would count as a change.
        self._view.wait_for_upstream(comparison.tampered_newcomers(), unless_stuck=True)
        if self._request.problem:
            return self._held_by_problem()
        if comparison.changed and comparison.user_restarted_since():
            return self._at_rest(
                self._taken_up(), "ChangeTakenUp", "a template edit took up the changed inputs"
            )
        if comparison.changed or (comparison.restart_undone and not self._record.repeated):
            return self._towards_restart()
        return self._at_rest(self._record, *self._news())

    def _keep_up_ledger(self) -> slots.Queue:
        ref = self._found.ref
        if self._capped:
            # The queue follows the stored record, so it has to be looked at again once that is written.
            self._view.wake([ref])
            return slots.keep_up(self._view, ref, self._stored)
        # With no cap it only lists the failed rollouts, which concern none but those that have had to wait.
        if self._stored.followed or self._record.followed or self._stored.seen:
            return slots.keep_up(self._view, ref, self._record)
        return slots.Queue()

    def _news(self) -> tuple[str, str]:
        stored, record = self._stored, self._record
        if stored.unfinished and not record.unfinished and record.ready:
            return Reason.ROLLOUT_FINISHED, "all its pods have been replaced"
        if (stored.followed or record.followed) and not self._comparison.newcomers:
            return Reason.ROLLOUT_FOLLOWED, "the state of its rollout is recorded"
        return Reason.BASELINE_RECORDED, "the digests of its inputs are recorded"

    def _held_by_problem(self) -> Plan:
        """A first baseline is still taken, so that a change is not lost while the mistake stands."""
        message = f"{self._found.ref}: {self._request.problem}; restarts are held"
        record = self._record
        if self._comparison.stored:
            # Which inputs count is in doubt, so none is dropped or added.
            record = replace(self._tracker.advance(self._stored, self._comparison.template), ticket="")
        self._view.warn(self._found.ref, Reason.BAD_VALUE, message)
        change = self._put(record, Reason.BASELINE_RECORDED, "restarts are held", self._tracker.due(record))
        return Plan(change, State.REFUSED, Reason.BAD_VALUE, message)

    def _taken_up(self) -> Record:
        comparison, tracker, before = self._comparison, self._tracker, self._record
        # By now the edit may have made its own revision.
        made_one = tracker.progress.observed >= tracker.generation and (
            self._found.ref.kind == KNATIVE_SERVICE or not why_pods_stay(self._found)
        )
        record = replace(
            comparison.on_trust(before, comparison.changed).not_rolling(),
            inputs=comparison.digests,
            restarted=comparison.template,
            at=format_time(self._view.now),
            cause=comparison.versions,
            revision=max(0, revision_of(self._found) - made_one),
            repeated=False,
        )
        if (before.unfinished or self._request.bake) and not why_pods_stay(tracker.runner):
            record = tracker.begin(replace(record, place=before.place), tracker.generation, self._view.now)
        return record

    def _at_rest(self, record: Record, reason: str, message: str) -> Plan:
        comparison = self._comparison
        record = replace(record.not_waiting(), template=self._template_to_keep(comparison.template))
        plan = freshness(self._view, self._workload, record, comparison)
        symptom = NO_BASELINE if comparison.newcomers else None
        return dataclasses.replace(
            plan, change=self._put(record, reason, message, self._tracker.due(record)), symptom=symptom
        )

    def _template_to_keep(self, template: str) -> str:
        """Keeping it costs a write for each edit, and only pays where an edit may come before we have looked."""
        settle = self._request.settle
        expected = settle or self._in_audit or (settle is None and deploy_tools(self._found))
        return template if expected else ""

    def _towards_restart(self) -> Plan:
        view, found = self._view, self._found
        if missing := first_missing(view, self._request.required) or self._comparison.inputs.missing:
            return self._wait(Wait(Reason.INPUT_MISSING, input_missing(view, found, missing)))
        try:
            view.wait_for_upstream(self._comparison.inputs.found, unless_stuck=True)
            view.wait_for_upstream(self._comparison.changed_refs)
        except Waiting:
            # Damage that is about to be repaired leaves no trace, unless a slot has to be given back.
            if not self._record.ticket:
                raise
            return self._wait(Wait(BEHIND, "waiting for an input to be brought up to date"))
        if found.ref.kind == KNATIVE_SERVICE and found.at("spec", "template", "metadata", "name"):
            message = (
                "its template names its Revision, so no new one can be made; give it a new name, or none"
            )
            view.warn(found.ref, Reason.FIXED_REVISION_NAME, message)
            return self._wait(Wait(Reason.FIXED_REVISION_NAME, message, state=State.REFUSED))
        if wait := self._first_wait():
            return self._wait(wait)
        if self._in_audit and self._waiting_record("") != self._stored:
            # The engine withholds a restart with all that it records. So this comes first, for an edit to take it up.
            view.wake([found.ref])
            return self._wait(Wait(Reason.RESTART_DUE, "a restart is due, which audit mode does not make"))
        return self._restart()

    def _first_wait(self) -> Wait | None:
        waits = self._waits
        # A change on top of an unfinished rollout is likely its fix, and must not wait behind it.
        wait = waits.for_upgrade() or waits.for_hooks() or waits.for_synced_secret()
        if wait or self._record.unfinished:
            return wait
        if (wait := waits.for_time()) or self._in_audit or why_pods_stay(self._tracker.runner):
            return wait
        wait = waits.for_others(bool(self._cycle)) or waits.for_failure(self._queue)
        return wait or (waits.for_slot(self._queue) if self._capped else None)

    def _waiting_record(self, ticket: str) -> Record:
        seen, template = self._comparison.seen, self._comparison.template
        return replace(self._record, since=self._waits.since, seen=seen, template=template, ticket=ticket)

    def _wait(self, wait: Wait) -> Plan:
        record = self._waiting_record(wait.ticket)
        due = wait.until or wait.due or self._tracker.due(record)
        change = self._put(record, wait.reason, wait.message, due)
        return Plan(change, wait.state, wait.reason, wait.message, wait.until)

    def _restart(self) -> Plan:
        comparison, found = self._comparison, self._found
        trigger = trigger_for(found, self._request)
        time = comparison.storage.time_for_restart(comparison.digests, comparison.stored)
        marker = (
            next_marker(self._record.marker, comparison.digests)
            if comparison.changed
            else self._record.marker
        )
        value = marker if trigger == Trigger.MARKER and marker else time
        record = self._after_restart(trigger, value, time)
        names = ", ".join(comparison.changed[:5]) + (" and more" if len(comparison.changed) > 5 else "")
        where = "spec" if trigger == Trigger.RESTART_AT else "pod template"
        diff = (f"~ {where}: a new {trigger.value[-1]}, so its pods are replaced",)
        message = f"restarted for a change of {names}"
        symptom = Symptom(Reason.RESTART_DUE, f"it has not restarted for a change of {names}", diff)
        if not comparison.changed:
            message = "restarted again, because another writer undid the restart"
            symptom = Symptom(Reason.RESTART_UNDONE, "another writer undid its restart", diff)
        metadata = {} if self._in_audit else self._record_restart(record, message)
        # A manifest that holds our whole state rewinds it without a trace, so only the ledger can count repeats.
        disruption = Disruption(marker, DROP_OUR_KEYS) if comparison.record_is_in_a_manifest else None
        fields = {"metadata": metadata} | trigger.fields(value)
        change = Put(Reason.RESTARTED, message, fields, PERMITS, may_be_repair=False, disruption=disruption)
        return Plan(change, symptom=symptom, culprit=next(iter(comparison.changed_refs), None))

    def _record_restart(self, record: Record, message: str) -> Json:
        comparison, found = self._comparison, self._found
        if why := why_pods_stay(self._tracker.runner):
            self._view.warn(found.ref, Reason.PODS_NOT_REPLACED, f"its template is updated, but {why}")
        for ref in comparison.changed_refs:
            if (source := comparison.inputs.found.get(ref)) and source.at("immutable"):
                warning = f"{ref} is immutable, so a kubelet may keep serving its old data"
                self._view.warn(found.ref, Reason.IMMUTABLE_INPUT, warning)
        if comparison.storage.in_ledger:
            self._view.wake([found.ref])
        metadata = comparison.storage.store(record, record.render(), self._tracker.due(record), restarts=True)
        metadata["annotations"] |= history.cause_of_restart(found, message, record.at)
        return metadata

    def _after_restart(self, trigger: Trigger, value: str, time: str) -> Record:
        comparison, found, before, request = self._comparison, self._found, self._record, self._request
        template = (
            template_digest(after) if (after := trigger.template_after(found, value)) else comparison.template
        )
        record = replace(
            before.not_waiting().not_rolling(),
            inputs=comparison.digests,
            written={},
            marker=value if trigger == Trigger.MARKER else Trigger.MARKER.on(found),
            stamp="" if trigger == Trigger.MARKER else value,
            restarted=template,
            at=time,
            cause=comparison.versions or before.cause,
            revision=revision_of(found),
            pods=self._tracker.progress.available,
            repeated=not comparison.changed,
            undone="",
            template=self._template_to_keep(template),
        )
        tuned = request.settle or request.windows or request.bake or request.after
        if why_pods_stay(self._tracker.runner) or not (self._capped or tuned or before.unfinished):
            return record
        record = replace(record, place=before.ticket or before.place)
        return self._tracker.begin(record, generation_of(found) + 1, parse_time(time))

    def _put(self, record: Record, reason: str, message: str, due: datetime | None) -> Put:
        comparison = self._comparison
        same = record == comparison.stored and comparison.storage.text
        metadata: Json = comparison.storage.store(record, same or record.render(), due)
        if self._record.restarted != comparison.template:
            metadata["annotations"] |= history.cause_of_edit(self._found)
        return Put(reason, message, {"metadata": metadata}, PERMITS, may_be_repair=not comparison.intact)
