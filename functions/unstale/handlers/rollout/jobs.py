"""`unstale.dev/run-on-change`: a CronJob starts one Job for each change of its inputs.

No write can both create a Job and record that, and a finished Job may be deleted at once. So there are five steps, each
safe to repeat: the CronJob's record names a Job; that is created suspended; the record takes its UID; the Job with that
UID is let go; and the record forgets it.
"""

from unstale.model.reasons import Reason
import dataclasses
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from unstale.contract.inputs import opted_in, refusing
from unstale.contract.ownership import name_taken, own_mark
from unstale.contract.plans import Own, Patch, Plan, Put
from unstale.contract.view import CONTEXT, Finder, View
from unstale.formats.values import format_time
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.comparison import Comparison
from unstale.handlers.rollout.edits import MAX_UPGRADE_WAIT, UPGRADE_WAIT, last_upgrade_write, wait_for_hooks
from unstale.handlers.rollout.freshness import input_missing
from unstale.handlers.rollout.inputs import first_missing
from unstale.handlers.rollout.record import Record
from unstale.handlers.rollout.request import RolloutRequest, for_everything, with_inputs
from unstale.handlers.rollout.steps import NO_BASELINE, PERMITS
from unstale.handlers.rollout.storage import stored_record
from unstale.model.digests import digest
from unstale.model.kinds import CRON_JOB, JOB
from unstale.model.objects import KubeObject
from unstale.model.outcomes import State
from unstale.model.refs import Ref

# As `kubectl create job --from` says it, so that the CronJob's controller expects the Job.
_BY_HAND = {"cronjob.kubernetes.io/instantiate": "manual"}
# A workload without a baseline is judged by its pods. A CronJob has nothing else to go by.
NOT_FOLLOWED = (
    "its inputs are not recorded, so a change starts no Job; that takes the component run-on-change"
)


def cron_jobs(view: Finder, namespace: str, labels: str = keys.RUN_ON_CHANGE) -> Sequence[KubeObject]:
    return view.list(CRON_JOB, namespace, labels, CONTEXT)


def job_request(cron_job: KubeObject | None) -> RolloutRequest | None:
    if cron_job is None or cron_job.terminating or not opted_in(cron_job, keys.RUN_ON_CHANGE):
        return None
    with refusing(cron_job.ref):
        # Each Job mounts from a secrets store afresh, and between them there is no pod to tell of a rotation.
        return with_inputs(cron_job, replace(for_everything(cron_job), classes=()))


def plan_cron_job(view: View, cron_job: KubeObject, request: RolloutRequest) -> Plan:
    comparison = Comparison(view, cron_job, request)
    view.wait_for_upstream(comparison.tampered_newcomers(), unless_stuck=True)
    record = replace(comparison.record, written={})

    def recording(record: Record, plan: Plan) -> Plan:
        metadata = comparison.storage.store(record, record.render(), plan.until)
        reason, message = (
            plan.reason or Reason.BASELINE_RECORDED,
            plan.message or "the digests of its inputs are recorded",
        )
        change = Put(reason, message, {"metadata": metadata}, PERMITS, may_be_repair=not comparison.intact)
        return dataclasses.replace(plan, change=change, symptom=NO_BASELINE if comparison.newcomers else None)

    if record.job:
        view.wake([cron_job.ref])
        record = _with_job_moved_on(view, cron_job, record)
    # Until a Job has been let go, it stands for further changes too.
    if comparison.changed and not record.job_uid:
        if missing := first_missing(view, request.required) or comparison.inputs.missing:
            return recording(
                record, Plan(None, State.WAITING, Reason.INPUT_MISSING, input_missing(view, cron_job, missing))
            )
        view.wait_for_upstream(comparison.inputs.found, unless_stuck=True)
        view.wait_for_upstream(comparison.changed_refs)
        if until := _end_of_upgrade(view, cron_job, comparison):
            message = f"the Job waits for the rest of an upgrade until {format_time(until)}"
            return recording(record, Plan(None, State.WAITING, Reason.SETTLING, message, until))
        name = f"{cron_job.ref.name}-{digest(cron_job.uid, cron_job.version, comparison.seen, record.at, length=10)}"
        record = replace(record, inputs=comparison.digests, job=record.job or name, at=format_time(view.now))
        view.wake([cron_job.ref])
    if record.job:
        return recording(
            record, Plan(None, State.WAITING, Reason.JOB_DUE, f"the Job {record.job} is to start for a change")
        )
    return recording(record, Plan())


def _with_job_moved_on(view: View, cron_job: KubeObject, record: Record) -> Record:
    with refusing(cron_job.ref, f"annotation {keys.INPUTS}"):
        ref = Ref(JOB, cron_job.ref.namespace, record.job)
    view.wake([ref])
    job = view.get(ref, CONTEXT)
    if not record.job_uid:
        if job and not own_mark(job, "rollout"):
            raise name_taken(ref)
        return replace(record, job_uid=job.uid) if job else record
    still_held = job and job.uid == record.job_uid and job.at("spec", "suspend")
    return record if still_held else replace(record, job="", job_uid="")


def _end_of_upgrade(view: View, cron_job: KubeObject, comparison: Comparison) -> datetime | None:
    written = None if view.by_hand else last_upgrade_write(cron_job, comparison.changed_sources)
    return (
        written + UPGRADE_WAIT
        if written and view.now < written + UPGRADE_WAIT <= view.now + MAX_UPGRADE_WAIT
        else wait_for_hooks(view, cron_job)
    )


def plan_job(view: View, ref: Ref, job: KubeObject | None) -> Plan | None:
    owner = ref.name.rpartition("-")[0]
    cron_job = view.get(Ref(CRON_JOB, ref.namespace, owner), CONTEXT) if owner[-1:].isalnum() else None
    record = stored_record(view, cron_job) if cron_job and job_request(cron_job) else None
    if cron_job is None or record is None or record.job != ref.name:
        return None
    view.declared_by(cron_job)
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
