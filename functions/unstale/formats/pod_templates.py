"""What a pod reads: ConfigMaps and Secrets, down to single keys, trust bundles, and classes of a secrets store."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from enum import Enum, auto
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from unstale.formats.documents import Fields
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
        entries = {key: canonical(each, quantity or key in _QUANTITIES) for key, each in value.items()}
        return {key: each for key, each in entries.items() if each} or None
    if isinstance(value, list):
        return [canonical(each) for each in value]
    if quantity and (match := _QUANTITY.fullmatch(str(value)[:64])):
        amount = Decimal(match[1]) * _SUFFIXES[match[2] or ""]
        return str(amount.normalize()) if amount else None
    return value or None


def _pod_of(workload: KubeObject) -> Fields:
    """A custom resource's schema may let anything into a template."""

    def checked() -> Fields:
        template = Fields(pod_template(workload) or {}, "spec.template")
        # Checked for those who write to them.
        template.map("metadata").map("annotations").texts()
        return template.map("spec")

    return workload.once("pod", checked)


def bundle_uses(workload: KubeObject) -> tuple[BundleUse, ...]:
    uses = []
    for volume in _pod_of(workload).maps("volumes"):
        for part in volume.map("projected").maps("sources"):
            if not (bundle := part.map("clusterTrustBundle")).values:
                continue
            name, signer, optional = bundle.text("name"), bundle.text("signerName"), bundle.flag("optional")
            bundle.map("labelSelector")  # Raises unless it is a map.
            # No object can have a name that is refused, so there is nothing to follow.
            with contextlib.suppress(BadValue):
                ref = Ref(CLUSTER_TRUST_BUNDLE, "", name) if name else None
                uses.append(BundleUse(ref, signer, bundle.values.get("labelSelector"), optional))
    return tuple(uses)


def provider_classes(workload: KubeObject) -> tuple[str, ...]:
    """The SecretProviderClasses that it mounts."""
    drivers = (volume.map("csi") for volume in _pod_of(workload).maps("volumes"))
    attributes = (each.map("volumeAttributes") for each in drivers if each.text("driver") == _SECRETS_STORE)
    return tuple(dict.fromkeys(filter(None, (each.text("secretProviderClass") for each in attributes))))


def template_uses(workload: KubeObject) -> tuple[Use, ...]:
    """Raises BadValue, naming the field, if what it reads of the pod template is malformed. So do the two above."""
    return workload.once("uses", lambda: tuple(dict.fromkeys(_pod_uses(workload))))


def _pod_uses(workload: KubeObject) -> Iterator[Use]:
    namespace, pod = workload.ref.namespace, _pod_of(workload)
    containers = [*pod.maps("initContainers"), *pod.maps("containers")]
    for container in containers:
        for variable in container.maps("env"):
            for kind, source in _by_kind(variable.map("valueFrom"), "KeyRef"):
                yield from _uses(namespace, kind, source, [source.text("key") or None], True)
        for entry in container.maps("envFrom"):
            for kind, source in _by_kind(entry, "Ref"):
                yield from _uses(namespace, kind, source, [None], True)
    mounts = [mount for container in containers for mount in container.maps("volumeMounts")]
    for volume in pod.maps("volumes"):
        own = [mount for mount in mounts if mount.text("name") == volume.text("name")]
        for part in (volume, *volume.map("projected").maps("sources")):
            for kind, source in _by_kind(part):
                yield from _volume_uses(namespace, kind, source, own)


def _by_kind(entry: Fields, suffix: str = "") -> list[tuple[Kind, Fields]]:
    """Its fields `configMap` and `secret`, or those with a suffix, such as `secretKeyRef`."""
    keys = {CONFIG_MAP: f"configMap{suffix}", SECRET: f"secret{suffix}"}
    return [(kind, entry.map(key)) for kind, key in keys.items() if key in entry.values]


def _volume_uses(namespace: str, kind: Kind, source: Fields, mounts: list[Fields]) -> list[Use]:
    for item in source.maps("items"):
        if not item.text("key"):
            raise item.error("key", "is required")
    items = [(item.text("key"), _clean(item.text("path"))) for item in source.maps("items")]
    paths = [_clean(mount.text("subPath")) for mount in mounts]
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
    at_start = any(mount.text("subPathExpr") for mount in mounts)
    return uses + _uses(namespace, kind, source, [key for key, _ in items] or [None], at_start)


def _clean(path: str) -> str:
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def _uses(
    namespace: str, kind: Kind, source: Fields, keys: Iterable[str | None], at_start: bool
) -> list[Use]:
    name = source.text("name") or source.text("secretName")
    absence = Absence.CHANGES if source.flag("optional") else Absence.BLOCKS
    try:
        return [Use(Ref(kind, namespace, name), key, absence, at_start) for key in keys]
    except BadValue:
        # No object can have that name, so there is nothing to follow.
        return []
