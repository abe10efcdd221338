"""The next step for one workload: record a baseline, wait, restart, or say where it stands."""

import dataclasses
from datetime import datetime

from msgspec.structs import replace

from unstale.contract.modes import in_audit
from unstale.contract.plans import NO_TARGET, Disruption, Permit, Plan, Put, Symptom, Waiting
from unstale.contract.view import View
from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout import keys, slots
from unstale.handlers.rollout.comparison import DROP_OUR_KEYS, Comparison, template_digest
from unstale.handlers.rollout.edits import deploy_tools, has_record_in_manifest, is_in_manifest
from unstale.handlers.rollout.freshness import freshness, input_missing
from unstale.handlers.rollout.kinds import Trigger, Workload
from unstale.handlers.rollout.phases import Observation
from unstale.handlers.rollout.record import Record, next_marker
from unstale.handlers.rollout.situation import Member, Situation
from unstale.handlers.rollout.waits import Wait, check_order, first_wait, members_ahead, waiting_since
from unstale.model.outcomes import Notice, Reason

# A peer's annotation or a Namespace opts in too, and of a Secret only digests are recorded.
PERMITS = Permit.ADOPTION | Permit.KEYED_DIGEST
BASELINE = Reason.BASELINE_RECORDED, "the digests of its inputs are recorded"
# How a cause of ours begins in `kubectl rollout history`.
_OURS = "unstale: "


def plan_for(view: View, member: Member) -> Plan:
    workload, request = member.workload, member.request
    comparison = Comparison.of(view, workload, request)
    runner, progress = member.slowest(comparison.record.revision)
    observed = Observation(runner, progress, workload.generation, comparison.template, request.bake, view.now)
    record, stored = observed.advance(comparison.record), comparison.stored or Record()
    if audited := any(in_audit(view, each.found) for each in (workload, *member.rollouts[:1])):
        record = replace(record, place="")
    queue, upkeep = slots.Queue(), NO_TARGET
    if view.policy[keys.MAX_ROLLOUTS]:
        # The queue follows the stored record, so it has to be looked at again once that is written.
        queue, upkeep = slots.keep_up(view, workload.ref, stored)
        upkeep = upkeep.adding(wake=[workload.ref])
    elif stored.followed or record.followed or stored.seen:
        # With no cap it only lists the failed rollouts, which concern none but those that have had to wait.
        queue, upkeep = slots.keep_up(view, workload.ref, record)
    cycle, warnings = check_order(view, member)
    skipped = (f"annotation {key}: {why}" for key, why in request.skipped)
    warnings += (Notice(workload.ref, Reason.BAD_VALUE, each) for each in (*request.warnings, *skipped))
    comparison.wait_for_repairs()
    plan = _next_step(Situation(view, member, comparison, observed, record, queue, audited, cycle))
    return plan.adding(*comparison.inputs.warnings, *warnings, edits=upkeep.edits, wake=upkeep.wake)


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
    if stored.unfinished and not record.unfinished and record.ready:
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
    record = replace(
        comparison.on_trust(now.record, comparison.changed).not_rolling(),
        inputs=comparison.digests,
        restarted=comparison.template,
        at=format_time(now.view.now),
        cause=comparison.versions,
        revision=max(0, workload.revision - made_one),
        repeated=False,
    )
    if (now.record.unfinished or now.request.bake) and not observed.runner.why_pods_stay:
        return observed.begin(replace(record, place=now.record.place), workload.generation, now.view.now)
    return record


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
        and _waiting_record(now, "") != now.comparison.stored
    ):
        # The engine withholds a restart with all that it records. So this comes first, for an edit to take it up.
        message = "a restart is due, which audit mode does not make"
        return Wait(Plan(None, Reason.RESTART_DUE, message, wake=[now.workload.ref]))
    return wait


def _waiting_record(now: Situation, ticket: str) -> Record:
    seen, template = now.comparison.seen, now.comparison.template
    return replace(now.record, since=waiting_since(now), seen=seen, template=template, ticket=ticket)


def _waiting(now: Situation, wait: Wait) -> Plan:
    plan, record = wait.plan, _waiting_record(now, wait.ticket)
    return _recording(now, plan, record, plan.reason, plan.message, plan.until or wait.due)


def _recording(
    now: Situation, plan: Plan, record: Record, reason: str, message: str, due: datetime | None = None
) -> Plan:
    comparison = now.comparison
    same = record == comparison.stored and comparison.storage.text
    metadata, edits = comparison.storage.store(
        record, same or record.render(), due or now.observed.due(record)
    )
    if plan.reason in (Reason.WAITING_FOR_OTHER, Reason.ORDER_CYCLE) and metadata["labels"]:
        metadata["labels"][keys.WAITING] = "true"
    inherited = now.record.restarted != comparison.template and now.workload.found.annotations.get(
        keys.CHANGE_CAUSE
    )
    if inherited and _cause_is_ours(now.workload):
        # Someone else's revision inherits our cause. A Deployment hands on an empty value, but not a removal.
        metadata["annotations"][keys.CHANGE_CAUSE] = ""
    change = Put(reason, message, {"metadata": metadata}, PERMITS, may_be_repair=not comparison.intact)
    return dataclasses.replace(plan, change=change, edits=edits)


def _restart(now: Situation) -> Plan:
    comparison, workload, changed = now.comparison, now.workload, now.comparison.changed
    trigger = workload.trigger(now.request.in_place)
    time = comparison.storage.time_for_restart(now.view.now, comparison.digests, comparison.stored)
    marker = next_marker(now.record.marker, comparison.digests) if changed else now.record.marker
    value = marker if trigger == Trigger.MARKER and marker else time
    names = ", ".join(changed[:5]) + (" and more" if len(changed) > 5 else "")
    where = "spec" if trigger == Trigger.RESTART_AT else "pod template"
    diff = (f"~ {where}: a new {trigger.value[-1]}, so its pods are replaced",)
    message = f"restarted for a change of {names}"
    symptom = Symptom(f"it has not restarted for a change of {names}", diff, Reason.RESTART_DUE)
    if not changed:
        message = "restarted again, because another writer undid the restart"
        symptom = Symptom("another writer undid its restart", diff, Reason.RESTART_UNDONE)
    plan, fields = (
        Plan(symptom=symptom, culprit=next(iter(comparison.changed_refs), None)),
        trigger.fields(value),
    )
    if not now.in_audit:
        record = _after_restart(now, trigger, value, time)
        metadata, edits = comparison.storage.store(
            record, record.render(), now.observed.due(record), restarts=True
        )
        if _cause_is_ours(workload):
            metadata["annotations"][keys.CHANGE_CAUSE] = f"{_OURS}{message} at {time}"
        fields["metadata"] = metadata
        plan = plan.adding(*_caveats(now), edits=edits, wake=[workload.ref] if edits else [])
    # A manifest that holds our whole state rewinds it without a trace, so only the ledger can count repeats.
    disruption = Disruption(marker, DROP_OUR_KEYS) if has_record_in_manifest(workload.found) else None
    change = Put(Reason.RESTARTED, message, fields, PERMITS, may_be_repair=False, disruption=disruption)
    return dataclasses.replace(plan, change=change)


def _caveats(now: Situation) -> list[Notice]:
    ref, found, why = now.workload.ref, now.comparison.inputs.found, now.observed.runner.why_pods_stay
    caveats = [Notice(ref, Reason.PODS_NOT_REPLACED, f"its template is updated, but {why}")] if why else []
    for source in filter(None, map(found.get, now.comparison.changed_refs)):
        if source.at("immutable"):
            message = f"{source.ref} is immutable, so a kubelet may keep serving its old data"
            caveats.append(Notice(ref, Reason.IMMUTABLE_INPUT, message))
    return caveats


def _after_restart(now: Situation, trigger: Trigger, value: str, time: str) -> Record:
    comparison, workload, before, request = now.comparison, now.workload, now.record, now.request
    template = (
        template_digest(workload.template, value) if trigger == Trigger.RESTARTED_AT else comparison.template
    )
    record = replace(
        before.not_waiting().not_rolling(),
        inputs=comparison.digests,
        written={},
        marker=value if trigger == Trigger.MARKER else Trigger.MARKER.on(workload.found),
        stamp="" if trigger == Trigger.MARKER else value,
        restarted=template,
        at=time,
        cause=comparison.versions or before.cause,
        revision=workload.revision,
        pods=now.observed.progress.available,
        repeated=not comparison.changed,
        undone="",
        template=_template_to_keep(now, template),
    )
    tuned = request.settle or request.windows or request.bake or request.after
    if now.observed.runner.why_pods_stay or not (now.is_capped or tuned or before.unfinished):
        return record
    record = replace(record, place=before.ticket or before.place)
    return now.observed.begin(record, workload.generation + 1, parse_time(time))


def _cause_is_ours(workload: Workload) -> bool:
    """Whether the user leaves the line in `kubectl rollout history` to us."""
    present = workload.found.annotations.get(keys.CHANGE_CAUSE) or _OURS
    return (
        workload.has_history
        and present.startswith(_OURS)
        and not is_in_manifest(workload.found, keys.CHANGE_CAUSE)
    )
