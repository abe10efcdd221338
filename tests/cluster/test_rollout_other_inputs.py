"""`rollout`: the Secrets Store CSI driver's rotations, and Jobs that run on a change. The tests play the driver."""

from datetime import datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.cli.terminal import next_second
from tests.support import marks
from tests.support.install import install_rbac
from tests.support.pods import Kubelet
from tests.support.workloads import consumer, unmanaged
from tests.support.world import World
from unstale.cluster.client import object_path
from unstale.local.admin import Admin
from unstale.local.control_plane import connect
from unstale.local.crds import crd
from unstale.local.samples import build, config_map, env_from, secret
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, CRON_JOB, JOB, POD, PROVIDER_POD_STATUS, SECRET
from unstale.model.outcomes import State
from unstale.source.plan import Planner

R = "reloader.stakater.com"
RUN_ON_CHANGE = "unstale.dev/run-on-change"
MOUNTED = yaml.safe_load((Path(__file__).parents[1] / "fixtures/secrets_store.yaml").read_text())["mounted"]
STORE = {
    "name": "store",
    "csi": {"driver": "secrets-store.csi.k8s.io", "volumeAttributes": {"secretProviderClass": "vault"}},
}


@pytest.fixture(scope="module")
def driver(admin):
    """Upstream's CRD has no status subresource, so a rotation raises the generation."""
    definition = crd(PROVIDER_POD_STATUS)
    definition["spec"]["versions"][0]["subresources"] = {}
    admin.install_crds([definition])


def versions(version):
    return {"objects": [each | {"version": version} for each in MOUNTED["objects"]]}


def mount(world, team, pod, version):
    status = MOUNTED | {"podName": pod, "secretProviderClassName": "vault"} | versions(version)
    return world.add(build(PROVIDER_POD_STATUS, team, f"{pod}-{team}-vault", status=status))


def rotate(world, status, version):
    return world.edit(status, {"status": versions(version)})


@pytest.mark.usefixtures("driver")
@pytest.mark.parametrize(
    "said", [None, {f"secretproviderclass.{R}/auto": "true"}, {f"secretproviderclass.{R}/reload": "v.*"}]
)
def test_a_rotation_is_one_restart_and_pods_that_come_and_go_are_none(world, team, said):
    world.policy(compat="reloader" if said else "")
    app = world.add(unmanaged(team, volumes=[STORE], labels={} if said else None, annotations=said))
    first, second, third = (mount(world, team, f"app-5d-{name}", "1") for name in "abc")
    rotate(world, mount(world, team, "app-api-5d-a", "1"), "2")
    assert world.restarts(app) == 0
    for status in (first, second):
        rotate(world, status, "2")
        world.remove(status)
    new = mount(world, team, "app-7f-a", "2")
    world.remove(third)
    world.remove(mount(world, team, "app-7f-b", "its own lease"))
    world.sweep()
    assert world.restarts(app) == 1
    rotate(world, new, "3")
    assert world.restarts(app) == 2


@pytest.mark.usefixtures("driver")
@pytest.mark.parametrize("order", ["status first", "secret first"])
def test_a_rotation_that_is_also_synced_is_one_restart(world, team, order):
    synced = world.add(secret(team, "db", {"k": "1"}, labels={"secrets-store.csi.k8s.io/managed": "true"}))
    app = world.add(unmanaged(team, volumes=[STORE], env_from=[env_from(SECRET, "db")]))
    old = mount(world, team, "app-5d-a", "1")
    # The clock stands still, however long the test takes.
    start = world.now()
    world = World(world.admin, world.home, clock=lambda: start)
    writes = [lambda: rotate(world, old, "2"), lambda: world.put(synced, k="2")]
    first, second = writes if order == "status first" else reversed(writes)
    first()
    assert world.restarts(app) == 0
    second()
    world.advance(minutes=1)
    world.sweep()
    assert world.restarts(app) == 1


@pytest.mark.usefixtures("driver")
def test_a_rotation_that_reaches_a_pod_which_is_being_replaced_is_no_second_restart(world, team):
    synced = world.add(secret(team, "db", {"k": "1"}))
    app = world.add(unmanaged(team, volumes=[STORE], env_from=[env_from(SECRET, "db")]))
    old = mount(world, team, "app-5d-a", "1")
    created = datetime.fromisoformat(world.admin.get(old).seniority[0])
    wait_for(lambda: world.now() > created + timedelta(seconds=1), "the pod to be older than the restart")
    world.put(synced, k="2")
    mount(world, team, "app-7f-a", "2")
    rotate(world, old, "2")
    assert world.restarts(app) == 1


@pytest.mark.usefixtures("driver")
def test_a_synced_secret_that_takes_each_pods_own_lease_in_turn_restarts_nothing(world, team):
    synced = world.add(secret(team, "db", {"k": "0"}, labels={"secrets-store.csi.k8s.io/managed": "true"}))
    app = world.add(unmanaged(team, volumes=[STORE], env_from=[env_from(SECRET, "db")]))
    for lease in "abc":
        status = mount(world, team, f"app-5d-{lease}", lease)
        world.put(synced, k=lease)
    world.put(synced, k="a")
    world.advance(minutes=1)
    world.sweep()
    assert world.restarts(app) == 0
    rotate(world, status, "d")
    world.put(synced, k="d")
    assert world.restarts(app) == 1


@pytest.mark.usefixtures("driver")
def test_a_status_that_a_new_pod_of_the_same_name_takes_over_is_no_rotation(world, admin, team):
    app = world.add(unmanaged(team, volumes=[STORE]))
    status = mount(world, team, "app-0", "1")
    pod = admin.get(
        admin.create(build(POD, team, "app-0", spec={"containers": [{"name": "main", "image": "app"}]}))
    )
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "app-0", "uid": pod.uid}
    world.edit(status, {"metadata": {"ownerReferences": [owner]}, "status": versions("2")})
    kubelet = Kubelet(world)
    kubelet.set(pod, True, state={"running": {"startedAt": kubelet.time(0)}})
    world.sweep()
    assert world.restarts(app) == 0
    next_second()
    rotate(world, status, "3")
    assert world.restarts(app) == 1


@pytest.fixture
def settings(world, team):
    return world.admin.create(config_map(team, "settings", {"a": "1"}))


@pytest.fixture
def cron_job(world, team, settings):
    pod = consumer(team)["spec"]["template"]
    pod["spec"]["restartPolicy"] = "Never"
    jobs = {"metadata": {"labels": {"tier": "batch"}}, "spec": {"template": pod}}
    spec = {"schedule": "0 0 * * *", "suspend": True, "jobTemplate": jobs}
    return world.add(build(CRON_JOB, team, "migrate", labels={RUN_ON_CHANGE: "true"}, spec=spec))


def started(world, team):
    return [job for job in world.admin.list(JOB, team) if not job.at("spec", "suspend")]


def test_each_change_starts_one_job_even_if_it_is_deleted_at_once(world, team, settings, cron_job):
    assert not world.admin.list(JOB, team)
    for value in "21":
        world.put(settings, a=value)
        (job,) = started(world, team)
        assert (job.labels["tier"], job.at("metadata", "ownerReferences")[0]["name"]) == ("batch", "migrate")
        world.admin.cluster.api.request("DELETE", object_path(job.ref), {"propagationPolicy": "Background"})
        world.event(settings)
        assert world.sweep()[cron_job].state == State.FRESH
        assert not world.admin.list(JOB, team)
    world.label(cron_job, {RUN_ON_CHANGE: None})
    assert marks.INPUTS not in world.admin.get(cron_job).annotations


class Crash(BaseException):
    pass


@pytest.mark.parametrize("survived", range(1, 5))
def test_a_crash_after_any_write_still_gives_exactly_one_job(world, team, settings, cron_job, survived):
    dying = World(world.admin, world.home)
    send = dying.api.request

    def request(method, *arguments, **options):
        if len(dying.writes) == survived:
            raise Crash
        return send(method, *arguments, **options)

    dying.api.request = request
    world.admin.patch(settings, {"data": {"a": "2"}})
    with pytest.raises(Crash):
        dying.event(settings)
    # As with ttlSecondsAfterFinished, each Job that has run is gone before the next look.
    runs = 0
    for _ in range(3):
        for job in started(world, team):
            world.admin.cluster.api.request(
                "DELETE", object_path(job.ref), {"propagationPolicy": "Background"}
            )
            runs += 1
        world.sweep()
    assert (runs, world.admin.list(JOB, team)) == (1, [])


def test_in_audit_mode_the_job_is_reported_and_starts_once_it_ends(world, team, settings, cron_job):
    world.policy(mode="audit")
    for value in "23":
        assert "JobCreated" in {each.withheld for each in world.put(settings, a=value).values()}
    assert not world.admin.list(JOB, team)
    world.event(world.policy(mode="enforce"))
    assert len(started(world, team)) == 1


@pytest.mark.usefixtures("driver")
def test_without_the_components_other_inputs_still_work(plane, world, team, settings, cron_job):
    accounts = install_rbac(plane, world.home, ("knative-services", "argo-rollouts", "openshift"))
    limited = World(Admin(connect(accounts.functions)), world.home)
    world.policy(functions="rollout")
    app = world.admin.create(unmanaged(team, volumes=[STORE], env_from=[env_from(CONFIG_MAP, "settings")]))
    limited.sweep()
    assert not limited.report.count(State.FAILED, State.REFUSED)
    world.admin.patch(settings, {"data": {"a": "2"}})
    limited.event(settings)
    assert (world.restarts(app), world.admin.list(JOB, team)) == (1, [])
    assert "secrets-store-csi" in world.warnings(app)["InputNotFollowed"]
    watched = {query.kind for query in Planner(connect(accounts.watch), world.home, False).plan().queries}
    assert "WriteDenied" in world.warnings(cron_job)
    assert watched & {CONFIG_MAP, CRON_JOB, PROVIDER_POD_STATUS} == {CONFIG_MAP, CRON_JOB}
