"""What a workload asks of `rollout`: which inputs count, and when it may restart."""

# Nested functions would otherwise evaluate their annotations at each call.
from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from unstale.contract.inputs import annotation
from unstale.contract.policy import Policy, Setting
from unstale.formats.pod_templates import (
    Absence,
    BundleUse,
    Use,
    bundle_uses,
    provider_classes,
    template_uses,
)
from unstale.formats.values import parse_duration, parse_list
from unstale.formats.windows import Windows, parse_windows
from unstale.handlers.rollout import keys
from unstale.model.errors import BadValue
from unstale.model.kinds import (
    CLUSTER_TRUST_BUNDLE,
    DATA_KINDS,
    PROVIDER_CLASS,
    Kind,
    kind_named,
)
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

T = TypeVar("T")

MAX_NAMED = 100


class RolloutRequest(Struct, frozen=True):
    uses: tuple[Use, ...]
    # All that the template reads, whether or not it counts: pods must be able to start before any restart.
    required: tuple[Use, ...] = ()
    # Further inputs, by kind and a test of the name.
    patterns: tuple[tuple[Kind, Callable[[str], bool]], ...] = ()
    bundles: tuple[BundleUse, ...] = ()
    # The names of SecretProviderClasses.
    classes: tuple[str, ...] = ()
    excluded: frozenset[Ref] = frozenset()
    # The mounted inputs that its program is declared to read again by itself.
    reloads: tuple[Ref, ...] = ()
    # Lets an input that exists rule itself out.
    counts: Callable[[KubeObject], bool] = lambda found: True
    # None where nobody has set it, which leaves the short wait after a deploy tool's write.
    settle: timedelta | None = None
    windows: Windows | None = None
    bake: timedelta = timedelta()
    after: tuple[Ref, ...] = ()
    # Whether an Argo Rollout restarts its pods where they are, with no new revision.
    in_place: bool = False
    # Set if part of the request makes no sense, which holds restarts.
    problem: str = ""
    warnings: tuple[str, ...] = ()
    # Each annotation of a peer's of which an item is left out, and why.
    skipped: tuple[tuple[str, str], ...] = ()

    @property
    def everything(self) -> tuple[Use, ...]:
        return *self.uses, *self.required

    def names(self, ref: Ref) -> bool:
        return any(kind == ref.kind and matches(ref.name) for kind, matches in self.patterns)


def for_everything(workload: KubeObject) -> RolloutRequest:
    """All that its template reads."""
    uses = template_uses(workload)
    return RolloutRequest(uses, uses, bundles=bundle_uses(workload), classes=provider_classes(workload))


def with_inputs(workload: KubeObject, request: RolloutRequest) -> RolloutRequest:
    """Applies `also` and `except`. Raises BadValue."""
    if keys.ALSO not in workload.annotations and keys.EXCEPT not in workload.annotations:
        return request
    also, counts = _named(workload, keys.ALSO, DATA_KINDS), request.counts
    excluded = frozenset(_named(workload, keys.EXCEPT, (*DATA_KINDS, PROVIDER_CLASS, CLUSTER_TRUST_BUNDLE)))
    classes = {ref.name for ref in excluded if ref.kind == PROVIDER_CLASS}
    return replace(
        request,
        counts=lambda found: found.ref in also or counts(found),
        uses=(*request.uses, *(Use(ref, None, Absence.CHANGES) for ref in also)),
        bundles=tuple(use for use in request.bundles if use.ref not in excluded),
        classes=tuple(name for name in request.classes if name not in classes),
        excluded=request.excluded | excluded,
    )


def tuned(
    workload: KubeObject, request: RolloutRequest, policy: Policy, namespace: KubeObject | None
) -> RolloutRequest:
    """Applies our own annotations, which also tune a workload that opted in through a peer's."""

    def nearest(key: str, parse: Callable[[str], T], setting: Setting[T]) -> T:
        if key in workload.annotations or namespace is None:
            return annotation(workload, key, parse, policy[setting])
        try:
            return annotation(namespace, key, parse, policy[setting])
        except BadValue as error:
            raise BadValue(f"{error} (on the Namespace)") from None

    request = replace(request, required=request.required or template_uses(workload))
    try:
        request = _with_reloads(workload, with_inputs(workload, request))
        by_peer = request.settle is not None and keys.SETTLE not in workload.annotations
        return replace(
            request,
            settle=request.settle if by_peer else nearest(keys.SETTLE, parse_duration, keys.DEFAULT_SETTLE),
            windows=nearest(keys.WINDOW, parse_windows, keys.DEFAULT_WINDOW),
            bake=nearest(keys.BAKE, parse_duration, keys.DEFAULT_BAKE),
            after=_named(workload, keys.AFTER, policy.workload_kinds),
        )
    except BadValue as error:
        return replace(request, problem=str(error))


def _with_reloads(workload: KubeObject, request: RolloutRequest) -> RolloutRequest:
    if not (reloads := _named(workload, keys.RELOADS, DATA_KINDS)):
        return request
    for ref in reloads:
        uses = [use for use in request.required if use.input == ref]
        if not uses or any(use.only_at_start for use in uses):
            why = (
                "is read through env or subPath, which never change in a running pod"
                if uses
                else "is not mounted"
            )
            raise BadValue(f"annotation {keys.RELOADS}: {ref.kind}/{ref.name} {why}")
    return replace(request, reloads=reloads, excluded=request.excluded | {*reloads})


def _named(workload: KubeObject, key: str, kinds: tuple[Kind, ...]) -> tuple[Ref, ...]:
    return annotation(workload, key, partial(parse_refs, workload.ref.namespace, kinds), ())


def parse_refs(namespace: str, kinds: tuple[Kind, ...], text: str) -> tuple[Ref, ...]:
    if len(items := parse_list(text)) > MAX_NAMED:
        raise BadValue(f"it names more than {MAX_NAMED} objects")
    refs = []
    for item in items:
        typed, slash, name = item.partition("/")
        if not slash or (kind := kind_named(typed, kinds)) not in kinds:
            raise BadValue(
                f"{item[:70]!r} is not KIND/NAME with one of the kinds {', '.join(map(str, kinds))}"
            )
        refs.append(Ref(kind, namespace if kind.namespaced else "", name))
    return tuple(refs)
