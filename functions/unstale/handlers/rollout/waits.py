"""The reasons for which a restart that is due is not made yet."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from msgspec import Struct

from unstale.contract import versions
from unstale.contract.inputs import annotation, or_none
from unstale.contract.plans import Plan
from unstale.contract.view import CONTEXT, METADATA, Change, View
from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.edits import MAX_UPGRADE_WAIT, UPGRADE_WAIT, last_upgrade_write, wait_for_hooks
from unstale.handlers.rollout.freshness import STAYED_UP
from unstale.handlers.rollout.inputs import content_digest
from unstale.handlers.rollout.kinds import adapt, time_in
from unstale.handlers.rollout.loops import loop_wait
from unstale.handlers.rollout.record import Phase
from unstale.handlers.rollout.request import parse_refs
from unstale.handlers.rollout.secrets_store import SYNCED
from unstale.handlers.rollout.situation import Member, Situation, member_of
from unstale.handlers.rollout.slots import TIME_TO_START
from unstale.handlers.rollout.storage import stored_record
from unstale.model import marks
from unstale.model.errors import Denied
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, PROVIDER_CLASS, Kind
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref

MAX_WALK = 50
FAILURES_THAT_HOLD = 2


class Wait(Struct, frozen=True):
    plan: Plan
    # When to look again, if it has no known end, and its ticket in the queue.
    due: datetime | None = None
    ticket: str = ""


def first_wait(now: Situation) -> Wait | None:
    if loop := loop_wait(now.view, now.record, now.comparison.changed, "restart"):
        return Wait(loop)
    if (wait := _for_upgrade(now) or _for_synced_secret(now)) or is_fix(now):
        return wait
    if (wait := _for_time(now)) or now.in_audit or now.observed.runner.why_pods_stay:
        return wait
    return _for_others(now) or _for_failure(now) or _for_slot(now)


def is_fix(now: Situation) -> bool:
    """Whether our last rollout has failed, so that a change must not wait. One pod that is not ready is no failure."""
    record, progress = now.record, now.observed.progress
    if record.phase == Phase.STUCK:
        return progress.old_pods or not progress.available or bool(progress.given_up)
    is_broken = record.failed or (record.undone and not progress.finished(0))
    return bool(is_broken) and (not progress.available or now.observed.failure(record) is not None)


def waiting_since(now: Situation) -> str:
    return now.record.since or format_time(now.view.now)


def check_order(view: View, member: Member) -> tuple[list[Ref], list[Notice]]:
    """A way along `after` that leads back to this workload, if there is one, and warnings of what makes no sense."""
    ref = member.workload.ref
    own, paths = {ref, *(each.ref for each in member.rollouts)}, [[each] for each in member.request.after]
    visited, warnings = set[Ref](), list[Notice]()
    while paths and len(visited) < MAX_WALK:
        path = paths.pop(0)
        if (last := path[-1]) in own:
            way = " after ".join(f"{each.kind}/{each.name}" for each in (last, *path))
            return path, [
                *warnings,
                Notice(ref, Reason.ORDER_CYCLE, f"annotation {keys.AFTER} forms a cycle: {way}"),
            ]
        if last in visited:
            continue
        visited.add(last)
        if found := view.get(last, METADATA):
            parse = partial(parse_refs, last.namespace, view.policy.workload_kinds)
            paths += [
                [*path, each] for each in or_none(partial(annotation, found, keys.AFTER, parse, ())) or ()
            ]
        elif len(path) == 1:
            warnings.append(Notice(ref, Reason.BAD_VALUE, f"annotation {keys.AFTER}: {last} does not exist"))
    return [], warnings


def members_ahead(now: Situation) -> dict[Ref, Member | None]:
    """Those in its `after` that exist. None stands for one that has not opted in."""
    members = {}
    for ref in now.request.after[:MAX_WALK]:
        found = now.view.get(ref, CONTEXT)
        if found and (holder := adapt(found).template_from):
            found = now.view.get(holder, CONTEXT)
        if found:
            members[ref] = or_none(partial(member_of, now.view, found))
    return members


def _until(now: Situation, until: datetime, what: str, reason: Reason = Reason.SETTLING) -> Wait | None:
    message = f"the restart waits for {what} until {format_time(until)}"
    return Wait(Plan(None, reason, message, until=until)) if until > now.view.now else None


def _for_upgrade(now: Situation) -> Wait | None:
    """A deploy tool writes inputs first. Restarting at once would pair the old image with the new settings."""
    found, settle = now.workload.found, now.request.settle
    if (
        settle is None
        and not now.view.by_hand
        and (written := last_upgrade_write(found, now.comparison.changed_sources))
    ):
        until = min(written + UPGRADE_WAIT, parse_time(waiting_since(now)) + MAX_UPGRADE_WAIT)
        if wait := _until(now, until, "the rest of an upgrade"):
            return wait
    again = None if settle == timedelta() else wait_for_hooks(now.view, found, now.comparison.inputs.warnings)
    message = "the restart waits for the upgrade of its Helm release"
    return Wait(Plan(None, Reason.SETTLING, message, until=again)) if again else None


def _for_synced_secret(now: Situation) -> Wait | None:
    """A secrets store's driver writes a rotation twice: to the pod's status, and to the Secret that it syncs."""
    comparison, request = now.comparison, now.request
    synced = {ref for ref, found in comparison.inputs.found.items() if found and SYNCED in found.labels}
    if not (synced and request.classes) or request.settle is not None or now.view.by_hand:
        return None
    rotated = any(name.startswith(f"{PROVIDER_CLASS}/") for name in comparison.changed)
    if rotated == bool(synced & set(comparison.changed_refs)):
        return None
    return _until(now, parse_time(waiting_since(now)) + UPGRADE_WAIT, "the rest of a rotation")


def _for_time(now: Situation) -> Wait | None:
    settle, windows = now.request.settle, now.request.windows
    settled = max(now.view.now, parse_time(waiting_since(now)) + settle) if settle else now.view.now
    if windows and (start := windows.next_open(settled)) != settled:
        return _until(now, start, "its window", Reason.OUTSIDE_WINDOW)
    return _until(now, settled, "further changes")


def _for_others(now: Situation) -> Wait | None:
    """A workload that goes first, and that has not finished with one of the changed inputs."""
    for other in filter(None, members_ahead(now).values()):
        if _is_busy(now, other):
            message, wake = f"the restart waits for the rollout of {other.workload.ref}", [other.workload.ref]
            if now.cycle:
                return Wait(
                    Plan(None, Reason.ORDER_CYCLE, f"{message}, and {keys.AFTER} forms a cycle", wake=wake)
                )
            return Wait(Plan(None, Reason.WAITING_FOR_OTHER, message, wake=wake))
    return None


def _is_busy(now: Situation, other: Member) -> bool:
    view, comparison, causes = now.view, now.comparison, now.comparison.versions
    if (record := stored_record(view, other.workload.found)) is None:
        return False
    changed = {f"{ref.kind}/{ref.name}": comparison.inputs.found.get(ref) for ref in comparison.changed_refs}
    for name, recorded in record.inputs.items():
        whole, _, key = name.partition(":")
        if changed.get(whole) and content_digest(view, changed[whole], key or None) != recorded:
            return True
        if name.startswith(f"{CLUSTER_TRUST_BUNDLE}/") and causes.get(name, recorded) != recorded:
            return True
    if not record.cause.items() & causes.items():
        return bool(record.undone) and any(name.partition(":")[0] in changed for name in record.inputs)
    if record.followed or record.undone:
        return record.unfinished or bool(record.undone)
    return not other.slowest(record.revision)[1].finished(other.workload.generation)


def _for_failure(now: Situation) -> Wait | None:
    """Only what had to wait anyway is held."""
    stuck, own = now.queue.stuck, now.workload.ref
    if not (stuck and (now.is_capped or now.record.since)):
        return None
    if (change := now.change()) and change.is_promoted:
        return None
    if failed := now.queue.stuck_on(own, now.comparison.versions):
        return _held(change, f"the rollout of {failed} has failed on the same change")
    if change is None or len(now.queue.failed_on(change.version)) < FAILURES_THAT_HOLD:
        return None
    succeeds = _first_success(now, change.version)
    if succeeds and succeeds <= now.view.now:
        return None
    return _held(
        change, "the same change has failed in two or more namespaces and succeeded in none", succeeds
    )


def _first_success(now: Situation, change: str) -> datetime | None:
    """When the first rollout for this change will have been up for a minute, or twice as long as any that failed."""
    listed = (found for kind in now.view.policy.workload_kinds for found in _listed(now.view, kind))
    records = [each for found in listed if (each := stored_record(now.view, found)) and each.change == change]
    proof = min(STAYED_UP, timedelta(seconds=2 * max((each.lasted for each in records), default=0)))
    is_up = (each for each in records if not (each.unfinished or each.undone))
    return min((parse_time(each.ready or each.at) + proof for each in is_up), default=None)


def _listed(view: View, kind: Kind) -> Sequence[KubeObject]:
    try:
        return view.list(kind, labels="" if kind.is_foreign else keys.INPUTS_ID, role=METADATA)
    except Denied:
        if not kind.optional:
            raise
        return []


def _held(change: Change | None, why: str, due: datetime | None = None) -> Wait:
    message = private = f"{why}, so this one waits for a further change"
    if change:
        verbs = ["undo"] * change.can_be_undone + ["promote"]
        private += ", or for " + " or ".join(versions.command(verb, change.source) for verb in verbs)
        message = private if change.is_disclosed else message
    # The others may succeed after all, which no event here would tell.
    return Wait(Plan(None, Reason.HELD_BACK, message, private_message=private), due)


def _for_slot(now: Situation) -> Wait | None:
    found, time, ticket, queue = now.workload.found, now.view.now, now.record.ticket, now.queue
    if not now.is_capped or now.record.place or (ticket and queue.has_slot(found.ref, ticket, time)):
        return None
    # Only the next in turn moves its time on, once that has passed. So the others are never rewritten.
    due = time_in(found.annotations.get(marks.DUE)) if ticket else time + TIME_TO_START
    if queue.next_in_turn() == str(found.ref) and not (due and due > time):
        due = queue.next_expiry(time) or due
    message = "the restart waits for a place under max-rollouts"
    return Wait(Plan(None, Reason.QUEUED, message), due, ticket or found.version)
