"""The snapshot of a source's last good content, and on it, how far the present version has got in its trial."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from unstale.contract import versions
from unstale.contract.dating import data_writers, last_data_write
from unstale.contract.inputs import annotation, opted_in, refusing
from unstale.contract.ownership import name_taken, own_mark
from unstale.contract.plans import (
    Delete,
    Own,
    Plan,
    Refusal,
    data_fields,
    due_annotation,
    orphaned,
    poll_label,
)
from unstale.contract.versions import Trial
from unstale.contract.view import CONTEXT, DECLARATION, METADATA, Role, View
from unstale.formats.patterns import Globs, parse_globs
from unstale.formats.values import format_time, parse_time
from unstale.handlers.mirror import keys
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.kinds import SECRET
from unstale.model.objects import TOKEN_TYPE, KubeObject
from unstale.model.outcomes import Outcome, Reason, State
from unstale.model.refs import Ref

# For this long after an edit its readers are looked at every few seconds. Later, sweeps do that.
POLLING = timedelta(hours=1)
MAX_MESSAGE_LENGTH = 600


class _Verdict(NamedTuple):
    """On some readers: the one that stands in the way, or else from when on all have stayed up."""

    obstacle: Outcome | None = None
    steady: datetime | None = None
    # Whether any of them has restarted for this version.
    is_tried: bool = False

    def has_passed(self, now: datetime) -> bool:
        return self.obstacle is None and (self.steady is None or self.steady <= now)


def first_stage(source: KubeObject) -> Globs | None:
    with refusing(source.ref):
        return annotation(source, marks.FIRST, parse_globs, None)


def of(view: View, source: Ref, role: Role = CONTEXT) -> tuple[KubeObject | None, Trial]:
    with refusing(source, f"label {marks.KEEP_GOOD}: its name is too long for a snapshot"):
        found = view.get(versions.snapshot_ref(source), role)
    found = found if own_mark(found, keys.NAME) else None
    trial = versions.trial_on(found)
    # Content that someone has edited is not known to be good.
    is_damaged = (
        found and trial.good and found.complete and versions.version_of(view, found, source) != trial.good
    )
    return found, replace(trial, good="", since="") if is_damaged else trial


def check_stage(view: View, source: KubeObject) -> None:
    """For the source's owner. Raises Refusal if its first stage holds the other copies until someone acts."""
    if first_stage(source) is not None:
        trial = of(view, source.ref, METADATA)[1]
        reason = Reason.read(trial.reason)
        if reason in (Reason.STAGE_FAILED, Reason.STAGE_UNPROVEN):
            whole = view.get(source.ref, CONTEXT)
            if whole and trial.latest == versions.version_of(view, whole) and not versions.is_promoted(whole):
                # Where Unstale writes the data, it would repair an undo at once.
                is_derived = any(each.get("manager") == marks.FIELD_MANAGER for each in data_writers(whole))
                verbs = ["undo"] * bool(trial.good and not is_derived) + ["promote"]
                commands = " or ".join(versions.command(verb, source.ref) for verb in verbs)
                remedy = "take back the edit of its sources, or " * is_derived + f"run {commands}"
                raise Refusal(source.ref, reason, f"the other copies are held; {remedy}; {trial.message}")


def derive(view: View, source_ref: Ref, existing: KubeObject | None) -> Plan | None:
    source, is_ours = view.get(source_ref, CONTEXT), own_mark(existing, keys.NAME) is not None
    if source is None:
        return orphaned(f"it is the last good content of {source_ref}, which is gone") if is_ours else None
    if not (opted_in(source, marks.KEEP_GOOD) or marks.FIRST in source.annotations):
        return Plan(Delete("SnapshotRemoved", f"{source_ref} no longer asks for it")) if is_ours else None
    view.get(source, DECLARATION)
    if existing and not is_ours:
        raise name_taken(existing.ref)
    if source.at("type") == TOKEN_TYPE or marks.SNAPSHOT in source.labels:
        raise Refusal(
            source_ref, Reason.NEVER_MIRRORED, "a service-account token or a snapshot has no snapshot"
        )
    before, version = of(view, source_ref)[1], versions.version_of(view, source)
    now = format_time(view.now.replace(microsecond=0))
    trial = (
        before
        if before.latest == version
        else replace(before, latest=version, seen=now, reason="", message="")
    )
    due, is_polled = None, False
    if trial.good != version and not view.look:
        trial, due, is_polled = _judged(view, source, trial)
    data = source.data if trial.good == version else existing.data if existing and trial.good else {}
    poll = parse_time(trial.seen) + POLLING if is_polled else None
    metadata = {
        "labels": {marks.SNAPSHOT: "true", keys.MIRROR_OF: digest(str(source_ref)), **poll_label(poll)},
        "annotations": {marks.TRIAL: msgspec.json.encode(trial).decode(), **due_annotation(due)},
    }
    fields = {
        "metadata": metadata,
        **data_fields(source_ref.kind, data),
        **({"type": "Opaque"} if source_ref.kind == SECRET else {}),
    }
    said = (
        f"it holds the content that {source_ref} had at {trial.since}"
        if trial.good
        else f"no content of {source_ref} has been good yet"
    )
    change = Own("GoodContentKept" if trial.good != before.good else "TrialRecorded", said, fields)
    return Plan(change, message=said, is_polled=bool(poll and view.now < poll), wake=[source_ref])


def _judged(view: View, source: KubeObject, trial: Trial) -> tuple[Trial, datetime | None, bool]:
    """With the time of the next look, and whether to look every few seconds."""
    stage, now = first_stage(source), view.now
    trial = replace(trial, reason="", message="")
    is_staged = stage is not None and trial.passed != trial.latest and not versions.is_promoted(source)
    if stage is not None and is_staged:
        first = _verdict(view, source, stage.matches, is_final=_has_failed)
        if first.obstacle and _has_failed(first.obstacle):
            message = f"its first stage has failed: {first.obstacle.target}: {first.obstacle.message}"
            return (
                replace(trial, reason=Reason.STAGE_FAILED, message=message[:MAX_MESSAGE_LENGTH]),
                None,
                True,
            )
        if not first.has_passed(now):
            return (
                trial,
                (first.obstacle and first.obstacle.until) or first.steady,
                first.obstacle is not None,
            )
        trial = replace(trial, passed=trial.latest) if first.is_tried else trial
    every = _verdict(view, source, lambda namespace: True, is_final=lambda outcome: True)
    if every.has_passed(now):
        return replace(trial, good=trial.latest, since=format_time(now.replace(microsecond=0))), None, False
    obstacle = every.obstacle
    if obstacle and obstacle.reason == Reason.STAGED and is_staged and trial.passed != trial.latest:
        message = "its first stage proves nothing, since no opted-in workload there restarts for this change"
        return replace(trial, reason=Reason.STAGE_UNPROVEN, message=message), None, True
    passes = obstacle is not None and obstacle.state in (State.STALE, State.FAILED, State.WAITING)
    due = obstacle.until if obstacle else every.steady
    return trial, due, passes and not due


def _has_failed(outcome: Outcome) -> bool:
    return outcome.state == State.REFUSED or outcome.reason == Reason.INPUT_MISSING


def _verdict(
    view: View, source: KubeObject, covers: Callable[[str], bool], is_final: Callable[[Outcome], bool]
) -> _Verdict:
    verdict, chain, edited = _Verdict(), {source.ref}, last_data_write(source).time
    version = versions.version_of(view, source)
    for outcome in view.below(source, covers):
        is_workload = outcome.target is not None and outcome.target.kind in view.policy.workload_kinds
        if outcome.state != State.FRESH or (is_workload and outcome.steady is None):
            waiting = (
                outcome if outcome.state != State.FRESH else outcome.becomes(Reason.ROLLOUT_IN_PROGRESS, "")
            )
            if is_final(waiting):
                return _Verdict(waiting)
            verdict = verdict._replace(obstacle=verdict.obstacle or waiting)
        chain |= {outcome.target} if outcome.target else set()
        trail = outcome.trail
        is_tried = trail is not None and (
            trail.change == version or (trail.edited >= edited and bool(chain & {*trail.inputs}))
        )
        verdict = verdict._replace(
            steady=_latest([verdict.steady, outcome.steady]), is_tried=verdict.is_tried or is_tried
        )
    return verdict


def _latest(moments: Iterable[datetime | None]) -> datetime | None:
    return max(filter(None, moments), default=None)
