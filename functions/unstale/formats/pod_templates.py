"""Which ConfigMaps and Secrets a pod reads, down to single keys where it names them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

import msgspec

from unstale.model.errors import BadValue
from unstale.model.kinds import CONFIG_MAP, CRON_JOB, SECRET, Kind
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref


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


class _Part(msgspec.Struct, rename="camel"):
    """The fields that we read. A custom resource's schema may let anything into a template."""


class _Item(_Part):
    key: str
    path: str


class _Reference(_Part):
    name: str | None = None
    secret_name: str | None = None
    key: str | None = None
    items: list[_Item] | None = None
    optional: bool | None = None


class _EnvironmentSource(_Part):
    config_map_ref: _Reference | None = None
    secret_ref: _Reference | None = None
    config_map_key_ref: _Reference | None = None
    secret_key_ref: _Reference | None = None


class _Variable(_Part):
    value_from: _EnvironmentSource | None = None


class _Mount(_Part):
    name: str | None = None
    sub_path: str | None = None
    sub_path_expr: str | None = None


class _Container(_Part):
    env: list[_Variable] | None = None
    env_from: list[_EnvironmentSource] | None = None
    volume_mounts: list[_Mount] | None = None


class _Volume(_Part):
    name: str | None = None
    config_map: _Reference | None = None
    secret: _Reference | None = None
    projected: "_Projection | None" = None


class _Projection(_Part):
    sources: list[_Volume] | None = None


class _Pod(_Part):
    init_containers: list[_Container] | None = None
    containers: list[_Container] | None = None
    volumes: list[_Volume] | None = None


class _Metadata(_Part):
    annotations: dict[str, str | None] | None = None


class _Template(_Part):
    metadata: _Metadata | None = None
    spec: _Pod | None = None


def pod_template(workload: KubeObject) -> object:
    jobs = ("spec", "jobTemplate") if workload.ref.kind == CRON_JOB else ()
    return workload.at(*jobs, "spec", "template")


def template_uses(workload: KubeObject) -> tuple[Use, ...]:
    """Raises BadValue, naming the field, if the pod template is malformed."""
    try:
        pod = msgspec.convert(pod_template(workload) or {}, _Template).spec or _Pod()
    except msgspec.ValidationError as error:
        raise BadValue(f"spec.template is malformed: {error}") from None
    containers = [*(pod.init_containers or ()), *(pod.containers or ())]
    namespace = workload.ref.namespace
    uses = [use for container in containers for use in _environment_uses(namespace, container)]
    mounts = [mount for container in containers for mount in container.volume_mounts or ()]
    for volume in pod.volumes or ():
        own = [mount for mount in mounts if mount.name == volume.name]
        for part in [volume, *((volume.projected or _Projection()).sources or ())]:
            for kind, source in _by_kind(part.config_map, part.secret):
                uses += _volume_uses(namespace, kind, source, own)
    return tuple(dict.fromkeys(uses))


def _by_kind(config_map: _Reference | None, secret: _Reference | None) -> list[tuple[Kind, _Reference]]:
    return [(kind, source) for kind, source in ((CONFIG_MAP, config_map), (SECRET, secret)) if source]


def _environment_uses(namespace: str, container: _Container) -> Iterator[Use]:
    for entry in filter(None, (variable.value_from for variable in container.env or ())):
        for kind, source in _by_kind(entry.config_map_key_ref, entry.secret_key_ref):
            yield from _uses(namespace, kind, source, [source.key], True)
    for entry in container.env_from or ():
        for kind, source in _by_kind(entry.config_map_ref, entry.secret_ref):
            yield from _uses(namespace, kind, source, [None], True)


def _volume_uses(namespace: str, kind: Kind, source: _Reference, mounts: list[_Mount]) -> list[Use]:
    items = source.items or ()
    paths = [_clean(mount.sub_path or "") for mount in mounts]
    single = [path for path in paths if path and not path.startswith("..")]
    if items:
        shown = [each for each in items if any(f"{_clean(each.path)}/".startswith(f"{p}/") for p in single)]
        uses = _uses(namespace, kind, source, [item.key for item in shown], True)
    else:
        # Kubernetes mounts an empty folder where such a key is missing, so the pod starts all the same.
        uses = [replace(use, optional_key=True) for use in _uses(namespace, kind, source, single, True)]
    if single and len(single) == len(mounts):
        return uses
    # Which file an expression picks is only known in the pod, and like any subPath it is never updated.
    at_start = any(mount.sub_path_expr for mount in mounts)
    return uses + _uses(namespace, kind, source, [item.key for item in items] or [None], at_start)


def _clean(path: str) -> str:
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def _uses(
    namespace: str, kind: Kind, source: _Reference, keys: Iterable[str | None], only_at_start: bool
) -> list[Use]:
    try:
        ref = Ref(kind, namespace, source.name or source.secret_name or "")
    except BadValue:
        # No object can have that name, so there is nothing to follow.
        return []
    absence = Absence.CHANGES if source.optional else Absence.BLOCKS
    return [Use(ref, key, absence, only_at_start) for key in keys]
