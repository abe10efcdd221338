"""What a workload asks of `rollout`: which inputs count, and when it may restart."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from unstale.contract.annotations import annotation
from unstale.formats.pod_templates import Absence, Use, template_uses
from unstale.formats.values import parse_duration, parse_list
from unstale.formats.windows import Windows, parse_windows
from unstale.handlers.rollout import keys
from unstale.model.errors import BadValue
from unstale.model.kinds import DATA_KINDS, Kind, kind_named
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref


@dataclass(frozen=True)
class RolloutRequest:
    uses: tuple[Use, ...]
    # All that the template reads, whether or not it counts: pods must be able to start before any restart.
    required: tuple[Use, ...] = ()
    # Further inputs, by kind and a test of the name.
    patterns: tuple[tuple[Kind, Callable[[str], bool]], ...] = ()
    excluded: frozenset[Ref] = frozenset()
    # Lets an input that exists rule itself out.
    counts: Callable[[KubeObject], bool] = lambda found: True
    settle: timedelta = timedelta()
    windows: Windows | None = None
    # Set if part of the request makes no sense, which holds restarts.
    problem: str = ""
    warnings: tuple[str, ...] = ()

    def names(self, ref: Ref) -> bool:
        return any(kind == ref.kind and matches(ref.name) for kind, matches in self.patterns)


def tuned(workload: KubeObject, request: RolloutRequest) -> RolloutRequest:
    """Applies our own annotations, which also tune a workload that opted in through a peer's."""
    namespace = workload.ref.namespace
    if request.required and not any(key in workload.annotations for key in keys.TUNING):
        return request
    request = replace(request, required=request.required or template_uses(workload))
    try:
        also = annotation(workload, keys.ALSO, partial(_parse_inputs, namespace), ())
        excepted = annotation(workload, keys.EXCEPT, partial(_parse_inputs, namespace), ())
        counts = request.counts
        request = replace(
            request,
            counts=lambda found: found.ref in also or counts(found),
            uses=(*request.uses, *(Use(ref, None, Absence.CHANGES) for ref in also)),
            excluded=request.excluded | frozenset(excepted),
        )
        settle = annotation(workload, keys.SETTLE, parse_duration, request.settle)
        return replace(request, settle=settle, windows=annotation(workload, keys.WINDOW, parse_windows, None))
    except BadValue as error:
        return replace(request, problem=str(error))


def _parse_inputs(namespace: str, text: str) -> tuple[Ref, ...]:
    refs = []
    for item in parse_list(text):
        kind, slash, name = item.partition("/")
        if not slash or kind_named(kind) not in DATA_KINDS:
            raise BadValue(f"{item[:70]!r} is neither configmap/NAME nor secret/NAME")
        refs.append(Ref(kind_named(kind), namespace, name))
    return tuple(refs)
