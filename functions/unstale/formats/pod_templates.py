"""What a pod reads: ConfigMaps and Secrets, down to single keys, trust bundles, and classes of a secrets store."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import msgspec

from unstale.model.digests import digest
from unstale.model.errors import BadValue
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, CONFIG_MAP, CRON_JOB, POD, SECRET, Kind
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

_SECRETS_STORE = "secrets-store.csi.k8s.io"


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
class BundleUse:
    """One ClusterTrustBundle, or those of a signer that a selector matches."""

    ref: Ref | None
    signer: str
    selector: Json | None
    optional: bool

    @property
    def name(self) -> str:
        """As it is stored in the workload's annotation."""
        selected = f"{self.signer} {digest(msgspec.json.encode(self.selector, order='sorted'), length=8)}"
        return f"{CLUSTER_TRUST_BUNDLE}/{self.ref.name if self.ref else selected}"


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


class _Bundle(_Part):
    name: str | None = None
    signer_name: str | None = None
    label_selector: Json | None = None
    optional: bool | None = None


class _Driver(_Part):
    driver: str | None = None
    volume_attributes: dict[str, str | None] | None = None


class _Volume(_Part):
    name: str | None = None
    config_map: _Reference | None = None
    secret: _Reference | None = None
    cluster_trust_bundle: _Bundle | None = None
    csi: _Driver | None = None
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


def pod_template(workload: KubeObject) -> Any:
    if workload.ref.kind == POD:
        return workload.body
    jobs = ("spec", "jobTemplate") if workload.ref.kind == CRON_JOB else ()
    return workload.at(*jobs, "spec", "template")


def _pod_of(workload: KubeObject) -> _Pod:
    try:
        return workload.once(
            "pod", lambda: msgspec.convert(pod_template(workload) or {}, _Template).spec or _Pod()
        )
    except msgspec.ValidationError as error:
        raise BadValue(f"spec.template is malformed: {error}") from None


def bundle_uses(workload: KubeObject) -> tuple[BundleUse, ...]:
    projections = filter(None, (volume.projected for volume in _pod_of(workload).volumes or ()))
    uses = []
    for each in filter(
        None, (part.cluster_trust_bundle for parts in projections for part in parts.sources or ())
    ):
        # No object can have a name that is refused, so there is nothing to follow.
        with contextlib.suppress(BadValue):
            ref = Ref(CLUSTER_TRUST_BUNDLE, "", each.name) if each.name else None
            uses.append(BundleUse(ref, each.signer_name or "", each.label_selector, bool(each.optional)))
    return tuple(uses)


def provider_classes(workload: KubeObject) -> tuple[str, ...]:
    """The SecretProviderClasses that it mounts."""
    drivers = filter(None, (volume.csi for volume in _pod_of(workload).volumes or ()))
    attributes = (each.volume_attributes or {} for each in drivers if each.driver == _SECRETS_STORE)
    return tuple(dict.fromkeys(filter(None, (each.get("secretProviderClass") for each in attributes))))


def template_uses(workload: KubeObject) -> tuple[Use, ...]:
    """Raises BadValue, naming the field, if the pod template is malformed. So do the two above."""
    return workload.once("uses", lambda: _pod_uses(workload.ref.namespace, _pod_of(workload)))


def _pod_uses(namespace: str, pod: _Pod) -> tuple[Use, ...]:
    containers = [*(pod.init_containers or ()), *(pod.containers or ())]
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
