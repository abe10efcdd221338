"""`hosted-trust`: a hosted cluster's workers follow the content of its CA ConfigMaps, not only their names."""

from collections.abc import Iterator
from datetime import datetime

from unstale.contract import plans
from unstale.contract.dependencies import Dependencies, Given, Names, scope_of
from unstale.contract.handler import Handler
from unstale.contract.inputs import BUNDLE_KEY, certificates_in, is_true, opted_in, or_none, refusing
from unstale.contract.keys import Keys
from unstale.contract.ownership import name_taken, own_mark
from unstale.contract.plans import Delete, Disruption, Own, Patch, Permit, Plan, Refusal, Waiting
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT, DECLARATION, METADATA, Reader, View
from unstale.formats.documents import dig_list
from unstale.formats.ignition import File, ignition_config, machine_config, render_manifest
from unstale.formats.pem import render_bundle
from unstale.formats.values import parse_time
from unstale.formats.words import sized
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.findings import Finding, ok
from unstale.model.kinds import CONFIG_MAP, HOSTED_CLUSTER, NODE_POOL
from unstale.model.needs import READ, WRITE, Need
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref

NAME = "hosted-trust"
HOSTED_TRUST = marks.PREFIX + NAME
SUFFIX = "-unstale-trust"
CONFIG_KEY = "config"
ANCHOR_PATH = "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt"
STAMP_PATH = "/etc/unstale/trust.sha256"
MAX_POOL_ENTRIES = 10
_CA_FIELDS = (("spec", "additionalTrustBundle"), ("spec", "configuration", "proxy", "trustedCA"))


class HostedTrust(Handler):
    name = NAME
    stage = 60
    needs = (
        *(Need(kind, READ, whole=kind != CONFIG_MAP) for kind in (CONFIG_MAP, HOSTED_CLUSTER, NODE_POOL)),
        Need(CONFIG_MAP, WRITE, watched=False, component=NAME, pins_nodes=True),
        Need(NODE_POOL, ("patch",), watched=False, component=NAME),
    )
    idle_without = (HOSTED_CLUSTER,)
    keys = Keys(opt_in={HOSTED_TRUST: (HOSTED_CLUSTER,)})

    def dependencies(self, ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
        namespace = ref.namespace if (scope := scope_of(ref, policy)) is None else scope
        ours = Names(CONFIG_MAP, namespace, f"{marks.MANAGED}={NAME}")
        clusters = self.keys.opted_in(namespace)
        if scope is not None:
            return Dependencies(writes=(Given(Names(NODE_POOL, namespace), _if_listing), ours, *clusters))
        if ref.kind == NODE_POOL:
            # Its going, or its unlisting, may be what a ConfigMap was waiting for.
            return Dependencies(writes=(ref,), neighbours=(ours,))
        if (cluster := ref if ref.kind == HOSTED_CLUSTER else _cluster_of(ref)) is None:
            return Dependencies(neighbours=clusters if ref.kind == CONFIG_MAP else ())
        every_pool = Names(NODE_POOL, namespace)
        pools = Given(every_pool, lambda pool: [pool.ref] if _cluster_of_pool(pool) == cluster else [])
        names = _ca_names(found) if found and self.keys.has_opt_in(found) else ()
        reads = [Names(CONFIG_MAP, namespace, name=name) for name in names if name]
        if ref.kind == CONFIG_MAP:
            return Dependencies((every_pool,), (ref, pools), clusters)
        return Dependencies(tuple(reads), (_config_of(cluster) or cluster, pools))

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind == NODE_POOL:
            return _derive_pool(view, target)
        if ref.kind == CONFIG_MAP:
            return _derive_config(view, ref, target)
        if opted_in(target, HOSTED_TRUST) and not _config_of(ref):
            raise Refusal(ref, Reason.BAD_VALUE, f"its name is too long to take the suffix {SUFFIX}")
        return None

    def remarks(self, policy: Policy, found: KubeObject) -> Iterator[Notice]:
        if found.ref.kind == NODE_POOL:
            message = f"its HostedCluster has no label {HOSTED_TRUST}=true, or names no CA"
            yield Notice(found.ref, Reason.NO_EFFECT, message)
        elif found.ref.kind == HOSTED_CLUSTER and is_true(found.labels.get(HOSTED_TRUST)):
            yield Notice(found.ref, Reason.NO_EFFECT, "it has opted in, but names no CA ConfigMap")

    def reboots(self, view: Reader) -> Iterator[Finding]:
        clusters = view.list(HOSTED_CLUSTER, labels=HOSTED_TRUST) if NAME in view.policy.functions else ()
        for cluster in clusters:
            if is_true(cluster.labels[HOSTED_TRUST]):
                pools = (each for each in view.list(NODE_POOL) if _cluster_of_pool(each) == cluster.ref)
                reached = ", ".join(sized(pool.ref.name, pool.at("status", "replicas")) for pool in pools)
                cost = f"the NodePools {reached}" if reached else "no NodePool yet"
                yield ok(f"a change to the trust of {cluster.ref} rolls {cost}")


def _if_listing(pool: KubeObject) -> list[Ref]:
    cluster = _cluster_of_pool(pool)
    return [pool.ref] if cluster and _lists(pool, cluster.name + SUFFIX) else []


def _derive_config(view: View, ref: Ref, existing: KubeObject | None) -> Plan | None:
    cluster_ref = _cluster_of(ref)
    cluster = _wanting_cluster(view, cluster_ref) if cluster_ref else None
    if cluster is None:
        return _retire(view, ref) if own_mark(existing, NAME) else None
    if existing and not own_mark(existing, NAME):
        raise name_taken(ref)
    # A paused HostedCluster does not pass new CAs to its control plane, which then could not serve the nodes.
    # But a pool that lists a missing ConfigMap halts, which is worse than not waiting.
    if (existing or not _listing(view, ref)) and _is_paused(cluster, view.now):
        until = cluster.at("spec", "pausedUntil")
        raise Waiting(Reason.CLUSTER_PAUSED, f"{cluster.ref} has spec.pausedUntil {until}")
    manifest = _manifest(view, cluster)
    fields = plans.data_fields(CONFIG_MAP, {CONFIG_KEY: manifest})
    message = "the node configuration follows the present CAs, so the NodePools that list it roll"
    remedy = "have whatever changes or deletes this ConfigMap leave it alone"
    # Only this key is in the rollout hash, and making a deleted ConfigMap again leaves that as it was.
    rolls = existing is not None and existing.data.get(CONFIG_KEY) != manifest
    disruption = Disruption(digest(manifest), remedy) if rolls else None
    plan = Plan(Own("TrustUpdated", message, fields, disruption=disruption))
    if cluster.at("spec", "autoNode"):
        left_out = (
            "the nodes of its spec.autoNode (Karpenter) have no NodePool, so they do not follow its CAs"
        )
        return plan.adding(Notice(cluster.ref, Reason.INPUT_NOT_FOLLOWED, left_out))
    return plan


def _retire(view: View, ref: Ref) -> Plan:
    # A listed ConfigMap that is missing halts the NodePool, scaling included.
    if pools := _listing(view, ref):
        raise Waiting(Reason.STILL_LISTED, f"it is deleted once {pools[0]} no longer lists it")
    cluster = _cluster_of(ref)
    missing = None if cluster and view.get(cluster, METADATA) else cluster
    message = "the hosted cluster no longer asks for this node configuration"
    return Plan(Delete("TrustRemoved", message, missing))


def _listing(view: View, config: Ref) -> list[Ref]:
    pools = view.list(NODE_POOL, config.namespace, role=CONTEXT)
    return [pool.ref for pool in pools if _lists(pool, config.name)]


def _manifest(view: View, cluster: KubeObject) -> bytes:
    with refusing(cluster.ref, "CA reference"):
        refs = [Ref(CONFIG_MAP, cluster.ref.namespace, name) for name in _ca_names(cluster) if name]
    sources = view.get_all(refs)
    view.wait_for_upstream(refs)
    # Upstream puts both bundles in this one file, so leaving out the proxy's would hide it.
    anchor = b"".join(render_bundle(certificates_in(ref, sources[ref])) for ref in refs)
    # A new anchor alone does not reboot an in-place pool, and only a boot rebuilds the trust store. The raw bytes
    # count because upstream cannot serve a node after any edit of them until the rollout hash changes.
    stamp = digest(*(source.data[BUNDLE_KEY] for source in sources.values() if source), length=64)
    files = [File(ANCHOR_PATH, anchor, 0o600), File(STAMP_PATH, f"{stamp}\n".encode(), 0o644)]
    with refusing(cluster.ref, "node configuration"):
        config = machine_config("99-unstale-trust", "worker", ignition_config("3.2.0", files))
        return render_manifest(config).encode()


def _derive_pool(view: View, pool: KubeObject | None) -> Plan | None:
    cluster_ref = _cluster_of_pool(pool) if pool else None
    config_ref = _config_of(cluster_ref) if cluster_ref else None
    if not pool or not cluster_ref or not config_ref or pool.terminating:
        return None
    wanted, listed = _wanting_cluster(view, cluster_ref) is not None, _lists(pool, config_ref.name)
    if not wanted and not listed:
        return None
    config = view.get(config_ref)
    if config and not own_mark(config, NAME):
        if wanted:
            raise name_taken(config_ref)
        return None
    if not wanted and view.get(cluster_ref, METADATA) is None:
        message = f"{cluster_ref} is missing and may be on its way back, so no node rolls"
        raise Waiting(Reason.CLUSTER_MISSING, message)
    if not wanted:
        return _unlist_from(pool, config_ref.name)
    view.wait_for_upstream([config_ref])
    if config is None or config.terminating:
        if listed:
            cause = "it is listed but cannot be made again, which halts the pool"
            raise Refusal(config_ref, Reason.SOURCE_MISSING, cause)
        raise Waiting(Reason.CONFIG_MISSING, f"{config_ref} is listed once it exists")
    if not listed:
        return _list_in(pool, config)
    return _by_status(pool, config, view.now) if view.look else Plan()


def _list_in(pool: KubeObject, config: KubeObject) -> Plan:
    name = config.ref.name
    if len(_entries(pool)) >= MAX_POOL_ENTRIES:
        cause = f"spec.config is full ({MAX_POOL_ENTRIES} entries); merge two of them to make room for {name}"
        raise Refusal(pool.ref, Reason.CONFIG_LIST_FULL, cause)
    remedy = f"add `- name: {name}` to spec.config in the NodePool's manifest"
    disruption = Disruption(digest(config.data.get(CONFIG_KEY, b"")), remedy)
    fields = {"spec": {"config": [*_entries(pool), {"name": name}]}}
    message = f"spec.config lists {name}, so the nodes roll"
    # The HostedCluster's label stands for its pools.
    change = Patch("TrustListed", message, fields, Permit.ADOPTION, disruption=disruption)
    symptom = plans.Symptom("spec.config does not list the trust configuration", (f"+ spec.config: {name}",))
    return Plan(change, symptom=symptom)


def _unlist_from(pool: KubeObject, name: str) -> Plan:
    disruption = Disruption("unlist", f"remove `- name: {name}` from spec.config in the NodePool's manifest")
    fields = {"spec": {"config": [entry for entry in _entries(pool) if dig(entry, "name") != name] or None}}
    message = f"spec.config no longer lists {name}, so the nodes roll"
    change = Patch("TrustUnlisted", message, fields, Permit.ADOPTION, disruption=disruption)
    symptom = plans.Symptom("spec.config still lists the trust configuration", (f"- spec.config: {name}",))
    return Plan(change, symptom=symptom)


def _wanting_cluster(view: View, ref: Ref) -> KubeObject | None:
    cluster = view.get(ref, CONTEXT)
    if cluster:
        view.get(cluster, DECLARATION)
    return cluster if cluster and opted_in(cluster, HOSTED_TRUST) and any(_ca_names(cluster)) else None


def _ca_names(cluster: KubeObject) -> list[str]:
    return [str(cluster.at(*path, "name") or "") for path in _CA_FIELDS]


def _entries(pool: KubeObject) -> list[Json]:
    return dig_list(pool.body, "spec", "config")


def _lists(pool: KubeObject, name: str) -> bool:
    return any(dig(entry, "name") == name for entry in _entries(pool))


def _config_of(cluster: Ref) -> Ref | None:
    return or_none(lambda: Ref(CONFIG_MAP, cluster.namespace, cluster.name + SUFFIX))


def _cluster_of(config: Ref) -> Ref | None:
    name = config.name.removesuffix(SUFFIX) if config.kind == CONFIG_MAP else config.name
    return or_none(lambda: Ref(HOSTED_CLUSTER, config.namespace, name)) if name != config.name else None


def _cluster_of_pool(pool: KubeObject) -> Ref | None:
    return or_none(lambda: Ref(HOSTED_CLUSTER, pool.ref.namespace, str(pool.at("spec", "clusterName") or "")))


def _by_status(pool: KubeObject, config: KubeObject, now: datetime) -> Plan:
    """What a NodePool's own status says about its nodes."""
    for name in ("ValidMachineConfig", "ValidGeneratedPayload"):
        if pool.condition(name).get("status") == "False":
            return Plan(None, Reason.POOL_HALTED, f"its condition {name} is False, so no node is updated")
    if not (updating := pool.condition("UpdatingConfig")):
        return plans.without_status(pool.ref)
    if updating.get("status") != "False":
        return Plan(None, Reason.NODES_BEHIND, "its nodes are being updated")
    if (reason := updating.get("reason") or "AsExpected") != "AsExpected":
        return Plan(None, Reason.POOL_HALTED, f"the update of its nodes has stopped ({str(reason)[:70]})")
    generation = pool.at("metadata", "generation") or 0
    unseen = updating.get("observedGeneration", generation) < generation
    # An edit of the ConfigMap leaves the generation alone, so only the times tell that no update has followed it.
    was_edited = config.our_last_write > config.seniority[0] and pool.at("status", "replicas") != 0
    edited = config.our_last_write if was_edited else ""
    if not unseen and edited <= str(updating.get("lastTransitionTime") or edited):
        return Plan()
    if _is_paused(pool, now):
        return Plan(None, Reason.NODES_BEHIND, "its spec.pausedUntil holds the update")
    return Plan(None, Reason.NODES_BEHIND, "its update has not begun yet")


def _is_paused(found: KubeObject, now: datetime) -> bool:
    value = str(found.at("spec", "pausedUntil") or "")
    until = or_none(lambda: parse_time(value))
    return value.lower() == "true" or bool(until and until > now)


HANDLER = HostedTrust()
