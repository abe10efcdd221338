"""The sources of a named bundle, and the certificates that they give."""

from dataclasses import dataclass, field

from unstale.contract.annotations import annotation
from unstale.contract.inputs import certificates_in, opted_in, refusing
from unstale.contract.plans import Refusal
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT, View
from unstale.formats.pem import Certificate
from unstale.formats.values import parse_bool
from unstale.handlers.trust import keys
from unstale.model.digests import digest
from unstale.model.kinds import DATA_KINDS, SECRET
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice
from unstale.model.refs import Ref, check_key

MAX_SOURCES = 100


@dataclass
class Supply:
    refs: list[Ref] = field(default_factory=list)
    # By fingerprint, each with a source that holds it.
    trusted: dict[str, tuple[Certificate, Ref]] = field(default_factory=dict)
    distrusted: set[str] = field(default_factory=set)
    problems: list[Notice] = field(default_factory=list)


def bundles_fed_by(found: KubeObject) -> list[str]:
    prefix = keys.BUNDLE_SOURCE_PREFIX
    return sorted(key.removeprefix(prefix) for key in found.labels if key.startswith(prefix))


def label_for(source: Ref) -> str:
    """A target carries this for each source, so that it is found when the source loses its label or is deleted."""
    return keys.SOURCE_LABEL_PREFIX + digest(str(source), length=16)


def why_no_supplier(policy: Policy, found: KubeObject) -> str | None:
    if bundles_fed_by(found) and found.ref.namespace not in keys.suppliers(policy):
        return (
            f"its namespace may not supply CAs; add {found.ref.namespace} to bundle-namespaces in the policy"
        )
    return None


def gather(view: View, bundle: str) -> Supply:
    label = keys.BUNDLE_SOURCE_PREFIX + bundle
    supply = Supply()
    places = [(kind, namespace) for namespace in keys.suppliers(view.policy) for kind in DATA_KINDS]
    for source in [
        found for kind, namespace in places for found in view.list(kind, namespace, label, CONTEXT)
    ]:
        try:
            if opted_in(source, label):
                _add(view, supply, source, bundle)
        except Refusal as problem:
            supply.problems.append(problem.notice)
            supply.refs.append(source.ref)
    if len(supply.refs) > MAX_SOURCES:
        raise Refusal(
            supply.refs[-1], "TooManySources", f"the bundle {bundle} has more than {MAX_SOURCES} sources"
        )
    return supply


def _add(view: View, supply: Supply, source: KubeObject, bundle: str) -> None:
    if source.labels.get(keys.INJECT_BUNDLE) == bundle:
        view.warn(
            source.ref,
            "OwnSource",
            f"it is a target of the bundle {bundle}, so it does not count as a source",
        )
        return
    view.get(source)
    with refusing(source.ref):
        key = annotation(source, keys.SOURCE_KEY, check_key, None)
        distrust = annotation(source, keys.DISTRUST, parse_bool, False)
    # A Secret's other keys are private, and are not even parsed.
    names = [key] if key else ["ca.crt"] if source.ref.kind == SECRET else sorted(source.data)
    if not names:
        raise Refusal(source.ref, "SourceMissing", "it has no keys")
    for certificate in [each for key in names for each in certificates_in(source.ref, source, key)]:
        if distrust:
            supply.distrusted.add(certificate.fingerprint)
        else:
            supply.trusted.setdefault(certificate.fingerprint, (certificate, source.ref))
    supply.refs.append(source.ref)
