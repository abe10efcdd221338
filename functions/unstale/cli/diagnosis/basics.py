"""The home namespace, the policy and the optional kinds."""

from collections.abc import Iterator

from unstale.cli.diagnosis.findings import Finding, failure, ok, warning
from unstale.cli.diagnosis.installation import Installation, component_of, resource_name
from unstale.declarations.annotations import pause_on
from unstale.declarations.policy import Policy
from unstale.model import kinds
from unstale.model.marks import PAUSED
from unstale.model.needs import needs_of
from unstale.model.refs import namespace_ref

# Without any of these kinds, the function has nothing to work from.
_IDLE_WITHOUT = {"proxy": (kinds.PROXY, kinds.OWN_PROXY), "hosted-trust": (kinds.HOSTED_CLUSTER,)}


def check_home(installation: Installation) -> Iterator[Finding]:
    name = installation.home
    home = installation.cluster.get(namespace_ref(name), metadata_only=True)
    if home is None:
        yield failure(
            f"the namespace {name} does not exist",
            "kubectl apply -f knative/namespace.yaml, or name yours with --home-namespace",
        )
    elif home.terminating:
        yield failure(
            f"the namespace {name} is being deleted, so nothing is written",
            "wait until it is gone, then install again and restore your sources",
        )
    elif paused := pause_on(home):
        yield warning(
            f"nothing is written anywhere, since {paused}",
            f"kubectl {'label' if PAUSED in home.labels else 'annotate'} namespace {name} {PAUSED}-",
        )
    else:
        yield ok(f"the namespace {name} exists and is not paused")


def describe_policy(policy: Policy) -> Finding:
    where = f"in {', '.join(policy.scope)}" if policy.scope else "in every namespace"
    if not policy.functions:
        return warning("every function is off", "remove the key `functions` from the policy")
    return ok(f"{', '.join(policy.functions)} {where}")


def check_kinds(installation: Installation) -> Iterator[Finding]:
    functions = installation.policy.functions
    optional = dict.fromkeys(need.kind for need in needs_of(functions) if need.kind.optional)
    served = [kind for kind in optional if installation.cluster.serves(kind)]
    for component in dict.fromkeys(map(component_of, served)):
        names = (resource_name(kind) for kind in served if component_of(kind) == component)
        yield ok(f"served (component {component}): {', '.join(names)}")
    if absent := [resource_name(kind) for kind in optional if kind not in served]:
        yield ok(f"not served: {', '.join(absent)}")
    for function, any_of in _IDLE_WITHOUT.items():
        if function in functions and not any(map(installation.in_use, any_of)):
            yield ok(f"{function} is idle: it has no {any_of[0].name} to read")
    if not optional:
        yield ok("the enabled functions use no optional kind")
