"""Globs and exclusions in the policy's lists of namespaces."""

from tests.support import marks
from unstale.formats.pem import parse_certificates
from unstale.local.certificates import make_ca
from unstale.local.samples import build, config_map, secret
from unstale.model.kinds import MACHINE_CONFIG, MACHINE_CONFIG_POOL, PROXY, SECRET
from unstale.model.refs import Ref, namespace_ref

MIRROR = {marks.MIRROR: "true"}


def test_only_namespaces_with_a_wildcard_writes_only_where_it_matches(world, ns):
    inside, excluded, outside = ns("team"), ns("team-legacy"), ns("other")
    world.policy(only_namespaces="team-*, !team-legacy-*")
    world.admin.create(build(PROXY, "", "cluster", spec={"httpProxy": "http://proxy.example.test"}))
    selector = {"matchLabels": {"machineconfiguration.openshift.io/role": "worker"}}
    labels = {marks.NODE_PROXY: "true"}
    world.add(
        build(MACHINE_CONFIG_POOL, "", "worker", labels=labels, spec={"machineConfigSelector": selector})
    )
    world.admin.create(secret(world.home, "pull", {"k": "1"}, labels=MIRROR, annotations={marks.TO: "*"}))
    # A source outside the list is not followed into a namespace inside it.
    world.admin.patch(namespace_ref(inside), {"metadata": {"annotations": {marks.ACCEPT_FROM: "*"}}})
    world.admin.create(secret(outside, "stray", labels=MIRROR, annotations={marks.TO: inside}))
    envs = [
        world.add(config_map(name, "env", labels={marks.INJECT_PROXY: "true"}))
        for name in (inside, excluded, outside)
    ]
    world.sweep()
    assert [bool(world.data(ref)) for ref in envs] == [True, False, False]
    assert {each.ref for each in world.admin.list(SECRET, labels=marks.MIRROR_OF)} == {
        Ref(SECRET, inside, "pull")
    }
    assert not world.admin.list(MACHINE_CONFIG)
    assert {ref.namespace for ref in world.check() if ref} <= {inside, world.home}


def test_only_namespaces_without_a_wildcard_asks_for_nothing_cluster_wide(world, ns):
    kept, dropped = ns("team"), ns("old")
    world.policy(only_namespaces=f"{kept}, {dropped}, !old-*", bundle_namespaces="*")
    world.admin.create(secret(world.home, "pull", labels=MIRROR, annotations={marks.TO: "*"}))
    world.admin.create(config_map(kept, "trust", labels={marks.INJECT_BUNDLE: "corp"}))
    world.sweep()
    assert world.admin.get(Ref(SECRET, kept, "pull"))
    assert {each.path.partition("/namespaces/")[2].split("/")[0] for each in world.requests} == {
        kept,
        world.home,
    }


def test_the_lists_that_grant_rights_grant_them_only_to_what_they_match(world, ns, team):
    trusted, excluded, tenant = ns("pki"), ns("pki-test"), ns("tenant")
    world.policy(bundle_namespaces="pki-*, !pki-test-*", mirror_namespaces="pki-*, !pki-test-*")
    target = world.add(config_map(team, "trust", labels={marks.INJECT_BUNDLE: "corp"}))
    labels = MIRROR | {marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}
    for name in (trusted, excluded, tenant):
        world.add(
            secret(
                name, name, {"ca.crt": make_ca(name).decode()}, labels=labels, annotations={marks.TO: team}
            )
        )
    world.sweep()
    held = parse_certificates(world.admin.get(target).data["ca-bundle.crt"])
    assert [each.subject for each in held] == [f"CN={trusted}"]
    assert [each.ref.name for each in world.admin.list(SECRET, team)] == [trusted]
    assert not [
        each for each in world.requests if each.content and each.path.endswith(f"/{tenant}/configmaps")
    ]
