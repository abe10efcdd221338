"""Reads the policy. One that existed and is gone may be on its way back, so it does not stand for the defaults."""

from collections.abc import Callable

from unstale.contract.ledger import Ledger
from unstale.contract.policy import Policy
from unstale.contract.registry import Registry
from unstale.model.errors import BadValue
from unstale.model.kinds import CONFIG_MAP
from unstale.model.marks import POLICY_NAME
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

# It is there once a policy has been seen.
POLICY_SEEN = Ledger("policy", dict[str, bool], disposable=True)


def read_policy(registry: Registry, home: str, get: Callable[[Ref], KubeObject | None]) -> Policy:
    """Raises BadValue, or what `get` raises."""
    found = get(Ref(CONFIG_MAP, home, POLICY_NAME))
    if found is None and get(POLICY_SEEN.ref(home)):
        raise BadValue(
            "it existed and is gone; put it back, or get the defaults with an empty one "
            f"(kubectl -n {home} create configmap {POLICY_NAME})"
        )
    return registry.read_policy(home, found)
