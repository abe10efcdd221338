"""The real kubectl and helm, working on a workload that Unstale has restarted."""

import json
import subprocess

import pytest

from tests.support import marks
from tests.support.workloads import consumer, observed
from unstale.local.programs import HELM, find_programs
from unstale.local.samples import config_map
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, REPLICA_SET, STATEFUL_SET
from unstale.model.outcomes import State
from unstale.model.refs import Ref


@pytest.fixture
def run(plane, team, tmp_path):
    def run(program, *arguments, manifest=None):
        folder = find_programs(HELM) if program == "helm" else plane.programs
        command = [folder / program, "--kubeconfig", plane.kubeconfig, "-n", team, *arguments]
        done = subprocess.run(
            command, input=json.dumps(manifest), text=True, capture_output=True, env={"HOME": str(tmp_path)}
        )
        assert done.returncode == 0, done.stderr

    return run


@pytest.fixture
def settings(world, team):
    return world.admin.create(config_map(team, "settings", {"a": "1"}))


def settled(world, app):
    observed(world.admin, app)
    outcome = world.event(app)[app]
    observed(world.admin, app)
    return outcome


@pytest.mark.parametrize("command", [["apply"], ["apply", "--server-side"], ["replace"]], ids=" ".join)
def test_applying_unchanged_manifests_starts_no_loop(world, team, settings, run, command):
    app = Ref(DEPLOYMENT, team, "app")
    run("kubectl", *(["create"] if command == ["replace"] else command), "-f", "-", manifest=consumer(team))
    world.event(app)
    world.put(settings, a="2")
    for _ in range(2):
        run("kubectl", *command, "-f", "-", manifest=consumer(team))
        settled(world, app)
    assert world.restarts(app) == 1
    assert (world.marker(app) is None) == (command == ["replace"])
    world.put(settings, a="3")
    assert world.restarts(app) == 2


def test_helm_upgrades_start_no_loop_and_one_that_changes_both_gives_one_rollout(world, team, run, tmp_path):
    chart, app, settings = tmp_path / "chart", Ref(DEPLOYMENT, team, "app"), Ref(CONFIG_MAP, team, "settings")
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")

    def upgrade(value, image):
        workload = consumer(team, annotations={marks.SETTLE: "1m"})
        workload["spec"]["template"]["spec"]["containers"][0]["image"] = image
        (chart / "templates/app.yaml").write_text(json.dumps(workload))
        (chart / "templates/settings.yaml").write_text(json.dumps(config_map(team, "settings", {"a": value})))
        run("helm", "upgrade", "--install", "app", chart)
        world.event(settings)
        world.advance(minutes=2)
        settled(world, app)
        return world.restarts(app), len(world.admin.list(REPLICA_SET, team))

    assert [upgrade("1", "app:1"), upgrade("2", "app:2")] == [(0, 1), (0, 2)]
    assert [upgrade("3", "app:2"), upgrade("3", "app:2")] == [(1, 3), (1, 3)]


@pytest.mark.parametrize("kind", [DEPLOYMENT, STATEFUL_SET], ids=str)
def test_a_rollback_is_respected_until_the_next_change(world, team, settings, run, kind):
    app = world.add(consumer(team, kind=kind))
    observed(world.admin, app)
    world.put(settings, a="bad")
    observed(world.admin, app)
    run("kubectl", "rollout", "undo", f"{kind}/app")
    outcome = settled(world, app)
    world.sweep()
    assert (outcome.state, outcome.reason, world.marker(app)) == (State.WAITING, "RolledBack", None)
    assert "RolledBack" in world.warnings(app)
    world.put(settings, a="good")
    assert world.restarts(app) == 2


def test_a_change_that_follows_an_unnoticed_rollback_is_not_lost(world, team, settings, run):
    app = world.add(consumer(team))
    observed(world.admin, app)
    world.put(settings, a="bad")
    observed(world.admin, app)
    run("kubectl", "rollout", "undo", "deployment/app")
    world.put(settings, a="good")
    assert world.restarts(app) == 2


@pytest.mark.parametrize("with_marker", [False, True])
def test_a_manifest_that_holds_our_record_starts_no_loop(world, team, settings, with_marker):
    app = world.add(consumer(team))
    if with_marker:
        world.put(settings, a="exported")
    live, before = world.admin.get(app), world.restarts(app)
    exported = consumer(team, labels=live.labels, annotations={marks.INPUTS: live.annotations[marks.INPUTS]})
    exported["spec"]["template"]["metadata"] = live.at("spec", "template", "metadata")
    world.admin.apply(exported)
    for value in "23":
        world.put(settings, a=value)
        for _ in range(4):
            world.admin.apply(exported)
            world.event(app)
    # One restart for each change, and where the apply undoes the restart itself, one repeat.
    assert world.restarts(app) - before == (4 if with_marker else 2)
    assert "from the workload's manifest" in "".join(world.warnings(app).values())
