"""What an edit does to each object: the difference between a rehearsal with it and one without."""

from collections.abc import Callable, Container, Iterator, Mapping
from enum import StrEnum
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from unstale.formats.pod_templates import canonical, pod_template
from unstale.model import marks
from unstale.model.kinds import DATA_KINDS, is_workload
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, Reason, State
from unstale.model.refs import Ref
from unstale.status.diffs import metadata_changes
from unstale.status.planning.rehearsal import Rehearsal, Trace


class Action(StrEnum):
    """The worst comes first. Each has its word in JSON, its words for people, and the state that gives its colour."""

    words: str
    state: State

    def __new__(cls, word: str, words: str, state: State = State.IGNORED) -> Self:
        member = str.__new__(cls, word)
        member._value_, member.words, member.state = word, words, state
        return member

    REFUSE = "refuse", "refused", State.REFUSED
    LOSE = "lose", "unable to start", State.REFUSED
    UNKNOWN = "unknown", "could not tell", State.FAILED
    REBOOT = "reboot", "rebooting nodes", State.WAITING
    NO_RESTART = "no-restart", "not restarted", State.WAITING
    ORPHAN = "orphan", "orphaned", State.WAITING
    WAIT = "wait", "waiting", State.WAITING
    RESTART = "restart", "restarted"
    DELETE = "delete", "deleted"
    CREATE = "create", "created"
    UPDATE = "update", "updated"
    RECORD = "record", "recorded"
    EDIT = "edit", "edited"


_BY_STATE = {
    State.REFUSED: Action.REFUSE,
    State.FAILED: Action.UNKNOWN,
    State.ORPHANED: Action.ORPHAN,
    **dict.fromkeys((State.WAITING, State.PAUSED, State.STALE), Action.WAIT),
}
SIGNS = {"added": "+", "changed": "~", "removed": "-"}


class Effect(Struct, frozen=True):
    action: Action
    # It names the object and says why. In a forecast, its sources are those through which the edit arrives.
    outcome: Outcome
    # The names of the data keys, under the words in SIGNS.
    keys: Mapping[str, list[str]] = {}
    # The source whose first stage has to pass before this happens.
    after_stage: Ref | None = None

    @classmethod
    def on(cls, ref: Ref | None, action: Action, message: str, reason: str = Reason.NONE) -> "Effect":
        return cls(action, Outcome("", ref, action.state, reason, message))


def changed_keys(before: KubeObject | None, after: KubeObject | None) -> dict[str, str]:
    """Each key, with its word in SIGNS."""
    old, new = (each.data if each and each.ref.kind in DATA_KINDS else {} for each in (before, after))
    keys = (key for key in sorted({*old, *new}) if old.get(key) != new.get(key))
    return {key: "added" if key not in old else "changed" if key in new else "removed" for key in keys}


def _named(keys: Mapping[str, str], name: Callable[[str], str]) -> dict[str, list[str]]:
    return {how: names for how in SIGNS if (names := [name(key) for key in keys if keys[key] == how])}


def of_edit(
    ref: Ref, before: KubeObject | None, after: KubeObject | None, name: Callable[[str], str]
) -> Effect:
    if before and after and is_workload(ref.kind) and _template(before) != _template(after):
        return Effect.on(
            ref, Action.RESTART, "its pod template is edited, which makes one rollout for everything"
        )
    if before and after:
        message = ", ".join(metadata_changes(before.body, after.body))
    else:
        message = "it is deleted" if before else "it is new"
    return replace(Effect.on(ref, Action.EDIT, message), keys=_named(changed_keys(before, after), name))


def _template(workload: KubeObject) -> object:
    return canonical(pod_template(workload))


def of_engine(edited: Rehearsal, unedited: Rehearsal, edits: Container[Ref]) -> Iterator[Effect]:
    for task, trace in edited.traces.items():
        ref, anyway = task.subject, unedited.traces.get(task)
        if (told := _told(trace)) is None:
            continue
        action, outcome = told
        otherwise = _told(anyway) if anyway else None
        if action == Action.UNKNOWN:
            yield Effect(action, outcome)
            continue
        after, without = edited.cluster.get(ref), unedited.cluster.get(ref)
        is_alike = otherwise and (otherwise[0], otherwise[1].message) == (action, outcome.message)
        is_named = ref in edits or (action == Action.REFUSE and outcome.declared_by in edits)
        is_same = _content(after, action) == _content(without, action)
        if not is_named and is_same and (is_alike or action in _WRITES):
            continue
        is_snapshot = any(each and marks.SNAPSHOT in each.labels for each in (after, without))
        if is_snapshot and action in (Action.UPDATE, Action.RECORD):
            continue
        # What a workload's pods lose is found from its template, and not from what it lacks already.
        if outcome.reason == Reason.INPUT_MISSING and not (is_alike or is_workload(ref.kind)):
            action = Action.LOSE
        if action == Action.RESTART and without and not _takes_part(anyway):
            outcome = replace(outcome, message=f"{outcome.message}; {_OPTS_IN}")
        keys = changed_keys(trace.writes[0].base.object, after) if trace.writes and not is_snapshot else {}
        if ref not in edits:
            keys = {key: keys[key] for key in changed_keys(without, after) if key in keys}
        known = (*anyway.notices, *anyway.outcome.notices) if anyway else ()
        news = (each for each in (*trace.notices, *outcome.notices) if each.warning and each not in known)
        notices = tuple(dict.fromkeys(each for each in news if each.reason != outcome.reason))
        yield Effect(action, replace(outcome, notices=notices), _named(keys, trace.name))


def with_engines_view(edited: Rehearsal, unedited: Rehearsal, reader: Effect) -> Effect | None:
    """A reader that has opted in gets no write if it is held or due already, or if its pods have these values."""
    ref, sources = reader.outcome.target, reader.outcome.sources
    if reader.action != Action.NO_RESTART or not (trace := edited.trace_of(ref)):
        return reader
    if (told := _told(trace)) and told[0] != Action.RECORD:
        action = reader.action if told[0] == Action.REFUSE else told[0]
        return Effect(action, replace(told[1], sources=sources, notices=()))
    if not {*sources} <= {*trace.outcome.inputs}:
        return reader
    if _takes_part(unedited.trace_of(ref)):
        return None
    return Effect(reader.action, replace(reader.outcome, message=_OPTS_IN, remedies=()))


def _takes_part(trace: Trace | None) -> bool:
    return trace is not None and trace.outcome.state != State.IGNORED


_OPTS_IN = "it opts in with this edit, so apply the opt-in first to be sure of a restart"
_WRITES = (Action.REBOOT, Action.RESTART, Action.DELETE, Action.CREATE, Action.UPDATE, Action.RECORD)


def _content(found: KubeObject | None, action: Action) -> object:
    if found and action == Action.RESTART:
        # Its record also changes with the keys that it does not read.
        return found.at("spec")
    return found and (found.body | {"metadata": None, "status": None}, found.labels, found.annotations)


def _told(trace: Trace) -> tuple[Action, Outcome] | None:
    """The one thing to say of a task, if there is any."""
    outcome, real = trace.outcome, [each for each in trace.writes if not each.bookkeeping]
    action = _BY_STATE.get(outcome.state) if outcome.reason != Reason.ROLLOUT_IN_PROGRESS else None
    if action in (Action.REFUSE, Action.UNKNOWN) or (action and not real):
        message = (outcome.private_message or outcome.message).removeprefix(f"{outcome.target}: ")
        return action, replace(outcome, message=message)
    if not trace.writes:
        warns = any(each.warning for each in outcome.notices)
        return (Action.RECORD, outcome.becomes(Reason.NONE, "nothing is written")) if warns else None
    write = (real or trace.writes)[-1]
    if not real:
        action = Action.RECORD
    elif write.change.reason == Reason.RESTARTED:
        action = Action.RESTART
    elif any(each.change.disruption for each in real):
        action = Action.REBOOT
    elif write.patch is None:
        action = Action.DELETE
    else:
        action = Action.UPDATE if real[0].base.object else Action.CREATE
    message = write.change.message.removeprefix("restarted ")
    return action, replace(outcome, reason=write.change.reason, message=message, until=None)
