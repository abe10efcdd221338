"""ClusterTrustBundles. This API server has them in an older version than the one that we prefer."""

import secrets

import pytest

from tests.support import marks
from tests.support.certificates import certificate_for
from tests.support.install import install_rbac
from tests.support.workloads import consumer
from tests.support.world import World
from unstale.formats.pem import parse_certificates
from unstale.local.admin import Admin
from unstale.local.certificates import make_ca
from unstale.local.control_plane import ControlPlane, connect
from unstale.local.samples import config_map, secret
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE
from unstale.model.outcomes import State
from unstale.model.refs import Ref

CA = {name: make_ca(name).decode() for name in ("old", "new", "placeholder")}


@pytest.fixture(scope="module")
def gated():
    flags = [
        "--feature-gates=ClusterTrustBundle=true,ClusterTrustBundleProjection=true",
        "--runtime-config=certificates.k8s.io/v1beta1/clustertrustbundles=true",
    ]
    with ControlPlane(controllers=False, api_server_flags=flags) as plane:
        yield plane


@pytest.fixture
def world(gated):
    admin = Admin(gated.cluster)
    return World(admin, admin.ensure_namespace(f"home-{secrets.token_hex(3)}"))


@pytest.fixture
def labels(world):
    """Those of a source and of a target, for a bundle that is this test's own."""
    return {marks.BUNDLE_SOURCE_PREFIX + world.home: "true"}, {marks.INJECT_BUNDLE: world.home}


def create(world, name, pem, labels, **spec):
    metadata = {"name": name, "labels": labels}
    head = {"apiVersion": "certificates.k8s.io/v1beta1", "kind": "ClusterTrustBundle", "metadata": metadata}
    world.admin.create({**head, "spec": {"trustBundle": pem, **spec}})
    return Ref(CLUSTER_TRUST_BUNDLE, "", name)


def names(world, ref):
    (raw,) = world.admin.get(ref).data.values()
    return sorted(each.subject.removeprefix("CN=") for each in parse_certificates(raw))


def test_a_signers_bundle_is_a_source_until_it_goes(world, labels):
    world.admin.create(config_map(world.home, "root", {"ca": CA["old"]}, labels=labels[0]))
    target = world.add(config_map(world.home, "trust", labels=labels[1]))
    source = create(world, "example.test:corp:live", CA["new"], labels[0], signerName="example.test/corp")
    world.event(source)
    assert names(world, target) == ["new", "old"]
    world.admin.cluster.delete(world.admin.get(source))
    world.event(source)
    assert names(world, target) == ["old"]


def test_a_target_follows_a_secret_and_gets_only_what_the_api_server_takes(world, labels):
    leaf = certificate_for("leaf").decode()
    target = create(
        world, "example.test:corp:all", CA["placeholder"], labels[1], signerName="example.test/corp"
    )
    source = world.add(secret(world.home, "root", {"ca.crt": CA["old"] + leaf}, labels=labels[0]))
    assert names(world, target) == ["old"]
    assert "CN=leaf" in world.warnings(source)["NotACA"]
    assert [each["reason"] for each in world.admin.events(target)] == ["BundleUpdated"]
    world.admin.patch(source, {"stringData": {"ca.crt": CA["new"]}})
    assert world.check()[target].state == State.STALE
    world.sweep()
    assert names(world, target) == ["new"]
    assert world.event(target)[target].state == State.FRESH
    assert not world.writes


@pytest.mark.parametrize("components", [(), ("cluster-trust-bundles",)])
def test_reading_takes_no_new_right_and_writing_takes_the_component(gated, world, labels, components):
    limited = World(Admin(connect(install_rbac(gated, world.home, components).functions)), world.home)
    source = create(world, f"{world.home}-source", CA["new"], labels[0])
    target = create(world, f"{world.home}-target", CA["placeholder"], labels[1])
    plain = world.admin.create(config_map(world.home, "trust", labels=labels[1]))
    outcomes = limited.event(source)
    assert names(world, plain) == ["new"]
    assert outcomes[target].reason == ("BundleUpdated" if components else "WriteDenied")


@pytest.mark.parametrize("by", ["name", "signer"])
def test_a_workload_restarts_for_a_bundle_that_its_volume_projects(world, by):
    signer, live = f"example.com/{world.home}", {"stage": "live"}
    prefix = signer.replace("/", ":")
    bundle = create(world, f"{prefix}:a", CA["old"], live, signerName=signer)
    chosen = (
        {"name": bundle.name}
        if by == "name"
        else {"signerName": signer, "labelSelector": {"matchLabels": live}}
    )
    volume = {"name": "ca", "projected": {"sources": [{"clusterTrustBundle": {"path": "ca.pem", **chosen}}]}}
    app = world.add(consumer(world.home, volumes=[volume]))
    world.event(create(world, f"{prefix}:b", CA["new"], {"stage": "next"}, signerName=signer))
    assert world.restarts(app) == 0
    served = Ref(world.admin.kind("certificates.k8s.io/v1beta1", "ClusterTrustBundle"), "", bundle.name)
    world.admin.patch(served, {"spec": {"trustBundle": CA["old"] + CA["new"]}})
    world.event(bundle)
    assert world.restarts(app) == 1
    world.admin.delete(served)
    assert world.event(bundle)[app].reason == "InputMissing"
    assert world.restarts(app) == 1
