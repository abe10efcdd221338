"""What a workload asks of `rollout`: which inputs count, and when it may restart."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import Enum, auto
from functools import partial

from unstale.declarations.annotations import annotation
from unstale.formats.values import parse_duration, parse_list
from unstale.formats.windows import Windows, parse_windows
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import CONFIG_MAP, DATA_KINDS, SECRET, Kind, kind_named
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

_TUNING = (marks.ALSO, marks.EXCEPT, marks.SETTLE, marks.WINDOW)
_ENV_KEY_REFS = {"configMapKeyRef": CONFIG_MAP, "secretKeyRef": SECRET}
_ENV_FROM_REFS = {"configMapRef": CONFIG_MAP, "secretRef": SECRET}
_VOLUME_SOURCES = {"configMap": CONFIG_MAP, "secret": SECRET}


class Absence(Enum):
    """What it means when an input is not there."""

    # Pods cannot start, so nothing restarts.
    BLOCKS = auto()
    CHANGES = auto()
    # It is compared again when it is back.
    WAITS = auto()


@dataclass(frozen=True)
class Use:
    input: Ref
    # None stands for every key.
    key: str | None
    absence: Absence
    # False for a plain volume, which the kubelet keeps up to date in a running pod.
    only_at_start: bool = True
    # Set where the object is required but pods start without the key.
    optional_key: bool = False

    @property
    def name(self) -> str:
        """As it is stored in the workload's annotation."""
        whole = f"{self.input.kind}/{self.input.name}"
        return whole if self.key is None else f"{whole}:{self.key}"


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
    if request.required and not any(key in workload.annotations for key in _TUNING):
        return request
    request = replace(request, required=request.required or template_uses(workload))
    try:
        also = annotation(workload, marks.ALSO, partial(_parse_inputs, namespace), ())
        excepted = annotation(workload, marks.EXCEPT, partial(_parse_inputs, namespace), ())
        counts = request.counts
        request = replace(
            request,
            counts=lambda found: found.ref in also or counts(found),
            uses=(*request.uses, *(Use(ref, None, Absence.CHANGES) for ref in also)),
            excluded=request.excluded | frozenset(excepted),
        )
        settle = annotation(workload, marks.SETTLE, parse_duration, request.settle)
        return replace(
            request, settle=settle, windows=annotation(workload, marks.WINDOW, parse_windows, None)
        )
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


def template_uses(workload: KubeObject) -> tuple[Use, ...]:
    """What the pod template reads, down to single keys where it names them."""
    pod = workload.at("spec", "template", "spec") or {}
    containers = [*(pod.get("initContainers") or ()), *(pod.get("containers") or ())]
    namespace = workload.ref.namespace
    uses = [use for container in containers for use in _environment_uses(namespace, container)]
    mounts = [mount for container in containers for mount in container.get("volumeMounts") or ()]
    for volume in pod.get("volumes") or ():
        own = [mount for mount in mounts if mount.get("name") == volume.get("name")]
        parts = [volume, *((volume.get("projected") or {}).get("sources") or ())]
        for kind, source in [each for part in parts for each in _references(part, _VOLUME_SOURCES)]:
            uses += _volume_uses(namespace, kind, source, own)
    return tuple(dict.fromkeys(uses))


def _references(holder: Json, fields: dict[str, Kind]) -> list[tuple[Kind, Json]]:
    return [(kind, holder[field]) for field, kind in fields.items() if holder.get(field)]


def _environment_uses(namespace: str, container: Json) -> Iterator[Use]:
    for variable in container.get("env") or ():
        for kind, source in _references(variable.get("valueFrom") or {}, _ENV_KEY_REFS):
            yield from _uses(namespace, kind, source, [source.get("key")], True)
    for entry in container.get("envFrom") or ():
        for kind, source in _references(entry, _ENV_FROM_REFS):
            yield from _uses(namespace, kind, source, [None], True)


def _volume_uses(namespace: str, kind: Kind, source: Json, mounts: list[Json]) -> list[Use]:
    items = source.get("items") or ()
    paths = [_clean(mount.get("subPath") or "") for mount in mounts]
    single = [path for path in paths if path and not path.startswith("..")]
    if items:
        shown = [
            item
            for item in items
            if any(f"{_clean(item['path'])}/".startswith(f"{path}/") for path in single)
        ]
        uses = _uses(namespace, kind, source, [item["key"] for item in shown], True)
    else:
        # Kubernetes mounts an empty folder where such a key is missing, so the pod starts all the same.
        uses = [replace(use, optional_key=True) for use in _uses(namespace, kind, source, single, True)]
    if single and len(single) == len(mounts):
        return uses
    return uses + _uses(namespace, kind, source, [item["key"] for item in items] or [None], False)


def _clean(path: str) -> str:
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def _uses(
    namespace: str, kind: Kind, source: Json, keys: Iterable[str | None], only_at_start: bool
) -> list[Use]:
    try:
        ref = Ref(kind, namespace, source.get("name") or source.get("secretName") or "")
    except BadValue:
        # No object can have that name, so there is nothing to follow.
        return []
    absence = Absence.CHANGES if source.get("optional") else Absence.BLOCKS
    return [Use(ref, key, absence, only_at_start) for key in keys]
