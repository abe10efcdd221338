"""Finds the parts of an installation, in either layout."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise

from unstale.cli.locating import COMPONENT, NAME, find_functions
from unstale.cluster.client import Cluster, Query
from unstale.contract.policy import Policy
from unstale.contract.rights import CRDS, Rights
from unstale.engine.decisions import decide
from unstale.engine.engine import Engine
from unstale.engine.search import Search
from unstale.engine.view import Context
from unstale.handlers import REGISTRY
from unstale.model.kinds import DEPLOYMENT, KNATIVE_SERVICE, Kind
from unstale.model.marks import INSTALLATION
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

RIGHTS = Rights(REGISTRY)
BROKER = Kind("eventing.knative.dev", "Broker", "v1", "brokers")
TRIGGER = Kind("eventing.knative.dev", "Trigger", "v1", "triggers")
CONTAINER_SOURCE = Kind("sources.knative.dev", "ContainerSource", "v1", "containersources")
API_SERVER_SOURCE = Kind("sources.knative.dev", "ApiServerSource", "v1", "apiserversources")
PING_SOURCE = Kind("sources.knative.dev", "PingSource", "v1", "pingsources")
EVENT_BUS = Kind("argoproj.io", "EventBus", "v1alpha1", "eventbus")
EVENT_SOURCE = Kind("argoproj.io", "EventSource", "v1alpha1", "eventsources")
SENSOR = Kind("argoproj.io", "Sensor", "v1alpha1", "sensors")
# Sources run `unstale watch`, or list their kinds themselves, or only ask for sweeps.
WATCHERS, LISTERS = (CONTAINER_SOURCE, DEPLOYMENT), (API_SERVER_SOURCE, EVENT_SOURCE)
SOURCES = (*WATCHERS, *LISTERS, PING_SOURCE)
_RUNNERS = (KNATIVE_SERVICE, DEPLOYMENT)
READER = "any function"
_RELEASE = "meta.helm.sh/release-name"


def value_for(component: str, is_on: bool = True) -> str:
    """The chart's value that turns a component on or off."""
    return f"{'crds.enabled' if component == CRDS else f'components.{component}'}={str(is_on).lower()}"


def option_of(runner: KubeObject, flag: str, default: str = "", variable: str = "") -> str:
    """What the first container is given as an argument, or else by its variable. Empty if another object holds it."""
    container = (runner.at("spec", "template", "spec", "containers") or [{}])[0]
    words = [part for word in container.get("args", ()) for part in word.split("=", 1)]
    for word, following in pairwise([*words, "--"]):
        if word == f"--{flag}":
            return "true" if following.startswith("--") else str(following)
    given = {each["name"]: str(each.get("value", "")).strip() for each in container.get("env") or ()}
    return given.get(variable or f"UNSTALE_{flag.upper().replace('-', '_')}", default)


def has_flag(runner: KubeObject, flag: str) -> bool:
    return option_of(runner, flag).lower() in ("1", "true", "t", "yes", "y", "on")


@dataclass
class Installation:
    """Each part is read when a check first asks, so that a refused read spoils only the checks that need it."""

    cluster: Cluster
    policy: Policy
    # Whether the receivers get a test message.
    notify: bool = False
    # What the user could not see while looking for `uses`.
    gaps: list[str] = field(default_factory=list)
    _parts: dict[Kind, list[KubeObject]] = field(default_factory=dict)

    @property
    def home(self) -> str:
        return self.policy.home

    @cached_property
    def functions(self) -> KubeObject | None:
        """The Knative Service, or the Deployment of the standalone layout."""
        return next(filter(None, (find_functions(self.cluster, self.home, kind) for kind in _RUNNERS)), None)

    @property
    def name(self) -> str:
        """The names of the other parts begin with it."""
        return self.functions.ref.name if self.functions else NAME

    @cached_property
    def watched(self) -> list[Kind]:
        """The kinds of this cluster whose changes the enabled functions must hear of."""
        declared = REGISTRY.watched_kinds(self.policy.functions)
        asked = [kind for kind in declared if not REGISTRY.may_lack(kind) or (READER, kind) in self.uses]
        return list(filter(self.in_use, dict.fromkeys([*asked, *self.chosen])))

    @cached_property
    def uses(self) -> dict[tuple[str, Kind], Ref]:
        """One object that has a kind read, or written by a function. It is found with the user's own rights."""
        context, uses = self.new_context(), dict[tuple[str, Kind], Ref]()
        search = Search(context, lambda gap: self.gaps.append(gap.message))
        found = (each for function in self.policy.functions for each in search.finder(function).everything())
        for decision in search.look_at(found, partial(decide, context)):
            if decision.is_target:
                view, subject = decision.view, decision.task.subject
                asker = view.declaration.ref if view.declaration else subject
                uses.setdefault((decision.task.function, subject.kind), asker)
                for key in (asker, *(read.key for read in view.reads)):
                    if isinstance(key, Ref):
                        uses.setdefault((READER, key.kind), asker)
        return uses

    @cached_property
    def chosen(self) -> dict[Kind, tuple[str, ...]]:
        """The kinds of this cluster that the policy adds to the functions' own, with the verbs that they need."""
        chosen: dict[Kind, tuple[str, ...]] = {}
        for setting in (each for name in self.policy.functions for each in REGISTRY[name].settings):
            for name in self.policy[setting] if setting.names_kinds else ():
                if kind := self.cluster.find_kind(name.group, name.name):
                    chosen[kind] = (*chosen.get(kind, ()), *setting.kind_verbs)
        return chosen

    def in_use(self, kind: Kind) -> bool:
        return (kind.namespaced or not self.policy.scope) and self.cluster.serves(kind)

    def named(self, kind: Kind, name: str) -> KubeObject | None:
        return self.cluster.get(Ref(kind, self.home, name)) if self.cluster.serves(kind) else None

    def ours(self, *of: Kind) -> list[KubeObject]:
        """The parts of these kinds in the home namespace that are labelled or named as ours are, or send to us."""
        for kind in filter(self.cluster.serves, set(of) - self._parts.keys()):
            self._parts[kind] = list(filter(self._is_ours, self.cluster.list(Query(kind, self.home))))
        return [each for kind in of for each in self._parts.get(kind, ())]

    def _is_ours(self, found: KubeObject) -> bool:
        name, is_labelled = found.ref.name, INSTALLATION in found.labels
        if found.ref.kind in WATCHERS and has_flag(found, "metrics-only"):
            return False
        if found.ref.kind == DEPLOYMENT:
            return name == f"{self.name}-watch" or (is_labelled and found.labels.get(COMPONENT) == "watch")
        sink = found.at("spec", "sink", "ref", "name")
        return is_labelled or name.startswith(f"{self.name}-") or self.name in (name, sink)

    def remedy(self, without_helm: str, value: str = "", about: KubeObject | None = None) -> str:
        """If the chart made the installation, or the object that this is about: to upgrade it, with that value."""
        part = about or self.functions or next(iter(self.ours(*SOURCES)), None)
        if part is None or part.labels.get("app.kubernetes.io/managed-by") != "Helm":
            return without_helm
        if release := part.annotations.get(_RELEASE):
            return f"helm upgrade {release} CHART -n {self.home} --reuse-values" + f" --set {value}" * bool(
                value
            )
        return "render and apply the chart again" + f", with the value {value}" * bool(value)

    def new_context(self) -> Context:
        return replace(Engine(self.cluster, self.home).new_context(), policy=self.policy, as_user=True)
