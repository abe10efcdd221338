"""`rollout`: a bad edit does not spread, and a slow rollout is not a bad one. The engine's clock is moved."""

import json

import pytest

from tests.support import marks
from tests.support.argo_rollouts import report_as_argo
from tests.support.workloads import finish, fleet, unmanaged
from unstale.formats.values import format_time
from unstale.model.kinds import CONFIG_MAP
from unstale.model.outcomes import State
from unstale.model.refs import Ref

BAKE, AFTER = "unstale.dev/bake", "unstale.dev/after"


def report(world, app, **status):
    finish(world.admin, app, **status)
    return world.event(app)[app]


def restarted(world, apps):
    return [app for app in apps if world.marker(app)]


@pytest.mark.parametrize("where", ["workload", "policy"])
def test_a_rollout_keeps_its_place_and_is_not_fresh_until_it_has_baked(world, team, where):
    world.policy(max_rollouts="1", bake="1m" if where == "policy" else "")
    source, apps = fleet(world, team, 2, annotations={BAKE: "1m"} if where == "workload" else {})
    world.put(source, a="2")
    (first,) = restarted(world, apps)
    report(world, first)
    world.advance(seconds=45)
    assert world.sweep()[first].reason == "Baking"
    assert restarted(world, apps) == [first]
    world.advance(seconds=20)
    world.event(first)
    assert restarted(world, apps) == apps
    assert world.check()[first].state == State.FRESH


@pytest.mark.parametrize("bake", ["", "1m"])
def test_an_edit_that_kills_pods_after_they_were_ready_goes_no_further(world, team, bake):
    world.policy(max_rollouts="1", bake=bake)
    source, apps = fleet(world, team, 4)
    world.put(source, a="bad")
    (first,) = restarted(world, apps)
    report(world, first)
    reached = restarted(world, apps)
    assert len(reached) == (1 if bake else 2)
    for available in (0, 1, 0, 1):
        world.advance(seconds=12)
        outcome = report(world, first, availableReplicas=available)
        assert (outcome.state, outcome.reason) == (State.REFUSED, "PodsLost")
    report(world, reached[-1])
    outcomes = world.sweep()
    assert restarted(world, apps) == reached
    assert {outcomes[app].reason for app in apps if app not in reached} == {"HeldBack"}
    assert "PodsLost" in world.warnings(first)

    world.advance(minutes=3)
    world.event(first)
    assert len(restarted(world, apps)) == len(reached) + 1


def test_with_no_cap_lost_pods_hold_those_that_are_still_settling(world, team):
    source, (eager,) = fleet(world, team, 1)
    patient = world.add(unmanaged(team, "patient", annotations={marks.SETTLE: "1m"}))
    world.put(source, a="bad")
    done = {"type": "Progressing", "reason": "NewReplicaSetAvailable"}
    conditions = [done | {"status": "True", "lastUpdateTime": format_time(world.now())}]
    assert report(world, eager, conditions=conditions, availableReplicas=0).reason == "PodsLost"
    world.advance(minutes=2)
    assert world.event(patient)[patient].reason == "HeldBack"
    world.put(source, a="good")
    assert world.restarts(patient) == 1


def test_a_scale_up_is_no_loss_and_probation_ends(world, team):
    world.policy(max_rollouts="1")
    source, (app,) = fleet(world, team, 1)
    world.put(source, a="2")
    report(world, app)
    world.admin.patch(app, {"spec": {"replicas": 3}})
    assert report(world, app, replicas=3, updatedReplicas=3).state == State.FRESH
    world.advance(minutes=6)
    report(world, app, availableReplicas=0)
    assert marks.DUE not in world.admin.get(app).annotations
    assert not world.warnings(app)


def test_pods_that_go_with_someone_elses_edit_are_not_put_down_to_our_restart(world, team):
    world.policy(max_rollouts="1")
    source, (app,) = fleet(world, team, 1)
    world.put(source, a="2")
    report(world, app)
    world.admin.patch(app, {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}})
    report(world, app, availableReplicas=0)
    assert not world.warnings(app)


def test_the_deadline_counts_from_the_last_progress(world, team):
    world.policy(max_rollouts="1")
    source, apps = fleet(world, team, 2, spec={"replicas": 30, "progressDeadlineSeconds": 60})
    world.put(source, a="2")
    (slow,) = restarted(world, apps)
    (queued,) = set(apps) - {slow}
    for updated in (6, 12, 18):
        world.advance(seconds=62)
        finish(world.admin, slow, replicas=30, updatedReplicas=updated, availableReplicas=29)
        # The other one looks first, and must not take the place.
        assert world.event(queued)[slow].reason == "RolloutInProgress"
    assert (restarted(world, apps), world.warnings(slow)) == ([slow], {})
    world.advance(seconds=62)
    assert world.event(slow)[slow].reason == "RolloutStuck"


def test_a_canary_that_pauses_is_not_stuck_and_in_the_end_holds_only_its_own_namespace(world, ns, team):
    def as_argo(status):
        report_as_argo(world, canary, status)
        return world.event(canary)[canary]

    world.policy(max_rollouts="1")
    source, apps = fleet(world, team, 2, spec={"replicas": 2})
    elsewhere, (bystander,) = fleet(world, ns("other"), 1)
    world.put(source, a="2")
    world.put(elsewhere, a="2")
    (canary,) = restarted(world, [*apps, bystander])
    as_argo("canary paused")
    world.advance(hours=3)
    assert world.sweep()[canary].reason == "RolloutInProgress"
    report(world, bystander)
    assert restarted(world, [*apps, bystander]) == [canary, bystander]
    assert as_argo("canary starting").reason == "RolloutInProgress"
    assert as_argo("canary aborted").reason == "RolloutStuck"


def test_a_rollout_that_nothing_waits_for_is_followed_once_it_is_slow(world, team):
    source, (app,) = fleet(world, team, 1)
    world.put(source, a="2")
    report(world, app, replicas=2)
    assert not world.writes
    for expected in ("RolloutInProgress", "RolloutStuck"):
        world.advance(minutes=11)
        assert world.sweep()[app].reason == expected


def test_those_in_the_queue_are_not_rewritten_while_nothing_changes(world, team):
    world.policy(max_rollouts="1")
    source, apps = fleet(world, team, 5, spec={"progressDeadlineSeconds": 3600})
    world.put(source, a="2")
    written = []
    for _ in range(4):
        world.advance(minutes=3)
        world.sweep()
        written += world.writes
    # The next in turn keeps the time for all, and has moved it twice.
    assert len({each.path for each in written}) <= 1
    assert len(written) <= 2
    assert len(restarted(world, apps)) == 1


def test_the_ledger_is_emptied_when_the_cap_or_the_workloads_go(world, team):
    def entries():
        return json.loads(world.data(Ref(CONFIG_MAP, world.home, "unstale-ledger-rollouts"))["ledger"])[
            "entries"
        ]

    world.policy(max_rollouts="1")
    source, apps = fleet(world, team, 3)
    world.put(source, a="2")
    world.advance(minutes=11)
    world.sweep()
    assert entries()["stuck"]
    world.policy(max_rollouts="")
    for app in apps:
        world.admin.delete(app)
    world.sweep()
    assert entries() == {}


@pytest.mark.parametrize("cap", ["", "1"])
def test_after_waits_for_the_rollout_that_the_same_change_starts(world, team, cap):
    world.policy(max_rollouts=cap)
    source, (db,) = fleet(world, team, 1)
    api = world.add(unmanaged(team, "api", annotations={AFTER: f" Rollouts/{db.name},"}))
    web = world.add(unmanaged(team, "a-web", annotations={AFTER: "rollout/api"}))
    assert world.put(source, a="2")[web].reason == "WaitingForOther"
    order = [db, api, web]
    for done, app in enumerate(order, 1):
        assert restarted(world, order) == order[:done]
        report(world, app)


def test_after_does_not_wait_for_one_that_the_change_leaves_alone(world, team):
    source, _ = fleet(world, team, 0)
    world.add(unmanaged(team, "db", reads="other"))
    app = world.add(unmanaged(team, annotations={AFTER: "rollout/db statefulset/typo"}))
    world.put(source, a="2")
    assert world.restarts(app) == 1
    assert "typo does not exist" in world.warnings(app)["BadValue"]


def test_a_cycle_gets_a_warning_and_loses_no_change(world, team):
    source, _ = fleet(world, team, 0)
    one, two = (world.add(unmanaged(team, a, annotations={AFTER: f"rollout/{b}"})) for a, b in ("ab", "ba"))
    assert "rollout/b after rollout/a after rollout/b" in world.warnings(two)["OrderCycle"]
    assert world.put(source, a="2")[one].state == State.REFUSED
    world.annotate(one, {AFTER: None})
    report(world, one)
    assert restarted(world, [one, two]) == [one, two]
