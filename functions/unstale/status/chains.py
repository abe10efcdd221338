"""Follows one object across functions: up to its sources, and down to the pods."""

from collections import defaultdict
from collections.abc import Container, Iterable

from msgspec.structs import replace

from unstale.engine.below import WIDE_LEVEL
from unstale.engine.view import Task
from unstale.model.errors import BadValue
from unstale.model.kinds import DATA_KINDS, NAMESPACE
from unstale.model.outcomes import Outcome, Reason, State
from unstale.model.refs import Ref, namespace_ref
from unstale.status.survey import Survey, tidy


def around(survey: Survey, root: Ref, *, guess: bool, upstream: bool = False) -> list[Outcome]:
    """The object's own outcomes and all below it; with `upstream`, all above it too."""
    if root.kind == NAMESPACE:
        raise BadValue(f"nothing is derived from a Namespace; to look at what is in it, use -n {root.name}")
    if obstacle := survey.begin():
        return [obstacle]
    if not survey.cluster.serves(root.kind):
        raise BadValue(f"the cluster does not serve the kind {root.kind.name} in {root.kind.api_version}")
    reached, is_workload = {root}, root.kind in survey.policy.workload_kinds
    survey = survey.thorough(guess=guess, **{"reader": root} if is_workload else {"inputs": reached})
    outcomes = _downstream(survey, root, reached)
    own = [outcome for outcome in outcomes if outcome.target == root]
    spaces = {
        namespace_ref(ref.namespace)
        for ref in reached
        if ref.kind in (*DATA_KINDS, *survey.policy.workload_kinds)
    }
    outcomes += survey.beside(spaces, outcomes)
    above = _upstream(survey, outcomes if is_workload else own, reached) if upstream else []
    return tidy(held_by_upstream(outcomes + above))


def _downstream(survey: Survey, root: Ref, reached: set[Ref]) -> list[Outcome]:
    """Level by level, so that a target is always read after its source. Each goes into `reached`."""
    found: dict[Task, Outcome] = {}
    failures: list[Outcome] = []
    sources: dict[Ref | None, set[Ref]] = defaultdict(set)
    level = [root]
    while level:
        parents, level = level, []
        for parent, outcomes in zip(parents, _below(survey, parents, found), strict=True):
            outcomes = outcomes + survey.beside([parent])
            for outcome in outcomes:
                sources[outcome.target].update(outcome.sources)
            for outcome in outcomes:
                if outcome.target is None:
                    failures.append(outcome)
                elif outcome.target not in sources[parent] and (joined := _joined(survey, outcome, parent)):
                    found[Task(outcome.function, outcome.target)] = joined
                    if outcome.target not in reached and outcome.target.kind in DATA_KINDS:
                        level.append(outcome.target)
                    reached.add(outcome.target)
    return [*found.values(), *failures]


def _below(survey: Survey, parents: list[Ref], found: Container[Task]) -> list[list[Outcome]]:
    """For each parent, the targets that may depend on it."""
    if len(parents) >= WIDE_LEVEL:
        everything = survey.everything()
        # Only a search from its source can place a target that was stopped before it named any.
        if all(
            outcome.sources or outcome.is_current or outcome.state == State.IGNORED for outcome in everything
        ):
            readers = defaultdict(list)
            for outcome in everything:
                for ref in outcome.inputs:
                    readers[ref].append(outcome)
            return [readers[parent] for parent in parents]

    # Nothing is derived from these in turn.
    ends = survey.registry.kinds_with("patch") - {*DATA_KINDS} | {*survey.policy.listed_workloads}

    def search_from(parent: Ref) -> list[Outcome]:
        def wanted(task: Task) -> bool:
            # A workload may read several levels, and is judged again after each.
            is_new = task not in found or task.subject.kind in ends
            return is_new and (task.subject == parent or parent.kind not in ends)

        return survey.affected_by(parent, wanted)

    return survey.pool.each(search_from, parents)


def _joined(survey: Survey, outcome: Outcome, parent: Ref) -> Outcome | None:
    """An event wakes more targets than depend on its object. In doubt, one that is not fresh counts."""
    if outcome.target == parent or parent in outcome.inputs:
        return outcome
    # An object that we only amend names all its sources, or none.
    amended = survey.registry.kinds_with("patch") - survey.registry.kinds_with("create")
    amended |= {*survey.policy.listed_workloads}
    is_left_out = outcome.target is not None and outcome.target.kind in amended and outcome.sources
    if is_left_out or outcome.is_current or outcome.state == State.IGNORED:
        return None
    # It was refused before it named its sources, or it has yet to drop what this one gave it.
    return replace(outcome, sources=(*outcome.sources, parent))


def _upstream(survey: Survey, own: list[Outcome], reached: set[Ref]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    seen, level, survey = set(reached), own, survey.sharing_reads()
    while refs := sorted(
        {ref for outcome in level for ref in outcome.inputs if ref.kind in DATA_KINDS} - seen
    ):
        seen.update(refs)
        groups = survey.pool.each(lambda ref: survey.writers_of(ref) + survey.beside([ref]), refs)
        level = [
            outcome
            for ref, group in zip(refs, groups, strict=True)
            for outcome in group
            if outcome.target in (ref, None)
        ]
        outcomes += level
    return outcomes


def held_by_upstream(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """What follows an input faithfully is still not done while that input is behind."""
    outcomes = list(outcomes)
    behind: dict[Ref | None, Ref] = {
        outcome.target: outcome.target
        for outcome in outcomes
        if outcome.target and not outcome.is_current and outcome.state != State.IGNORED
    }
    moved = True
    while moved:
        moved = False
        for index, outcome in enumerate(outcomes):
            first = next((behind[ref] for ref in outcome.sources if ref in behind), None)
            if first and outcome.state == State.FRESH:
                outcomes[index] = outcome.becomes(
                    Reason.UPSTREAM_BEHIND, f"waiting for {first}, which is not fresh", first
                )
                behind.setdefault(outcome.target, first)
                moved = True
    return outcomes
