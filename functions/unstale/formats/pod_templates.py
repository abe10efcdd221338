"""What a pod reads: ConfigMaps and Secrets, down to single keys, trust bundles, and classes of a secrets store."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from enum import Enum, auto
from typing import Annotated, Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from unstale.model.digests import digest
from unstale.model.errors import BadValue
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, CONFIG_MAP, CRON_JOB, POD, SECRET, Kind
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

_SECRETS_STORE = "secrets-store.csi.k8s.io"
# The fields that hold quantities, or maps of them.
_QUANTITIES = ("limits", "requests", "overhead", "sizeLimit", "divisor")
_QUANTITY = re.compile(r"([+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]{1,2})?)([numkMGTPE]|[KMGTPE]i)?")
_SUFFIXES = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}


class Absence(Enum):
    """What it means when an input is not there."""

    # Pods cannot start, so nothing restarts.
    BLOCKS = auto()
    CHANGES = auto()
    # It is compared again when it is back.
    WAITS = auto()


class Use(Struct, frozen=True):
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

    def missing_from(self, source: KubeObject | None) -> str | None:
        """Describes what pods cannot start without, if the input in this version lacks it."""
        if self.absence != Absence.BLOCKS:
            return None
        if source is None:
            return str(self.input)
        lacks_key = self.key is not None and not self.optional_key and self.key not in source.data
        return f"key {self.key} of {self.input}" if lacks_key else None


class BundleUse(Struct, frozen=True):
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


def pod_template(workload: KubeObject) -> Any:
    if workload.ref.kind == POD:
        return workload.body
    jobs = ("spec", "jobTemplate") if workload.ref.kind == CRON_JOB else ()
    return workload.at(*jobs, "spec", "template")


def canonical(value: Any, quantity: bool = False) -> Any:
    """Part of a template without its empty values, and with one spelling for each quantity."""
    if isinstance(value, dict):
        return {
            key: kept
            for key, each in value.items()
            if each and (kept := canonical(each, quantity or key in _QUANTITIES))
        } or None
    if isinstance(value, list):
        return [canonical(each) for each in value]
    if quantity and (match := _QUANTITY.fullmatch(str(value)[:64])):
        amount = Decimal(match[1]) * _SUFFIXES[match[2] or ""]
        return str(amount.normalize()) if amount else None
    return value or None


# The parts of a pod template that name inputs. Any of them may be null, as Helm renders what is empty.
class _Item(Struct):
    key: Annotated[str, msgspec.Meta(min_length=1)]
    path: str | None = None


class _Source(Struct, rename="camel"):
    name: str | None = None
    secret_name: str | None = None
    signer_name: str | None = None
    label_selector: Json | None = None
    key: str | None = None
    items: list[_Item] | None = None
    optional: bool | None = None


class _Either(Struct, rename="camel"):
    config_map: _Source | None = None
    secret: _Source | None = None

    def by_kind(self) -> list[tuple[Kind, _Source]]:
        return [(kind, each) for kind, each in ((CONFIG_MAP, self.config_map), (SECRET, self.secret)) if each]


class _ValueFrom(_Either):
    config_map: _Source | None = field(default=None, name="configMapKeyRef")
    secret: _Source | None = field(default=None, name="secretKeyRef")


class _EnvFrom(_Either):
    config_map: _Source | None = field(default=None, name="configMapRef")
    secret: _Source | None = field(default=None, name="secretRef")


class _Variable(Struct, rename="camel"):
    value_from: _ValueFrom | None = None


class _Mount(Struct, rename="camel"):
    name: str | None = None
    sub_path: str | None = None
    sub_path_expr: str | None = None


class _Container(Struct, rename="camel"):
    env: list[_Variable] | None = None
    env_from: list[_EnvFrom] | None = None
    volume_mounts: list[_Mount] | None = None


class _Projection(_Either):
    cluster_trust_bundle: _Source | None = None


class _Projected(Struct):
    sources: list[_Projection] | None = None


class _Csi(Struct, rename="camel"):
    driver: str | None = None
    volume_attributes: dict[str, str | None] | None = None


class _Volume(_Either):
    name: str | None = None
    projected: _Projected | None = None
    csi: _Csi | None = None

    @property
    def projections(self) -> list[_Projection]:
        return (self.projected and self.projected.sources) or []


class _Pod(Struct, rename="camel"):
    init_containers: list[_Container] | None = None
    containers: list[_Container] | None = None
    volumes: list[_Volume] | None = None


class _Metadata(Struct):
    # Checked for those who write to them.
    annotations: dict[str, str | None] | None = None


class _Template(Struct):
    metadata: _Metadata | None = None
    spec: _Pod | None = None


def _pod_of(workload: KubeObject) -> _Pod:
    """A custom resource's schema may let anything into a template."""
    try:
        template = workload.once("pod", lambda: msgspec.convert(pod_template(workload) or {}, _Template))
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$")
        path = _with_key(path.rstrip("`"), pod_template(workload))
        raise BadValue(f"spec.template{path}: {cause[0].lower()}{cause[1:]}") from None
    return template.spec or _Pod()


def _with_key(path: str, value: Any) -> str:
    """msgspec writes `[...]` for the entry of a map that is not text."""
    if not path.endswith("[...]"):
        return path
    for step in re.findall(r"\w+", path):
        value = value[int(step) if step.isdigit() else step]
    key = next(key for key, each in value.items() if not isinstance(each, str | None))
    return f"{path.removesuffix('[...]')}[{key[:70]!r}]"


def bundle_uses(workload: KubeObject) -> tuple[BundleUse, ...]:
    uses = []
    for volume in _pod_of(workload).volumes or ():
        for bundle in filter(None, (each.cluster_trust_bundle for each in volume.projections)):
            # No object can have a name that is refused, so there is nothing to follow.
            with contextlib.suppress(BadValue):
                ref = Ref(CLUSTER_TRUST_BUNDLE, "", bundle.name) if bundle.name else None
                uses.append(
                    BundleUse(ref, bundle.signer_name or "", bundle.label_selector, bool(bundle.optional))
                )
    return tuple(uses)


def provider_classes(workload: KubeObject) -> tuple[str, ...]:
    """The SecretProviderClasses that it mounts."""
    drivers = filter(None, (volume.csi for volume in _pod_of(workload).volumes or ()))
    attributes = (each.volume_attributes or {} for each in drivers if each.driver == _SECRETS_STORE)
    return tuple(dict.fromkeys(filter(None, (each.get("secretProviderClass") for each in attributes))))


def template_uses(workload: KubeObject) -> tuple[Use, ...]:
    """Raises BadValue, naming the field, if what it reads of the pod template is malformed. So do the two above."""
    return workload.once("uses", lambda: tuple(dict.fromkeys(_pod_uses(workload))))


def _pod_uses(workload: KubeObject) -> Iterator[Use]:
    namespace, pod = workload.ref.namespace, _pod_of(workload)
    mounts: list[_Mount] = []
    for container in (*(pod.init_containers or ()), *(pod.containers or ())):
        mounts += container.volume_mounts or ()
        for variable in container.env or ():
            for kind, source in variable.value_from.by_kind() if variable.value_from else ():
                yield from _uses(namespace, kind, source, [source.key or None], True)
        for entry in container.env_from or ():
            for kind, source in entry.by_kind():
                yield from _uses(namespace, kind, source, [None], True)
    for volume in pod.volumes or ():
        own = [mount for mount in mounts if mount.name == volume.name]
        for part in (volume, *volume.projections):
            for kind, source in part.by_kind():
                yield from _volume_uses(namespace, kind, source, own)


def _volume_uses(namespace: str, kind: Kind, source: _Source, mounts: list[_Mount]) -> list[Use]:
    items = [(item.key, _clean(item.path or "")) for item in source.items or ()]
    paths = [_clean(mount.sub_path or "") for mount in mounts]
    single = [path for path in paths if path and not path.startswith("..")]
    if items:
        shown = [key for key, path in items if any(f"{path}/".startswith(f"{each}/") for each in single)]
        uses = _uses(namespace, kind, source, shown, True)
    else:
        # Kubernetes mounts an empty folder where such a key is missing, so the pod starts all the same.
        uses = [replace(use, optional_key=True) for use in _uses(namespace, kind, source, single, True)]
    if single and len(single) == len(mounts):
        return uses
    # Which file an expression picks is only known in the pod, and like any subPath it is never updated.
    at_start = any(mount.sub_path_expr for mount in mounts)
    return uses + _uses(namespace, kind, source, [key for key, _ in items] or [None], at_start)


def _clean(path: str) -> str:
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def _uses(
    namespace: str, kind: Kind, source: _Source, keys: Iterable[str | None], at_start: bool
) -> list[Use]:
    name = source.name or source.secret_name or ""
    absence = Absence.CHANGES if source.optional else Absence.BLOCKS
    try:
        return [Use(Ref(kind, namespace, name), key, absence, at_start) for key in keys]
    except BadValue:
        # No object can have that name, so there is nothing to follow.
        return []
