"""Whether a workload is fresh when no restart is due. It is fresh only if nothing here speaks against it."""

from unstale.model.reasons import Reason
from dataclasses import replace

from unstale.contract.plans import Plan
from unstale.contract.view import View
from unstale.formats.values import parse_time
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.comparison import Comparison
from unstale.handlers.rollout.inputs import first_missing
from unstale.handlers.rollout.progress import generation_of, why_pods_stay
from unstale.handlers.rollout.record import LOST, Record
from unstale.handlers.rollout.tracking import is_recent, is_short_of_pods
from unstale.handlers.rollout.workloads import Workload
from unstale.model.objects import KubeObject
from unstale.model.outcomes import State

IN_PROGRESS = Plan(None, State.WAITING, Reason.ROLLOUT_IN_PROGRESS, "its pods have not all been replaced yet")
_FIGHT = (
    "another writer removed the mark of our restart twice, so old pods may remain; have it ignore the pod template's "
    f"annotations {keys.RESTARTED_FOR} and {keys.RESTARTED_AT} (for Argo CD: ignoreDifferences with "
    "managedFieldsManagers [unstale], and RespectIgnoreDifferences=true), then run `kubectl rollout restart`"
)
_ROLLED_BACK = (
    "it was rolled back, so pods may remain on old values; "
    "mend the input, or keep it and run `kubectl rollout restart`"
)
_LOST = "it lost pods soon after its restart, so the change may be a bad one"


def freshness(view: View, workload: Workload, record: Record, comparison: Comparison) -> Plan:
    found, generation = workload.found, generation_of(workload.found)
    runner, progress = workload.slowest(record.revision)

    def refused(reason: str, message: str) -> Plan:
        view.warn(found.ref, reason, message)
        return Plan(None, State.REFUSED, reason, message)

    if comparison.restart_undone:
        return refused(Reason.FIGHT, _FIGHT)
    if record.undone:
        return refused(Reason.ROLLED_BACK, _ROLLED_BACK)
    needed = [use for use in workload.request.required if use.input in comparison.inputs.found]
    if missing := first_missing(view, needed) or comparison.inputs.missing:
        return Plan(None, State.WAITING, Reason.INPUT_MISSING, input_missing(view, found, missing))
    if record.failed == LOST:
        return refused(Reason.PODS_LOST, _LOST)
    observed = progress.observed >= generation
    ours_failed = (
        record.restarted == comparison.template and observed and progress.given_up and progress.old_pods
    )
    if record.failed or ours_failed:
        return refused(Reason.ROLLOUT_STUCK, "its rollout has made no progress within its deadline")
    if record.ready and record.deadline:
        message = f"its new pods have to stay available until {record.deadline}"
        return Plan(None, State.WAITING, Reason.BAKING, message, parse_time(record.deadline))
    recovering = not record.followed and is_recent(record, view.now) and is_short_of_pods(record, progress)
    if not (progress.old_pods or (record.restarted and not observed) or record.unfinished or recovering):
        return Plan()
    why = why_pods_stay(runner)
    return replace(IN_PROGRESS, reason=Reason.PODS_NOT_REPLACED, message=why) if why else IN_PROGRESS


def input_missing(view: View, workload: KubeObject, what: str) -> str:
    message = f"{what} is required and missing, so nothing restarts"
    view.warn(workload.ref, Reason.INPUT_MISSING, message)
    return message
