"""The home namespace, the policy, the optional kinds, and what would reboot nodes."""

from collections.abc import Iterator

from unstale.cli.diagnosis.installation import Installation, component_of, resource_name
from unstale.contract.inputs import pause_on
from unstale.contract.policy import Policy
from unstale.handlers import REGISTRY
from unstale.model.findings import Finding, failure, ok, warning
from unstale.model.marks import PAUSED
from unstale.model.refs import namespace_ref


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
    where = f"in {policy.scope_text}" if policy.only_namespaces else "in every namespace"
    if not policy.functions:
        return warning("every function is off", "remove the key `functions` from the policy")
    return ok(f"{', '.join(policy.functions)} {where}")


def check_kinds(installation: Installation) -> Iterator[Finding]:
    functions = installation.policy.functions
    optional = dict.fromkeys(need.kind for need in REGISTRY.needs(functions) if need.kind.optional)
    served = [kind for kind in optional if installation.cluster.serves(kind)]
    for component in dict.fromkeys(map(component_of, served)):
        names = (resource_name(kind) for kind in served if component_of(kind) == component)
        yield ok(f"served (component {component}): {', '.join(names)}")
    if absent := [resource_name(kind) for kind in optional if kind not in served]:
        yield ok(f"not served: {', '.join(absent)}")
    for function in functions:
        if (any_of := REGISTRY[function].idle_without) and not any(map(installation.in_use, any_of)):
            yield ok(f"{function} is idle: it has no {any_of[0].name} to read")
    for name in REGISTRY.chosen_kinds(installation.policy):
        if not any(map(name.names, installation.chosen)):
            yield warning(
                f"the policy lists the kind {name}, which the cluster does not serve",
                "name it with its group, as `kubectl api-resources -o name` does",
            )
    if not optional:
        yield ok("the enabled functions use no optional kind")


def check_reboots(installation: Installation) -> Iterator[Finding]:
    view = installation.new_view()
    findings = [finding for handler in REGISTRY for finding in handler.reboots(view)]
    yield from findings or [ok("no pool or hosted cluster has opted in, so no node is rebooted")]
