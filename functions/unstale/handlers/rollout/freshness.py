"""Whether a workload is fresh when no restart is due. It is only if its record, its status and its pods all say so."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from unstale.contract import versions
from unstale.contract.dating import DataWrite, last_data_write
from unstale.contract.inputs import or_none
from unstale.contract.plans import Plan
from unstale.contract.view import Look
from unstale.formats.pod_templates import Absence, Use, template_uses
from unstale.formats.values import format_time, parse_time
from unstale.formats.words import counted, some
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.comparison import Comparison
from unstale.handlers.rollout.inputs import first_missing
from unstale.handlers.rollout.kinds import Workload
from unstale.handlers.rollout.pods import VOLUME_LAG, Pod, Reading, doubt, last_write
from unstale.handlers.rollout.record import Phase, Record
from unstale.handlers.rollout.situation import Situation
from unstale.model.errors import Denied
from unstale.model.kinds import DATA_KINDS
from unstale.model.outcomes import Reason, State
from unstale.model.refs import Ref

# No report tells of a wait that is over this soon.
BRIEF = timedelta(seconds=30)
# Without a `bake`, a rollout has succeeded once its pods have been up for this long.
STAYED_UP = timedelta(minutes=1)
_FIGHT = (
    "another writer removed the mark of our restart twice, so old pods may remain; have it ignore the pod template's "
    f"annotations {keys.RESTARTED_FOR} and {keys.RESTARTED_AT} (for Argo CD: ignoreDifferences with "
    "managedFieldsManagers [unstale], and RespectIgnoreDifferences=true), then run `kubectl rollout restart`"
)
_ROLLED_BACK = (
    "it was rolled back, so pods may remain on old values; "
    "mend the input, or keep it and run `kubectl rollout restart`"
)


def freshness(now: Situation, record: Record) -> Plan:
    plan, look = _by_record(now, record), now.view.look
    if look is None:
        return plan
    is_pinned = plan.reason == Reason.PODS_NOT_REPLACED and now.workload.keeps_old_revisions
    if plan.reason == Reason.ROLLED_BACK or is_pinned:
        plan = _by_new_pods(now) or plan
    elif plan.reason == Reason.NONE:
        plan = _by_pods(now, look) or _by_reloads(now, look) or plan
    if plan.reason.state == State.FRESH and now.comparison.newcomers:
        # A preview asks what would happen, and a peer's workload has no baseline until it does.
        supposed = look.preview and keys.ROLLOUT not in now.workload.found.labels
        message = "its baseline is yet to be taken, which restarts nothing"
        plan = Plan(None, Reason.NONE if supposed else Reason.NO_BASELINE, message)
    if now.comparison.inputs.denial and plan.reason.state == State.FRESH:
        raise now.comparison.inputs.denial
    return replace(plan, steady=_steady(now, record)) if look.trial else plan


def causes_of(now: Situation, record: Record) -> tuple[Ref, ...]:
    """The inputs that its last restart was for."""
    return tuple(ref for ref in now.comparison.inputs.found if f"{ref.kind}/{ref.name}" in record.cause)


def input_missing(comparison: Comparison, uses: Iterable[Use]) -> Plan | None:
    missing = first_missing(comparison.view, uses) or comparison.inputs.missing
    message = f"{missing} is required and missing, so nothing restarts"
    return Plan(None, Reason.INPUT_MISSING, message) if missing else None


def restart_command(workload: Workload) -> tuple[tuple[str, ...], ...]:
    return (("rollout", "restart", *workload.ref.address),) if workload.has_history else ()


def _by_record(now: Situation, record: Record) -> Plan:
    comparison, observed, progress = now.comparison, now.observed, now.observed.progress
    if comparison.restart_undone:
        return Plan(None, Reason.FIGHT, _FIGHT)
    is_in_doubt = record.phase in (Phase.LOST, Phase.RECOVERING) or (
        record.undone and not progress.finished(0)
    )
    if is_in_doubt and (failure := observed.failure(record)):
        return _failed(now, record, Reason.PODS_FAILING, f"its new pods fail: {failure}")
    if record.undone:
        return _failed(now, record, Reason.ROLLED_BACK, _ROLLED_BACK)
    if missing := input_missing(
        comparison, (use for use in now.request.required if use.input in comparison.inputs.found)
    ):
        return missing
    if record.phase in (Phase.LOST, Phase.RECOVERING):
        message = "it lost pods soon after its restart, so the change may be a bad one"
        return _failed(now, record, Reason.PODS_LOST, message)
    is_current = progress.observed >= now.workload.generation
    given_up = (
        record.restarted == comparison.template and is_current and progress.old_pods and progress.given_up
    )
    if record.phase == Phase.STUCK or given_up:
        return _failed(now, record, Reason.ROLLOUT_STUCK, progress.given_up or observed.runner.why_stuck)
    if record.phase == Phase.BAKING:
        message = f"its new pods have to stay available until {record.deadline}"
        return Plan(
            None, Reason.BAKING, message, until=parse_time(record.deadline), is_brief=observed.bake <= BRIEF
        )
    # The write that ends a rollout moves a Deployment's generation on too.
    is_unseen = record.restarted and not is_current and record.phase != Phase.PROBATION
    if not (progress.old_pods or is_unseen or record.unfinished):
        return Plan()
    if why := observed.runner.why_pods_stay:
        return Plan(None, Reason.PODS_NOT_REPLACED, why)
    whose = "its pods" if observed.runner is now.workload else f"the pods of {observed.runner.ref}"
    is_brief = not record.unfinished or now.view.now - parse_time(record.at or record.deadline) <= BRIEF
    message = f"{whose} have not all been replaced yet"
    return Plan(None, Reason.ROLLOUT_IN_PROGRESS, message, observed.runner.ref, is_brief=is_brief)


def _failed(now: Situation, record: Record, reason: Reason, message: str) -> Plan:
    # A rollback puts an older record back, with an older cause.
    private, inputs = "", now.comparison.inputs.found if record.undone else causes_of(now, record)
    with suppress(Denied):
        if (change := now.view.change_behind(inputs)) and change.can_be_undone:
            private = f"{message}; {versions.command('undo', change.source)} puts back the last good content"
            message = private if change.is_disclosed else message
    return Plan(None, reason, message, private_message=private)


def _steady(now: Situation, record: Record) -> datetime | None:
    """From when on its pods count as having come up and stayed. None while they are not up."""
    if not now.observed.progress.finished(now.workload.generation):
        return None
    pods = now.member.new_pods(now.view, record)
    crashes = (parse_time(pod.last_started) + STAYED_UP for pod in pods if pod.has_crashed)
    if record.ready:
        return max([parse_time(record.ready) + (timedelta() if now.request.bake else STAYED_UP), *crashes])
    return max(crashes, default=parse_time(now.workload.found.seniority[0]))


def _writes(now: Situation) -> list[DataWrite]:
    refs = (ref for ref in now.comparison.inputs.found if ref.kind in DATA_KINDS)
    return [*filter(None, map(partial(last_write, now.view), refs))]


def _by_new_pods(now: Situation) -> Plan | None:
    """A pod of an old template has the present values too, if it was made after they were written."""
    pods, times = now.member.pods(now.view), [write.time for write in _writes(now)]
    are_up = now.observed.progress.available >= now.observed.progress.wanted
    if failure := next(filter(None, (pod.failure(now.view.now) for pod in pods)), None):
        return _failed(now, now.record, Reason.PODS_FAILING, f"its new pods fail: {failure}")
    if are_up and pods and times and all(times) and min(pod.created for pod in pods) > max(times):
        return Plan(None, Reason.NEW_PODS, "its pods are of an earlier template, but newer than its inputs")
    return None


def _by_reloads(now: Situation, look: Look) -> Plan | None:
    """Nothing shows what a program does with a file, so the declaration is taken at its word, and that is said."""
    asked = [ref for ref in now.request.reloads if look.inputs is None or ref in look.inputs]
    if not (found := [*filter(None, map(now.view.get, asked))]):
        return None
    names = some(f"{each.ref.kind}/{each.ref.name}" for each in found)
    written = max(last_data_write(each).time or each.last_written for each in found)
    until = parse_time(written) + VOLUME_LAG
    if (
        look.strict
        and now.view.now < until
        and any(pod.created <= written for pod in now.member.pods(now.view))
    ):
        message = f"the kubelet may take until {format_time(until)} to refresh the files of {names}"
        return Plan(None, Reason.NOT_RELOADED, message, until=until)
    return Plan(None, Reason.RELOAD_DECLARED, f"that it reads {names} again is declared, not proven")


def _by_pods(now: Situation, look: Look) -> Plan | None:
    found, inputs, stored = now.workload.found, now.comparison.inputs.found, now.comparison.parsed
    declared = or_none(partial(template_uses, found)) or ()
    # It follows these although its pods do not name them, as by `unstale.dev/also`.
    unnamed = sorted({ref for ref in inputs if ref.kind in DATA_KINDS} - {use.input for use in declared})
    unmounted = [Use(ref, None, Absence.CHANGES) for ref in unnamed]
    try:
        pods = [pod for pod in now.member.pods(now.view) if look.thorough or not pod.found.terminating]
    except Denied:
        if look.thorough or any(_predates_baseline(now, use) for use in (*declared, *unmounted)):
            raise
        return None
    if old := [pod for pod in pods if _is_old(now, pod)]:
        where = "shutting down" if all(pod.found.terminating for pod in old) else "there"
        return Plan(None, Reason.OLD_PODS, f"{counted(len(old), 'old pod')} still {where}")
    readings = (
        (pod, reading)
        for pod in pods
        for reading in (*pod.readings, *(Reading(use, pod.started, False) for use in unmounted))
        if reading.use.input in inputs and (look.inputs is None or reading.use.input in look.inputs)
    )
    # An edit that took a change up is known to have followed it, even within one second.
    strict = look.strict and not (stored and stored.restarted)
    if (doubted := doubt(now.view, readings, strict, partial(_bar, now))) is None:
        return None
    plan, since = doubted[0], ", and Unstale has not restarted it since"
    message = plan.message + (since if plan.reason == Reason.FIRST_BASELINE else "")
    return replace(plan, message=message, remedies=restart_command(now.workload))


def _is_old(now: Situation, pod: Pod) -> bool:
    """Whether our last restart has yet to replace it."""
    stored = now.comparison.parsed
    if now.member.is_old(pod):
        return True
    # The user's own edit of the template can take up a change, and then the marker stays the same.
    writes = _writes(now) if stored and stored.restarted and pod.found.terminating else ()
    return any(not write.time or pod.started <= write.time for write in writes)


def _bar(now: Situation, use: Use, last: DataWrite) -> DataWrite | None:
    """The last write to this input that the digests cannot vouch for. They show each change after the baseline."""
    if (stored := now.comparison.parsed) is None:
        return last
    if recorded := stored.written.get(use.name):
        time = recorded.removesuffix("?")
        return (
            last
            if last.time and last.time <= time
            else DataWrite(time, "" if time != recorded else last.manager)
        )
    if stored.restarted:
        return None
    # Version 1 of the record has no times, so that of our last write to the workload stands in.
    if not (taken := now.workload.found.our_last_write):
        return last
    return DataWrite(taken) if not last.time else last if last.time <= taken else None


def _predates_baseline(now: Situation, use: Use) -> bool:
    """Whether the input may have been written between the making of the workload and its baseline."""
    source = now.comparison.inputs.found.get(use.input)
    bar = _bar(now, use, last_data_write(source, use.key)) if source else None
    return bar is not None and (not bar.time or bar.time > now.workload.found.seniority[0])
