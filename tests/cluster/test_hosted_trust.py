import pytest
import yaml

from tests.support import marks
from unstale.formats.ignition import config_files
from unstale.handlers.hosted_trust import ANCHOR_PATH, STAMP_PATH
from unstale.local.certificates import make_ca
from unstale.local.samples import build, config_map
from unstale.model.kinds import CONFIG_MAP, HOSTED_CLUSTER, NODE_POOL
from unstale.model.outcomes import State
from unstale.model.refs import Ref

KEY = "ca-bundle.crt"
ENTRY = "guest-unstale-trust"
ONE, TWO, PROXY_CA = (make_ca(name).decode() for name in ("one", "two", "proxy"))


def node_pool(namespace, name="workers", cluster="guest", config=("mine",)):
    return build(
        NODE_POOL,
        namespace,
        name,
        spec={"clusterName": cluster, "config": [{"name": each} for each in config]},
    )


def listed(world, pool):
    return [entry["name"] for entry in world.admin.get(pool).at("spec", "config") or ()]


def files(world, config):
    return config_files(yaml.safe_load(world.data(config)["config"])["spec"]["config"])


@pytest.fixture
def ca(world, team):
    return world.admin.create(config_map(team, "ca", {KEY: ONE}))


@pytest.fixture
def pool(world, team):
    return world.admin.create(node_pool(team))


@pytest.fixture
def cluster(world, team, ca, pool):
    spec = {"additionalTrustBundle": {"name": "ca"}}
    return world.add(build(HOSTED_CLUSTER, team, "guest", labels={marks.HOSTED_TRUST: "true"}, spec=spec))


@pytest.fixture
def config(team):
    return Ref(CONFIG_MAP, team, ENTRY)


def test_it_is_created_before_it_is_listed_and_later_pools_get_it_too(world, cluster, pool, team):
    assert [each.method for each in world.writes] == ["POST", "PATCH"]
    later, foreign = (
        world.add(node_pool(team, "later", config=())),
        world.add(node_pool(team, "foreign", "other")),
    )
    assert [listed(world, each) for each in (pool, later, foreign)] == [["mine", ENTRY], [ENTRY], ["mine"]]


def test_the_anchor_holds_both_bundles_and_the_stamp_follows_their_raw_bytes(
    world, cluster, ca, config, team
):
    world.admin.create(config_map(team, "proxy-ca", {KEY: PROXY_CA}))
    world.edit(cluster, {"spec": {"configuration": {"proxy": {"trustedCA": {"name": "proxy-ca"}}}}})
    before = files(world, config)
    world.put(ca, **{KEY: ONE.rstrip()})
    after = files(world, config)
    assert before[ANCHOR_PATH] == after[ANCHOR_PATH] == (ONE + PROXY_CA).encode()
    assert before[STAMP_PATH] != after[STAMP_PATH]


@pytest.mark.parametrize("bad", [None, {KEY: None}, {KEY: "text"}])
def test_a_missing_or_bad_source_keeps_the_last_good_one(world, cluster, ca, config, bad):
    assert (world.put(ca, **bad) if bad else world.remove(ca))[config].state == State.REFUSED
    assert not world.writes
    assert str(ca) in next(iter(world.warnings(cluster).values()))


@pytest.mark.parametrize("removed", ["label", "reference"])
def test_cleaning_up_unlists_before_it_deletes(world, cluster, pool, config, removed):
    if removed == "label":
        world.label(cluster, {marks.HOSTED_TRUST: None})
    else:
        world.edit(cluster, {"spec": {"additionalTrustBundle": None}})
    assert [each.method for each in world.writes] == ["PATCH", "DELETE"]
    assert (listed(world, pool), world.data(config)) == (["mine"], None)


def test_a_missing_cluster_rolls_no_node_and_its_config_map_goes_with_its_last_pool(
    world, cluster, pool, config
):
    assert world.remove(cluster)[pool].reason == "ClusterMissing"
    world.sweep()
    assert (listed(world, pool), bool(world.data(config))) == (["mine", ENTRY], True)
    world.remove(pool)
    assert world.data(config) is None


def test_a_paused_pool_keeps_the_config_map_that_it_lists(world, cluster, pool, config):
    world.annotate(pool, {marks.PAUSED: "true"})
    world.label(cluster, {marks.HOSTED_TRUST: None})
    assert world.data(config)
    world.annotate(pool, {marks.PAUSED: None})
    assert world.data(config) is None


def test_nodes_that_no_pool_stands_for_get_a_warning(world, cluster):
    assert world.warnings(cluster) == {}
    world.edit(cluster, {"spec": {"autoNode": {"provisionerConfig": {"name": "Karpenter"}}}})
    assert "Karpenter" in world.warnings(cluster)["InputNotFollowed"]


def test_a_full_list_gets_a_warning(world, cluster, team):
    full = world.add(node_pool(team, "full", config=[f"c{n}" for n in range(10)]))
    assert ENTRY not in listed(world, full)
    assert "ConfigListFull" in world.warnings(full)


def test_a_dropped_entry_returns_once_and_then_the_manifest_has_to_name_it(world, cluster, pool):
    applied = {"spec": {"config": [{"name": "mine"}]}}
    world.edit(pool, applied)
    assert listed(world, pool) == ["mine", ENTRY]
    world.edit(pool, applied)
    world.sweep()
    assert listed(world, pool) == ["mine"]
    assert f"add `- name: {ENTRY}` to spec.config" in world.warnings(pool)["Fight"]
    assert world.edit(pool, {"spec": {"config": [{"name": ENTRY}]}})[pool].state == State.FRESH


def test_a_deleted_config_map_is_restored_with_the_same_bytes(world, cluster, config):
    before = world.data(config)
    for _ in range(3):
        world.remove(config)
    assert world.data(config) == before


def test_a_paused_hosted_cluster_gets_its_change_afterwards(world, cluster, ca, config):
    world.edit(cluster, {"spec": {"pausedUntil": "true"}})
    assert world.put(ca, **{KEY: TWO})[config].state == State.WAITING
    world.edit(cluster, {"spec": {"pausedUntil": None}})
    assert files(world, config)[ANCHOR_PATH] == TWO.encode()


def test_a_listed_config_map_is_restored_even_while_the_hosted_cluster_is_paused(world, cluster, config):
    world.edit(cluster, {"spec": {"pausedUntil": "true"}})
    world.remove(config)
    assert world.data(config)
