"""`trust`, for OpenShift's label."""

import pytest

from tests.support import marks
from unstale.formats.pem import parse_certificates, public_roots
from unstale.local.admin import Admin
from unstale.local.certificates import make_ca
from unstale.local.samples import build, config_map
from unstale.model.kinds import PROXY
from unstale.model.outcomes import State

KEY = "ca-bundle.crt"
ONE, TWO = make_ca("one").decode(), make_ca("two").decode()
PRIVATE = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----\n"


def held(world, ref):
    return set(parse_certificates(world.admin.get(ref).data[KEY]))


def with_roots(*pems):
    return {*public_roots(), *(each for pem in pems for each in parse_certificates(pem.encode()))}


@pytest.fixture
def target(world, team):
    return lambda data=None: world.add(
        config_map(team, "trusted", data, labels={marks.INJECT_TRUSTED_CA: "true"})
    )


@pytest.fixture
def managed(world):
    namespace = world.admin.ensure_namespace("openshift-config-managed")
    return lambda pem: world.add(config_map(namespace, "trusted-ca-bundle", {KEY: pem}))


@pytest.fixture
def user_ca(world):
    ref = world.admin.create(
        config_map(world.admin.ensure_namespace("openshift-config"), "user-ca", {KEY: ONE})
    )
    world.admin.create(build(PROXY, "", "cluster", spec={"trustedCA": {"name": "user-ca"}}))
    return ref


def test_the_managed_bundle_is_copied_byte_for_byte_and_other_keys_stay(world, target, managed):
    untidy = f"# comment\r\n{TWO}{ONE}{TWO}".rstrip()
    managed(untidy)
    assert world.data(target({"mine": "x"})) == {KEY: untidy, "mine": "x"}


def test_the_fallback_follows_the_proxys_ca_and_is_repaired(world, target, user_ca):
    ref = target()
    assert held(world, ref) == with_roots(ONE)
    world.put(user_ca, **{KEY: TWO})
    assert held(world, ref) == with_roots(TWO)
    world.put(ref, **{KEY: ONE})
    assert held(world, ref) == with_roots(TWO)


@pytest.mark.parametrize(
    "saved", ["\ufeff" + ONE.replace("\n", "\r\n"), ONE.rstrip(), f"subject=one\n  {ONE}\n\n{ONE}"]
)
def test_pem_as_people_save_it_writes_nothing_new(world, target, user_ca, saved):
    target()
    world.put(user_ca, **{KEY: saved})
    assert not world.writes


def test_a_good_bundle_stays_while_the_managed_one_is_away(world, target, managed):
    ref = target()
    assert world.remove(managed(ONE))[ref].state == State.WAITING
    assert world.data(ref) == {KEY: ONE}


def test_the_injectors_bundle_stays_even_if_we_never_saw_its_source(world, target):
    ref = target()
    Admin(world.admin.cluster, "cluster-network-operator/configmap_ca").patch(ref, {"data": {KEY: ONE}})
    world.sweep()
    assert world.data(ref) == {KEY: ONE}


@pytest.mark.parametrize(
    ("bad", "cause"), [(TWO + PRIVATE, "private key"), (TWO[:200] + TWO[260:], "certificate 1")]
)
def test_bad_input_is_refused_by_name_and_the_last_good_bundle_stays(world, target, user_ca, bad, cause):
    ref = target()
    assert world.put(user_ca, **{KEY: bad})[ref].state == State.REFUSED
    assert held(world, ref) == with_roots(ONE)
    for about in (ref, user_ca):
        message = world.warnings(about)["BadCertificate"]
        assert all(part in message for part in ("openshift-config/user-ca", KEY, cause))
        assert "c2VjcmV0" not in message


def test_an_empty_target_is_filled_even_when_every_input_is_bad(world, target, managed):
    managed(PRIVATE)
    ref = target({KEY: " \n"})
    assert held(world, ref) == with_roots()
    assert "private key" in world.warnings(ref)["PublicRootsOnly"]


def test_on_opting_out_the_key_stays(world, target, managed):
    source, ref = managed(ONE), target()
    world.label(ref, {marks.INJECT_TRUSTED_CA: None})
    world.put(source, **{KEY: TWO})
    assert world.data(ref) == {KEY: ONE}


def test_a_managed_bundle_with_a_revocation_list_is_copied_as_the_network_operator_would(
    world, target, managed
):
    bundle = f"{ONE}-----BEGIN X509 CRL-----\nMIIBAAAA\n-----END X509 CRL-----\n"
    managed(bundle)
    assert world.data(target()) == {KEY: bundle}


def test_with_only_namespaces_nothing_outside_them_is_read(world, target, managed, team):
    managed(ONE)
    world.policy(only_namespaces=team)
    assert held(world, target()) == with_roots()
    assert all(f"/{team}" in each.path or f"/{world.home}" in each.path for each in world.requests)
