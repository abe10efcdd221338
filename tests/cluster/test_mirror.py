from uuid import uuid4

import pytest

from tests.support import marks
from tests.support.workloads import consumer
from unstale.cluster.client import object_path
from unstale.local.samples import config_map, env_from, secret, service_account
from unstale.local.waiting import wait_for
from unstale.model.kinds import SECRET
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

MIRROR = {marks.MIRROR: "true"}
TLS = {"tls.crt": "c", "tls.key": "k"}


@pytest.fixture
def offer(world, team):
    """Mirrors a Secret from home to the team's namespace, unless told otherwise."""

    def make(data=None, *, ns=None, name="token", labels=None, type="Opaque", **annotations):
        said = {
            marks.PREFIX + key.strip("_").replace("_", "-"): value
            for key, value in ({"to": team} | annotations).items()
            if value
        }
        return world.add(
            secret(
                ns or world.home,
                name,
                data or {"k": "1"},
                type=type,
                labels=MIRROR | (labels or {}),
                annotations=said,
            )
        )

    return make


@pytest.fixture
def copy(team):
    return Ref(SECRET, team, "token")


def test_a_copy_follows_its_source_and_returns_after_edits_and_deletion(world, offer, copy):
    source = offer()
    world.put(source, k=None, new="2")
    assert world.data(copy) == {"new": "2"}
    world.put(copy, new="edited", foreign="x")
    assert world.data(copy) == {"new": "2"}
    world.remove(copy)
    assert world.data(copy) == {"new": "2"}
    world.admin.delete(copy)
    world.sweep()
    assert world.data(copy) == {"new": "2"}


def test_damage_that_is_repaired_restarts_nothing(world, offer, copy, team):
    offer()
    app = world.add(consumer(team, env_from=[env_from(SECRET, "token", optional=True)]))
    world.put(copy, k="edited")
    world.remove(copy)
    world.admin.patch(copy, {"stringData": {"k": "edited"}})
    world.event(app)
    assert (world.data(copy), world.marker(app)) == ({"k": "1"}, None)


def test_copies_appear_in_new_and_relabelled_namespaces_that_match_both_tests(world, offer, ns):
    offer(to="app-*", to_selector="tier in (web, api)")
    made = {
        "both": ns("app", labels={"tier": "web"}),
        "name": ns("app"),
        "label": ns("db", labels={"tier": "web"}),
    }
    for name in made.values():
        world.event(namespace_ref(name))
    assert [key for key, name in made.items() if world.data(Ref(SECRET, name, "token"))] == ["both"]
    world.label(namespace_ref(made["name"]), {"tier": "api"})
    assert world.data(Ref(SECRET, made["name"], "token"))


def test_name_keys_and_labels_are_as_asked_and_nothing_else_is_copied(world, offer, team):
    labels = {"keep": "yes", "private": "x", marks.INJECT_PROXY: "false"}
    copied = f"keep,{marks.MIRROR},{marks.INJECT_PROXY}"
    source = offer(
        {"a": "1", "userData": "2", "b": "3"},
        as_="renamed",
        keys="a, userData = value",
        labels=labels,
        copy_labels=copied,
    )
    found = world.admin.get(ref := Ref(SECRET, team, "renamed"))
    assert world.data(ref) == {"a": "1", "value": "2"}
    assert set(found.labels) == {"keep", marks.MANAGED, marks.MIRROR_OF}
    assert set(found.annotations) == {marks.OWNER}
    world.label(source, {"keep": None})
    assert "keep" not in world.admin.get(ref).labels
    assert world.put(source, userData=None)[ref].state == State.REFUSED
    assert world.data(ref) == {"a": "1", "value": "2"}


def test_binary_data_is_mirrored(world, team):
    source = world.add(
        config_map(
            world.home, "mixed", {"text": "é", "blob": b"\xff"}, labels=MIRROR, annotations={marks.TO: team}
        )
    )
    assert world.admin.get(Ref(source.kind, team, "mixed")).data == {"text": "é".encode(), "blob": b"\xff"}


@pytest.mark.parametrize("prune", ["true", ""])
@pytest.mark.parametrize("how", ["deselected", "opted out", "deleted"])
def test_only_with_prune_does_a_copy_go(world, offer, copy, prune, how):
    source = offer(prune=prune)
    if how == "deleted":
        outcomes = world.remove(source)
    elif how == "opted out":
        outcomes = world.label(source, {marks.MIRROR: None})
    else:
        outcomes = world.annotate(source, {marks.TO: "elsewhere"})
    assert (outcomes[copy].state, world.data(copy)) == (
        (State.CHANGED, None) if prune else (State.ORPHANED, {"k": "1"})
    )


@pytest.mark.parametrize(
    "bad", [{marks.TO: "te[am"}, {marks.TO_SELECTOR: "a in ("}, {marks.TO: None}, {marks.PRUNE: "yes"}]
)
def test_a_declaration_that_does_not_parse_prunes_nothing_and_stops_no_other(world, offer, copy, team, bad):
    source = offer(prune="true")
    assert world.annotate(source, bad)[source].state == State.REFUSED
    offer(name="second")
    world.sweep()
    assert world.data(copy) == world.data(Ref(SECRET, team, "second")) == {"k": "1"}
    assert next(iter(bad)) in world.warnings(source)["BadValue"]


def test_a_copy_has_its_sources_type_and_is_made_again_when_that_changes(world, offer, copy):
    source = offer(TLS)
    world.admin.delete(source)
    offer(TLS, type="kubernetes.io/tls")
    found = world.admin.get(copy)
    assert (found.at("type"), found.at("immutable")) == ("kubernetes.io/tls", None)


def test_a_copy_that_someone_made_immutable_still_follows(world, offer, copy):
    source = offer()
    world.edit(copy, {"immutable": True})
    world.put(source, k="2")
    assert world.data(copy) == {"k": "2"}


def test_a_tenant_needs_the_receivers_consent_and_withdrawing_it_removes_the_copy(
    world, offer, copy, ns, team
):
    tenant = ns("tenant")
    source = offer(ns=tenant)
    assert world.data(copy) is None
    assert f"{marks.ACCEPT_FROM}: {tenant}" in world.warnings(source)["NoConsent"]
    world.annotate(namespace_ref(team), {marks.ACCEPT_FROM: f"other, {tenant}"})
    assert world.data(copy) == {"k": "1"}
    world.annotate(namespace_ref(team), {marks.ACCEPT_FROM: "Not/A/Namespace"})
    assert world.data(copy) == {"k": "1"}
    world.annotate(namespace_ref(team), {marks.ACCEPT_FROM: None})
    assert world.data(copy) is None


@pytest.mark.parametrize("later", [{"mirror_namespaces": ""}, {"functions": "trust"}, "scope"])
def test_a_change_of_policy_deletes_nothing(world, offer, copy, ns, team, later):
    tenant = ns("tenant")
    world.policy(mirror_namespaces=tenant)
    source = offer(ns=tenant, prune="true")
    world.event(world.policy(**({"only_namespaces": team} if later == "scope" else later)))
    world.put(source, k="2")
    assert world.data(copy) == {"k": "1"}


def test_a_namesake_is_reported_until_it_accepts_and_is_then_kept_by_key(world, offer, copy, team):
    world.admin.create(secret(team, "token", {"own": "x"}))
    source = offer({"k": "1", "gone": "1"}, prune="true")
    assert world.data(copy) == {"own": "x"}
    assert f"{marks.ACCEPT_FROM}: {source.path}" in world.warnings(copy)["NameTaken"]
    world.annotate(copy, {marks.ACCEPT_FROM: source.path})
    world.put(source, k="2", gone=None)
    assert world.data(copy) == {"own": "x", "k": "2"}
    world.remove(source)
    assert world.data(copy) == {"own": "x", "k": "2"}


def test_a_placeholder_of_the_wrong_type_gets_a_warning_and_stays(world, offer, copy, team):
    world.admin.create(secret(team, "token", annotations={marks.ACCEPT_FROM: f"{world.home}/token"}))
    uid = world.admin.get(copy).uid
    offer(TLS, type="kubernetes.io/tls")
    assert world.admin.get(copy).uid == uid
    assert "kubernetes.io/tls" in world.warnings(copy)["WrongType"]


def test_someones_copy_of_our_copy_is_not_ours(world, offer, copy, ns):
    source = offer(prune="true")
    ours, elsewhere = world.admin.get(copy), ns("elsewhere")
    theirs = world.add(
        secret(elsewhere, "token", {"k": "1"}, labels=ours.labels, annotations=ours.annotations)
    )
    world.remove(source)
    world.sweep()
    assert (world.data(copy), world.data(theirs)) == (None, {"k": "1"})


def test_of_two_sources_for_one_name_the_older_wins(world, offer, copy):
    offer({"k": "older"}, name="a", as_="token")
    younger = offer({"k": "younger"}, name="b", as_="token")
    assert world.data(copy) == {"k": "older"}
    assert "older source" in world.warnings(younger)["NameTaken"]


def test_a_service_account_token_is_never_mirrored(world, copy, team):
    world.admin.create(service_account(world.home, "robot"))
    annotations = {marks.TO: team, "kubernetes.io/service-account.name": "robot"}
    source = world.add(
        secret(
            world.home,
            "token",
            type="kubernetes.io/service-account-token",
            labels=MIRROR,
            annotations=annotations,
        )
    )
    assert world.data(copy) is None
    assert "NeverMirrored" in world.warnings(source)


def test_a_mistake_on_the_older_source_does_not_hand_its_copy_to_the_younger(world, offer, copy):
    older = offer({"k": "older"}, name="a", as_="token")
    offer({"k": "younger"}, name="b", as_="token")
    assert world.annotate(older, {marks.TO_SELECTOR: "x in ("})[copy].state == State.REFUSED
    assert world.data(copy) == {"k": "older"}


def test_a_copy_without_the_keys_that_its_type_needs_is_opaque(world, offer, copy):
    source = offer(TLS | {"ca.crt": "ca"}, type="kubernetes.io/tls")
    world.annotate(source, {marks.KEYS: "ca.crt"})
    assert (world.data(copy), world.admin.get(copy).at("type")) == ({"ca.crt": "ca"}, "Opaque")


def test_opting_out_and_turning_prune_off_in_one_edit_keeps_the_copies(world, offer, copy):
    metadata = {"labels": {marks.MIRROR: "false"}, "annotations": {marks.PRUNE: "false"}}
    assert world.edit(offer(prune="true"), {"metadata": metadata})[copy].state == State.ORPHANED


@pytest.mark.parametrize("heard", [True, False], ids=["by its event", "by a sweep"])
def test_an_object_of_another_name_can_accept_a_source_that_comes_later(world, offer, team, heard):
    mine = world.admin.create(secret(team, "mine", annotations={marks.ACCEPT_FROM: f"{world.home}/token"}))
    if heard:
        assert world.event(mine)[mine].reason == "NotOffered"
    offer()
    if not heard:
        world.sweep()
    assert world.data(mine) == {"k": "1"}
    world.annotate(mine, {marks.ACCEPT_FROM: None})
    assert not world.admin.get(mine).labels


def test_no_baseline_is_taken_from_a_damaged_copy(world, offer, copy, team):
    offer()
    app = world.admin.create(consumer(team, env_from=[env_from(SECRET, "token")]))
    born = world.admin.get(app).seniority[0]

    def damaged_in_a_later_second():
        world.admin.patch(copy, {"stringData": {"k": uuid4().hex}})
        return world.admin.get(copy).last_written > born

    wait_for(damaged_in_a_later_second, "the clock to move")
    world.event(app)
    world.sweep()
    assert (world.data(copy), world.marker(app)) == ({"k": "1"}, None)


def test_named_annotations_are_copied_and_go_again_but_never_ours_or_kubectls(world, offer, copy):
    match, applied = "reloader.stakater.com/match", "kubectl.kubernetes.io/last-applied-configuration"
    source = offer(copy_annotations=f"{match}, {applied}, {marks.TO}")
    world.annotate(copy, {"theirs": "x"})
    world.annotate(source, {match: "true", applied: "{}", "private": "x"})
    raw = world.admin.cluster.api.request("GET", object_path(copy)).body["metadata"]["annotations"]
    assert (raw.keys(), raw[match]) == ({match, "theirs", marks.OWNER}, "true")
    assert applied in world.warnings(source)["NeverCopied"]
    world.annotate(source, {"unstale.dev/copy-annotations": None})
    assert world.admin.get(copy).annotations.keys() == {"theirs", marks.OWNER}


def test_a_sources_events_name_only_the_refusing_namespaces_that_it_spells_out(world, offer, ns, team):
    hidden = ns("hidden")
    source = offer(ns=ns("tenant"), to=f"{team}, hidden-*")
    said = world.warnings(source)["NoConsent"]
    assert team in said
    assert hidden not in said
    assert hidden in world.check()[source].message


def test_exclusions_count_for_the_source_and_for_the_receiver(world, offer, ns):
    tenant, barred = ns("tenant"), ns("tenant")
    wanted, left_out = (ns("app", annotations={marks.ACCEPT_FROM: f"tenant-*, !{barred}"}) for _ in "12")
    offer(ns=tenant, to=f"app-*, !{left_out}")
    offer(ns=barred, name="other", to="app-*")
    assert [[each.ref.name for each in world.admin.list(SECRET, name)] for name in (wanted, left_out)] == [
        ["token"],
        [],
    ]


def test_check_is_not_green_while_a_copy_that_is_asked_for_is_not_kept_up(world, offer, team, ns):
    offer(name="a", as_="token")
    younger = offer(name="b", as_="token")
    outside = offer(name="far", to=ns("far"))
    offer(TLS, name="tls", type="kubernetes.io/tls", as_="renamed")
    placeholder = world.add(secret(team, "opaque", annotations={marks.ACCEPT_FROM: f"{world.home}/tls"}))
    onward = Ref(SECRET, team, "renamed")
    world.label(onward, MIRROR)
    world.policy(only_namespaces=team)
    seen = world.check()
    assert [(seen[ref].state, seen[ref].reason) for ref in (younger, outside, placeholder, onward)] == [
        (State.REFUSED, reason) for reason in ("NameTaken", "OutOfScope", "WrongType", "BadValue")
    ]


def test_cluster_apis_user_data_follows_the_machine_apis_under_its_own_key(world, offer, team):
    source = offer({"userData": "1", "disableTemplating": "true"}, name="user-data", keys="userData=value")
    world.admin.delete(ref := Ref(SECRET, team, "user-data"))
    said = {marks.ACCEPT_FROM: source.path}
    world.add(secret(team, ref.name, {"value": "0", "format": "ignition"}, annotations=said))
    assert world.data(ref) == {"value": "1", "format": "ignition"}


def test_reflectors_look_ahead_excludes_namespaces(world, ns):
    world.policy(compat="reflector")
    wanted, left_out = ns("app"), ns("app-vault")
    said = {"allowed": "true", "auto-enabled": "true", "allowed-namespaces": "^(?!kube-|app-vault)app.+"}
    annotations = {f"reflector.v1.k8s.emberstack.com/reflection-{key}": value for key, value in said.items()}
    world.put(world.add(secret(world.home, "tls", {"k": "1"}, annotations=annotations)), k="2")
    assert [world.data(Ref(SECRET, name, "tls")) for name in (wanted, left_out)] == [{"k": "2"}, None]


def test_a_copy_can_be_reflectors_source_in_turn(world, offer, copy, team, ns):
    world.policy(compat="reflector", mirror_namespaces=team)
    source, further = offer(), ns("further")
    said = {"allowed": "true", "auto-enabled": "true", "allowed-namespaces": further}
    world.annotate(
        copy, {f"reflector.v1.k8s.emberstack.com/reflection-{key}": value for key, value in said.items()}
    )
    world.admin.patch(source, {"stringData": {"k": "2"}})
    world.event(source, follow=True)
    assert world.data(Ref(SECRET, further, "token")) == {"k": "2"}
