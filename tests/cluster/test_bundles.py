"""`trust`, for named bundles."""

import base64
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import marks
from tests.support.certificates import certificate_for
from tests.support.workloads import consumer
from tests.support.world import World
from unstale.formats import der
from unstale.formats.keystores import jks_store, read_store
from unstale.formats.pem import parse_certificates, public_roots, render_bundle
from unstale.formats.values import parse_time
from unstale.local.admin import Admin
from unstale.local.certificates import make_ca
from unstale.local.samples import config_map, secret
from unstale.model.kinds import CONFIG_MAP
from unstale.model.outcomes import State
from unstale.model.refs import Ref

KEY = "ca-bundle.crt"
SOURCE = {marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}
CA = {name: make_ca(name).decode() for name in ("old", "new", "other")}
PRIVATE = "-----BEGIN RSA PRIVATE KEY-----\nc2VjcmV0\n-----END RSA PRIVATE KEY-----\n"


def names(world, ref, key=KEY):
    raw = world.admin.get(ref).data[key]
    held = parse_certificates(raw) if key == KEY else read_store(raw)
    return sorted(each.subject.removeprefix("CN=") for each in held)


@pytest.fixture
def source(world):
    return lambda name, pem=None, ns=None, **annotations: world.add(
        config_map(
            ns or world.home, name, {"ca": pem or CA[name]}, labels=SOURCE, annotations=ours(annotations)
        )
    )


@pytest.fixture
def target(world, team):
    return lambda name="trust", data=None, make=config_map, **annotations: world.add(
        make(team, name, data, labels={marks.INJECT_BUNDLE: "corp"}, annotations=ours(annotations))
    )


def ours(annotations):
    return {marks.PREFIX + key.replace("_", "-"): value for key, value in annotations.items()}


def test_a_bundle_follows_sources_that_come_change_and_go(world, source, target):
    old, ref = source("old"), target()
    new = source("new", CA["new"].rstrip() + CA["old"])
    assert names(world, ref) == ["new", "old"]
    world.label(new, dict.fromkeys(SOURCE))
    assert names(world, ref) == ["old"]
    source("other")
    world.remove(old)
    assert names(world, ref) == ["other"]


def test_a_secret_gives_only_its_ca_unless_a_key_is_named(world, target):
    tls = world.add(
        secret(world.home, "tls", {"ca.crt": CA["old"], "tls.key": PRIVATE, "next": CA["new"]}, labels=SOURCE)
    )
    ref = target(make=secret)
    assert names(world, ref) == ["old"]
    world.annotate(tls, {marks.SOURCE_KEY: "next"})
    assert names(world, ref) == ["new"]


def test_only_allowed_namespaces_supply_cas(world, source, target, ns):
    source("old")
    tenant, ref = ns("tenant"), target()
    offered = source("other", ns=tenant)
    assert names(world, ref) == ["old"]
    assert "bundle-namespaces" in world.warnings(offered)["NotASupplier"]
    world.event(world.policy(bundle_namespaces=tenant))
    assert names(world, ref) == ["old", "other"]


def test_a_target_that_holds_exactly_those_certificates_keeps_its_bytes(world, source, target, team):
    source("old"), source("new")
    theirs = (CA["old"] + CA["new"]).rstrip()
    app = world.admin.create(consumer(team, reads="trust"))
    ref = target(data={KEY: theirs})
    world.sweep()
    assert world.data(ref) == {KEY: theirs}
    assert world.marker(app) is None


def test_trust_stores_are_the_same_bytes_in_any_target_and_any_process(world, source, target):
    source("old"), source("new")
    first, second = (target(name, formats="PEM, pkcs12 jks") for name in ("a", "b"))
    assert world.admin.get(first).data == world.admin.get(second).data
    assert names(world, first, "truststore.p12") == names(world, first, "truststore.jks") == ["new", "old"]
    another = World(world.admin, world.home)
    another.sweep()
    assert not another.writes


def test_public_roots_and_another_key(world, source, target):
    source("old")
    ref = target(public_roots="True", bundle_key="roots.pem")
    assert len(parse_certificates(world.admin.get(ref).data["roots.pem"])) == len(public_roots()) + 1


def test_an_expired_certificate_is_dropped_on_time_and_named(world, source, target):
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=1)
    source("old"), source("new")
    brief = source("brief", make_ca("brief", end).decode())
    ref, keeps = target(drop_expired="true"), target("keeps")
    assert parse_time(world.admin.get(ref).annotations[marks.DUE]) == end
    world.advance(hours=1, seconds=1)
    assert world.sweep()[ref].state == State.CHANGED
    assert (names(world, ref), names(world, keeps)) == (["new", "old"], ["brief", "new", "old"])
    assert "CN=brief expired" in world.warnings(brief)["CertificateExpired"]


def test_a_private_key_is_refused_by_name_and_the_last_good_bundle_stays(world, source, target):
    old, _, ref = source("old"), source("new"), target()
    assert world.put(old, ca=PRIVATE)[ref].state == State.REFUSED
    assert names(world, ref) == ["new", "old"]
    assert f"{old}: key ca: the value holds a private key" == world.warnings(old)["BadCertificate"]
    assert names(world, target("late")) == ["new"]
    world.remove(old)
    assert names(world, ref) == ["new"]


def test_the_last_source_going_does_not_empty_the_bundle(world, source, target):
    old, ref = source("old"), target()
    assert world.remove(old)[ref].reason == "EmptyBundle"
    assert names(world, ref) == ["old"]


def test_overlap_keeps_a_removed_ca_from_the_ledger_and_not_from_the_target(world, source, target):
    root = source("old")
    ref, plain = target(overlap="1h"), target("plain")
    world.put(root, ca=CA["new"])
    assert (names(world, ref), names(world, plain)) == (["new", "old"], ["new"])
    world.put(ref, **{KEY: CA["other"]})
    assert names(world, ref) == names(world, target("late", overlap="1h")) == ["new", "old"]
    world.ahead = parse_time(world.admin.get(ref).annotations[marks.DUE]) - datetime.now(UTC)
    world.event(ref)
    assert names(world, ref) == ["new"]
    assert marks.DUE not in world.admin.get(ref).annotations


@pytest.mark.parametrize("first_to_go", [0, 1])
def test_the_ledger_of_a_bundle_goes_with_the_last_of_its_sources_and_targets(
    world, source, target, first_to_go
):
    parts = [source("old"), target(overlap="1h")]

    def ledgers_after_a_sweep():
        world.sweep()
        return sum("ledger-bundle-" in each.ref.name for each in world.admin.list(CONFIG_MAP, world.home))

    world.remove(parts.pop(first_to_go))
    assert ledgers_after_a_sweep() == 1
    world.remove(parts.pop())
    assert ledgers_after_a_sweep() == 0


def test_distrust_ends_an_overlap_at_once_and_for_good(world, source, target):
    root, ref = source("old"), target(overlap="30d")
    world.put(root, ca=CA["new"])
    revoked = source("revoked", CA["old"], distrust="true")
    assert names(world, ref) == ["new"]
    world.remove(revoked)
    assert names(world, ref) == ["new"]


def test_distrust_does_not_wait_for_a_damaged_source(world, source, target):
    source("old")
    new, ref = source("new"), target(formats="jks")
    world.put(new, ca="not a certificate")
    source("revoked", CA["old"], distrust="true")
    assert names(world, ref, "truststore.jks") == ["new"]


def test_a_result_that_would_not_fit_is_refused_with_its_size(world, source, target):
    source("old")
    ref = target(data={"ballast": "x" * 1_000_000}, public_roots="true")
    assert not world.writes
    size = 1_000_000 + len(CA["old"]) + len(render_bundle(public_roots()))
    assert f"the result would be {size:,} bytes" in world.warnings(ref)["TooLarge"]


@pytest.mark.parametrize("delivered", ["by the source's event alone", "by a sweep", "workload first"])
def test_a_chain_from_ca_to_bundle_to_mirror_gives_one_restart(world, source, team, delivered):
    root = source("old")
    labels = {marks.INJECT_BUNDLE: "corp", marks.MIRROR: "true"}
    world.event(
        world.admin.create(config_map(world.home, "corp", labels=labels, annotations={marks.TO: team})),
        follow=True,
    )
    copy, app = Ref(CONFIG_MAP, team, "corp"), world.add(consumer(team, reads="corp"))
    world.admin.patch(root, {"data": {"ca": CA["new"]}})
    if delivered == "workload first":
        world.admin.patch(copy, {"data": {KEY: "damaged"}})
        world.event(app)
    elif delivered == "by a sweep":
        world.sweep()
    else:
        world.event(root, follow=True)
    assert (names(world, copy), world.restarts(app)) == (["new"], 1)
    world.sweep()
    assert not world.writes


@pytest.mark.parametrize(
    "held",
    [
        CA["old"].rstrip() + CA["new"],
        (CA["old"] + CA["new"]).encode("utf-16"),
        (CA["old"] + CA["new"]).replace("\n", " "),
    ],
    ids=["glued", "utf-16", "one line"],
)
def test_the_right_certificates_in_a_form_that_programs_cannot_read_are_rewritten(
    world, source, target, held
):
    source("old"), source("new")
    assert world.data(target(data={KEY: held})) == world.data(target("clean"))


def not_for_servers(name):
    settings = der.encode(
        der.SEQUENCE, der.encode(der.EXPLICIT, der.encode(der.OID, bytes.fromhex("2b06010505070301")))
    )
    body = base64.encodebytes(parse_certificates(CA[name].encode())[0].der + settings).decode()
    return f"-----BEGIN TRUSTED CERTIFICATE-----\n{body}-----END TRUSTED CERTIFICATE-----\n"


def test_der_is_read_and_a_ca_that_its_file_rules_out_is_not_trusted_but_can_be_distrusted(
    world, source, target
):
    source("old", parse_certificates(CA["old"].encode())[0].der)
    limited, ref = source("limited", not_for_servers("other") + CA["new"]), target()
    assert names(world, ref) == ["new", "old"]
    assert "CN=other" in world.warnings(limited)["NotForServers"]
    source("blocklist", not_for_servers("old"), distrust="true")
    assert names(world, ref) == ["new"]


def test_every_key_of_a_secret_is_read_on_request_and_a_private_key_is_still_refused(world, target):
    data = {"a.pem": CA["old"], "b.pem": CA["new"]}
    roots = world.add(secret(world.home, "roots", data, labels=SOURCE, annotations={marks.SOURCE_KEY: "*"}))
    ref = target()
    assert world.put(roots, **{"tls.key": PRIVATE})[ref].state == State.REFUSED
    assert names(world, ref) == ["new", "old"]
    assert "key tls.key: the value holds a private key" in world.warnings(roots)["BadCertificate"]


def test_certificates_that_are_no_cas_are_left_out_on_request(world, source, target):
    chain = source("chain", certificate_for("leaf").decode() + CA["old"])
    assert (names(world, target("all")), names(world, target(drop_non_ca="true"))) == (
        ["leaf", "old"],
        ["old"],
    )
    assert "CN=leaf" in world.warnings(chain)["NotACA"]


@pytest.mark.parametrize("form", ["jks", "pkcs12"])
def test_a_store_has_the_key_and_password_that_the_target_names(world, target, form):
    world.add(secret(world.home, "tls", {"ca.crt": CA["old"]}, labels=SOURCE))
    ref = target(formats=form, **{f"{form}_key": "corp.store", f"{form}_password": "first"})
    world.annotate(ref, ours({f"{form}_password": "second"}))
    (raw,) = world.admin.get(ref).data.values()
    assert read_store(world.admin.get(ref).data["corp.store"], "second") == set(
        parse_certificates(CA["old"].encode())
    )
    assert read_store(raw, "first") is None
    world.sweep()
    assert not world.writes


@pytest.mark.parametrize("known_by", ["its field manager", "its label"])
def test_a_store_that_trust_manager_left_is_reported_until_it_is_named(world, source, team, known_by):
    source("old")
    store = jks_store(parse_certificates(CA["old"].encode()))
    labels = {"trust.cert-manager.io/bundle": "corp"} if known_by == "its label" else {}
    writer = Admin(world.admin.cluster, "velero" if labels else "trust-manager")
    ref = writer.create(config_map(team, "corp", {KEY: CA["old"], "corp.jks": store}, labels=labels))
    world.admin.patch(ref, {"data": {"notes": "x"}, "metadata": {"labels": {marks.INJECT_BUNDLE: "corp"}}})
    source("new")
    assert world.check()[ref].state == State.ORPHANED
    assert world.warnings(ref)["LeftoverKeys"].startswith("nothing keeps corp.jks up")
    world.annotate(ref, ours({"formats": "pem, jks", "jks_key": "corp.jks"}))
    assert (names(world, ref, "corp.jks"), world.check()[ref].state) == (["new", "old"], State.FRESH)


def test_a_distrust_of_something_else_does_not_let_the_last_source_empty_the_bundle(world, source, target):
    old, _, ref = source("old"), source("other", distrust="true"), target()
    assert world.remove(old)[ref].reason == "EmptyBundle"
    assert names(world, ref) == ["old"]
    assert source("revoked", CA["old"], distrust="true")
    assert (world.data(ref), world.check()[ref].state) == ({KEY: ""}, State.REFUSED)


def test_a_label_or_option_that_has_no_effect_is_said(world, source, target, team):
    source("old")
    assert "jks-password" in world.warnings(target(jks_password="x"))["NoEffect"]
    injected = {marks.INJECT_TRUSTED_CA: "true"}
    ref = world.add(config_map(team, "injected", labels=injected))
    assert world.label(ref, {marks.INJECT_BUNDLE: "corp"})[ref].state == State.REFUSED
