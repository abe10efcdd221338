import pytest

from tests.support import marks
from unstale.formats.ignition import config_files
from unstale.local.crds import crd
from unstale.local.samples import build, config_map, secret
from unstale.model.kinds import MACHINE_CONFIG, MACHINE_CONFIG_POOL, NETWORK, OWN_PROXY, PROXY
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

ROLE = "machineconfiguration.openshift.io/role"
URL = "http://proxy.example.test:3128"
INJECT = {marks.INJECT_PROXY: "true"}
CONFIG = Ref(MACHINE_CONFIG, "", "99-worker-unstale-proxy")


def pool(name="worker", roles=("worker",)):
    selector = {"matchExpressions": [{"key": ROLE, "operator": "In", "values": list(roles)}]}
    return build(
        MACHINE_CONFIG_POOL,
        "",
        name,
        labels={marks.NODE_PROXY: "true"},
        spec={"machineConfigSelector": selector},
    )


def node_environment(world):
    return config_files(world.admin.get(CONFIG).at("spec", "config"))["/etc/unstale/proxy.env"].decode()


@pytest.fixture
def proxy(world):
    return world.admin.create(
        build(PROXY, "", "cluster", spec={"httpProxy": URL, "noProxy": "a.test, b.test"})
    )


def test_the_six_keys_are_owned_by_key_and_no_proxy_has_the_clusters_own_addresses(world, proxy, team):
    ref = world.add(config_map(team, "env", {"OWN": "x"}, labels=INJECT))
    world.add(build(NETWORK, "", "cluster", spec={}, status={"serviceNetwork": ["172.30.0.0/16"]}))
    data = world.data(ref)
    assert (data["OWN"], data["HTTP_PROXY"], data["https_proxy"], len(data)) == ("x", URL, "", 7)
    entries = set(data["no_proxy"].split(","))
    assert entries >= {"a.test", "b.test", ".svc", "localhost", "172.30.0.0/16"}
    assert any(entry.startswith("10.") for entry in entries)


def test_a_cluster_that_is_not_openshift_uses_our_own_proxy_kind(world, team, monkeypatch):
    world.admin.install_crds([crd(OWN_PROXY)])
    ref = world.add(config_map(team, "env", labels=INJECT))
    own = world.add(build(OWN_PROXY, "", "cluster", spec={"httpsProxy": URL}))
    assert world.data(ref)["HTTPS_PROXY"] == URL
    world.add(pool())

    def exceptions():
        return [world.data(ref)["NO_PROXY"], world.data(ref)["no_proxy"], node_environment(world)]

    assert all(",::1," in each for each in exceptions())

    # What an earlier release wrote lacks `::1`. It restarts and reboots nothing until the Proxy changes.
    with monkeypatch.context() as earlier:
        earlier.setattr("unstale.formats.proxy.with_ipv6_loopback", lambda values: values)
        world.edit(own, {"spec": {"noProxy": "a.test"}})
    world.sweep()
    assert not world.writes
    assert not any("::1" in each for each in exceptions())
    world.edit(own, {"spec": {"noProxy": "b.test"}})
    assert all(",::1," in each for each in exceptions())

    world.add(build(PROXY, "", "cluster", spec={"httpProxy": URL}))
    assert not any("::1" in each for each in exceptions())
    assert "NoEffect" in world.warnings(own)


def test_from_status_nothing_moves_until_the_status_follows_the_spec(world, proxy, team):
    world.policy(proxy_from="status")
    ref = world.admin.create(config_map(team, "env", labels=INJECT))
    assert world.event(ref)[ref].state == State.WAITING
    computed = ".cluster.local,.svc,127.0.0.1,a.test,b.test,localhost,only-in-status"
    world.admin.set_status(proxy, {"httpProxy": URL, "noProxy": computed})
    world.event(proxy)
    world.edit(proxy, {"spec": {"httpProxy": "http://next.example.test"}})
    assert (world.data(ref)["HTTP_PROXY"], world.data(ref)["NO_PROXY"]) == (URL, computed)


@pytest.mark.parametrize(
    "bad", [None, {"httpProxy": f"{URL}\nEVIL=1"}, {"httpProxy": "ftp://x"}, {"noProxy": "*.x"}]
)
def test_an_absent_or_invalid_proxy_keeps_the_last_output(world, proxy, bad):
    ref = world.add(pool())
    outcomes = world.edit(proxy, {"spec": bad}) if bad else world.remove(proxy)
    assert outcomes[CONFIG].state == State.REFUSED
    assert not world.writes
    assert world.warnings(ref)


def test_a_removed_value_is_assigned_empty(world, proxy):
    world.add(pool())
    world.edit(proxy, {"spec": {"httpProxy": None, "noProxy": None}})
    assert {"HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY="} <= set(node_environment(world).splitlines())


def test_credentials_go_only_into_a_secret_in_a_namespace_that_accepts_them(world, proxy, team):
    url = "http://user:p%41 $s'\"@proxy.example.test:3128"
    plain, hidden = (
        world.add(config_map(team, "env", labels=INJECT)),
        world.add(secret(team, "env", labels=INJECT)),
    )
    world.edit(proxy, {"spec": {"httpProxy": url}})
    assert world.data(plain)["HTTP_PROXY"] == world.data(hidden)["HTTP_PROXY"] == URL
    assert marks.ACCEPT_PROXY_CREDENTIALS in world.warnings(hidden)["ProxyCredentials"]
    world.annotate(namespace_ref(team), {marks.ACCEPT_PROXY_CREDENTIALS: "True"})
    assert (world.data(plain)["HTTP_PROXY"], world.data(hidden)["HTTP_PROXY"]) == (URL, url)


@pytest.mark.parametrize(
    ("name", "roles", "role"),
    [("infra", ["worker", "infra"], "infra"), ("gpu", ["worker", "big"], "big"), ("gpu", ["worker"], None)],
)
def test_a_machine_config_has_the_pools_own_role_and_never_one_that_it_inherits(
    world, proxy, name, roles, role
):
    world.add(pool(name, roles))
    assert [each.labels[ROLE] for each in world.admin.list(MACHINE_CONFIG)] == ([role] if role else [])


@pytest.mark.parametrize(("label", "stays"), [(None, False), ("false", False), ("maybe", True)])
def test_only_a_clear_opt_out_deletes_the_machine_config(world, proxy, label, stays):
    world.label(world.add(pool()), {marks.NODE_PROXY: label})
    assert bool(world.admin.get(CONFIG)) == stays


def test_a_sweep_finds_the_machine_config_of_a_deleted_pool(world, proxy):
    world.admin.delete(world.add(pool()))
    world.sweep()
    assert world.admin.get(CONFIG) is None


@pytest.mark.parametrize("undo", ["edit", "delete"])
def test_a_reboot_is_repeated_at_most_once_for_the_same_inputs(world, proxy, undo):
    ref = world.add(pool())
    damage = {"spec": {"kernelArguments": ["x"]}}
    states = [
        (world.remove(CONFIG) if undo == "delete" else world.edit(CONFIG, damage))[CONFIG].state for _ in "12"
    ]
    assert states == [State.CHANGED, State.REFUSED]
    assert world.sweep()[CONFIG].reason == "Fight"
    assert "Fight" in world.warnings(ref)
    assert world.edit(proxy, {"spec": {"noProxy": "c.test"}})[CONFIG].state == State.CHANGED
    assert "c.test" in node_environment(world)


def test_every_rotation_of_the_password_is_delivered(world, proxy):
    world.add(pool())
    for password in ("one", "two", "one", "three"):
        world.edit(proxy, {"spec": {"httpProxy": f"http://u:{password}@proxy.example.test"}})
        assert f":{password}@" in node_environment(world)


def test_empty_fields_that_a_typed_client_adds_reboot_nothing(world, proxy):
    world.add(pool())
    world.edit(CONFIG, {"spec": {"fips": False, "kernelType": "", "osImageURL": ""}})
    assert not world.writes


def test_a_namesake_is_neither_overwritten_nor_deleted(world, proxy):
    world.admin.create(build(MACHINE_CONFIG, "", CONFIG.name, spec={"fips": True}))
    world.remove(world.add(pool()))
    assert world.admin.get(CONFIG).at("spec") == {"fips": True}


def test_with_only_namespaces_the_proxy_is_not_read_and_that_is_reported(world, proxy, team):
    world.policy(only_namespaces=team)
    ref = world.admin.create(config_map(team, "env", labels=INJECT))
    assert world.event(ref)[ref].reason == "OutOfScope"
    assert not [each for each in world.requests if "proxies" in each.path]
