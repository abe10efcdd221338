"""Whether a workload is fresh when no restart is due. It is only if its record, its status and its pods all say so."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from unstale.contract.dating import DataWrite, last_data_write
from unstale.contract.inputs import or_none
from unstale.contract.plans import Plan
from unstale.contract.view import Look
from unstale.formats.pod_templates import Absence, Use, template_uses
from unstale.formats.values import parse_time
from unstale.formats.words import counted
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.comparison import Comparison
from unstale.handlers.rollout.inputs import first_missing
from unstale.handlers.rollout.kinds import Trigger, Workload
from unstale.handlers.rollout.pods import Pod, Reading, doubt, last_write, pods_in
from unstale.handlers.rollout.record import Phase, Record
from unstale.handlers.rollout.situation import Situation
from unstale.model.errors import Denied
from unstale.model.kinds import DATA_KINDS
from unstale.model.outcomes import Reason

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
        plan = _by_pods(now, look) or plan
    if plan.reason == Reason.NONE and now.comparison.newcomers:
        # A preview asks what would happen, and a peer's workload has no baseline until it does.
        supposed = look.preview and keys.ROLLOUT not in now.workload.found.labels
        message = "its baseline is yet to be taken, which restarts nothing"
        plan = Plan(None, Reason.NONE if supposed else Reason.NO_BASELINE, message)
    if now.comparison.inputs.denial and plan.reason.state == Reason.NONE.state:
        raise now.comparison.inputs.denial
    return plan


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
    if record.undone:
        return Plan(None, Reason.ROLLED_BACK, _ROLLED_BACK)
    if missing := input_missing(
        comparison, (use for use in now.request.required if use.input in comparison.inputs.found)
    ):
        return missing
    if record.phase in (Phase.LOST, Phase.RECOVERING):
        return Plan(
            None, Reason.PODS_LOST, "it lost pods soon after its restart, so the change may be a bad one"
        )
    is_current = progress.observed >= observed.generation
    given_up = (
        record.restarted == comparison.template and is_current and progress.given_up and progress.old_pods
    )
    if record.phase == Phase.STUCK or given_up:
        return Plan(None, Reason.ROLLOUT_STUCK, "its rollout has made no progress within its deadline")
    if record.phase == Phase.BAKING:
        message = f"its new pods have to stay available until {record.deadline}"
        return Plan(None, Reason.BAKING, message, until=parse_time(record.deadline))
    recovering = not record.followed and observed.is_recent(record) and observed.short_of_pods(record)
    if not (progress.old_pods or (record.restarted and not is_current) or record.unfinished or recovering):
        return Plan()
    if why := observed.runner.why_pods_stay:
        return Plan(None, Reason.PODS_NOT_REPLACED, why)
    whose = "its pods" if observed.runner is now.workload else f"the pods of {observed.runner.ref}"
    return Plan(
        None, Reason.ROLLOUT_IN_PROGRESS, f"{whose} have not all been replaced yet", observed.runner.ref
    )


def _pods(now: Situation) -> list[Pod]:
    owners = (each.ref for each in (now.workload, *now.member.rollouts))
    return [pod for owner in owners for pod in pods_in(now.view, owner.namespace, owner)]


def _writes(now: Situation) -> list[DataWrite]:
    refs = (ref for ref in now.comparison.inputs.found if ref.kind in DATA_KINDS)
    return [*filter(None, map(partial(last_write, now.view), refs))]


def _by_new_pods(now: Situation) -> Plan | None:
    """A pod of an old template has the present values too, if it was made after they were written."""
    pods, times = _pods(now), [write.time for write in _writes(now)]
    if pods and times and all(times) and min(pod.created for pod in pods) > max(times):
        return Plan(None, Reason.NEW_PODS, "its pods are of an earlier template, but newer than its inputs")
    return None


def _by_pods(now: Situation, look: Look) -> Plan | None:
    found, inputs, stored = now.workload.found, now.comparison.inputs.found, now.comparison.parsed
    declared = or_none(partial(template_uses, found)) or ()
    # It follows these although its pods do not name them, as by `unstale.dev/also`.
    unnamed = sorted({ref for ref in inputs if ref.kind in DATA_KINDS} - {use.input for use in declared})
    unmounted = [Use(ref, None, Absence.CHANGES) for ref in unnamed]
    try:
        pods = [pod for pod in _pods(now) if look.thorough or not pod.found.terminating]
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
    found, stored = now.workload.found, now.comparison.parsed
    if Trigger.MARKER.on(found) not in ("", pod.marker) or pod.created < Trigger.RESTART_AT.on(found):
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
