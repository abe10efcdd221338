"""Finds the parts of an installation, in either layout."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from unstale.cluster.client import Cluster, Query
from unstale.contract.policy import Policy
from unstale.engine.decisions import decide
from unstale.engine.engine import Engine
from unstale.engine.search import Search
from unstale.engine.view import Context, ScanningView
from unstale.handlers import REGISTRY
from unstale.model import kinds
from unstale.model.kinds import DEPLOYMENT, KNATIVE_SERVICE, Kind
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

NAME = "unstale"
BROKER = Kind("eventing.knative.dev", "Broker", "v1", "brokers")
TRIGGER = Kind("eventing.knative.dev", "Trigger", "v1", "triggers")
CONTAINER_SOURCE = Kind("sources.knative.dev", "ContainerSource", "v1", "containersources")
API_SERVER_SOURCE = Kind("sources.knative.dev", "ApiServerSource", "v1", "apiserversources")
PING_SOURCE = Kind("sources.knative.dev", "PingSource", "v1", "pingsources")
EVENT_BUS = Kind("argoproj.io", "EventBus", "v1alpha1", "eventbus")
EVENT_SOURCE = Kind("argoproj.io", "EventSource", "v1alpha1", "eventsources")
SENSOR = Kind("argoproj.io", "Sensor", "v1alpha1", "sensors")

_COMPONENTS = {
    kinds.PROXY.group: "openshift",
    kinds.MACHINE_CONFIG.group: "openshift",
    kinds.DEPLOYMENT_CONFIG.group: "openshift",
    kinds.NODE_POOL.group: "hypershift",
    kinds.CLUSTER_TRUST_BUNDLE.group: "cluster-trust-bundles",
    kinds.CRON_JOB.group: "run-on-change",
    kinds.PROVIDER_POD_STATUS.group: "secrets-store-csi",
    kinds.OWN_PROXY.group: "proxy-crd",
    kinds.KNATIVE_SERVICE.group: "knative-services",
    kinds.ARGO_ROLLOUT.group: "argo-rollouts",
}


def component_of(kind: Kind) -> str:
    """The kustomize component that adds this kind, or nothing for a kind that every cluster has."""
    return "crds" if kind in (kinds.DERIVATION, kinds.FRESHNESS_REPORT) else _COMPONENTS.get(kind.group, "")


def resource_name(kind: Kind) -> str:
    return f"{kind.plural}.{kind.group}" if kind.group else kind.plural


def setting_of(runner: KubeObject, variable: str, default: str) -> str:
    """An environment variable of the first container. Empty if it comes from another object."""
    entries = [each for each in _container(runner).get("env") or () if each["name"] == variable]
    return str(entries[-1].get("value", "")).strip() if entries else default


def has_flag(runner: KubeObject, flag: str) -> bool:
    """Whether the first container is given this flag, as an argument or by its variable."""
    variable = f"UNSTALE_{flag.upper().replace('-', '_')}"
    by_variable = setting_of(runner, variable, "").lower() in ("1", "true", "t", "yes", "y", "on")
    return by_variable or f"--{flag}" in _container(runner).get("args", ())


def _container(runner: KubeObject) -> Json:
    first: Json = (runner.at("spec", "template", "spec", "containers") or [{}])[0]
    return first


@dataclass
class Uses:
    """The kinds that are read, and that each function writes, with one object that opted in to that."""

    read: dict[Kind, Ref] = field(default_factory=dict)
    written: dict[tuple[str, Kind], Ref] = field(default_factory=dict)
    # What the user could not see.
    gaps: list[str] = field(default_factory=list)


@dataclass
class Installation:
    """Each part is read when a check first asks, so that a refused read spoils only the checks that need it."""

    cluster: Cluster
    policy: Policy

    @property
    def home(self) -> str:
        return self.policy.home

    @cached_property
    def functions(self) -> KubeObject | None:
        """The Knative Service, or the Deployment of the standalone layout."""
        return self.named(KNATIVE_SERVICE, NAME) or self.named(DEPLOYMENT, NAME)

    @cached_property
    def watchers(self) -> list[KubeObject]:
        """What runs `unstale watch`."""
        found = [*self.ours(CONTAINER_SOURCE), self.named(DEPLOYMENT, f"{NAME}-watch")]
        return [each for each in found if each and not has_flag(each, "metrics-only")]

    @cached_property
    def api_server_sources(self) -> list[KubeObject]:
        return self.ours(API_SERVER_SOURCE)

    @cached_property
    def argo_sources(self) -> list[KubeObject]:
        return self.ours(EVENT_SOURCE)

    @cached_property
    def watched(self) -> list[Kind]:
        """The kinds of this cluster whose changes the enabled functions must hear of."""
        wanted = dict.fromkeys([*REGISTRY.watched_kinds(self.policy.functions), *self.chosen])
        asked = (
            kind
            for kind in wanted
            if kind in self.chosen or not REGISTRY.may_lack(kind) or kind in self.uses.read
        )
        return list(filter(self.in_use, asked))

    @cached_property
    def uses(self) -> Uses:
        """Found by deciding every target, with the user's rights, since the installation's may not show it."""
        context, uses = self._new_context(), Uses()
        search = Search(context, lambda gap: uses.gaps.append(gap.message))
        found = (each for function in self.policy.functions for each in search.finder(function).everything())
        for decision in search.look_at(found, partial(decide, context)):
            if decision.is_target:
                view, subject = decision.view, decision.task.subject
                asker = view.declaration.ref if view.declaration else subject
                uses.written.setdefault((decision.task.function, subject.kind), asker)
                for key in (asker, *(read.key for read in view.reads)):
                    if isinstance(key, Ref):
                        uses.read.setdefault(key.kind, asker)
        return uses

    @cached_property
    def chosen(self) -> list[Kind]:
        """The kinds of this cluster that the policy lets functions read, beyond their own."""
        found = (self.cluster.find_kind(*name) for name in REGISTRY.chosen_kinds(self.policy))
        return list(filter(None, found))

    def in_use(self, kind: Kind) -> bool:
        return (kind.namespaced or not self.policy.scope) and self.cluster.serves(kind)

    def named(self, kind: Kind, name: str) -> KubeObject | None:
        return self.cluster.get(Ref(kind, self.home, name)) if self.cluster.serves(kind) else None

    def ours(self, kind: Kind) -> list[KubeObject]:
        """Those in the home namespace that are named as ours are, or send to us."""
        found = self.cluster.list(Query(kind, self.home)) if self.cluster.serves(kind) else ()
        return [
            each
            for each in found
            if NAME in (each.at("spec", "sink", "ref", "name"), each.at("spec", "subscriber", "ref", "name"))
            or each.ref.name.startswith(f"{NAME}-")
        ]

    def new_view(self) -> ScanningView:
        """What the functions see, for asking them."""
        return ScanningView(self._new_context())

    def _new_context(self) -> Context:
        return replace(Engine(self.cluster, self.home).new_context(), policy=self.policy, as_user=True)
