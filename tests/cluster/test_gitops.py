"""The real kubectl and helm, working on a workload that Unstale has restarted."""

import json
import subprocess
from datetime import datetime, timedelta

import pytest

from tests.support import marks
from tests.support.pods import Kubelet
from tests.support.programs import HELM
from tests.support.workloads import consumer, observed, unmanaged
from tests.support.world import World
from unstale.local.admin import Admin
from unstale.local.programs import find_programs
from unstale.local.samples import config_map
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, STATEFUL_SET
from unstale.model.outcomes import State
from unstale.model.refs import Ref
from unstale.server.metrics import Metrics
from unstale.server.worker import create_app

CHANGE_CAUSE = "kubernetes.io/change-cause"


@pytest.fixture
def run(plane, team, tmp_path):
    def run(program, *arguments, manifest=None):
        folder = find_programs(HELM) if program == "helm" else plane.programs
        command = [folder / program, "--kubeconfig", plane.kubeconfig, "-n", team, *arguments]
        done = subprocess.run(
            command, input=json.dumps(manifest), text=True, capture_output=True, env={"HOME": str(tmp_path)}
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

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


def test_a_change_whose_record_goes_with_an_update_of_the_whole_workload_is_reported(world, team, settings):
    """kapp does that unless it has a rebase rule. It is not waited for, so this takes both writes in one moment."""
    kubelet, kapp = Kubelet(world), Admin(world.admin.cluster, "kapp")
    kubelet.run(app := world.add(consumer(team)))
    started = kubelet.time()
    wait_for(lambda: kubelet.time(0) > started, "a later second than its pod's start")
    kapp.patch(settings, {"data": {"a": "2"}})
    kapp.patch(app, {"metadata": {"labels": {marks.INPUTS_ID: None}, "annotations": {marks.INPUTS: None}}})
    world.sweep()
    outcome = world.check()[app]
    assert (outcome.state, outcome.reason, world.restarts(app)) == (State.PROBABLY_STALE, "FirstBaseline", 0)


@pytest.fixture
def upgrade(run, team, tmp_path):
    chart = tmp_path / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")

    def upgrade(value, image):
        workload = consumer(team)
        workload["spec"]["template"]["spec"]["containers"][0]["image"] = image
        (chart / "templates/app.yaml").write_text(json.dumps(workload))
        (chart / "templates/settings.yaml").write_text(json.dumps(config_map(team, "settings", {"a": value})))
        run("helm", "upgrade", "--install", "app", chart)

    return upgrade


def test_a_helm_upgrade_or_rollback_is_one_rollout_with_nothing_tuned(world, team, run, upgrade):
    app, settings = Ref(DEPLOYMENT, team, "app"), Ref(CONFIG_MAP, team, "settings")

    def after(_):
        world.event(settings)
        world.advance(seconds=12)
        settled(world, app)
        world.ahead = timedelta()
        return world.restarts(app), int(world.admin.get(app).annotations["deployment.kubernetes.io/revision"])

    assert [after(upgrade("1", "app:1")), after(upgrade("2", "app:2"))] == [(0, 1), (0, 2)]
    assert after(run("helm", "rollback", "app")) == (0, 3)
    assert [after(upgrade("3", "app:1")), after(upgrade("3", "app:1"))] == [(1, 4), (1, 4)]


def stop_the_clock_at_the_write_to(world, ref):
    """However long the test takes on a busy machine."""
    written = datetime.fromisoformat(world.admin.get(ref).last_written)
    return World(world.admin, world.home, clock=lambda: written)


@pytest.mark.parametrize(
    ("of_input", "of_workload"),
    [
        *((each, each) for each in ("helm", "argocd-controller", "kubectl", "fleetagent", "Terraform")),
        ("kustomize-controller", "helm-controller"),
        ("pulumi-kubernetes-1a2b3c4d", "pulumi-kubernetes-5e6f7a8b"),
        ("Terraform", "terraform-provider-helm_v3.0.2_x5"),
    ],
)
def test_a_restart_waits_a_moment_for_the_edit_of_the_tool_that_deploys_it(
    world, team, of_input, of_workload
):
    writer, tool = (Admin(world.admin.cluster, manager) for manager in (of_input, of_workload))
    writer.apply(config_map(team, "settings", {"a": "1"}))
    world.event(app := tool.apply(manifest := unmanaged(team)))
    settings = writer.apply(config_map(team, "settings", {"a": "2"}))
    world = stop_the_clock_at_the_write_to(world, settings)
    assert world.event(settings)[app].until == world.now() + timedelta(seconds=10)
    manifest["spec"]["template"]["spec"]["containers"][0]["image"] = "app:2"
    world.event(tool.apply(manifest))
    world.advance(minutes=1)
    world.event(app)
    assert world.restarts(app) == 0


@pytest.mark.parametrize("case", ["another writer", "another tool", "settle 0"])
def test_other_edits_restart_at_once(world, team, case):
    helm = Admin(world.admin.cluster, "helm")
    settings = helm.apply(config_map(team, "settings", {"a": "1"}))
    world.event(
        app := helm.apply(unmanaged(team, annotations={marks.SETTLE: "0"} if case == "settle 0" else {}))
    )
    manager = {"another writer": "vault", "another tool": "argocd-controller"}.get(case, "helm")
    Admin(world.admin.cluster, manager).apply(config_map(team, "settings", {"a": "2"}))
    stop_the_clock_at_the_write_to(world, settings).event(settings)
    assert world.restarts(app) == 1


def test_a_tool_that_would_remove_the_record_is_not_waited_for(world, team):
    kapp = Admin(world.admin.cluster, "kapp")
    settings = kapp.create(config_map(team, "settings", {"a": "1"}))
    world.event(app := kapp.create(unmanaged(team)))
    kapp.patch(settings, {"data": {"a": "2"}})
    stop_the_clock_at_the_write_to(world, settings).event(settings)
    assert world.restarts(app) == 1


def test_the_history_gives_the_cause_of_our_restart_and_of_no_other(world, team, settings, run):
    app = world.add(consumer(team))
    kept = world.add(consumer(team, "kept", annotations={CHANGE_CAUSE: "release 7"}))
    observed(world.admin, app)
    world.put(settings, a="2")
    observed(world.admin, app)
    world.edit(app, {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}})
    observed(world.admin, app)
    causes = [
        line.split(maxsplit=1)[1] for line in run("kubectl", "rollout", "history", "deployment/app")[2:5]
    ]
    assert [each.partition(" at ")[0] for each in causes] == [
        "<none>",
        "unstale: restarted for a change of configmap/settings",
        "<none>",
    ]
    assert (world.restarts(kept), world.admin.get(kept).annotations[CHANGE_CAUSE]) == (1, "release 7")


@pytest.mark.parametrize("kind", [DEPLOYMENT, STATEFUL_SET], ids=str)
def test_a_rollback_is_respected_until_the_next_change(world, team, settings, run, kind):
    app = world.add(consumer(team, kind=kind))
    observed(world.admin, app)
    world.put(settings, a="bad")
    observed(world.admin, app)
    run("kubectl", "rollout", "undo", f"{kind}/app")
    outcome = settled(world, app)
    world.sweep()
    assert (outcome.state, outcome.reason, world.marker(app)) == (State.REFUSED, "RolledBack", None)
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


@pytest.mark.parametrize(
    ("source", "type", "restarts"),
    [
        ("/argo-events/unstale", "changed", 1),
        ("/unstale/replay", "reconcile", 1),
        ("/unstale/watch", "changed", 0),
    ],
    ids=["waits in the request", "a replay does not wait", "watch has a timer"],
)
def test_the_wait_for_an_upgrade_ends_on_time_with_every_source(world, team, source, type, restarts):
    helm = Admin(world.admin.cluster, "helm")
    helm.apply(config_map(team, "settings", {"a": "1"}))
    world.event(app := helm.apply(unmanaged(team)))
    settings = helm.apply(config_map(team, "settings", {"a": "2"}))
    world = stop_the_clock_at_the_write_to(world, settings)
    world.advance(seconds=9.9)
    reconcile, looks = world.engine.reconcile, []

    def looking(*arguments, **options):
        looks.append(reconcile(*arguments, **options))
        world.advance(seconds=0.1)
        return looks[-1]

    world.engine.reconcile = looking
    client = create_app(world.engine, Metrics(), events_at_once=2, seconds=45).test_client()
    headers = {"ce-specversion": "1.0", "ce-id": "1", "ce-source": source, "ce-type": f"dev.unstale.{type}"}
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": team, "name": "settings"}
    assert client.post("/", json=reference, headers=headers).status_code in (200, 204)
    assert (world.restarts(app), len(looks)) == (restarts, 2 if "argo" in source else 1)
