"""A Derivation's status, in the form that `kubectl wait` and Flux read."""

from collections.abc import Iterable
from datetime import datetime

from unstale.contract.plans import Refusal
from unstale.formats.documents import dig_list
from unstale.formats.templates.jobs import OVER_QUOTA, Fault
from unstale.formats.values import format_time
from unstale.handlers.derivation.spec import target_of
from unstale.model.digests import digest
from unstale.model.kinds import DERIVATION
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Outcome, State

MAX_MESSAGE_LENGTH = 1000


def status_of(
    found: KubeObject, outcome: Outcome, sources: Iterable[KubeObject | None], now: datetime
) -> Json:
    ready = outcome.state in (State.FRESH, State.CHANGED)
    stalled = outcome.state in (State.REFUSED, State.FAILED)
    generation, target = found.at("metadata", "generation"), target_of(found)
    reason = "UpToDate" if ready else outcome.reason
    message = "the target is up to date" if ready else outcome.message.removeprefix(f"{found.ref}: ")
    before = _condition(found, "Ready")
    if reason == "WriteDenied" and (before.get("reason"), before.get("observedGeneration")) == (
        reason,
        generation,
    ):
        # A webhook may word each denial differently, and each new status would lead to another attempt.
        message = before["message"]

    def condition(name: str, holds: bool) -> Json:
        earlier, value = _condition(found, name), str(holds)
        same = earlier.get("status") == value
        return {
            "type": name,
            "status": value,
            "reason": reason,
            "message": message[:MAX_MESSAGE_LENGTH],
            "observedGeneration": generation,
            "lastTransitionTime": earlier["lastTransitionTime"]
            if same
            else format_time(now.replace(microsecond=0)),
        }

    return {
        "observedGeneration": generation,
        "target": f"{target.kind}/{target.name}" if target else None,
        "refusedInputs": _versions(found, sources) if reason == Fault.OVER_LIMIT else None,
        "conditions": [condition("Ready", ready), condition("Stalled", stalled)],
    }


def refuse_again(found: KubeObject, sources: Iterable[KubeObject]) -> None:
    """A template that exceeded a limit is not run again on the same inputs, by this replica or any other."""
    if (refused := found.at("status", "refusedInputs")) and refused == _versions(found, sources):
        raise Refusal(found.ref, Fault.OVER_LIMIT.value, _condition(found, "Ready").get("message", ""))


def is_ready(found: KubeObject) -> bool:
    ready = _condition(found, "Ready")
    return (ready.get("status"), ready.get("observedGeneration")) == (
        "True",
        found.at("metadata", "generation"),
    )


def waits_for_quota(found: KubeObject) -> bool:
    return found.ref.kind == DERIVATION and _condition(found, "Ready").get("reason") == OVER_QUOTA


def is_held_by_another(found: KubeObject) -> bool:
    """Whether a change to another Derivation may end its refusal."""
    return _condition(found, "Ready").get("reason") in ("NameTaken", "Cycle")


def _versions(found: KubeObject, sources: Iterable[KubeObject | None]) -> str:
    """Made of versions, not of content, so it confirms no guess of a Secret."""
    versions = sorted({f"{each.uid} {each.version}" for each in sources if each})
    return digest(found.uid, str(found.at("metadata", "generation")), *versions)


def _condition(found: KubeObject, name: str) -> Json:
    return next(
        (each for each in dig_list(found.body, "status", "conditions") if each.get("type") == name), {}
    )
