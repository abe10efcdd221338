"""`unstale.dev/run-on-change`: a CronJob starts one Job for each change of its inputs.

No write can both create a Job and record that, and a finished Job may be deleted at once. So there are five steps, each
safe to repeat: the CronJob's record names a Job; that is created suspended; the record takes its UID; the Job with that
UID is let go; and the record forgets it.
"""

from datetime import datetime

from msgspec.structs import replace

from unstale.contract.inputs import opted_in, or_none, refusing
from unstale.contract.ownership import name_taken, own_mark
from unstale.contract.plans import Own, Patch, Plan, Put
from unstale.contract.view import CONTEXT, DECLARATION, EVIDENCE, View
from unstale.formats.values import format_time
from unstale.handlers.rollout import keys, loops
from unstale.handlers.rollout.comparison import Comparison
from unstale.handlers.rollout.edits import MAX_UPGRADE_WAIT, UPGRADE_WAIT, last_upgrade_write, wait_for_hooks
from unstale.handlers.rollout.freshness import input_missing
from unstale.handlers.rollout.kinds import adapt, time_in
from unstale.handlers.rollout.record import Record
from unstale.handlers.rollout.request import RolloutRequest, for_everything, with_inputs
from unstale.handlers.rollout.steps import BASELINE, PERMITS
from unstale.handlers.rollout.storage import stored_record
from unstale.model.digests import digest
from unstale.model.kinds import CRON_JOB, JOB
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

# As `kubectl create job --from` says it, so that the CronJob's controller expects the Job.
_BY_HAND = {"cronjob.kubernetes.io/instantiate": "manual"}
# A workload without a baseline is judged by its pods. A CronJob has nothing else to go by.
NOT_FOLLOWED = (
    "its inputs are not recorded, so a change starts no Job; that takes the component run-on-change"
)


def job_request(cron_job: KubeObject | None) -> RolloutRequest | None:
    if cron_job is None or cron_job.terminating or not opted_in(cron_job, keys.RUN_ON_CHANGE):
        return None
    with refusing(cron_job.ref):
        # Each Job mounts from a secrets store afresh, and between them there is no pod to tell of a rotation.
        return with_inputs(cron_job, replace(for_everything(cron_job), classes=()))


def plan_cron_job(view: View, cron_job: KubeObject, request: RolloutRequest) -> Plan:
    comparison = Comparison.of(view, adapt(cron_job), request)
    comparison.wait_for_repairs()
    record, plan, wake = replace(comparison.record, written={}), None, []
    if record.job:
        with refusing(cron_job.ref, f"annotation {keys.INPUTS}"):
            wake = [cron_job.ref, Ref(JOB, cron_job.ref.namespace, record.job)]
        record = _with_job_moved_on(view, wake[1], record)
    # Until a Job has been let go, it stands for further changes too.
    if comparison.changed and not record.job_uid:
        if not record.job:
            record = replace(
                record, chased=loops.is_chased(record, _end_of_last_job(view, cron_job, record), view.now)
            )
            plan = loops.loop_wait(view, record, comparison.changed, "Job")
        if not (plan := plan or _obstacle(view, comparison, request)):
            suffix = digest(cron_job.uid, cron_job.version, comparison.seen, record.at, length=10)
            name = f"{cron_job.ref.name}-{suffix}"
            record = (
                record if record.job else replace(record, job=name, streak=loops.streak(record), chased=False)
            )
            record = replace(record, inputs=comparison.digests, at=format_time(view.now))
            wake.append(cron_job.ref)
    if plan is None and record.job:
        plan = Plan(None, Reason.JOB_DUE, f"the Job {record.job} is to start for a change")
    reason, message = (plan.reason, plan.message) if plan else BASELINE
    if plan is None and comparison.inputs.denial:
        raise comparison.inputs.denial
    plan = plan or (
        Plan(None, Reason.OUTDATED, NOT_FOLLOWED) if view.look and comparison.newcomers else Plan()
    )
    metadata, edits = comparison.storage.store(record, record.render(), plan.until)
    change = Put(reason, message, {"metadata": metadata}, PERMITS, may_be_repair=not comparison.intact)
    return replace(plan, change=change, warnings=comparison.inputs.warnings, edits=edits, wake=wake)


def _with_job_moved_on(view: View, ref: Ref, record: Record) -> Record:
    job = view.get(ref, CONTEXT)
    if not record.job_uid:
        if job and not own_mark(job, "rollout"):
            raise name_taken(ref)
        return replace(record, job_uid=job.uid) if job else record
    still_held = job and job.uid == record.job_uid and job.at("spec", "suspend")
    return record if still_held else replace(record, job="", job_uid="", last_job=record.job)


def _end_of_last_job(view: View, cron_job: KubeObject, record: Record) -> datetime | None:
    """None while it runs. One that is gone may have ended at once."""
    ref = or_none(lambda: Ref(JOB, cron_job.ref.namespace, record.last_job))
    if not (ref and (job := view.get(ref, EVIDENCE))):
        return time_in(record.at)
    return time_in(job.at("status", "completionTime") or job.condition("Failed").get("lastTransitionTime"))


def _obstacle(view: View, comparison: Comparison, request: RolloutRequest) -> Plan | None:
    if missing := input_missing(comparison, request.required):
        return missing
    comparison.wait_for_upstream()
    cron_job = comparison.workload.found
    written = None if view.by_hand else last_upgrade_write(cron_job, comparison.changed_sources)
    is_recent = written and view.now < written + UPGRADE_WAIT <= view.now + MAX_UPGRADE_WAIT
    soonest = written + UPGRADE_WAIT if written and is_recent else None
    if until := soonest or wait_for_hooks(view, cron_job, comparison.inputs.warnings):
        message = f"the Job waits for the rest of an upgrade until {format_time(until)}"
        return Plan(None, Reason.SETTLING, message, until=until, is_brief=True)
    return None


def plan_job(view: View, ref: Ref, job: KubeObject | None) -> Plan | None:
    owner = ref.name.rpartition("-")[0]
    cron_job = view.get(Ref(CRON_JOB, ref.namespace, owner), CONTEXT) if owner[-1:].isalnum() else None
    record = stored_record(view, cron_job) if cron_job and job_request(cron_job) else None
    if cron_job is None or record is None or record.job != ref.name:
        return None
    view.get(cron_job, DECLARATION)
    if job is None and not record.job_uid:
        return Plan(Own("JobCreated", "created for a change of its CronJob's inputs", _job_of(cron_job)))
    if job and job.uid == record.job_uid and own_mark(job, "rollout"):
        return Plan(
            Patch("JobStarted", "started for a change of its CronJob's inputs", {"spec": {"suspend": False}})
        )
    return None


def _job_of(cron_job: KubeObject) -> dict[str, object]:
    template = cron_job.at("spec", "jobTemplate")
    given = template.get("metadata") or {}
    owner = {
        "apiVersion": CRON_JOB.api_version,
        "kind": CRON_JOB.name,
        "name": cron_job.ref.name,
        "uid": cron_job.uid,
    }
    metadata = {
        "labels": given.get("labels") or {},
        "annotations": (given.get("annotations") or {}) | _BY_HAND,
        "ownerReferences": [owner | {"controller": True}],
    }
    return {"metadata": metadata, "spec": template["spec"] | {"suspend": True}}
