"""The answer of `unstale plan`: all that follows from an edit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from unstale.contract import versions
from unstale.contract.plans import data_fields
from unstale.engine import digest_key
from unstale.engine.key_names import key_namer
from unstale.engine.view import ScanningView
from unstale.model import marks
from unstale.model.errors import Denied
from unstale.model.kinds import DATA_KINDS, SECRET
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Reason, State, unreadable
from unstale.model.refs import Ref, namespace_ref
from unstale.status.documents import exit_code_of
from unstale.status.planning.edit import Edit
from unstale.status.planning.effects import (
    Action,
    Effect,
    changed_keys,
    of_edit,
    of_engine,
    with_engines_view,
)
from unstale.status.planning.readers import of_readers, with_second_rollouts
from unstale.status.planning.rehearsal import Rehearsal
from unstale.status.survey import Survey

# By then, a restart no longer waits for the rest of the last deploy.
_APPLIED_AFTER = timedelta(seconds=15)


@dataclass
class Forecast:
    # The objects that the edit itself changes.
    edits: list[Ref] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        codes = {exit_code_of(each.action.state) for each in self.effects}
        return min(codes & {1, 2}, default=0)


class Planner:
    def __init__(self, edit: Edit) -> None:
        self._edit, self._under, self._now = edit, edit.under, datetime.now(UTC) + _APPLIED_AFTER

    def forecast(self) -> Forecast:
        lacks_key = self._stand_in_for_key()
        edited, unedited = self._rehearse(), self._new_rehearsal()
        if lacks_key:
            # The first run has only found the workloads. They need a baseline under the stand-in before the edit.
            tasks = [*edited.traces]
            edited = self._rehearse(lambda each: each.settle(tasks))
        effects = self._effects(edited, unedited)
        promoted: set[Ref] = set()
        while source := next(
            (each for each in _staged_sources(edited, effects) if each.ref not in promoted), None
        ):
            promoted.add(source.ref)
            effects = self._past_stage(source, edited, unedited, effects)
        notes = [*self._edit.notes, *self._absent_namespaces(edited)]
        if lacks_key and any(ref.kind == SECRET for each in effects for ref in each.outcome.sources):
            key = digest_key.key_ref(self._edit.home)
            notes.append(f"You may not read {key}, so pods are taken to have their Secrets' present values.")
        roots = {*self._edit.objects, *(each.outcome.target for each in self._edit.obstacles)}
        return Forecast(sorted(filter(None, roots)), [*with_second_rollouts(edited, effects)], notes)

    def _past_stage(
        self, source: KubeObject, edited: Rehearsal, unedited: Rehearsal, effects: list[Effect]
    ) -> list[Effect]:
        """Replaces the waits for a source's first stage with what follows once that has passed."""
        promotion = {marks.PROMOTED: versions.promotion(source, source.data)}
        edited.cluster.patch(source, {"metadata": {"annotations": promotion}})
        edited.follow([source.ref])
        earlier = [
            each
            for each in effects
            if (each.outcome.reason, each.outcome.culprit) != (Reason.STAGED, source.ref)
        ]
        known = {(each.outcome.target, each.action) for each in earlier}
        later = (
            each
            for each in self._effects(edited, unedited)
            if (each.outcome.target, each.action) not in known
        )
        return [
            *earlier,
            *(replace(each, after_stage=source.ref) for each in later if each.action != Action.RECORD),
        ]

    def _stand_in_for_key(self) -> bool:
        """Whether the user may not read the digest key. Any key shows what a change of a Secret does."""
        ref = digest_key.key_ref(self._edit.home)
        try:
            self._under.get(ref)
        except Denied:
            body = {"metadata": {"uid": "", "resourceVersion": ""}}
            self._under.objects[ref] = KubeObject(
                ref, body | data_fields(SECRET, {"key": digest_key.PROVISIONAL_KEY})
            )
            return True
        return False

    def _new_rehearsal(self) -> Rehearsal:
        return Rehearsal(self._under, self._edit.home, self._now)

    def _rehearse(self, prepare: Callable[[Rehearsal], object] = lambda rehearsal: None) -> Rehearsal:
        rehearsal = self._new_rehearsal()
        prepare(rehearsal)
        rehearsal.traces.clear()
        self._edit.lay_on(rehearsal.cluster)
        rehearsal.follow(self._edit.objects)
        return rehearsal

    def _effects(self, edited: Rehearsal, unedited: Rehearsal) -> list[Effect]:
        # What would be written without the edit too is not its doing.
        unedited.settle(task for task in edited.traces if task not in unedited.traces)
        own = [*self._own_effects(edited)]
        rolling = {each.outcome.target for each in own if each.action == Action.RESTART}
        caused = [
            each
            for each in of_engine(edited, unedited, self._edit.objects)
            if each.outcome.target not in rolling
            or each.action not in (Action.RESTART, Action.WAIT, Action.RECORD)
        ]
        failures = [
            Effect(Action.UNKNOWN, replace(each, function="", target=None, notices=()))
            if each.state == State.FAILED
            else Effect(
                Action.REFUSE,
                replace(each, message=each.message.removeprefix(f"{each.target}: "), notices=()),
            )
            for each in dict.fromkeys(edited.failures)
        ]
        effects = [*own, *self._edit.obstacles, *failures, *caused]
        found = self._reader_effects(edited, unedited, effects)
        readers = [*filter(None, (with_engines_view(edited, unedited, each) for each in found))]
        losers = {each.outcome.target for each in readers if each.action == Action.LOSE}
        kept = (
            e
            for e in effects
            if not (e.outcome.reason == Reason.INPUT_MISSING and e.outcome.target in losers)
        )
        return self._linked(edited, [*kept, *readers])

    def _own_effects(self, edited: Rehearsal) -> Iterator[Effect]:
        view = ScanningView(edited.new_context())
        hiding = {task.subject: trace.name for task, trace in edited.traces.items() if trace.name is not str}
        for ref, body in self._edit.objects.items():
            live = self._under.get(ref)
            after = None if body is None else KubeObject(ref, body)
            yield of_edit(ref, live, after, hiding.get(ref) or key_namer(view, ref, live))

    def _reader_effects(
        self, edited: Rehearsal, unedited: Rehearsal, effects: Sequence[Effect]
    ) -> Iterator[Effect]:
        refs = {ref for each in effects if each.action != Action.UNKNOWN and (ref := each.outcome.target)}
        sides = {
            ref: (unedited.cluster.get(ref), edited.cluster.get(ref))
            for ref in refs
            if ref.kind in DATA_KINDS
        }
        changed = {
            ref: keys.keys()
            for ref, (before, after) in sides.items()
            if (keys := changed_keys(before, after)) or (before and not after)
        }
        handled = {each.outcome.target for each in effects if each.action not in (Action.EDIT, Action.RECORD)}
        # The pods of a new workload start with the new values.
        handled |= {ref for ref in self._edit.objects if not self._under.get(ref)}
        survey = Survey(edited.engine)
        # Without the policy, nobody knows who has opted in.
        lacks_policy = survey.begin()
        try:
            found = of_readers(survey, unedited.cluster, changed, self._edit.objects.keys(), handled)
            yield from (each for each in found if not (lacks_policy and each.action == Action.NO_RESTART))
        except Denied as error:
            yield Effect(Action.UNKNOWN, unreadable(error))

    def _linked(self, edited: Rehearsal, effects: list[Effect]) -> list[Effect]:
        """Leaves each effect those of its inputs through which the edit reaches it."""
        affected = {each.outcome.target for each in effects if each.outcome.target}

        def link(effect: Effect) -> Effect:
            ref = effect.outcome.target
            sources = [each for each in effect.outcome.inputs if each in affected and each != ref]
            if ref and not sources and ref not in self._edit.objects:
                sources = [*({edited.led_by.get(ref, ref)} - {ref}) & affected]
            return replace(effect, outcome=replace(effect.outcome, sources=tuple(sources), declared_by=None))

        return [*map(link, effects)]

    def _absent_namespaces(self, edited: Rehearsal) -> Iterator[str]:
        names = sorted({ref.namespace for ref, body in self._edit.objects.items() if body and ref.namespace})
        for ref in sorted(Survey(edited.engine).absent([*map(namespace_ref, names)])):
            yield f"The namespace {ref.name} does not exist. If the objects belong in another, name it with -n."


def _staged_sources(rehearsal: Rehearsal, effects: Sequence[Effect]) -> Iterator[KubeObject]:
    """Those whose first stage holds something of this edit, and not only an earlier one."""
    concerned = {each.outcome.target if each.keys else each.outcome.culprit for each in effects}
    outcomes = (each.outcome for each in rehearsal.traces.values())
    holding = {each.culprit for each in outcomes if each.reason == Reason.STAGED}
    return filter(None, map(rehearsal.cluster.get, sorted(filter(None, holding & concerned))))
