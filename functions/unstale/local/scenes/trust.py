"""Incidents 1 and 5: a hosted cluster's workers keep an old CA, and a ConfigMap waits for an injector."""

import yaml

from unstale.formats.ignition import config_files
from unstale.formats.pem import parse_certificates, public_roots
from unstale.handlers.hosted_trust import HOSTED_TRUST
from unstale.handlers.trust.keys import INJECT_TRUSTED_CA
from unstale.local.admin import Admin
from unstale.local.certificates import make_ca
from unstale.local.scenes.openshift import CA_KEY, hosted_cluster, node_pool
from unstale.local.stage import Incident, Stage
from unstale.model.kinds import CONFIG_MAP, HOSTED_CLUSTER, NODE_POOL, PROXY
from unstale.model.refs import Ref

NAMESPACE = "clusters"
CLUSTER = Ref(HOSTED_CLUSTER, NAMESPACE, "guest")
POOLS = {Ref(NODE_POOL, NAMESPACE, f"guest-{upgrade.lower()}"): upgrade for upgrade in ("InPlace", "Replace")}
OURS = Ref(CONFIG_MAP, NAMESPACE, "guest-unstale-trust")
ANCHOR = "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt"


def _prepare_hosted_trust(stage: Stage) -> None:
    stage.given(f"{CLUSTER} is labelled {HOSTED_TRUST} and has two NodePools")
    stage.admin.ensure_namespace(NAMESPACE)
    for pool, upgrade in POOLS.items():
        stage.admin.apply(node_pool(NAMESPACE, pool.name, CLUSTER.name, upgrade))
    for name in ("ca1", "ca2", "ca3"):
        _put_new_ca(stage, name)
        _use(stage, name)


HOSTED_CLUSTER_CA = Incident(1, "a hosted cluster's workers keep an old CA", _prepare_hosted_trust)


@HOSTED_CLUSTER_CA.scene("1a", "The bundle in use is edited in place")
def edited_in_place(stage: Stage) -> None:
    before = {pool: _node_files(stage, pool) for pool in POOLS}
    stage.edit("put a new certificate into ca3")
    _put_new_ca(stage, "ca3")
    stage.expect(
        "both NodePools get a new config, with that certificate", lambda: _workers_trust(stage, "ca3")
    )
    changed = [_node_files(stage, pool).items() - before[pool].items() for pool in POOLS]
    stage.check(
        "a second file changes with it, so in-place nodes reboot and rebuild their trust store",
        all(dict(files).keys() - {ANCHOR} for files in changed),
    )


@HOSTED_CLUSTER_CA.scene("1b", "An earlier bundle is edited, then used again")
def switched_back(stage: Stage) -> None:
    with stage.unwritten("nothing is written, so no node rolls", [OURS, *POOLS]):
        stage.edit("put a new certificate into ca1, which is not in use")
        _put_new_ca(stage, "ca1")
    _use(stage, "ca1")


def _put_new_ca(stage: Stage, name: str) -> None:
    stage.put(Ref(CONFIG_MAP, NAMESPACE, name), {CA_KEY: make_ca(name).decode()})


def _use(stage: Stage, name: str) -> None:
    stage.edit(f"point additionalTrustBundle at {name}")
    stage.admin.apply(hosted_cluster(NAMESPACE, CLUSTER.name, name))
    stage.expect(f"both NodePools get what {name} holds now", lambda: _workers_trust(stage, name))


def _workers_trust(stage: Stage, name: str) -> bool:
    wanted = parse_certificates(stage.data(Ref(CONFIG_MAP, NAMESPACE, name))[CA_KEY])
    anchors = (_node_files(stage, pool).get(ANCHOR) for pool in POOLS)
    return all(anchor and parse_certificates(anchor) == wanted for anchor in anchors)


def _node_files(stage: Stage, pool: Ref) -> dict[str, bytes]:
    """What the pool's listed configs write. HyperShift rolls the pool whenever their text changes."""
    files: dict[str, bytes] = {}
    for entry in stage.read(pool).at("spec", "config") or ():
        manifest = stage.read(Ref(CONFIG_MAP, NAMESPACE, entry["name"])).data["config"]
        files |= config_files(yaml.safe_load(manifest)["spec"]["config"])
    return files


TARGET = Ref(CONFIG_MAP, "openshift-marketplace", "marketplace-trusted-ca")
LATER = Ref(CONFIG_MAP, TARGET.namespace, "later-trusted-ca")
LABELS = {INJECT_TRUSTED_CA: "true"}
MANAGED = Ref(CONFIG_MAP, "openshift-config-managed", "trusted-ca-bundle")


def _prepare_trust(stage: Stage) -> None:
    stage.given(f"{TARGET} is empty and labelled {INJECT_TRUSTED_CA}")
    stage.put(TARGET, labels=LABELS)


MISSING_INJECTOR = Incident(
    5, "an upgrade waits for a bundle that never comes", _prepare_trust, starts_before_installation=True
)


@MISSING_INJECTOR.scene("5a", "The ConfigMap is older than everything else")
def nothing_exists_yet(stage: Stage) -> None:
    sources = stage.admin.get(MANAGED) or stage.admin.list(PROXY)
    stage.check("there is no Proxy, managed bundle, injector or Unstale", not sources and not stage.installed)
    stage.install()
    stage.expect(
        f"{CA_KEY} holds the public roots, so the pod can start", lambda: _has_public_roots(stage, TARGET)
    )
    stage.edit("create another ConfigMap with that label")
    stage.put(LATER, labels=LABELS)
    stage.expect("it is filled too", lambda: _has_public_roots(stage, LATER))


@MISSING_INJECTOR.scene("5b", "The real injector arrives")
def injector_arrives(stage: Stage) -> None:
    stage.install()
    with stage.watch.frozen():
        bundle = _publish(stage, "the network operator arrives, publishes its bundle and injects it first")
        _inject(stage)
    with stage.unwritten("there is no fight: neither writes again in three more rounds", [TARGET]):
        for _ in range(3):
            stage.reconcile(TARGET)
            _inject(stage)
    stage.check("the operator's bundle stays", stage.data(TARGET) == {CA_KEY: bundle})
    renewed = _publish(stage, "the operator publishes a new bundle, and is slow to inject it")
    stage.expect("Unstale copies it byte for byte", lambda: stage.data(TARGET) == {CA_KEY: renewed})


def _has_public_roots(stage: Stage, ref: Ref) -> bool:
    bundle = stage.data(ref).get(CA_KEY)
    return bundle is not None and set(parse_certificates(bundle)) == set(public_roots())


def _publish(stage: Stage, announcement: str) -> bytes:
    # With a comment and a blank line, which a bundle that was parsed and written again would lose.
    bundle = b"# Corporate root\n" + make_ca("Corporate root") + b"\n" + make_ca("System root")
    stage.put(MANAGED, {CA_KEY: bundle.decode()}, by=stage.stand_in(announcement, "network-operator"))
    return bundle


def _inject(stage: Stage) -> None:
    """Stand-in for the injector, which overwrites whatever differs from its source."""
    bundle = stage.data(MANAGED)[CA_KEY]
    if stage.data(TARGET).get(CA_KEY) != bundle:
        injector = Admin(stage.plane.cluster, "cluster-network-operator/configmap_ca")
        stage.put(TARGET, {CA_KEY: bundle.decode()}, by=injector)
