"""A source with its targets: how to make them, what to edit, and what is right afterwards."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping

import orjson

from benchmarks.lab import Site
from benchmarks.patches import bundle_patch, input_digests, restart_patch
from unstale.cluster.client import Query
from unstale.contract.inputs import BUNDLE_KEY
from unstale.formats.pem import public_roots, render_bundle
from unstale.handlers.rollout.keys import INPUTS, RESTARTED_FOR, ROLLOUT
from unstale.handlers.rollout.reloader import AUTO
from unstale.handlers.trust import MANAGED_BUNDLE
from unstale.handlers.trust.keys import INJECT_TRUSTED_CA
from unstale.local import samples
from unstale.local.certificates import make_ca
from unstale.local.crds import own_crds
from unstale.local.waiting import LocalError
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, SECRET, Kind
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

SECRET_BYTES = 20_000
_TARGET_LABEL = "benchmark"

Data = Mapping[str, str]


class Workload(ABC):
    source: Ref
    targets: list[Ref]
    # Roughly what one round adds to etcd.
    round_bytes: int

    def __init__(self, site: Site, kind: Kind, opt_in: str | None) -> None:
        self.site = site
        self.name = f"bench-{secrets.token_hex(3)}"
        self.query = Query(kind, labels=f"{_TARGET_LABEL}={self.name}")
        self._labels = {_TARGET_LABEL: self.name} | ({opt_in: "true"} if opt_in else {})

    @abstractmethod
    def new_data(self) -> Data:
        """Content that the source has never had."""

    @abstractmethod
    def patches(self, data: Data) -> dict[Ref, Json]:
        """The answer, for a client that is told it."""

    @abstractmethod
    def _is_right(self, target: KubeObject, data: Data) -> bool: ...

    def edit(self, data: Data) -> None:
        self.site.admin.patch(self.source, {"data": data})

    def verify(self, data: Data) -> None:
        """Reads every target in full."""
        found = self.site.plane.cluster.list(self.query)
        if wrong := set(self.targets) - {target.ref for target in found if self._is_right(target, data)}:
            raise LocalError(f"{len(wrong)} of {len(self.targets)} targets are stale, such as {min(wrong)}")


class Deployments(Workload):
    """Deployments in one namespace that read one ConfigMap, beside `bystanders` that have not opted in."""

    def __init__(self, site: Site, count: int, *, opted_in: bool = True, bystanders: int = 0) -> None:
        super().__init__(site, DEPLOYMENT, ROLLOUT if opted_in else None)
        site.admin.ensure_namespace(self.name)
        self.source = site.admin.create(samples.config_map(self.name, "settings", self.new_data()))
        self.targets = site.create_all(self._deployment(f"app-{n}", self._labels) for n in range(count))
        site.create_all(self._deployment(f"other-{n}", {}) for n in range(bystanders))
        self.round_bytes = count * 4000
        self._uids = {target.ref: target.uid for target in site.plane.cluster.list(self.query)}
        self._markers: set[tuple[Ref, str]] = set()

    def _deployment(self, name: str, labels: Data) -> Json:
        reads = [samples.env_from(CONFIG_MAP, self.source.name)]
        return samples.workload(DEPLOYMENT, self.name, name, env_from=reads, labels=labels)

    def new_data(self) -> Data:
        return {"SETTING": secrets.token_hex(16)}

    def patches(self, data: Data) -> dict[Ref, Json]:
        inputs = input_digests(self.source.name, data)
        return {target: restart_patch(uid, inputs) for target, uid in self._uids.items()}

    def _is_right(self, target: KubeObject, data: Data) -> bool:
        """It records the new content, and its pod template is one that no earlier round has seen."""
        marker = target.at("spec", "template", "metadata", "annotations", RESTARTED_FOR)
        restarted = bool(marker) and (target.ref, marker) not in self._markers
        self._markers.add((target.ref, marker))
        recorded = orjson.loads(target.annotations.get(INPUTS, "{}")).get("inputs")
        return restarted and bool(recorded == input_digests(self.source.name, data))


class AnnotatedDeployments(Deployments):
    """For a peer. Whatever it writes, a pod template that no earlier round has seen is a restart."""

    def __init__(self, site: Site, count: int) -> None:
        super().__init__(site, count, opted_in=False)
        self._markers = set(map(self._template, site.plane.cluster.list(self.query)))

    def _deployment(self, name: str, labels: Data) -> Json:
        manifest = super()._deployment(name, labels)
        manifest["metadata"]["annotations"] = {AUTO: "true"}
        return manifest

    def _is_right(self, target: KubeObject, data: Data) -> bool:
        restarted = self._template(target) not in self._markers
        self._markers.add(self._template(target))
        return restarted

    @staticmethod
    def _template(target: KubeObject) -> tuple[Ref, str]:
        return target.ref, str(target.at("spec", "template"))


class Bundles(Workload):
    """One ConfigMap in each of many namespaces that asks for OpenShift's trusted CA bundle."""

    def __init__(self, site: Site, count: int, size: int, *, opted_in: bool = True) -> None:
        super().__init__(site, CONFIG_MAP, INJECT_TRUSTED_CA if opted_in else None)
        self._roots = _roots(size)
        self.source = MANAGED_BUNDLE if opted_in else Ref(CONFIG_MAP, self.name, MANAGED_BUNDLE.name)
        site.admin.ensure_namespace(self.source.namespace)
        site.admin.apply(samples.config_map(self.source.namespace, self.source.name, self.new_data()))
        namespaces = site.create_all(samples.namespace(f"{self.name}-{n}") for n in range(count))
        self.targets = site.create_all(
            samples.config_map(namespace.name, "trusted-ca", labels=self._labels) for namespace in namespaces
        )
        self.round_bytes = count * size

    def new_data(self) -> Data:
        return {BUNDLE_KEY: (make_ca("Corporate root") + self._roots).decode()}

    def patches(self, data: Data) -> dict[Ref, Json]:
        return dict.fromkeys(self.targets, bundle_patch(data))

    def _is_right(self, target: KubeObject, data: Data) -> bool:
        return bool(target.at("data") == data)


class Derivations(Workload):
    """Derivations in one namespace, each of which makes a Secret of its own from one ConfigMap."""

    def __init__(self, site: Site, count: int, *, opted_in: bool = True) -> None:
        super().__init__(site, SECRET, None)
        site.admin.install_crds(own_crds())
        site.admin.ensure_namespace(self.name)
        self.source = site.admin.create(samples.config_map(self.name, "db", self.new_data()))
        self.targets = [Ref(SECRET, self.name, f"app-{n}") for n in range(count)]
        site.create_all(map(self._derivation if opted_in else self._secret, self.targets))
        self.round_bytes = count * 3000

    def _derivation(self, target: Ref) -> Json:
        inputs = {"db": {"kind": "ConfigMap", "name": self.source.name}}
        data = {"url": "postgres://{{ db.host | urlencode }}/{{ derivation.name }}"}
        return samples.derivation(
            self.name, target.name, inputs, {"kind": "Secret", "labels": self._labels}, data
        )

    def _secret(self, target: Ref) -> Json:
        return samples.secret(self.name, target.name, labels=self._labels)

    def new_data(self) -> Data:
        return {"host": secrets.token_hex(16)}

    def patches(self, data: Data) -> dict[Ref, Json]:
        return {target: {"data": self._content(target, data)} for target in self.targets}

    def _is_right(self, target: KubeObject, data: Data) -> bool:
        return bool(target.at("data") == self._content(target.ref, data))

    def _content(self, target: Ref, data: Data) -> Data:
        return samples.encoded({"url": f"postgres://{data['host']}/{target.name}"})


def add_unrelated_secrets(site: Site, count: int) -> None:
    """A hundred to a namespace."""
    prefix = f"unrelated-{secrets.token_hex(3)}"
    site.create_all(samples.namespace(f"{prefix}-{n // 100}") for n in range(0, count, 100))
    site.create_all(
        samples.secret(f"{prefix}-{n // 100}", f"secret-{n}", {"value": secrets.token_bytes(SECRET_BYTES)})
        for n in range(count)
    )


def _roots(size: int) -> bytes:
    """The public roots, so that parsing costs what it really does, cut or filled up to the size."""
    real = (render_bundle([root]) for root in public_roots())
    bundle = b""
    while len(bundle) < size:
        bundle += next(real, None) or make_ca(f"Root {len(bundle)}")
    return bundle
