"""`hosted-trust`: a hosted cluster's workers follow the content of its CA ConfigMaps, not only their names."""

from collections.abc import Iterator

from unstale.contract.inputs import BUNDLE_KEY, certificates_in, opted_in, or_none, refusing
from unstale.contract.ownership import mark_metadata, name_taken, own_mark
from unstale.contract.plans import Delete, Disruption, Plan, Put, Refusal, Waiting, data_fields
from unstale.contract.view import Subject, View
from unstale.formats.ignition import File, ignition_config, machine_config, render_manifest
from unstale.formats.pem import render_bundle
from unstale.formats.values import parse_time
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.kinds import CONFIG_MAP, HOSTED_CLUSTER, NODE_POOL
from unstale.model.objects import DATA_FIELDS, Json, KubeObject
from unstale.model.refs import Ref

NAME = "hosted-trust"
SUFFIX = "-unstale-trust"
CONFIG_KEY = "config"
ANCHOR_PATH = "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt"
STAMP_PATH = "/etc/unstale/trust.sha256"
MAX_POOL_ENTRIES = 10
_CA_FIELDS = (("spec", "additionalTrustBundle"), ("spec", "configuration", "proxy", "trustedCA"))


class HostedTrust:
    name = NAME

    def affected(self, view: View, changed: Ref) -> Iterator[Subject]:
        if changed.kind == NODE_POOL:
            yield changed
            # Its going, or its unlisting, may be what a ConfigMap was waiting for.
            yield from view.scan([CONFIG_MAP], changed.namespace, f"{marks.MANAGED}={NAME}")
        elif changed.kind == HOSTED_CLUSTER:
            yield from _subjects_of(view, changed)
        elif changed.kind == CONFIG_MAP:
            if cluster := _cluster_of(changed):
                yield from _subjects_of(view, cluster)
            for found in view.scan([HOSTED_CLUSTER], changed.namespace, marks.HOSTED_TRUST):
                if changed.name in _ca_names(found):
                    yield from _subjects_of(view, found.ref)

    def subjects(self, view: View, namespace: str) -> Iterator[Subject]:
        if not view.serves(HOSTED_CLUSTER):
            return
        clusters = {found.ref for found in view.scan([HOSTED_CLUSTER], namespace, marks.HOSTED_TRUST)}
        yield from view.scan([CONFIG_MAP], namespace, f"{marks.MANAGED}={NAME}")
        yield from (_config_of(cluster) or cluster for cluster in sorted(clusters))
        for pool in view.scan([NODE_POOL], namespace):
            cluster = _cluster_of_pool(pool)
            if cluster in clusters or (cluster and _lists(pool, cluster.name + SUFFIX)):
                yield pool

    def may_write(self, view: View, ref: Ref, found: KubeObject | None) -> bool:
        return ref.kind == CONFIG_MAP and _cluster_of(ref) is not None

    def derive(self, view: View, subject: Ref) -> Plan | None:
        if subject.kind == NODE_POOL:
            return _derive_pool(view, subject)
        if subject.kind == CONFIG_MAP:
            return _derive_config(view, subject)
        if opted_in(view.metadata(subject), marks.HOSTED_TRUST):
            raise Refusal(subject, "BadValue", f"its name is too long to take the suffix {SUFFIX}")
        return None


def _subjects_of(view: View, cluster: Ref) -> Iterator[Subject]:
    yield _config_of(cluster) or cluster
    yield from (
        pool for pool in view.scan([NODE_POOL], cluster.namespace) if _cluster_of_pool(pool) == cluster
    )


def _derive_config(view: View, ref: Ref) -> Plan | None:
    existing, cluster_ref = view.get(ref), _cluster_of(ref)
    cluster = _wanting_cluster(view, cluster_ref) if cluster_ref else None
    if cluster is None:
        return _retire(view, ref) if own_mark(existing, NAME) else None
    if existing and not own_mark(existing, NAME):
        raise name_taken(ref)
    # A pool that lists a missing ConfigMap halts, which is worse than not waiting.
    if existing or not _listing(view, ref):
        _wait_while_paused(view, cluster)
    manifest = _manifest(view, cluster)
    fields = {
        "metadata": mark_metadata(NAME, ref, cluster.ref),
        **data_fields(CONFIG_MAP, {CONFIG_KEY: manifest}),
    }
    message = "the node configuration follows the present CAs, so the NodePools that list it roll"
    remedy = "have whatever changes or deletes this ConfigMap leave it alone"
    # Only this key is in the rollout hash, and making a deleted ConfigMap again leaves that as it was.
    rolls = existing is not None and existing.data.get(CONFIG_KEY) != manifest
    disruption = Disruption(digest(manifest), remedy) if rolls else None
    return Plan(Put("TrustUpdated", message, fields, DATA_FIELDS, create={}, disruption=disruption))


def _retire(view: View, ref: Ref) -> Plan:
    # A listed ConfigMap that is missing halts the NodePool, scaling included.
    if pools := _listing(view, ref):
        raise Waiting("StillListed", f"it is deleted once {pools[0]} no longer lists it")
    return Plan(Delete("TrustRemoved", "the hosted cluster no longer asks for this node configuration"))


def _listing(view: View, config: Ref) -> list[Ref]:
    return [pool.ref for pool in view.list(NODE_POOL, config.namespace) if _lists(pool, config.name)]


def _manifest(view: View, cluster: KubeObject) -> bytes:
    with refusing(cluster.ref, "CA reference"):
        refs = [Ref(CONFIG_MAP, cluster.ref.namespace, name) for name in _ca_names(cluster) if name]
    sources = view.sources(refs)
    view.wait_for_upstream(refs)
    # Upstream puts both bundles in this one file, so leaving out the proxy's would hide it.
    anchor = b"".join(render_bundle(certificates_in(ref, sources[ref])) for ref in refs)
    # A new anchor alone does not reboot an in-place pool, and only a boot rebuilds the trust store. The raw bytes
    # count because upstream cannot serve a node after any edit of them until the rollout hash changes.
    stamp = digest(*(source.data[BUNDLE_KEY] for source in sources.values() if source), length=64)
    files = [File(ANCHOR_PATH, anchor, 0o600), File(STAMP_PATH, f"{stamp}\n".encode(), 0o644)]
    with refusing(cluster.ref, "node configuration"):
        return render_manifest(
            machine_config("99-unstale-trust", "worker", ignition_config("3.2.0", files))
        ).encode()


def _wait_while_paused(view: View, cluster: KubeObject) -> None:
    """A paused HostedCluster does not pass new CAs to its control plane, which then could not serve the nodes."""
    value = str(cluster.at("spec", "pausedUntil") or "")
    until = or_none(lambda: parse_time(value))
    if value.lower() == "true" or (until and until > view.now):
        raise Waiting("ClusterPaused", f"{cluster.ref} has spec.pausedUntil {value}")


def _derive_pool(view: View, ref: Ref) -> Plan | None:
    pool = view.get(ref)
    cluster_ref = _cluster_of_pool(pool) if pool else None
    config_ref = _config_of(cluster_ref) if cluster_ref else None
    if not pool or not cluster_ref or not config_ref or pool.terminating:
        return None
    wanted, listed = _wanting_cluster(view, cluster_ref) is not None, _lists(pool, config_ref.name)
    if not wanted and not listed:
        return None
    config = view.source(config_ref)
    if config and not own_mark(config, NAME):
        if wanted:
            raise name_taken(config_ref)
        return None
    if not wanted:
        entries = [entry for entry in _entries(pool) if entry.get("name") != config_ref.name]
        remedy = f"remove `- name: {config_ref.name}` from spec.config in the NodePool's manifest"
        message = f"spec.config no longer lists {config_ref.name}, so the nodes roll"
        return Plan(
            Put("TrustUnlisted", message, _config_field(entries), disruption=Disruption("unlist", remedy))
        )
    view.wait_for_upstream([config_ref])
    if config is None or config.terminating:
        if listed:
            raise Refusal(
                config_ref, "SourceMissing", "it is listed but cannot be made again, which halts the pool"
            )
        raise Waiting("ConfigMissing", f"{config_ref} is listed once it exists")
    return Plan() if listed else _list_in(pool, config)


def _list_in(pool: KubeObject, config: KubeObject) -> Plan:
    name = config.ref.name
    if len(_entries(pool)) >= MAX_POOL_ENTRIES:
        cause = f"spec.config is full ({MAX_POOL_ENTRIES} entries); merge two of them to make room for {name}"
        raise Refusal(pool.ref, "ConfigListFull", cause)
    remedy = f"add `- name: {name}` to spec.config in the NodePool's manifest"
    disruption = Disruption(digest(config.data.get(CONFIG_KEY, b"")), remedy)
    fields = _config_field([*_entries(pool), {"name": name}])
    return Plan(
        Put("TrustListed", f"spec.config lists {name}, so the nodes roll", fields, disruption=disruption)
    )


def _wanting_cluster(view: View, ref: Ref) -> KubeObject | None:
    cluster = view.get(ref)
    if cluster:
        view.declared_by(cluster)
    return cluster if cluster and opted_in(cluster, marks.HOSTED_TRUST) and any(_ca_names(cluster)) else None


def _ca_names(cluster: KubeObject) -> list[str]:
    return [str(cluster.at(*path, "name") or "") for path in _CA_FIELDS]


def _config_field(entries: list[Json]) -> Json:
    return {"spec": {"config": entries or None}}


def _entries(pool: KubeObject) -> list[Json]:
    return list(pool.at("spec", "config") or ())


def _lists(pool: KubeObject, name: str) -> bool:
    return any(entry.get("name") == name for entry in _entries(pool))


def _config_of(cluster: Ref) -> Ref | None:
    return or_none(lambda: Ref(CONFIG_MAP, cluster.namespace, cluster.name + SUFFIX))


def _cluster_of(config: Ref) -> Ref | None:
    name = config.name.removesuffix(SUFFIX)
    return or_none(lambda: Ref(HOSTED_CLUSTER, config.namespace, name)) if name != config.name else None


def _cluster_of_pool(pool: KubeObject) -> Ref | None:
    return or_none(lambda: Ref(HOSTED_CLUSTER, pool.ref.namespace, str(pool.at("spec", "clusterName") or "")))
