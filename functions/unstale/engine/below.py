"""Judges all that is derived from one object, for a function that has to know whether a version has proved good."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from unstale.contract import versions
from unstale.contract.plans import Waiting
from unstale.contract.view import Look
from unstale.engine.decisions import decide
from unstale.engine.gate import hold
from unstale.engine.reads import Reads
from unstale.engine.search import Search
from unstale.engine.view import Context, ScanningView, Task
from unstale.model.kinds import DATA_KINDS
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, Reason, State
from unstale.model.refs import Ref

# From this many objects on, one look at everything is cheaper than a search from each.
WIDE_LEVEL = 20


def below(context: Context, source: KubeObject, covers: Callable[[str], bool]) -> Iterator[Outcome]:
    """Level by level. A search that fails is an outcome too. Raises Waiting if the source has moved meanwhile."""
    # With reads of its own, which it can let go of as it goes.
    reads = Reads(context.reads.cluster, context.reads.pool)
    context = replace(context, reads=reads, look=Look(trial=True), dry_runs={})
    failures, policy = list[Outcome](), ScanningView(context).policy
    search, reached, level = Search(context, failures.append), {source.ref}, {source.ref}
    reads.may_list_namespaces = not policy.scope
    behind = set[Ref]()

    def is_wanted(task: Task) -> bool:
        ref = task.subject
        return ref not in reached and covers(ref.namespace) and not versions.source_of(ref)

    while level:
        parents, level, is_wide = level, set(), len(level) >= WIDE_LEVEL
        searches = (
            (search.finder(name).everything() for name in policy.functions)
            if is_wide
            else (search.affected(policy.functions, ref) for ref in sorted(parents))
        )
        found = (each for stream in searches for each in stream if is_wanted(each[0]))
        for outcome in filter(None, search.look_at(found, partial(_judge, context))):
            # One that failed may not have got to name its sources.
            if outcome.target and (parents & {*outcome.inputs} or outcome.state == State.FAILED):
                level |= {outcome.target} if outcome.target.kind in DATA_KINDS else set()
                # Until the present version has reached it, its troubles say nothing about that version.
                is_unreached = not behind.isdisjoint(outcome.inputs)
                behind |= {outcome.target} if is_unreached or outcome.reason == Reason.OUTDATED else set()
                yield (
                    outcome.becomes(Reason.UPSTREAM_BEHIND, "an input is behind") if is_unreached else outcome
                )
        reached |= level
        yield from failures
    present = context.reads.cluster.get(source.ref, metadata_only=True)
    if present is None or present.version != source.version:
        raise Waiting(Reason.UPSTREAM_BEHIND, f"{source.ref} has just changed", is_brief=True)


def _judge(context: Context, task: Task) -> Outcome | None:
    decision = decide(context, task)
    with decision.catching():
        if decision.is_due:
            hold(context, decision)
    outcome = decision.outcome()
    if outcome and decision.is_due:
        return outcome.becomes(Reason.OUTDATED, "it has yet to be brought up to date")
    return outcome if decision.is_target else None
