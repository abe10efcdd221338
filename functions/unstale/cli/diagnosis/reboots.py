"""Which nodes a change of the proxy or of a hosted cluster's trust would reboot."""

from collections.abc import Iterator, Mapping

from unstale.cli.diagnosis.findings import Finding, ok, warning
from unstale.cli.diagnosis.installation import Installation
from unstale.formats.selectors import selector_from_object
from unstale.handlers.proxy import ROLE_LABEL
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import HOSTED_CLUSTER, MACHINE_CONFIG, MACHINE_CONFIG_POOL, NODE_POOL, Kind
from unstale.model.objects import KubeObject


def check_reboots(installation: Installation) -> Iterator[Finding]:
    findings = [*_pool_reboots(installation), *_hosted_reboots(installation)]
    yield from findings or [ok("no pool or hosted cluster has opted in, so no node is rebooted")]


def _pool_reboots(installation: Installation) -> Iterator[Finding]:
    pools = list(installation.in_scope(MACHINE_CONFIG_POOL))
    ours = installation.in_scope(MACHINE_CONFIG, f"{marks.MANAGED}=proxy", metadata_only=True)
    written = {each.ref.name: each.labels for each in ours}
    for pool in _opted_in(installation, MACHINE_CONFIG_POOL, marks.NODE_PROXY, "proxy"):
        name = f"99-{pool.ref.name}-unstale-proxy"
        # One that is not written yet gets the pool's name as its role, if the pool selects that.
        labels = written.pop(name, {ROLE_LABEL: pool.ref.name, marks.MANAGED: "proxy"})
        if _selects(pool, labels):
            yield ok(f"a change to the MachineConfig {name} {_cost(pools, labels)}")
        else:
            yield warning(
                f"{pool.ref} opted in, but selects no MachineConfig of ours yet",
                f"unstale explain machineconfig/{name}",
            )
    for name, labels in written.items():
        yield warning(
            f"the MachineConfig {name} is no longer kept up to date, and pins its proxy settings",
            f"turn proxy on and opt the pool in, or kubectl delete machineconfig {name}, which {_cost(pools, labels)}",
        )


def _cost(pools: list[KubeObject], labels: Mapping[str, str]) -> str:
    reached = [_sized(pool, pool.at("status", "machineCount")) for pool in pools if _selects(pool, labels)]
    return f"reboots the pools {', '.join(reached)}" if reached else "reboots no pool"


def _hosted_reboots(installation: Installation) -> Iterator[Finding]:
    clusters = _opted_in(installation, HOSTED_CLUSTER, marks.HOSTED_TRUST, "hosted-trust")
    pools = list(installation.in_scope(NODE_POOL)) if clusters else []
    for cluster in clusters:
        reached = [
            _sized(pool, pool.at("status", "replicas"))
            for pool in pools
            if (pool.ref.namespace, pool.at("spec", "clusterName"))
            == (cluster.ref.namespace, cluster.ref.name)
        ]
        cost = f"the NodePools {', '.join(reached)}" if reached else "no NodePool yet"
        yield ok(f"a change to the trust of {cluster.ref} rolls {cost}")


def _opted_in(installation: Installation, kind: Kind, label: str, function: str) -> list[KubeObject]:
    if function not in installation.policy.functions:
        return []
    labelled = installation.in_scope(kind, label)
    return [each for each in labelled if each.labels[label].lower() == "true"]


def _selects(pool: KubeObject, labels: Mapping[str, str]) -> bool:
    """The machine config operator takes an empty selector to match nothing."""
    try:
        selector = selector_from_object(pool.at("spec", "machineConfigSelector") or {})
    except BadValue:
        return False
    return bool(selector.requirements) and selector.matches(labels)


def _sized(pool: KubeObject, nodes: int | None) -> str:
    return pool.ref.name if nodes is None else f"{pool.ref.name} ({nodes} node{'' if nodes == 1 else 's'})"
