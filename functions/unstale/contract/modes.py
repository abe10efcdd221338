"""Audit mode, in which Unstale keeps its records and reports each other write instead of making it."""

from collections.abc import Iterable

from unstale.contract.policy import Policy, Setting
from unstale.contract.view import METADATA, Reader
from unstale.formats.values import shown, trim
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import NAMESPACE
from unstale.model.objects import KubeObject
from unstale.model.refs import namespace_ref

AUDIT, ENFORCE = "audit", "enforce"


def _parse_mode(text: str) -> str:
    if (mode := trim(text).lower()) not in (AUDIT, ENFORCE):
        raise BadValue(f"{shown(text)} is neither {AUDIT} nor {ENFORCE}")
    return mode


MODE = Setting("mode", _parse_mode, ENFORCE)


def audit_asked_by(policy: Policy, namespace: KubeObject | None, objects: Iterable[KubeObject]) -> str | None:
    """Who asks for audit mode, or None. A Namespace overrides the policy; an object can only ask for audit."""
    for found in objects:
        if _mode_on(found) == AUDIT:
            return str(found.ref)
    if namespace and (mode := _mode_on(namespace)):
        return str(namespace.ref) if mode == AUDIT else None
    return "the policy" if policy[MODE] == AUDIT else None


def in_audit(view: Reader, target: KubeObject) -> bool:
    """For a handler that plans otherwise in audit mode. The engine withholds writes whether or not it asks."""
    name = target.ref.namespace
    namespace = view.get(namespace_ref(name), METADATA) if name else None
    return audit_asked_by(view.policy, namespace, [target]) is not None


def mode_problem(found: KubeObject) -> str | None:
    for value in _values(found):
        try:
            if _parse_mode(value) == ENFORCE and found.ref.kind != NAMESPACE:
                return f"{marks.MODE}: {ENFORCE} has no effect here: it belongs on the Namespace"
        except BadValue as error:
            return f"{marks.MODE}: {error}, and is read as {AUDIT}"
    return None


def _values(found: KubeObject) -> list[str]:
    return [keys[marks.MODE] for keys in (found.annotations, found.labels) if marks.MODE in keys]


def _mode_on(found: KubeObject) -> str | None:
    """A value that makes no sense gets the cautious reading."""
    modes = {trim(value).lower() for value in _values(found)}
    return (ENFORCE if modes == {ENFORCE} else AUDIT) if modes else None
