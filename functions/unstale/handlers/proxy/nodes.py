"""What the pools' own status says about their nodes, and which of them a write would reboot."""

from collections.abc import Iterator, Mapping, Sequence

from unstale.contract.inputs import is_true, or_none
from unstale.contract.plans import Plan, without_status
from unstale.contract.view import EVIDENCE, METADATA, Reader
from unstale.formats.documents import dig_list
from unstale.formats.ignition import config_files
from unstale.formats.selectors import selector_from_object
from unstale.formats.words import sized
from unstale.handlers.proxy.keys import NAME, NODE_PROXY, ROLE_LABEL
from unstale.model import marks
from unstale.model.findings import Finding, ok, warning
from unstale.model.kinds import MACHINE_CONFIG, MACHINE_CONFIG_POOL
from unstale.model.objects import KubeObject, dig
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref


def by_pools(view: Reader, config: KubeObject) -> Plan:
    pools = [pool for pool in view.list(MACHINE_CONFIG_POOL, role=EVIDENCE) if _selects(pool, config.labels)]
    behind = [
        f"{pool.ref} {why}"
        for pool in pools
        if pool.at("status", "configuration", "name") or pool.at("status", "machineCount")
        if (why := _why_behind(view, pool, config))
    ]
    if behind:
        return Plan(None, Reason.NODES_BEHIND, "; ".join(behind))
    return next((without_status(pool.ref) for pool in pools if not pool.at("status")), Plan())


def reboots(view: Reader) -> Iterator[Finding]:
    pools = view.list(MACHINE_CONFIG_POOL)
    ours = view.list(MACHINE_CONFIG, labels=f"{marks.MANAGED}={NAME}", role=METADATA)
    written = {each.ref.name: each.labels for each in ours}
    for pool in pools:
        if NAME not in view.policy.functions or not is_true(pool.labels.get(NODE_PROXY)):
            continue
        name = f"99-{pool.ref.name}-unstale-proxy"
        # One that is not written yet gets the pool's name as its role, if the pool selects that.
        labels = written.pop(name, {ROLE_LABEL: pool.ref.name, marks.MANAGED: NAME})
        if _selects(pool, labels):
            yield ok(f"a change to the MachineConfig {name} {_cost(pools, labels)}")
        else:
            message = f"{pool.ref} opted in, but selects no MachineConfig of ours yet"
            yield warning(message, f"unstale explain machineconfig/{name}")
    for name, labels in written.items():
        yield warning(
            f"the MachineConfig {name} is no longer kept up to date, and pins its proxy settings",
            f"turn proxy on and opt the pool in, or kubectl delete machineconfig {name}, which {_cost(pools, labels)}",
        )


def _cost(pools: Sequence[KubeObject], labels: Mapping[str, str]) -> str:
    reached = [
        sized(pool.ref.name, pool.at("status", "machineCount")) for pool in pools if _selects(pool, labels)
    ]
    return f"reboots the pools {', '.join(reached)}" if reached else "reboots no pool"


def _selects(pool: KubeObject, labels: Mapping[str, str]) -> bool:
    """The machine config operator takes an empty selector to match nothing."""
    selector = or_none(lambda: selector_from_object(pool.at("spec", "machineConfigSelector") or {}))
    return bool(selector and selector.requirements and selector.matches(labels))


def _why_behind(view: Reader, pool: KubeObject, config: KubeObject) -> str | None:
    total, updated = (pool.at("status", name) or 0 for name in ("machineCount", "updatedMachineCount"))
    if pool.at("status", "machineCount") == 0 or (updated >= total and _runs(view, pool, config)):
        return None
    if pool.condition("Degraded").get("status") == "True":
        return f"is degraded, with {updated} of {total} nodes updated"
    if pool.at("spec", "paused"):
        return "is paused, so its nodes keep what they have"
    return f"has updated {updated} of {total} nodes" if updated < total else "does not run these files yet"


def _runs(view: Reader, pool: KubeObject, config: KubeObject) -> bool:
    """Just after a write the pool still says that it is updated, so its rendered config is what counts."""
    name = str(pool.at("status", "configuration", "name") or "")
    ref = or_none(lambda: Ref(MACHINE_CONFIG, "", name))
    if rendered := view.get(ref, EVIDENCE) if ref else None:
        ours, running = (config_files(each.at("spec", "config") or {}) for each in (config, rendered))
        return ours.items() <= running.items()
    sources = [dig(each, "name") for each in dig_list(pool.body, "status", "configuration", "source")]
    return config.ref.name in sources and pool.at("spec", "configuration", "name") in (None, name)
