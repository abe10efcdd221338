"""`rollout`: settle, window and max-rollouts. The engine's clock is moved instead of waiting."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import marks
from tests.support.workloads import consumer, finish, fleet, unmanaged
from tests.support.world import World
from unstale.formats.values import parse_time
from unstale.local.samples import config_map, env_from, secret
from unstale.local.waiting import wait_for
from unstale.model.kinds import ARGO_ROLLOUT, CONFIG_MAP, KNATIVE_SERVICE, SECRET, WORKLOAD_KINDS
from unstale.model.outcomes import State

NEW_IMAGE = {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}}


@pytest.fixture
def settings(world, team):
    return world.admin.create(config_map(team, "settings", {"a": "1"}))


def test_changes_within_the_settle_period_give_one_restart_also_across_processes(world, team, settings):
    password = world.admin.create(secret(team, "password", {"k": "1"}))
    inputs = [env_from(CONFIG_MAP, "settings"), env_from(SECRET, "password")]
    app = world.add(unmanaged(team, env_from=inputs, annotations={marks.SETTLE: "1m"}))
    first = world.put(settings, a="2")[app]
    world.advance(seconds=30)
    assert world.put(password, k="2")[app].until == first.until
    assert parse_time(world.admin.get(app).annotations[marks.DUE]) == first.until
    assert world.restarts(app) == 0
    successor = World(world.admin, world.home)
    successor.advance(seconds=62)
    successor.event(app)
    finish(world.admin, app)
    successor.sweep()
    successor.advance(minutes=6)
    successor.sweep()
    assert world.restarts(app) == 1
    assert marks.DUE not in world.admin.get(app).annotations


def test_a_change_that_is_taken_back_while_it_settles_restarts_nothing(world, team, settings):
    app = world.add(unmanaged(team, annotations={marks.SETTLE: "1m"}))
    world.put(settings, a="2")
    world.put(settings, a="1")
    world.advance(minutes=2)
    world.event(app)
    assert world.restarts(app) == 0


@pytest.mark.parametrize("seen_between", [True, False])
def test_the_users_own_template_edit_takes_up_a_settling_change(world, team, settings, seen_between):
    app = world.add(unmanaged(team, annotations={marks.SETTLE: "1m"}))
    world.admin.patch(settings, {"data": {"a": "2"}})
    if seen_between:
        world.event(settings)
    world.edit(app, NEW_IMAGE)
    world.advance(minutes=2)
    world.sweep()
    assert world.restarts(app) == 0


def test_a_template_edit_before_the_change_takes_up_nothing(world, team, settings):
    app = world.add(unmanaged(team, annotations={marks.SETTLE: "1m"}))
    world.edit(app, NEW_IMAGE)
    world.put(settings, a="2")
    world.advance(minutes=2)
    world.sweep()
    assert world.restarts(app) == 1


def test_a_restart_waits_for_its_window_and_a_fix_does_not(world, team, settings):
    world.ahead = datetime(2031, 1, 4, 12, tzinfo=UTC) - world.now()
    app = world.add(unmanaged(team, annotations={marks.WINDOW: "Mon-Fri 02:00-04:00 Europe/Berlin"}))
    world.put(settings, a="2")
    monday = datetime(2031, 1, 6, 1, tzinfo=UTC)
    assert (world.check()[app].state, world.check()[app].until) == (State.WAITING, monday)
    world.ahead += monday + timedelta(minutes=1) - world.now()
    world.event(app)
    assert world.restarts(app) == 1
    world.advance(hours=5)
    world.put(settings, a="fix")
    assert world.restarts(app) == 2
    finish(world.admin, app)
    assert world.put(settings, a="4")[app].reason == "OutsideWindow"


@pytest.mark.parametrize(
    "bad", [{marks.WINDOW: "at night"}, {marks.SETTLE: "soon"}, {marks.EXCEPT: "settings"}]
)
def test_an_annotation_that_does_not_parse_holds_restarts_and_loses_no_change(world, team, settings, bad):
    app = world.add(unmanaged(team, annotations=bad))
    assert world.put(settings, a="2")[app].state == State.REFUSED
    assert next(iter(bad)) in world.warnings(app)["BadValue"]
    assert world.restarts(app) == 0
    world.annotate(app, dict.fromkeys(bad))
    assert world.restarts(app) == 1


def rolling(admin, *namespaces):
    """Judged from the outside: restarted by us, and not yet given a finished status."""
    found = [each for namespace in namespaces for each in admin.list(ARGO_ROLLOUT, namespace)]
    return [
        each.ref
        for each in found
        if each.at("spec", "template", "metadata", "annotations") and not each.at("status")
    ]


@pytest.mark.slow
def test_fifty_workloads_and_three_replicas_never_have_a_fourth_rollout(world, team):
    world.policy(max_rollouts="3")
    source, apps = fleet(world, team, 50)
    replicas = [World(world.admin, world.home).engine for _ in range(3)]
    most, done = 0, threading.Event()

    def deliver(engine, ref):
        while engine.reconcile(ref).retry and not done.is_set():
            pass

    world.admin.patch(source, {"data": {"a": "2"}})
    with ThreadPoolExecutor(6) as pool:
        try:
            sent = [pool.submit(deliver, engine, source) for engine in replicas]
            left = set(apps)
            while left:
                running = wait_for(lambda: rolling(world.admin, team), "a rollout")
                most = max(most, len(running))
                for turn, app in enumerate(running):
                    finish(world.admin, app)
                    left.remove(app)
                    sent += [pool.submit(deliver, replicas[(turn + n) % 3], app) for n in (0, 1)]
            for each in sent:
                each.result()
        finally:
            done.set()
    assert most == 3
    world.sweep()
    assert [world.admin.get(app).at("metadata", "generation") for app in apps] == [2] * 50
    book = world.admin.list(CONFIG_MAP, world.home, f"{marks.MANAGED}=ledger")
    assert [json.loads(each.data["ledger"])["entries"] for each in book if "rollouts" in each.ref.name] == [
        {}
    ]


def test_waiting_namespaces_take_turns(world, ns):
    world.policy(max_rollouts="1")
    busy, quiet = ns("busy"), ns("quiet")
    sources = [fleet(world, busy, 4)[0], fleet(world, quiet, 2)[0]]
    for source in sources:
        world.put(source, a="2")
    order = []
    while running := rolling(world.admin, busy, quiet):
        (app,) = running
        order.append(app.namespace)
        finish(world.admin, app)
        world.event(app)
    assert order == [busy, quiet, busy, quiet, busy, busy]


def test_a_stuck_rollout_gives_up_its_place_and_holds_those_waiting_on_the_same_edit(world, ns, team):
    world.policy(max_rollouts="1")
    other = ns("other")
    source, apps = fleet(world, team, 3, spec={"progressDeadlineSeconds": 60})
    elsewhere, (bystander,) = fleet(world, other, 1)
    world.put(source, a="bad")
    world.put(elsewhere, a="bad")
    (stuck,) = rolling(world.admin, team, other)
    world.advance(seconds=62)
    world.event(stuck)
    assert "RolloutStuck" in world.warnings(stuck)
    assert rolling(world.admin, team, other) == [stuck, bystander]
    finish(world.admin, bystander)
    outcomes = world.sweep()
    assert {outcomes[app].reason for app in apps if app != stuck} == {"HeldBack"}

    world.put(source, a="good")
    assert world.restarts(stuck) == 2
    assert len(rolling(world.admin, team)) == 2


def test_those_held_back_go_on_when_the_stuck_rollout_finishes_after_all(world, team):
    world.policy(max_rollouts="1")
    source, apps = fleet(world, team, 2)
    world.put(source, a="2")
    (slow,) = rolling(world.admin, team)
    world.advance(minutes=11)
    world.sweep()
    finish(world.admin, slow)
    world.event(slow)
    assert [world.restarts(app) for app in apps] == [1, 1]


def test_a_deleted_workload_gives_up_its_place(world, team):
    world.policy(max_rollouts="1")
    source, apps = fleet(world, team, 2)
    world.put(source, a="2")
    (first,) = rolling(world.admin, team)
    world.remove(first)
    assert rolling(world.admin, team) == [app for app in apps if app != first]


def test_a_knative_service_keeps_its_place_until_it_is_ready(world, team, settings):
    world.policy(max_rollouts="1")
    services = [world.add(consumer(team, name, kind=KNATIVE_SERVICE)) for name in "ab"]
    world.put(settings, a="2")
    for ready, restarts in [("Unknown", [1, 0]), ("True", [1, 1])]:
        names = {"latestReadyRevisionName": "a-1", "latestCreatedRevisionName": "a-1"}
        world.admin.set_status(
            services[0],
            {"observedGeneration": 2, "conditions": [{"type": "Ready", "status": ready}], **names},
        )
        world.event(services[0])
        assert [world.restarts(each) for each in services] == restarts


def test_the_cap_is_shared_by_every_kind(world, team, settings):
    world.policy(max_rollouts="2")
    apps = [world.add(consumer(team, kind=kind)) for kind in WORKLOAD_KINDS]
    world.put(settings, a="2")
    assert sum(map(world.restarts, apps)) == 2
