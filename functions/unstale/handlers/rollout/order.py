"""`unstale.dev/after`: a workload lets others go first when one change restarts them too."""

from unstale.model.reasons import Reason
from collections.abc import Iterator, Mapping
from functools import partial

from unstale.contract.annotations import annotation
from unstale.contract.inputs import or_none
from unstale.contract.view import CONTEXT, METADATA, Finder, View
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.inputs import content_digest
from unstale.handlers.rollout.progress import generation_of
from unstale.handlers.rollout.request import parse_refs
from unstale.handlers.rollout.storage import stored_record
from unstale.handlers.rollout.tracking import is_recent
from unstale.handlers.rollout.workloads import Workload, opted_in, referred_to
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, WORKLOAD_KINDS
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

MAX_WALK = 50


def find_cycle(view: View, workload: Workload) -> list[Ref]:
    """A way along `after` that leads back to this workload, or nothing. Warns of names that lead nowhere."""
    own = {workload.found.ref, *(rollout.ref for rollout in workload.rollouts)}
    paths = [[ref] for ref in workload.request.after]
    visited: set[Ref] = set()
    while paths and len(visited) < MAX_WALK:
        path = paths.pop(0)
        if (last := path[-1]) in own:
            return [last, *path]
        if last in visited:
            continue
        visited.add(last)
        if found := view.get(last, METADATA):
            parse = partial(parse_refs, last.namespace, WORKLOAD_KINDS)
            paths += [
                [*path, ref] for ref in or_none(partial(annotation, found, keys.AFTER, parse, ())) or ()
            ]
        elif len(path) == 1:
            view.warn(workload.found.ref, Reason.BAD_VALUE, f"annotation {keys.AFTER}: {last} does not exist")
    return []


def first_ahead(
    view: View, workload: Workload, changed: Mapping[Ref, KubeObject | None], versions: Mapping[str, str]
) -> Ref | None:
    """A workload that goes first, and that has not finished with one of these changed inputs."""
    for ref in workload.request.after[:MAX_WALK]:
        found = view.get(ref, CONTEXT)
        if found and (holder := referred_to(found)):
            found = view.get(holder, CONTEXT)
        other = or_none(partial(opted_in, view, found)) if found else None
        if found and not other:
            view.warn(workload.found.ref, Reason.BAD_VALUE, f"annotation {keys.AFTER}: {ref} has not opted in")
        if other and _is_busy_with(view, other, changed, versions):
            return other.found.ref
    return None


def _is_busy_with(
    view: View, other: Workload, changed: Mapping[Ref, KubeObject | None], versions: Mapping[str, str]
) -> bool:
    if (record := stored_record(view, other.found)) is None:
        return False
    by_name = {f"{ref.kind}/{ref.name}": found for ref, found in changed.items()}
    for name, recorded in record.inputs.items():
        whole, _, key = name.partition(":")
        if by_name.get(whole) and content_digest(view, by_name[whole], key or None) != recorded:
            return True
        if name.startswith(f"{CLUSTER_TRUST_BUNDLE}/") and versions.get(name, recorded) != recorded:
            return True
    if not record.cause.items() & versions.items():
        return bool(record.undone) and any(name.partition(":")[0] in by_name for name in record.inputs)
    if record.followed:
        return record.unfinished
    return not other.slowest(record.revision)[1].finished(generation_of(other.found))


def waiting_for(view: Finder, workload: Workload) -> Iterator[Ref]:
    """Those that may be waiting for this one. They are only looked for once its rollout has ended."""
    record = stored_record(view, workload.found)
    if record is None or not (record.followed or is_recent(record, view.now)):
        return
    if workload.slowest(record.revision)[1].finished(record.generation or generation_of(workload.found)):
        for found in view.scan(WORKLOAD_KINDS, workload.found.ref.namespace):
            if keys.AFTER in found.annotations:
                yield referred_to(found) or found.ref
