"""The table of rights and watched kinds: which role and which component grants each thing that a function declares.

`make chart` writes the chart's roles and event sources from it, and `doctor` takes its remedies from it.
"""

from msgspec import Struct

from unstale.contract.registry import Registry
from unstale.model import kinds
from unstale.model.kinds import Kind
from unstale.model.needs import ENGINE_NEEDS, Need

CRDS = "crds"
# Argo's source watches Secrets only with this component.
SECRETS = "secrets"

_COMPONENT_OF_GROUP = {
    kinds.PROXY.group: "openshift",
    kinds.MACHINE_CONFIG.group: "openshift",
    kinds.DEPLOYMENT_CONFIG.group: "openshift",
    kinds.NODE_POOL.group: "hypershift",
    kinds.KNATIVE_SERVICE.group: "knative-services",
    kinds.ARGO_ROLLOUT.group: "argo-rollouts",
    kinds.DERIVATION.group: CRDS,
}
# These functions do nothing without a component, so all their rights come with it.
_COMPONENT_OF_FUNCTION = {"derivation": CRDS, "hosted-trust": "hypershift"}
_SHARED_ROLES = {"trust": "inject", "proxy": "inject"}
# With Roles only, a namespace's own admin grants the rights, and these come without being asked for.
_PART_OF_EVERY_ROLE = ("", "run-on-change", "secrets-store-csi")


class Right(Struct, frozen=True):
    need: Need
    # Empty for what the engine needs whichever functions are on.
    function: str
    # Empty for what every installation has.
    component: str

    @property
    def role(self) -> str:
        """What follows the installation's name in the name of the role."""
        if self.component == CRDS:
            return self.function or "reports"
        if self.need.name and not self.component:
            return "api-address"
        return self.component or _SHARED_ROLES.get(self.function, self.function) or "engine"

    @property
    def namespaced_role(self) -> str:
        """The same with Roles only. Empty for the one that holds nearly all."""
        return "" if self.need.component in _PART_OF_EVERY_ROLE else self.need.component


class Rights:
    def __init__(self, registry: Registry) -> None:
        self._needs = registry.needs()
        declared = [("", ENGINE_NEEDS), *((each.name, each.needs) for each in registry)]
        self.table = tuple(
            Right(need, function, self.granted_by(need) or _COMPONENT_OF_FUNCTION.get(function, ""))
            for function, needs in declared
            for need in needs
        )
        self.watched = {kind: self.component_of(kind) for kind in registry.watched_kinds()}

    def component_of(self, kind: Kind) -> str:
        """The component that has a source watch this kind, or nothing for a kind that needs none."""
        if kind == kinds.OWN_PROXY:
            return "proxy-crd"
        declared = (need.component for need in self._needs if need.kind == kind and kind.optional)
        named = _COMPONENT_OF_GROUP.get(kind.group) or next(filter(None, declared), "")
        # Another project's kinds get a component that is named after their group.
        return named or ("" if _is_built_in(kind) else kind.group.rpartition(".")[0].replace(".", "-"))

    def granted_by(self, need: Need) -> str:
        """The component that gives the functions this right, or nothing if they always have it."""
        return need.component or ("" if _is_built_in(need.kind) else self.component_of(need.kind))

    def watching_granted_by(self, kind: Kind) -> str:
        """The same for the right of `unstale watch` to watch this kind."""
        always = any(need.kind == kind and need.watched and not self.granted_by(need) for need in self._needs)
        return "" if always else self.component_of(kind)


def _is_built_in(kind: Kind) -> bool:
    return "." not in kind.group or kind.group.endswith(".k8s.io")
