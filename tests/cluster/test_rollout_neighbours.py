"""`rollout` beside others: whole namespaces, operators, and Reloader in audit mode."""

import json

import pytest

from tests.support import marks
from tests.support.workloads import consumer, finish, fleet, owned_by, record_of, unmanaged
from unstale.local.admin import Admin
from unstale.local.samples import config_map, service_account
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, STATEFUL_SET
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

R = "reloader.stakater.com"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


@pytest.fixture
def settings(world, team):
    return world.admin.create(config_map(team, "settings", {"a": "1"}))


def on_template(annotations):
    return {"spec": {"template": {"metadata": {"annotations": annotations}}}}


@pytest.mark.parametrize("by", ["label", "policy"])
def test_a_namespace_covers_its_workloads_but_for_a_veto(world, team, settings, by):
    def cover(on):
        if by == "label":
            return world.label(namespace_ref(team), {marks.ROLLOUT: "true" if on else None})
        return world.event(world.policy(rollout_namespaces="team*, !kube-*" if on else f"team*, !{team}"))

    earlier = world.add(unmanaged(team, "earlier", labels={}))
    vetoed = world.add(unmanaged(team, "vetoed", labels={marks.ROLLOUT: "false"}))
    cover(True)
    later = world.add(unmanaged(team, "later", labels={}))
    missed = world.admin.create(unmanaged(team, "missed", labels={}))
    world.sweep()
    world.put(settings, a="2")
    assert [world.restarts(app) for app in (earlier, later, missed, vetoed)] == [1, 1, 1, 0]
    cover(False)
    assert marks.INPUTS not in world.admin.get(earlier).annotations


def test_a_namespace_can_refuse_the_policy_and_unstale_leaves_itself_alone(world, team, settings):
    world.policy(rollout_namespaces=f"{team} {world.home}")
    world.label(namespace_ref(team), {marks.ROLLOUT: "false"})
    own = {"app.kubernetes.io/name": "unstale"}
    apps = [
        world.add(unmanaged(where, name, labels=labels))
        for where, name, labels in [
            (team, "app", {}),
            (world.home, "unstale", own),
            (world.home, "other", {}),
        ]
    ]
    assert [marks.INPUTS in world.admin.get(app).annotations for app in apps] == [False, False, True]


def test_with_compat_a_covered_namespace_is_reloaders_auto_reload_all(world, team, settings):
    world.policy(compat="reloader", rollout_namespaces=team)
    said = [{}, {f"{R}/auto": "false"}, {f"configmaps.exclude.{R}/reload": "settings"}]
    apps = [
        world.add(unmanaged(team, f"app-{n}", labels={}, annotations=each)) for n, each in enumerate(said)
    ]
    world.put(settings, a="2")
    assert [world.restarts(app) for app in apps] == [1, 0, 0]


def test_the_most_specific_timing_wins(world, ns):
    world.policy(settle="1h")
    waits = {}
    for name, on_namespace, own in [("policy", None, {}), ("namespace", "10m", {}), ("own", "10m", "0")]:
        namespace = ns(name)
        world.annotate(namespace_ref(namespace), {marks.SETTLE: on_namespace})
        source, (app,) = fleet(world, namespace, 1, annotations=own and {marks.SETTLE: own})
        until = world.put(source, a="2")[app].until
        waits[name] = until and round((until - world.now()).total_seconds() / 60)
    assert waits == {"policy": 60, "namespace": 10, "own": None}


def test_a_bad_value_on_the_namespace_holds_restarts_and_loses_no_change(world, team):
    source, (app,) = fleet(world, team, 1)
    world.annotate(namespace_ref(team), {marks.WINDOW: "at night"})
    assert "on the Namespace" in world.put(source, a="2")[app].message
    world.annotate(namespace_ref(team), {marks.WINDOW: None})
    assert world.restarts(app) == 1


def owned(world, team, kind, **parts):
    owner = world.admin.get(world.admin.create(service_account(team, "operator")))
    return world.admin.create(owned_by(owner, consumer(team, kind=kind, **parts)))


def operate(world, app, strip):
    """Plays the operator and delivers each event, until neither writes. Gives the number of our writes."""
    for writes in range(10):
        Admin(world.admin.cluster, "operator").patch(app, strip)
        world.event(app)
        if not world.writes:
            return writes
    pytest.fail("a write loop")


def stamp(world, app):
    return world.admin.get(app).at("spec", "template", "metadata", "annotations", RESTARTED_AT)


def test_an_operator_that_removes_our_record_gets_one_restart_and_no_loop(world, team, settings):
    world.policy(compat="reloader")
    app = owned(world, team, DEPLOYMENT, labels={}, annotations={f"{R}/auto": "true"})
    annotations = dict.fromkeys([marks.INPUTS, marks.DUE, "kubernetes.io/change-cause"])
    strip = {"metadata": {"labels": None, "annotations": annotations}}
    assert operate(world, app, strip) <= 3
    stamps = set()
    for value in "23":
        world.put(settings, a=value)
        assert operate(world, app, strip) == 0
        world.sweep()
        stamps.add(stamp(world, app))
    assert (world.restarts(app), len(stamps - {None})) == (2, 2)
    world.remove(app)
    [ledger] = [each for each in world.admin.list(CONFIG_MAP, world.home) if "records" in each.ref.name]
    assert json.loads(ledger.data["ledger"])["entries"] == {}


def test_a_restart_lasts_under_an_operator_that_keeps_only_kubectls_annotation(world, team, settings):
    app = owned(world, team, STATEFUL_SET)
    strip = on_template({marks.RESTARTED_FOR: None})
    operate(world, app, strip)
    world.put(settings, a="2")
    generation = world.admin.get(app).at("metadata", "generation")
    assert operate(world, app, strip) == 0
    assert (world.restarts(app), world.admin.get(app).at("metadata", "generation")) == (1, generation)
    assert record_of(world, app)["stamp"] == stamp(world, app)
    assert not world.warnings(app)


def test_an_operator_that_undoes_even_that_is_tried_twice_and_reported(world, team, settings):
    app = owned(world, team, STATEFUL_SET)
    world.event(app)
    world.put(settings, a="2")
    operate(world, app, on_template(None))
    assert (world.restarts(app), world.check()[app].state) == (2, State.REFUSED)
    assert "Fight" in world.warnings(app)


def test_reloaders_rollout_strategy_restarts_in_place(world, team, settings):
    world.policy(compat="reloader")
    said = {f"{R}/auto": "true", f"{R}/rollout-strategy": "restart"}
    app = world.add(unmanaged(team, labels={}, annotations=said))
    times = []
    for value in "23":
        world.put(settings, a=value)
        times.append(world.admin.get(app).at("spec", "restartAt"))
        finish(world.admin, app)
        assert world.event(app)[app].state == State.WAITING
        finish(world.admin, app, restartedAt=times[-1])
        world.event(app)
        assert world.event(app)[app].state == State.FRESH
    assert times[0] < times[1]
    world.edit(app, {"spec": {"restartAt": None}})
    assert (world.marker(app), world.restarts(app)) == (None, 2)


@pytest.mark.parametrize("seen_between", [True, False])
@pytest.mark.parametrize(
    ("manager", "annotation"), [("Reloader", f"{R}/last-reloaded-from"), ("kubectl-rollout", RESTARTED_AT)]
)
def test_in_audit_mode_anothers_restart_takes_the_change_up(world, team, manager, annotation, seen_between):
    world.policy(mode="audit", max_rollouts="1")
    source, apps = fleet(world, team, 3)
    world.admin.patch(source, {"data": {"a": "2"}})
    if seen_between:
        assert {each.withheld for each in world.event(source).values()} == {"Restarted"}
    Admin(world.admin.cluster, manager).patch(apps[0], on_template({annotation: "2030-01-01T00:00:00Z"}))
    outcomes = world.sweep()
    assert [outcomes[app].withheld for app in apps] == ["", "Restarted", "Restarted"]
    world.sweep()
    assert not world.writes
    assert not world.admin.get(Ref(CONFIG_MAP, world.home, "unstale-ledger-rollouts"))
    world.event(world.policy(mode="enforce"))
    assert [world.restarts(app) for app in apps] == [0, 1, 1]
