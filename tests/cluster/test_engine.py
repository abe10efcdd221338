"""What holds for every function: the policy, the stop switch, fights and reports."""

import json
import logging

import pytest

from tests.support import marks
from tests.support.workloads import consumer
from unstale.contract.handler import Handler
from unstale.contract.keys import Keys
from unstale.contract.plans import Plan, Put, data_fields
from unstale.contract.registry import Registry
from unstale.engine.engine import Engine
from unstale.local.admin import Admin
from unstale.local.samples import build, config_map, env_from, secret
from unstale.model.errors import Unavailable
from unstale.model.kinds import CONFIG_MAP, PROXY, Kind
from unstale.model.needs import PATCH, Need
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref


@pytest.fixture
def source(world, team):
    return world.add(
        config_map(
            world.home, "shared", {"k": "1"}, labels={marks.MIRROR: "true"}, annotations={marks.TO: team}
        )
    )


@pytest.fixture
def copy(source, team):
    return Ref(CONFIG_MAP, team, "shared")


@pytest.mark.parametrize("place", ["target", "source", "namespace", "home"])
def test_a_pause_stops_writes_until_it_is_lifted(world, source, copy, team, place):
    paused = {
        "target": copy,
        "source": source,
        "namespace": namespace_ref(team),
        "home": namespace_ref(world.home),
    }[place]
    world.annotate(paused, {marks.PAUSED: "until Monday"})
    outcome = world.put(source, k="2")[copy]
    assert (outcome.state, outcome.message) == (State.PAUSED, f"{paused} is paused: until Monday")
    world.sweep()
    assert (
        not [each for each in world.requests if each.method != "GET"] if place == "home" else not world.writes
    )
    world.annotate(paused, {marks.PAUSED: " False "})
    assert world.data(copy) == {"k": "2"}


def test_a_terminating_home_counts_as_paused(world, team):
    home = namespace_ref(world.home)
    world.admin.patch(home, {"metadata": {"finalizers": ["example.test/hold"]}})
    try:
        world.admin.delete(home)
        ref = world.admin.create(config_map(team, "trusted", labels={marks.INJECT_TRUSTED_CA: "true"}))
        assert world.event(ref)[ref].state == State.PAUSED
    finally:
        world.admin.patch(home, {"metadata": {"finalizers": None}})


@pytest.mark.parametrize(
    "bad", [{"functions": "rolout"}, {"max_rolouts": "3"}, {"max_rollouts": "0"}, {"only_namespaces": ","}]
)
def test_under_an_invalid_policy_nothing_is_written(world, source, copy, bad):
    policy = world.policy(**bad)
    world.put(source, k="2")
    world.sweep()
    assert (world.data(copy), world.report.retry) == ({"k": "1"}, "")
    assert next(iter(bad)).replace("_", "-") in world.warnings(policy)["BadPolicy"]
    world.put(policy, **dict.fromkeys(key.replace("_", "-") for key in bad))
    assert world.data(copy) == {"k": "2"}


@pytest.mark.parametrize("undo", ["edit", "remove the key", "delete"])
def test_after_ten_undoings_in_ten_minutes_it_backs_off(world, source, copy, undo):
    rival = Admin(world.admin.cluster, "rival")

    def undone():
        rival.delete(copy) if undo == "delete" else rival.patch(
            copy, {"data": {"k": "x" if undo == "edit" else None}}
        )
        return world.event(copy)[copy].state

    assert [undone() for _ in range(10)] == [State.CHANGED] * 9 + [State.REFUSED]
    assert world.sweep()[copy].reason == "Fight"
    assert "Fight" in world.warnings(source)
    world.advance(minutes=10, seconds=1)
    assert world.sweep()[copy].state == State.CHANGED


def test_an_operator_that_keeps_stripping_our_record_is_not_fought(world, team):
    world.admin.create(config_map(team, "settings", {"a": "1"}))
    app = world.add(consumer(team))
    world.advance(seconds=5)
    states = [world.annotate(app, {marks.INPUTS: None})[app].state for _ in range(10)]
    assert states[-1] == State.REFUSED
    assert world.marker(app) is None


def test_ordinary_changes_are_no_fight_and_never_touch_its_ledger(world, source, copy):
    for value in "212121212121":
        assert world.put(source, k=value)[copy].state == State.CHANGED
        assert not [each for each in world.requests if "ledger-fights" in each.path]


def test_a_repeated_warning_is_one_event_and_each_change_has_its_own(world, source, copy, caplog):
    caplog.set_level(logging.INFO, "unstale")
    world.put(source, k="2")
    assert [(each.getMessage(), each.fields["target"]) for each in caplog.records] == [
        (f"it follows {source}", str(copy))
    ]
    world.annotate(source, {marks.KEYS: "absent"})
    world.sweep()
    caplog.clear()
    world.event(source)
    assert [each.fields["target"] for each in caplog.records] == [str(copy)]
    events = world.admin.events(copy)
    assert [each["reason"] for each in events] == ["Mirrored", "Mirrored", "SourceMissing"]
    assert {each["involvedObject"]["uid"] for each in events} == {world.admin.get(copy).uid}


@pytest.mark.parametrize(
    ("metadata", "says"),
    [
        ({"labels": {"unstale.dev/rolout": "true"}}, "did you mean unstale.dev/rollout?"),
        ({"labels": {}, "annotations": {marks.ROLLOUT: "true"}}, "it must be a label"),
        ({"annotations": {"unstale.dev/windw": "x"}}, "did you mean unstale.dev/window?"),
    ],
)
def test_a_mistyped_or_misplaced_key_gets_a_warning(world, team, metadata, says):
    assert says in world.warnings(world.add(consumer(team, **metadata)))["UnknownKey"]


def test_a_denied_write_is_a_warning_that_stops_no_other_target(world, ns):
    full, free = ns("app"), ns("app")
    quota = world.admin.create(
        build(
            Kind("", "ResourceQuota", "v1", "resourcequotas"), full, "none", spec={"hard": {"secrets": "0"}}
        )
    )
    world.admin.set_status(quota, {"hard": {"secrets": "0"}, "used": {"secrets": "0"}})
    source = world.add(
        secret(
            world.home,
            "token",
            {"k": "1"},
            labels={marks.MIRROR: "true"},
            annotations={marks.TO: f"{full} {free}"},
        )
    )
    assert world.report.by_function() == {"mirror": {"changed": 1, "refused": 1}}
    assert not world.report.retry
    assert "exceeded quota: none" in world.warnings(source)["WriteDenied"]


def test_two_functions_do_not_fight_over_one_object(world, source, copy):
    world.admin.create(build(PROXY, "", "cluster", spec={"httpProxy": "http://proxy.example.test"}))
    world.label(copy, {marks.INJECT_PROXY: "true"})
    assert world.data(copy) == {"k": "1"}
    assert "belongs to the function mirror" in world.warnings(copy)["OwnedElsewhere"]


class Shout(Handler):
    name = "shout"
    needs = (Need(CONFIG_MAP, PATCH),)
    keys = Keys(opt_in={"unstale.dev/shout": (CONFIG_MAP,)})

    def derive(self, view, ref, target):
        if target.data["text"] == b"bug":
            raise KeyError("a-secret-value")
        return Plan(Put("Shouted", "louder", data_fields(ref.kind, {"loud": target.data["text"].upper()})))


def test_a_handler_given_to_the_engine_is_called_and_its_bug_quotes_nothing(world, team, caplog):
    engine, labels = (
        Engine(world.admin.cluster, world.home, registry=Registry([Shout()])),
        {"unstale.dev/shout": "true"},
    )
    good, bad = (
        world.admin.create(config_map(team, text, {"text": text}, labels=labels)) for text in ("hello", "bug")
    )
    assert not engine.reconcile(good).retry
    assert world.data(good)["loud"] == "HELLO"
    assert engine.reconcile(bad).count(State.FAILED) == 1
    logged = json.dumps([(each.getMessage(), each.fields) for each in caplog.records])
    assert "KeyError" in logged
    assert "a-secret-value" not in logged


def test_an_api_group_that_is_down_stops_only_its_own_kind_and_holds_up_no_event(world, team, monkeypatch):
    settings, app = world.admin.create(config_map(team, "settings", {"a": "1"})), world.add(consumer(team))
    request = world.api.request

    def without_openshift_apps(method, path, *rest, **options):
        if path.startswith("/apis/apps.openshift.io"):
            raise Unavailable("the API server answered 503", 503)
        return request(method, path, *rest, **options)

    monkeypatch.setattr(world.api, "request", without_openshift_apps)
    world.engine.new_context().reads.cluster.forget_discovery()
    for value in "234":
        outcomes = world.put(settings, a=value)
        assert not world.report.retry
    [warning] = world.admin.events(Ref(CONFIG_MAP, world.home, marks.POLICY_NAME))
    assert (world.restarts(app), "apps.openshift.io/v1 is down" in warning["message"]) == (3, True)
    assert "cannot list deploymentconfigs" in "".join(each.message for each in outcomes.values())


def test_an_input_that_cannot_be_brought_up_to_date_holds_restarts_only_if_it_has_changed(world, team):
    proxy = world.admin.create(build(PROXY, "", "cluster", spec={"httpProxy": "http://one.example.test"}))
    env = world.add(config_map(team, "env", labels={marks.INJECT_PROXY: "true"}))
    settings = world.admin.create(config_map(team, "settings", {"a": "1"}))
    app = world.add(consumer(team, env_from=[env_from(CONFIG_MAP, "env"), env_from(CONFIG_MAP, "settings")]))
    other = world.add(config_map(team, "other", labels={marks.INJECT_PROXY: "true"}))
    held = world.add(consumer(team, "held", reads="other"))
    world.admin.patch(env, {"immutable": True})
    world.edit(other, {"immutable": True, "data": {"HTTP_PROXY": "damaged"}})
    world.edit(proxy, {"spec": {"httpProxy": "http://two.example.test"}})
    world.put(settings, a="2")
    assert (world.restarts(app), world.restarts(held)) == (1, 0)
    assert str(other) in world.warnings(held)["UpstreamStuck"]
