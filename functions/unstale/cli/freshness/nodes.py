"""What a pool's own status says about its nodes. We never see a node."""

from dataclasses import replace
from datetime import UTC, datetime

from unstale.cli.freshness.links import POOL_WITHOUT_STATUS, Link, Status
from unstale.cluster.client import Cluster, Query
from unstale.contract.inputs import or_none
from unstale.formats.documents import dig_list
from unstale.formats.ignition import config_files
from unstale.formats.selectors import selector_from_object
from unstale.formats.values import parse_time
from unstale.model import marks
from unstale.model.kinds import MACHINE_CONFIG, MACHINE_CONFIG_POOL, NODE_POOL
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.refs import Ref


def with_nodes(cluster: Cluster, link: Link) -> Link:
    """For a target that is fresh in itself. Raises ClusterError."""
    if link.target is None or link.target.kind not in (MACHINE_CONFIG, NODE_POOL):
        return link
    if (found := cluster.get(link.target)) is None:
        return link
    if link.target.kind == NODE_POOL:
        config = cluster.get(link.sources[0], metadata_only=True) if link.sources else None
        return _of_node_pool(link, found, config)
    pools = [pool for pool in cluster.list(Query(MACHINE_CONFIG_POOL)) if _selects(pool, found)]
    behind = [
        f"{pool.ref} {why}"
        for pool in pools
        if pool.at("status", "configuration", "name") or _has_machines(pool)
        if (why := _why_behind(cluster, pool, found))
    ]
    if behind:
        return link.now(Status.WAITING, "NodesBehind", "; ".join(behind))
    silent = next((pool for pool in pools if not pool.at("status")), None)
    return _without_status(link, silent) if silent else link


def _without_status(link: Link, pool: KubeObject) -> Link:
    return replace(
        link, reason=POOL_WITHOUT_STATUS, cause=f"{pool.ref} has no status, so nothing is known of its nodes"
    )


def _selects(pool: KubeObject, config: KubeObject) -> bool:
    wanted = pool.at("spec", "machineConfigSelector")
    selector = or_none(lambda: selector_from_object(wanted)) if wanted else None
    return selector is not None and selector.matches(config.labels)


def _has_machines(pool: KubeObject) -> bool:
    return bool(pool.at("status", "machineCount"))


def _why_behind(cluster: Cluster, pool: KubeObject, config: KubeObject) -> str | None:
    total, updated = (pool.at("status", name) or 0 for name in ("machineCount", "updatedMachineCount"))
    if pool.at("status", "machineCount") == 0:
        return None
    if updated >= total and _runs(cluster, pool, config):
        return None
    if _condition(pool, "Degraded").get("status") == "True":
        return f"is degraded, with {updated} of {total} nodes updated"
    if pool.at("spec", "paused"):
        return "is paused, so its nodes keep what they have"
    return f"has updated {updated} of {total} nodes" if updated < total else "does not run these files yet"


def _runs(cluster: Cluster, pool: KubeObject, config: KubeObject) -> bool:
    """Just after a write the pool still says that it is updated, so its rendered config is what counts."""
    name = str(pool.at("status", "configuration", "name") or "")
    ref = or_none(lambda: Ref(MACHINE_CONFIG, "", name))
    if rendered := cluster.get(ref) if ref else None:
        ours, running = (config_files(each.at("spec", "config") or {}) for each in (config, rendered))
        return ours.items() <= running.items()
    sources = [dig(each, "name") for each in dig_list(pool.body, "status", "configuration", "source")]
    return config.ref.name in sources and pool.at("spec", "configuration", "name") in (None, name)


def _of_node_pool(link: Link, pool: KubeObject, config: KubeObject | None) -> Link:
    for name in ("ValidMachineConfig", "ValidGeneratedPayload"):
        if _condition(pool, name).get("status") == "False":
            return link.now(
                Status.REFUSED, "PoolHalted", f"its condition {name} is False, so no node is updated"
            )
    if not (updating := _condition(pool, "UpdatingConfig")):
        return _without_status(link, pool)
    if updating.get("status") != "False":
        return link.now(Status.WAITING, "NodesBehind", "its nodes are being updated")
    generation = pool.at("metadata", "generation") or 0
    unseen = updating.get("observedGeneration", generation) < generation
    # An edit of the ConfigMap leaves the generation alone, so only the times tell that no update has followed it.
    edited = _last_edit(config) if config and pool.at("status", "replicas") != 0 else ""
    if not unseen and edited <= str(updating.get("lastTransitionTime") or edited):
        return link
    cause = "its spec.pausedUntil holds the update" if _is_paused(pool) else "its update has not begun yet"
    return link.now(Status.WAITING, "NodesBehind", cause)


def _last_edit(config: KubeObject) -> str:
    ours = [each.get("time") or "" for each in config.writes if each.get("manager") == marks.FIELD_MANAGER]
    return max((time for time in ours if time > config.seniority[0]), default="")


def _is_paused(pool: KubeObject) -> bool:
    value = str(pool.at("spec", "pausedUntil") or "")
    until = or_none(lambda: parse_time(value))
    return value.lower() == "true" or bool(until and until > datetime.now(UTC))


def _condition(pool: KubeObject, name: str) -> Json:
    return next(
        (each for each in dig_list(pool.body, "status", "conditions") if dig(each, "type") == name), {}
    )
