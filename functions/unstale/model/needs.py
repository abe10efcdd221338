"""Which kinds each function needs, and for what. RBAC, the event sources and `doctor` follow this list."""

from collections.abc import Iterable
from dataclasses import dataclass

from unstale.model import kinds
from unstale.model.kinds import Kind

FUNCTIONS = ("trust", "proxy", "kubeconfig", "mirror", "hosted-trust", "rollout")


@dataclass(frozen=True)
class Need:
    kind: Kind
    verbs: tuple[str, ...]
    # Whether an event source must report changes to this kind.
    watched: bool = True
    # Narrows the need to one namespace (HOME for the home namespace) or one object name.
    namespace: str = ""
    name: str = ""


HOME = "<home>"
_READ = ("get", "list")
_PATCH = (*_READ, "patch")
_OWN = (*_PATCH, "create", "delete")
_API_ADDRESS = Need(kinds.SERVICE, ("get",), watched=False, namespace="default", name="kubernetes")

# What the engine needs, whichever functions are on: the stop switch, reports, policy, ledger and digest key.
ENGINE_NEEDS = (
    Need(kinds.NAMESPACE, _READ),
    Need(kinds.EVENT, ("create", "patch"), watched=False),
    Need(kinds.CONFIG_MAP, ("get", "create", "patch"), namespace=HOME),
    Need(kinds.SECRET, ("get", "create"), watched=False, namespace=HOME),
)

FUNCTION_NEEDS = {
    "trust": (Need(kinds.CONFIG_MAP, _PATCH), Need(kinds.SECRET, _PATCH), Need(kinds.PROXY, ("get",))),
    "proxy": (
        Need(kinds.CONFIG_MAP, _PATCH),
        Need(kinds.SECRET, _PATCH),
        Need(kinds.PROXY, ("get",)),
        Need(kinds.OWN_PROXY, ("get",)),
        Need(kinds.INFRASTRUCTURE, ("get",)),
        Need(kinds.NETWORK, ("get",)),
        Need(kinds.MACHINE_CONFIG_POOL, _READ),
        Need(kinds.MACHINE_CONFIG, _OWN),
        _API_ADDRESS,
    ),
    "kubeconfig": (
        Need(kinds.SERVICE_ACCOUNT, _READ),
        Need(kinds.SECRET, (*_PATCH, "create")),
        Need(kinds.INFRASTRUCTURE, ("get",)),
        _API_ADDRESS,
    ),
    "mirror": (Need(kinds.CONFIG_MAP, _OWN), Need(kinds.SECRET, _OWN)),
    "hosted-trust": (
        Need(kinds.CONFIG_MAP, _OWN),
        Need(kinds.HOSTED_CLUSTER, _READ),
        Need(kinds.NODE_POOL, _PATCH),
    ),
    "rollout": (
        Need(kinds.CONFIG_MAP, _READ),
        Need(kinds.SECRET, _READ),
        *(Need(kind, _PATCH) for kind in kinds.WORKLOAD_KINDS),
    ),
}


def needs_of(functions: Iterable[str] = FUNCTIONS) -> tuple[Need, ...]:
    return tuple(
        dict.fromkeys([*ENGINE_NEEDS, *(need for name in functions for need in FUNCTION_NEEDS[name])])
    )


def watched_kinds(functions: Iterable[str] = FUNCTIONS) -> tuple[Kind, ...]:
    return tuple(dict.fromkeys(need.kind for need in needs_of(functions) if need.watched))
