"""The command that a person would run next."""

from unstale.model.outcomes import Outcome
from unstale.model.refs import Ref


def address(ref: Ref) -> tuple[str, ...]:
    """The arguments by which kubectl and our own commands name it."""
    kind = f"{ref.kind.name.lower()}.{ref.kind.group}" if ref.kind.optional else str(ref.kind)
    return *(("-n", ref.namespace) if ref.namespace else ()), f"{kind}/{ref.name}"


def next_command(outcome: Outcome) -> tuple[str, ...]:
    if outcome.remedies:
        return "kubectl", *outcome.remedies[0]
    if outcome.target and outcome.function:
        return "unstale", "explain", *address(outcome.target)
    return "unstale", "doctor"
