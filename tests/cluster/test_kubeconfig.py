"""`kubeconfig`. The incident tests show that the result authenticates."""

import json

import pytest
import yaml

from tests.support import marks
from tests.support.workloads import consumer, volume
from unstale.cluster.client import Cluster
from unstale.formats.kubeconfig import parse_kubeconfig
from unstale.local.samples import build, secret, service_account
from unstale.local.waiting import wait_for
from unstale.model.errors import Denied
from unstale.model.kinds import CONFIG_MAP, INFRASTRUCTURE, SECRET
from unstale.model.outcomes import State
from unstale.model.refs import Ref

OPT_IN = {marks.KUBECONFIG: "true"}
CAPI_TYPE = "cluster.x-k8s.io/secret"


@pytest.fixture
def token(team):
    return Ref(SECRET, team, "robot-token")


@pytest.fixture
def kubeconfig(team):
    return Ref(SECRET, team, "cluster-kubeconfig")


def filled(world, token):
    """Waits for Kubernetes to issue the token, and delivers that event."""
    wait_for(lambda: (world.data(token) or {}).keys() >= {"token", "namespace", "ca.crt"}, "a token")
    world.event(token)
    return world.data(token)["token"]


@pytest.fixture
def account(world, team, token):
    ref = world.add(service_account(team, "robot", labels=OPT_IN))
    filled(world, token)
    return ref


def test_the_defaults(world, account, token, kubeconfig):
    found = world.admin.get(kubeconfig)
    config = parse_kubeconfig(found.data["value"])
    assert (found.at("type"), found.labels["cluster.x-k8s.io/cluster-name"]) == (CAPI_TYPE, "cluster")
    assert config.token == world.data(token)["token"]
    assert config.server.startswith("https://10.")
    assert "delete the ServiceAccount" in world.admin.events(token)[0]["message"]


def test_the_cluster_name_comes_from_the_infrastructure_and_an_old_secret_is_reported(
    world, account, team, kubeconfig
):
    infrastructure = world.admin.create(build(INFRASTRUCTURE, "", "cluster", spec={}))
    world.admin.set_status(infrastructure, {"infrastructureName": "prod-1"})
    assert world.event(infrastructure)[kubeconfig].state == State.ORPHANED
    assert world.data(Ref(SECRET, team, "prod-1-kubeconfig"))


@pytest.mark.parametrize("damage", [{"token": "wrong"}, {"namespace": "other"}, {"stray": "x"}])
def test_the_token_secret_is_repaired_without_writing_a_token(world, account, token, kubeconfig, damage):
    before, config = world.data(token), world.data(kubeconfig)
    world.put(token, **damage, **{"service-ca.crt": "kept"})
    assert world.data(kubeconfig) == config
    filled(world, token)
    assert world.data(token) == before | {"service-ca.crt": "kept"}
    ours = [each for each in world.admin.get(token).writes if each["manager"] == marks.FIELD_MANAGER]
    assert "f:token" not in json.dumps(ours)


def test_a_workload_does_not_restart_while_its_token_is_being_issued_again(world, account, team, token):
    app = world.add(consumer(team, volumes=[volume(SECRET, token.name)]))
    world.put(token, token="wrong")
    filled(world, token)
    assert world.marker(app) is None


def test_another_accounts_token_is_removed(world, account, team, token):
    world.add(service_account(team, "other", labels=OPT_IN, annotations={marks.KUBECONFIG_SECRET: "second"}))
    own, foreign = world.data(token)["token"], filled(world, Ref(SECRET, team, "other-token"))
    world.put(token, token=foreign)
    assert filled(world, token) == own


def upstream_copy(world, kubeconfig):
    """The same content as the Cluster API operator writes it: other bytes, another user name, no mark."""
    config = yaml.safe_load(world.data(kubeconfig)["value"])
    config["users"][0]["name"] = config["contexts"][0]["context"]["user"] = "cluster-capi-operator"
    world.admin.delete(kubeconfig)
    labels = {"cluster.x-k8s.io/cluster-name": "cluster"}
    return secret(
        kubeconfig.namespace,
        kubeconfig.name,
        {"value": yaml.safe_dump(config, indent=4)},
        type=CAPI_TYPE,
        labels=labels,
    )


def test_upstreams_kubeconfig_is_left_as_it_is_and_later_damage_is_repaired(
    world, account, token, kubeconfig
):
    world.add(upstream_copy(world, kubeconfig))
    assert not world.writes
    world.put(kubeconfig, value="damaged", stray="x")
    found = world.admin.get(kubeconfig)
    assert list(found.data) == ["value"]
    assert parse_kubeconfig(found.data["value"]).token == world.data(token)["token"]
    assert not found.annotations
    world.admin.delete(account)
    world.admin.delete(kubeconfig)
    world.sweep()
    assert (
        kubeconfig.name not in world.data(Ref(CONFIG_MAP, world.home, "unstale-ledger-kubeconfigs"))["ledger"]
    )


def test_another_clusters_kubeconfig_and_a_foreign_token_secret_are_never_overwritten(
    world, team, token, kubeconfig
):
    world.admin.create(
        secret(team, kubeconfig.name, {"value": "users: [{user: {token: theirs}}]"}, type=CAPI_TYPE)
    )
    world.admin.create(secret(team, token.name, {"password": "theirs"}))
    world.add(service_account(team, "robot", labels=OPT_IN))
    assert not world.writes
    assert "NameTaken" in world.warnings(kubeconfig).keys() & world.warnings(token).keys()


def test_of_two_accounts_that_ask_for_one_secret_the_older_wins(world, account, team, token, kubeconfig):
    younger = world.add(service_account(team, "second", labels=OPT_IN))
    filled(world, Ref(SECRET, team, "second-token"))
    assert parse_kubeconfig(world.admin.get(kubeconfig).data["value"]).token == world.data(token)["token"]
    assert str(account) in world.warnings(younger)["NameTaken"]


@pytest.mark.parametrize(
    "bad", [{marks.SERVER: "http://plain"}, {marks.TOKEN_SECRET: "../x"}, {marks.CLUSTER_NAME: "a b"}]
)
def test_a_bad_annotation_is_named_and_nothing_is_made(world, team, bad):
    ref = world.add(service_account(team, "robot", labels=OPT_IN, annotations=bad))
    assert not world.writes
    assert next(iter(bad)) in world.warnings(ref)["BadValue"]


def test_on_opting_out_both_secrets_stay(world, account, token, kubeconfig):
    outcomes = world.label(account, {marks.KUBECONFIG: None})
    assert {outcomes[token].state, outcomes[kubeconfig].state} == {State.ORPHANED}
    assert not world.writes


def test_a_kubeconfig_of_ours_is_restored_after_a_replace_that_drops_our_mark(world, account, kubeconfig):
    before = world.data(kubeconfig)
    world.edit(
        kubeconfig, {"metadata": {"labels": None, "annotations": None}, "stringData": {"value": "junk"}}
    )
    assert world.data(kubeconfig) == before


def test_a_mistake_in_the_declaration_makes_no_orphan(world, account, kubeconfig):
    assert world.annotate(account, {marks.SERVER: "api.example.test"})[kubeconfig].state == State.REFUSED


def test_replacing_the_account_again_and_again_is_no_fight(world, account, team, token):
    for _ in range(12):
        world.admin.delete(account)
        world.admin.delete(token)
        world.admin.create(service_account(team, "robot", labels=OPT_IN))
        assert world.event(token)[token].state == State.CHANGED


def test_a_token_whose_signature_no_longer_counts_is_issued_again(world, account, token, kubeconfig):
    good = world.data(token)["token"]
    world.admin.patch(token, {"stringData": {"token": good[:-12] + "A" * 12}})
    assert world.check()[token].state == State.STALE
    assert world.event(token)[token].reason == "TokenReissued"
    assert "A" * 12 not in world.data(kubeconfig)["value"]
    assert world.admin.cluster.accepts_token(filled(world, token))
    assert world.check()[kubeconfig].state == State.FRESH
    assert "unstale.dev/token-reissued" not in world.admin.get(token).annotations


def test_a_token_that_is_rejected_again_is_reported_and_not_issued_a_third_time(
    world, account, token, kubeconfig, monkeypatch
):
    monkeypatch.setattr(Cluster, "accepts_token", lambda *_: False)
    world.event(token)
    filled(world, token)
    world.advance(minutes=1)
    outcomes = world.sweep()
    assert outcomes[token].reason == outcomes[kubeconfig].reason == "TokenRejected"
    assert not world.writes


def test_a_token_that_kubernetes_has_marked_invalid_is_reported(world, account, token, kubeconfig):
    label = "kubernetes.io/legacy-token-invalid-since"
    outcomes = world.label(token, {label: "2030-01-01"})
    assert outcomes[token].state == outcomes[kubeconfig].state == State.REFUSED
    assert label in world.warnings(account)["TokenRejected"]
    assert world.label(token, {label: None})[token].state == State.FRESH


def test_without_the_right_to_review_tokens_the_kubeconfig_is_kept_and_that_is_said(
    world, account, token, kubeconfig, monkeypatch
):
    def denied(*_):
        raise Denied("forbidden", 403)

    monkeypatch.setattr(Cluster, "accepts_token", denied)
    world.remove(kubeconfig)
    assert world.data(kubeconfig)
    assert world.check()[token].reason == "TokenUnverified"
