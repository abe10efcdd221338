"""Incident 1: a hosted cluster's workers keep an old CA."""

import yaml

from unstale.formats.ignition import config_files
from unstale.formats.pem import parse_certificates
from unstale.handlers.hosted_trust import HOSTED_TRUST
from unstale.local.certificates import make_ca
from unstale.local.scenes.openshift import CA_KEY, hosted_cluster, node_pool
from unstale.local.stage import Incident, Stage
from unstale.model.kinds import CONFIG_MAP, HOSTED_CLUSTER, NODE_POOL
from unstale.model.refs import Ref

NAMESPACE = "clusters"
CLUSTER = Ref(HOSTED_CLUSTER, NAMESPACE, "guest")
POOLS = {Ref(NODE_POOL, NAMESPACE, f"guest-{upgrade.lower()}"): upgrade for upgrade in ("InPlace", "Replace")}
OURS = Ref(CONFIG_MAP, NAMESPACE, "guest-unstale-trust")
ANCHOR = "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt"


def prepare(stage: Stage) -> None:
    stage.given(f"{CLUSTER} is labelled {HOSTED_TRUST} and has two NodePools")
    stage.admin.ensure_namespace(NAMESPACE)
    for pool, upgrade in POOLS.items():
        stage.admin.apply(node_pool(NAMESPACE, pool.name, CLUSTER.name, upgrade))
    for name in ("ca1", "ca2", "ca3"):
        _put_new_ca(stage, name)
        _use(stage, name)


INCIDENT = Incident(1, "a hosted cluster's workers keep an old CA", prepare)


@INCIDENT.scene("1a", "The bundle in use is edited in place")
def edited_in_place(stage: Stage) -> None:
    before = {pool: _node_files(stage, pool) for pool in POOLS}
    stage.edit("put a new certificate into ca3")
    _put_new_ca(stage, "ca3")
    claim = "both NodePools get a new config, with that certificate"
    stage.expect(claim, lambda: _workers_trust(stage, "ca3"))
    changed = [_node_files(stage, pool).items() - before[pool].items() for pool in POOLS]
    claim = "a second file changes with it, so in-place nodes reboot and rebuild their trust store"
    stage.check(claim, all(dict(files).keys() - {ANCHOR} for files in changed))


@INCIDENT.scene("1b", "An earlier bundle is edited, then used again")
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
