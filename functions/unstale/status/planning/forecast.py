"""The answer of `unstale plan`: all that follows from some manifests and deletions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from unstale.cluster.client import Cluster, Query
from unstale.cluster.overlay import Underlay
from unstale.contract import versions
from unstale.contract.plans import Refusal, data_fields
from unstale.engine import digest_key
from unstale.engine.key_names import key_namer
from unstale.engine.view import ScanningView
from unstale.engine.writes import MAX_DATA_BYTES, data_size
from unstale.formats.documents import patched
from unstale.formats.pod_templates import canonical
from unstale.formats.values import shown
from unstale.formats.words import some
from unstale.handlers import REGISTRY
from unstale.model import marks
from unstale.model.errors import BadValue, Denied
from unstale.model.kinds import CRON_JOB, DATA_KINDS, DERIVATION, JOB, NAMESPACE, POD, SECRET, WORKLOAD_KINDS
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Reason, State, unreadable
from unstale.model.refs import Ref, namespace_ref
from unstale.status.documents import exit_code_of
from unstale.status.planning.applying import applied
from unstale.status.planning.effects import Action, Effect, changed_keys, held_anyway, of_edit, of_engine
from unstale.status.planning.readers import of_readers
from unstale.status.planning.rehearsal import Rehearsal
from unstale.status.survey import Survey, require_home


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
    """Gathers one edit, and then tells what it would cause."""

    def __init__(self, cluster: Cluster, home: str) -> None:
        require_home(cluster, home, REGISTRY)
        self._under, self._home, self._now = Underlay(cluster), home, datetime.now(UTC)
        # Each object as it would be. None deletes it.
        self.edits: dict[Ref, Json | None] = {}
        self._notes: list[str] = []
        self._obstacles: list[Effect] = []

    def apply(self, manifests: Iterable[KubeObject]) -> None:
        left_out = []
        for manifest in manifests:
            if (ref := self._resolved(manifest.ref)) is None:
                left_out.append(manifest.ref.kind.name)
                continue
            try:
                live = self._under.get(ref)
            except Denied as error:
                self._obstacles.append(Effect.on(ref, Action.UNKNOWN, str(error), Reason.UNREADABLE))
                continue
            hook = manifest.annotations.get("helm.sh/hook")
            if hook is None or "upgrade" in hook or ("install" in hook and not live):
                self.edits[ref] = body = applied(replace(manifest, ref=ref), live)
                if (
                    live
                    and not changed_keys(live, KubeObject(ref, body))
                    and canonical(body) == canonical(live.body)
                ):
                    del self.edits[ref]
        if left_out:
            self._notes.append(
                f"Nothing is derived from these kinds here, so they are left out: {some(left_out)}."
            )

    def delete(self, ref: Ref) -> None:
        cluster = self._under.cluster
        if not (cluster.serves(ref.kind) and self._under.get(ref)):
            raise BadValue(f"{ref} does not exist")
        self.edits[ref] = None
        kinds = (*DATA_KINDS, *WORKLOAD_KINDS, CRON_JOB, POD, DERIVATION) if ref.kind == NAMESPACE else ()
        for kind in filter(cluster.serves, kinds):
            self.edits |= dict.fromkeys(self._under.refs(Query(kind, ref.name)))

    def forecast(self) -> Forecast:
        lacks_key = self._stand_in_for_key()
        edited, unedited = self._rehearse(), self._new_rehearsal()
        if lacks_key:
            # The first run has only found the workloads. They need a baseline under the stand-in before the edit.
            tasks = [*edited.traces]
            edited = self._rehearse(lambda each: each.settle(tasks))
        effects = self._effects(edited, unedited)
        promoted: set[Ref] = set()
        while source := next((each for each in _staged_sources(edited) if each.ref not in promoted), None):
            promoted.add(source.ref)
            effects = self._past_stage(source, edited, unedited, effects)
        if lacks_key and any(ref.kind == SECRET for each in effects for ref in each.outcome.sources):
            key = digest_key.key_ref(self._home)
            self._notes.append(
                f"You may not read {key}, so pods are taken to have their Secrets' present values."
            )
        roots = {*self.edits, *(each.outcome.target for each in self._obstacles)}
        return Forecast(
            sorted(filter(None, roots)), effects, [*self._notes, *self._absent_namespaces(edited)]
        )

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

    def _resolved(self, ref: Ref) -> Ref | None:
        """None if the cluster lacks its kind, or no function would ever read it."""
        cluster, kind = self._under.cluster, ref.kind
        if kind.plural:
            return ref if kind != JOB and cluster.serves(kind) else None
        if not kind.group and not cluster.find_kind("", kind.name):
            raise BadValue(f"the cluster has no kind {shown(kind.name)} in {shown(kind.version)}")
        try:
            chosen = REGISTRY.chosen_kinds(ScanningView(self._new_rehearsal().new_context()).policy)
        except (Refusal, Denied):
            return None  # The rehearsal meets this again, and reports it.
        served = (
            cluster.find_kind(kind.group, kind.name) if any(e.group == kind.group for e in chosen) else None
        )
        if served and any(each.names(served) for each in chosen):
            return Ref(served, ref.namespace if served.namespaced else "", ref.name)
        return None

    def _stand_in_for_key(self) -> bool:
        """Whether the user may not read the digest key. Any key shows what a change of a Secret does."""
        ref = digest_key.key_ref(self._home)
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
        return Rehearsal(self._under, self._home, self._now)

    def _rehearse(self, prepare: Callable[[Rehearsal], object] = lambda rehearsal: None) -> Rehearsal:
        rehearsal = self._new_rehearsal()
        prepare(rehearsal)
        rehearsal.traces.clear()
        for ref in [*self.edits]:
            live, body = self._under.get(ref), self.edits[ref]
            try:
                if body and ref.kind in DATA_KINDS and data_size(ref.kind, body) > MAX_DATA_BYTES:
                    raise Denied(f"the API server would refuse it, since only {MAX_DATA_BYTES:,} bytes fit")
                if live and body and (present := rehearsal.cluster.get(ref)):
                    body = patched(present.body, _difference(live.body, body))
                rehearsal.cluster.put(ref, body, "user")
            except Denied as error:
                self._obstacles.append(Effect.on(ref, Action.REFUSE, str(error), Reason.WRITE_DENIED))
                del self.edits[ref]
        rehearsal.follow(self.edits)
        return rehearsal

    def _effects(self, edited: Rehearsal, unedited: Rehearsal) -> list[Effect]:
        # What would be written without the edit too is not its doing.
        unedited.settle(task for task in edited.traces if task not in unedited.traces)
        own = [*self._own_effects(edited)]
        rolling = {each.outcome.target for each in own if each.action == Action.RESTART}
        caused = [
            each
            for each in of_engine(edited, unedited, self.edits)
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
        effects = [*own, *self._obstacles, *failures, *caused]
        readers = [held_anyway(edited, each) for each in self._reader_effects(edited, unedited, effects)]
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
        for ref, body in self.edits.items():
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
        handled |= {ref for ref in self.edits if not self._under.get(ref)}
        survey = Survey(edited.engine)
        # Without the policy, nobody knows who has opted in.
        lacks_policy = survey.begin()
        try:
            found = of_readers(survey, unedited.cluster, changed, self.edits.keys(), handled)
            yield from (each for each in found if not (lacks_policy and each.action == Action.NO_RESTART))
        except Denied as error:
            yield Effect(Action.UNKNOWN, unreadable(error))

    def _linked(self, edited: Rehearsal, effects: list[Effect]) -> list[Effect]:
        """Leaves each effect those of its inputs through which the edit reaches it."""
        affected = {each.outcome.target for each in effects}

        def link(effect: Effect) -> Effect:
            ref = effect.outcome.target
            sources = [each for each in effect.outcome.inputs if each in affected and each != ref]
            if (
                ref
                and not sources
                and ref not in self.edits
                and ref != edited.led_by.get(ref, ref) in affected
            ):
                sources = [edited.led_by[ref]]
            return replace(effect, outcome=replace(effect.outcome, sources=tuple(sources), declared_by=None))

        return [*map(link, effects)]

    def _absent_namespaces(self, edited: Rehearsal) -> Iterator[str]:
        names = sorted({ref.namespace for ref, body in self.edits.items() if body and ref.namespace})
        for ref in sorted(Survey(edited.engine).absent([*map(namespace_ref, names)])):
            yield f"The namespace {ref.name} does not exist. If the objects belong in another, name it with -n."


def _staged_sources(rehearsal: Rehearsal) -> Iterator[KubeObject]:
    for outcome in [
        each.outcome for each in rehearsal.traces.values() if each.outcome.reason == Reason.STAGED
    ]:
        sources = (rehearsal.cluster.get(ref) for ref in outcome.inputs if ref.kind in DATA_KINDS)
        yield from (each for each in sources if each and marks.FIRST in each.annotations)


def _difference(before: Json, after: Json) -> Json:
    """As a merge patch, so that it leaves alone what the engine has recorded on the object meanwhile."""
    differing = ((key, before.get(key), after.get(key)) for key in before | after)
    return {
        key: _difference(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
        for key, old, new in differing
        if old != new
    }
