"""`rollout`: a workload is not fresh, and a change not taken up, without evidence."""

import json

import pytest

from tests.support import marks
from tests.support.argo_rollouts import report_as_argo
from tests.support.workloads import consumer, finish, observed, record_of, unmanaged
from unstale.local.samples import build, config_map, env_from, secret
from unstale.model.kinds import ARGO_ROLLOUT, CONFIG_MAP, DEPLOYMENT_CONFIG, KNATIVE_SERVICE, SECRET
from unstale.model.outcomes import State

R = "reloader.stakater.com"
OPTED_IN = {marks.ROLLOUT: "true"}


@pytest.fixture
def settings(world, team):
    return world.admin.create(config_map(team, "settings", {"a": "1"}))


def state_of(world, ref):
    outcome = world.event(ref)[ref]
    return outcome.state, outcome.reason


@pytest.mark.parametrize(
    ("mode", "before", "after"),
    [("search", {}, {f"{R}/match": "true"}), ("auto", {f"{R}/ignore": "true"}, {f"{R}/ignore": None})],
)
def test_an_input_that_starts_to_count_in_the_write_that_changes_it(world, team, mode, before, after):
    world.policy(compat="reloader")
    source = world.admin.create(secret(team, "db", {"k": "1"}, annotations=before))
    inputs = [env_from(SECRET, "db")]
    app = world.add(unmanaged(team, labels={}, annotations={f"{R}/{mode}": "true"}, env_from=inputs))
    world.edit(source, {"metadata": {"annotations": after}, "stringData": {"k": "2"}})
    world.sweep()
    assert world.restarts(app) == 1


def test_the_record_says_which_inputs_the_pods_are_only_assumed_to_have(world, team, settings):
    app = world.add(unmanaged(team))
    written = world.admin.get(settings).writes[0]["time"]
    assert record_of(world, app)["written"] == {"configmap/settings": written}
    world.put(settings, a="2")
    assert "written" not in record_of(world, app)


def test_an_apply_that_only_undoes_a_controllers_spelling_takes_nothing_up(world, team, settings):
    manifest = unmanaged(team, annotations={marks.SETTLE: "1m"})
    (container,) = manifest["spec"]["template"]["spec"]["containers"]
    app = world.add(manifest)

    def save(metadata, **fields):
        template = {"metadata": metadata, "spec": {"containers": [container | fields]}}
        return world.edit(app, {"spec": {"template": template}})[app]

    save({"annotations": {}}, resources={"limits": {"cpu": "500m"}, "requests": {}})
    world.put(settings, a="2")
    assert save({"annotations": None}, resources={"limits": {"cpu": 0.5}}).reason == "Settling"
    world.advance(minutes=2)
    world.event(app)
    assert world.restarts(app) == 1


def referring(world, team, on_rollout, on_deployment, replicas=0):
    deployment = world.add(consumer(team, "template", labels=on_deployment, spec={"replicas": replicas}))
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "template"}
    rollout = world.add(build(ARGO_ROLLOUT, team, "web", labels=on_rollout, spec={"workloadRef": reference}))
    return deployment, rollout


def catch_up(world, deployment, rollout, **status):
    finish(world.admin, rollout)
    generation = world.admin.get(deployment).at("metadata", "generation")
    world.admin.set_status(rollout, {"workloadObservedGeneration": str(generation), **status})


@pytest.mark.parametrize(
    "labels", [(OPTED_IN, {}), ({}, OPTED_IN), (OPTED_IN, OPTED_IN)], ids=["rollout", "deployment", "both"]
)
def test_a_workload_ref_restarts_once_and_is_judged_by_the_rollout(world, team, settings, labels):
    deployment, rollout = referring(world, team, *labels)
    catch_up(world, deployment, rollout)
    world.put(settings, a="2")
    world.sweep()
    observed(world.admin, deployment)
    assert (world.restarts(deployment), world.admin.get(rollout).at("metadata", "generation")) == (1, 1)
    assert state_of(world, deployment) == (State.WAITING, "RolloutInProgress")
    report_as_argo(world, rollout, "workloadRef paused", deployment)
    assert state_of(world, deployment) == (State.WAITING, "RolloutInProgress")
    report_as_argo(world, rollout, "workloadRef at rest", deployment)
    assert world.check()[deployment].state == State.FRESH


def test_a_workload_ref_that_cannot_be_followed_is_refused(world, team, settings):
    deployment, rollout = referring(world, team, OPTED_IN, {marks.ROLLOUT: "false"})
    world.put(settings, a="2")
    assert world.marker(deployment) is None
    assert "opted out" in world.warnings(rollout)["NoTemplate"]
    world.edit(rollout, {"spec": {"workloadRef": {"kind": "ReplicaSet"}}})
    assert "names no Deployment" in world.warnings(rollout)["NoTemplate"]


def test_a_knative_service_is_not_fresh_while_traffic_goes_to_an_old_revision(world, team, settings):
    def serve(latest, serving):
        status = {
            "observedGeneration": world.admin.get(service).at("metadata", "generation"),
            "conditions": [{"type": "Ready", "status": "True"}],
            "latestReadyRevisionName": latest,
            "latestCreatedRevisionName": latest,
            "traffic": [{"revisionName": serving, "percent": 100}],
        }
        world.admin.set_status(service, status)
        return state_of(world, service)

    pinned = {"traffic": [{"revisionName": "app-00001", "percent": 100}]}
    service = world.add(consumer(team, kind=KNATIVE_SERVICE, spec=pinned))
    assert serve("app-00001", "app-00001")[0] == State.FRESH
    world.put(settings, a="2")
    assert "pinned to the Revision app-00001" in world.warnings(service)["PodsNotReplaced"]
    assert serve("app-00002", "app-00001") == (State.WAITING, "PodsNotReplaced")
    assert serve("app-00003", "app-00002")[0] == State.FRESH


def test_a_knative_service_that_names_its_revisions_takes_a_change_up_with_the_next_name(
    world, team, settings
):
    service = world.add(consumer(team, kind=KNATIVE_SERVICE))
    world.edit(service, {"spec": {"template": {"metadata": {"name": "app-blue"}}}})
    outcome = world.put(settings, a="2")[service]
    assert (outcome.state, outcome.reason) == (State.REFUSED, "FixedRevisionName")
    world.edit(service, {"spec": {"template": {"metadata": {"name": "app-green"}}}})
    assert (state_of(world, service), world.restarts(service)) == ((State.WAITING, "RolloutInProgress"), 0)


def test_a_deployment_that_runs_pods_and_lends_its_template_is_judged_by_both(world, team, settings):
    deployment, rollout = referring(world, team, {}, OPTED_IN, replicas=1)
    observed(world.admin, deployment)
    catch_up(world, deployment, rollout, replicas=2)
    assert world.check()[deployment].culprit == rollout
    catch_up(world, deployment, rollout)
    assert world.check()[deployment].state == State.FRESH


def test_a_deployment_config_with_no_trigger_is_not_fresh_before_its_next_revision(world, team, settings):
    def report(version):
        finish(world.admin, app)
        world.admin.set_status(app, {"latestVersion": version})
        return state_of(world, app)

    app = world.add(consumer(team, kind=DEPLOYMENT_CONFIG, spec={"triggers": []}))
    report(3)
    world.put(settings, a="2")
    assert report(3) == (State.WAITING, "PodsNotReplaced")
    assert report(4)[0] == State.FRESH


@pytest.mark.parametrize("before", [1, 0])
def test_a_restart_is_not_done_until_its_pods_are_available(world, team, settings, before):
    app = world.add(unmanaged(team))
    finish(world.admin, app, availableReplicas=before)
    world.put(settings, a="2")
    finish(world.admin, app, availableReplicas=0)
    assert state_of(world, app)[0] == State.WAITING


def test_a_peers_workload_whose_required_input_is_gone_is_not_fresh(world, team, settings):
    world.policy(compat="reloader")
    app = world.add(unmanaged(team, labels={}, annotations={f"{R}/auto": "true"}))
    assert world.remove(settings)[app].reason == "InputMissing"


def test_names_that_come_and_go_do_not_pile_up_in_the_record(world, team, settings):
    world.policy(compat="reloader")
    app = world.add(unmanaged(team, labels={}, annotations={f"configmap.{R}/reload": "conf-.*"}))
    for release in range(4):
        last = world.add(config_map(team, f"conf-{release}", {"a": "1"}))
        world.remove(last)
    assert list(record_of(world, app)["inputs"]) == [f"{CONFIG_MAP}/{last.name}"]
    assert world.restarts(app) == 0


@pytest.mark.parametrize("edited", [False, True])
def test_a_restart_that_waits_in_a_record_of_version_1_is_made_or_taken_up(world, team, settings, edited):
    app = world.add(unmanaged(team, annotations={marks.SETTLE: "1m"}))
    world.put(settings, a="2")
    kept = {name: record_of(world, app)[name] for name in ("uid", "inputs", "since", "seen")}
    # The digest that version 1 gave this template.
    text = json.dumps(kept | {"v": 1, "template": "4408ecf88dfefe4f"})
    assert world.annotate(app, {marks.INPUTS: text})[app].reason == "Settling"
    assert not world.writes
    if edited:
        world.edit(app, {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}})
    world.advance(minutes=2)
    world.event(app)
    assert (world.restarts(app), record_of(world, app)["v"]) == (0 if edited else 1, 3)
