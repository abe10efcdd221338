"""The next step for one workload: record a baseline, wait, restart, or say where it stands."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from unstale.contract.dating import last_data_write
from unstale.contract.modes import in_audit
from unstale.contract.plans import NO_TARGET, Disruption, Permit, Plan, Put, Symptom, Waiting
from unstale.contract.view import Change, View
from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout import audit, keys, loops, reloader, slots
from unstale.handlers.rollout.comparison import DROP_OUR_KEYS, Comparison, template_digest
from unstale.handlers.rollout.edits import deploy_tools, has_record_in_manifest, is_in_manifest
from unstale.handlers.rollout.freshness import BRIEF, causes_of, freshness, input_missing
from unstale.handlers.rollout.kinds import Trigger, Workload, time_in
from unstale.handlers.rollout.phases import Observation
from unstale.handlers.rollout.record import Phase, Record, next_marker, restart_number
from unstale.handlers.rollout.situation import Member, Situation
from unstale.handlers.rollout.waits import Wait, check_order, first_wait, is_fix, members_ahead, waiting_since
from unstale.model import marks
from unstale.model.errors import Denied
from unstale.model.outcomes import Notice, Reason, Trail

# A peer's annotation or a Namespace opts in too, and of a Secret only digests are recorded.
PERMITS = Permit.ADOPTION | Permit.KEYED_DIGEST
BASELINE = Reason.BASELINE_RECORDED, "the digests of its inputs are recorded"
_DUE = Wait(Plan(None, Reason.RESTART_DUE, "a restart is due, which audit mode does not make"))
# How a cause of ours begins in `kubectl rollout history`.
_OURS = "unstale: "
LOOK_AGAIN = timedelta(seconds=20)


def plan_for(view: View, member: Member) -> Plan:
    workload, request = member.workload, member.request
    comparison = Comparison.of(view, workload, request)
    if comparison.record.since and not comparison.changed:
        with suppress(Denied):
            comparison.note_starts_during_wait(member.pods(view))
    runner, progress = member.slowest(comparison.record.revision)
    progress = member.confirmed(view, comparison.record, progress)
    new_pods = partial(member.new_pods, view)
    observed = Observation(runner, progress, comparison.template, new_pods, request.bake, view.now)
    record = observed.advance(comparison.record)
    if comparison.changed:
        record = replace(record, chased=loops.is_chased(record, _end_of(record), view.now))
    audited = any(in_audit(view, each.found) for each in (workload, *member.rollouts[:1]))
    record = audit.begun(record, view.now) if audited else audit.ended(record)
    queue, upkeep = _queue(view, comparison, record)
    cycle, warnings = check_order(view, member)
    skipped = (f"annotation {key}: {why}" for key, why in request.skipped)
    problems = (*request.warnings, *skipped, reloader.left_paused(workload.found, view.now))
    warnings += (Notice(workload.ref, Reason.BAD_VALUE, each) for each in problems if each)
    comparison.wait_for_repairs()
    plan = _next_step(Situation(view, member, comparison, observed, record, queue, audited, cycle))
    return plan.adding(*comparison.inputs.warnings, *warnings, edits=upkeep.edits, wake=upkeep.wake)


def _end_of(record: Record) -> datetime | None:
    return (
        None
        if not record.at or (record.unfinished and not record.ready)
        else parse_time(record.ready or record.at)
    )


def _queue(view: View, comparison: Comparison, record: Record) -> tuple[slots.Queue, Plan]:
    ref, stored = comparison.workload.ref, comparison.stored or Record()
    # A tenant who may not read the ledger still learns what the workload itself shows.
    with suppress(*[Denied] if view.look else []):
        if view.policy[keys.MAX_ROLLOUTS]:
            # The queue follows the stored record, so it has to be looked at again once that is written.
            queue, upkeep = slots.keep_up(view, ref, stored)
            return queue, upkeep.adding(wake=[ref])
        # With no cap it only lists the failed rollouts, which concern none but those that have had to wait.
        # One that has failed leaves that list while its next rollout runs, which a restart need not wait for.
        if record.failed or stored.failed or stored.seen or (stored.unfinished and not comparison.changed):
            return slots.keep_up(view, ref, record)
    return slots.Queue(), NO_TARGET


def _next_step(now: Situation) -> Plan:
    comparison, stored, record = now.comparison, now.comparison.stored or Record(), now.record
    if now.request.problem:
        return _held_by_problem(now)
    if comparison.changed and comparison.user_restarted_since(now.request.settle):
        return _at_rest(now, _taken_up(now), "ChangeTakenUp", "a template edit took up the changed inputs")
    if comparison.changed or (comparison.restart_undone and not record.repeated):
        plan = _waiting(now, wait) if (wait := _obstacle(now)) else _restart(now)
        strangers = (ref for ref, other in members_ahead(now).items() if other is None)
        said = (f"annotation {keys.AFTER}: {ref} has not opted in" for ref in strangers)
        return plan.adding(*(Notice(now.workload.ref, Reason.BAD_VALUE, each) for each in said))
    if (
        stored.phase == Phase.PROBATION
        and record == stored.not_rolling()
        and not now.workload.ref.kind.is_foreign
    ):
        # That probation is over is not worth a write.
        return _recording(now, freshness(now, record), stored, Reason.ROLLOUT_FOLLOWED, "its rollout is over")
    # The end of an ordinary rollout is not worth an Event.
    is_notable = stored.failed or stored.place or now.request.bake
    if is_notable and stored.unfinished and not record.unfinished and record.ready:
        return _at_rest(now, record, Reason.ROLLOUT_FINISHED, "all its pods have been replaced")
    if (stored.followed or record.followed) and not comparison.newcomers:
        return _at_rest(now, record, Reason.ROLLOUT_FOLLOWED, "the state of its rollout is recorded")
    return _at_rest(now, record, *BASELINE)


def _held_by_problem(now: Situation) -> Plan:
    """A first baseline is still taken, so that a change is not lost while the mistake stands."""
    stored = now.comparison.stored
    # Which inputs count is in doubt, so none is dropped or added.
    record = replace(now.observed.advance(stored), ticket="") if stored else now.record
    plan = Plan(None, Reason.BAD_VALUE, f"{now.workload.ref}: {now.request.problem}; restarts are held")
    return _recording(now, plan, record, Reason.BASELINE_RECORDED, "restarts are held")


def _taken_up(now: Situation) -> Record:
    comparison, observed, workload = now.comparison, now.observed, now.workload
    # By now the edit may have made its own revision.
    made_one = observed.progress.observed >= workload.generation and (
        workload.keeps_old_revisions or not workload.why_pods_stay
    )
    record = audit.counting(now.record, comparison.seen, is_made=True) if now.in_audit else now.record
    record = comparison.on_trust(_caught_up(now, record, format_time(now.view.now)), comparison.changed)
    record = replace(
        record, restarted=comparison.template, revision=max(0, workload.revision - made_one), streak=0
    )
    if not now.has_pods_to_follow:
        return record.not_rolling()
    begun = observed.begin(record, workload.generation, now.view.now)
    # The pods of a listed kind were told apart by the record before this one.
    return begun if workload.ref.kind.is_foreign else observed.advance(begun)


def _caught_up(now: Situation, record: Record, time: str, change: Change | None = None) -> Record:
    """What a restart of ours and one by the user have in common."""
    comparison, is_foreign = now.comparison, change and change.source.namespace != now.workload.ref.namespace
    if comparison.changed:
        edited = (last_data_write(found).time for found, _ in comparison.changed_sources if found)
        before = max([record.edited, *(each.removesuffix("?") for each in record.written.values())])
        record = replace(record, cause=comparison.versions, edited=max(edited, default=""), before=before)
        record = replace(
            record, change=change.version if change and is_foreign else "", streak=loops.streak(record)
        )
    return replace(record, inputs=comparison.digests, at=time, chased=False, repeated=not comparison.changed)


def _at_rest(now: Situation, record: Record, reason: str, message: str) -> Plan:
    record = replace(record.not_waiting(), template=_template_to_keep(now, now.comparison.template))
    return _recording(now, freshness(now, record), record, reason, message)


def _template_to_keep(now: Situation, template: str) -> str:
    """Keeping it costs a write for each edit, and only pays where an edit may come before we have looked."""
    settle = now.request.settle
    return template if settle or now.in_audit or (settle is None and deploy_tools(now.workload.found)) else ""


def _obstacle(now: Situation) -> Wait | None:
    if missing := input_missing(now.comparison, now.request.required):
        return Wait(missing)
    try:
        now.comparison.wait_for_upstream()
    except Waiting as waiting:
        # Damage that is about to be repaired leaves no trace, unless a slot has to be given back.
        if not now.record.ticket:
            raise
        return Wait(waiting.plan)
    if obstacle := now.workload.obstacle:
        return Wait(Plan(None, Reason.FIXED_REVISION_NAME, obstacle))
    if (
        (wait := first_wait(now)) is None
        and now.in_audit
        and _waiting_record(now, _DUE) != now.comparison.stored
    ):
        # The engine withholds a restart with all that it records. So this comes first, for an edit to take it up.
        return Wait(_DUE.plan.adding(wake=[now.workload.ref]))
    return wait


def _waiting_record(now: Situation, wait: Wait) -> Record:
    seen, template = now.comparison.seen, now.comparison.template
    record = audit.counting(now.record, seen) if wait.plan.reason == Reason.RESTART_DUE else now.record
    return replace(record, since=waiting_since(now), seen=seen, template=template, ticket=wait.ticket)


def _waiting(now: Situation, wait: Wait) -> Plan:
    plan, record = wait.plan, _waiting_record(now, wait)
    due = min(filter(None, [plan.until or wait.due, now.observed.due(record)]), default=None)
    is_brief = plan.is_brief or bool(plan.until and plan.until - parse_time(record.since) <= BRIEF)
    # That the rollout before has failed is the worse news.
    told = (
        freshness(now, record)
        if record.failed and not plan.reason.warns
        else replace(plan, is_brief=is_brief)
    )
    return _recording(now, told.adding(wake=plan.wake), record, plan.reason, plan.message, due)


def _recording(
    now: Situation, plan: Plan, record: Record, reason: str, message: str, due: datetime | None = None
) -> Plan:
    comparison = now.comparison
    same = record == comparison.stored and comparison.storage.text
    poll = now.observed.poll_until(record)
    waits_for_others = reason in (Reason.WAITING_FOR_OTHER, Reason.ORDER_CYCLE, Reason.HELD_BACK)
    due = _next_look(now, due or now.observed.due(record), record.followed or waits_for_others)
    metadata, edits = comparison.storage.store(record, same or record.render(), due, poll)
    if waits_for_others and metadata["labels"]:
        metadata["labels"][keys.WAITING] = "true"
    inherited = now.record.restarted != comparison.template and now.workload.found.annotations.get(
        keys.CHANGE_CAUSE
    )
    if inherited and _cause_is_ours(now.workload):
        # Someone else's revision inherits our cause. A Deployment hands on an empty value, but not a removal.
        metadata["annotations"][keys.CHANGE_CAUSE] = ""
    change = Put(reason, message, {"metadata": metadata}, PERMITS, may_be_repair=not comparison.intact)
    return _described(now, replace(plan, change=change, edits=edits, is_polled=bool(poll)), record)


def _next_look(now: Situation, due: datetime | None, is_open: bool) -> datetime | None:
    """A listed kind has no label to be found by, and its status may never tell of its pods. So it asks for looks."""
    if not (is_open and now.workload.ref.kind.is_foreign):
        return due
    asked, time = time_in(now.workload.found.annotations.get(marks.DUE)), now.view.now
    soon = asked if asked and time < asked <= time + LOOK_AGAIN * 2 else time + LOOK_AGAIN
    return min(soon, due or soon)


def _described(now: Situation, plan: Plan, record: Record) -> Plan:
    # A restart with no pods to replace shows nothing about the change.
    proves = now.observed.progress.wanted or not (now.view.look and now.view.look.trial)
    is_first = restart_number(record.marker) == 1
    trail = Trail(causes_of(now, record), record.before, record.edited, record.change, is_first)
    return replace(plan, trail=trail if record.edited and proves else None, audit=audit.counts(record))


def _restart(now: Situation) -> Plan:
    comparison, workload, changed = now.comparison, now.workload, now.comparison.changed
    trigger = workload.trigger(now.request.in_place)
    time = comparison.storage.time_for_restart(now.view.now, comparison.digests, comparison.stored)
    marker = next_marker(now.record.marker, comparison.digests) if changed else now.record.marker
    value = marker if trigger == Trigger.MARKER and marker else time
    names = ", ".join(changed[:5]) + (" and more" if len(changed) > 5 else "")
    where = "spec" if trigger == Trigger.RESTART_AT else "pod template"
    where = "annotations" if workload.reads_through_pods else where
    diff = (f"~ {where}: a new {trigger.value[-1]}, so its pods are replaced",)
    message = f"restarted for a change of {names}"
    symptom = Symptom(f"it has not restarted for a change of {names}", diff, Reason.RESTART_DUE)
    if not changed:
        message = "restarted again, because another writer undid the restart"
        symptom = Symptom("another writer undid its restart", diff, Reason.RESTART_UNDONE)
    plan, record = Plan(symptom=symptom, culprit=next(iter(comparison.changed_refs), None)), now.record
    fields = workload.fields(trigger, value)
    if not now.in_audit:
        record = _after_restart(now, trigger, value, time)
        until = now.observed.due(record)
        due = _next_look(now, until, bool(until))
        metadata, edits = comparison.storage.store(record, record.render(), due, until, restarts=True)
        if _cause_is_ours(workload):
            metadata["annotations"][keys.CHANGE_CAUSE] = f"{_OURS}{message} at {time}"
        metadata["annotations"] |= fields.get("metadata", {}).get("annotations", {})
        fields["metadata"] = metadata
        plan = plan.adding(*_caveats(now), edits=edits, wake=[workload.ref] if edits else [])
        plan = replace(plan, is_polled=record.followed)
    if changed and is_fix(now):
        message += ", ahead of any window, settle period or cap, because its last rollout has failed"
    # A manifest that holds our whole state rewinds it without a trace, so only the ledger can count repeats.
    disruption = Disruption(marker, DROP_OUR_KEYS) if has_record_in_manifest(workload.found) else None
    change = Put(Reason.RESTARTED, message, fields, PERMITS, may_be_repair=False, disruption=disruption)
    return _described(now, replace(plan, change=change), record)


def _caveats(now: Situation) -> list[Notice]:
    ref, found, why = now.workload.ref, now.comparison.inputs.found, now.observed.runner.why_pods_stay
    caveats = [Notice(ref, Reason.PODS_NOT_REPLACED, f"its template is updated, but {why}")] if why else []
    for source in filter(None, map(found.get, now.comparison.changed_refs)):
        if source.at("immutable"):
            message = f"{source.ref} is immutable, so a kubelet may keep serving its old data"
            caveats.append(Notice(ref, Reason.IMMUTABLE_INPUT, message))
    return caveats


def _after_restart(now: Situation, trigger: Trigger, value: str, time: str) -> Record:
    workload, before, is_stamped = now.workload, now.record, trigger == Trigger.RESTARTED_AT
    template = template_digest(workload.template, value) if is_stamped else now.comparison.template
    record = replace(
        _caught_up(now, before, time, now.change()).not_waiting(),
        written={},
        marker=value if trigger == Trigger.MARKER else Trigger.MARKER.on(workload.found),
        stamp="" if trigger == Trigger.MARKER else value,
        restarted=template,
        revision=workload.revision,
        undone="",
        template=_template_to_keep(now, template),
        place=before.ticket or before.place,
    )
    if not now.has_pods_to_follow:
        return record.not_rolling()
    return now.observed.begin(record, workload.generation + 1, parse_time(time))


def _cause_is_ours(workload: Workload) -> bool:
    """Whether the user leaves the line in `kubectl rollout history` to us."""
    present = workload.found.annotations.get(keys.CHANGE_CAUSE) or _OURS
    return (
        workload.has_history
        and present.startswith(_OURS)
        and not is_in_manifest(workload.found, keys.CHANGE_CAUSE)
    )
