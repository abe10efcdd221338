"""What the functions that configure nodes say in the same way. None of them ever sees a node."""

from unstale.contract.view import METADATA, Reader
from unstale.formats.words import counted
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, State

POOL_WITHOUT_STATUS = "PoolWithoutStatus"


def frozen(outcome: Outcome) -> Outcome:
    return outcome.becomes(
        State.FROZEN, "Frozen", f"it holds nodes to its old values: {outcome.message}", outcome.culprit
    )


def frozen_if_held(view: Reader, outcome: Outcome, behind: bool) -> Outcome:
    """Our node configuration wins over upstream's, so one that stands still is worse than none."""
    held = outcome.state in (State.PAUSED, State.WAITING) and (
        behind or outcome.function not in view.policy.functions
    )
    return frozen(outcome) if held and outcome.target and view.get(outcome.target, METADATA) else outcome


def without_status(outcome: Outcome, pool: KubeObject) -> Outcome:
    message = f"{pool.ref} has no status, so nothing is known of its nodes"
    return outcome.becomes(outcome.state, POOL_WITHOUT_STATUS, message)


def sized(pool: KubeObject, nodes: int | None) -> str:
    return pool.ref.name if nodes is None else f"{pool.ref.name} ({counted(nodes, 'node')})"
