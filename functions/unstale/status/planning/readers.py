"""The readers of changed data for which the engine does nothing: those that keep old values, or could not start."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial

from msgspec.structs import replace

from unstale.cluster.client import Cluster
from unstale.contract.inputs import or_none
from unstale.contract.view import CONTEXT
from unstale.formats.pod_templates import Use, template_uses
from unstale.model.kinds import CRON_JOB
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, Reason, State, unreadable
from unstale.model.refs import Ref, namespace_ref
from unstale.status.planning.effects import Action, Effect
from unstale.status.planning.rehearsal import Rehearsal
from unstale.status.survey import Survey


def of_readers(
    survey: Survey,
    unedited: Cluster,
    changed: Mapping[Ref, Set[str]],
    edits: Set[Ref],
    handled: Set[Ref | None],
) -> Iterator[Effect]:
    """The survey is of the edited cluster. `changed` has the keys of each ConfigMap and Secret that differ there."""
    view, spaces = survey.new_view(), sorted({ref.namespace for ref in changed})
    beside = survey.thorough(inputs=changed).beside([*map(namespace_ref, spaces)])
    yield from (Effect(Action.UNKNOWN, each) for each in beside if each.state == State.FAILED)
    readers = {each.target: each for each in beside if each.target and each.state != State.FAILED}
    # Each Job of a CronJob reads afresh, and so do the pods of an edited workload, but they have to be able to start.
    jobs = [found.ref for space in spaces for found in view.scan([CRON_JOB], space)]
    yield from (Effect(Action.UNKNOWN, unreadable(error)) for _, error in view.unlisted[:1])
    for ref in dict.fromkeys(
        [*readers, *jobs, *sorted(e for e in edits if e.kind in (*survey.policy.workload_kinds, CRON_JOB))]
    ):
        uses = _uses(view.get(ref, CONTEXT))
        earlier = _uses(unedited.get(ref)) if ref in edits else uses
        for use in (each for each in uses if each.input in changed or each not in earlier):
            missing = use.missing_from(view.get(use.input, CONTEXT))
            if missing and not (use in earlier and use.missing_from(unedited.get(use.input))):
                message = f"{missing} is required, and would be missing"
                yield Effect(
                    Action.LOSE, Outcome("", ref, State.REFUSED, Reason.INPUT_MISSING, message, (use.input,))
                )
                break
        else:
            if ref in readers and ref not in handled:
                sources = tuple(each for each in readers[ref].sources if _reads(uses, each, changed[each]))
                yield from (
                    [Effect(Action.NO_RESTART, replace(readers[ref], sources=sources))] if sources else ()
                )


def with_second_rollouts(edited: Rehearsal, effects: Sequence[Effect]) -> Iterator[Effect]:
    """Unstale writes a copy only after the edit, when the pods of an edited template may have started already."""
    written = {
        ref: {key for keys in each.keys.values() for key in keys}
        for each in effects
        if each.action == Action.UPDATE and (ref := each.outcome.target)
    }
    for each in effects:
        ref = each.outcome.target
        is_by_edit = each.action == Action.RESTART and not each.outcome.function
        uses = _uses(edited.cluster.get(ref)) if ref and is_by_edit else ()
        read = sorted({use.input for use in uses} & written.keys())
        if late := [source for source in read if _reads(uses, source, written[source])]:
            then = "a second rollout may follow" if edited.trace_of(ref) else "its pods may start too early"
            message = f"its pod template is edited; {then}, since {late[0]} is written after that"
            yield replace(each, outcome=replace(each.outcome, message=message))
        else:
            yield each


def _uses(found: KubeObject | None) -> tuple[Use, ...]:
    return (or_none(partial(template_uses, found)) or ()) if found else ()


def _reads(uses: tuple[Use, ...], source: Ref, keys: Set[str]) -> bool:
    """Where only its pods name the source, as those of an injected sidecar do, any key counts."""
    read = {use.key for use in uses if use.input == source} or {None}
    return bool(keys if None in read else keys & read)
