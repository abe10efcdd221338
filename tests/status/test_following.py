"""With nothing tuned, each restart is followed to its end, and every voice says the same of it."""

import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from tests.cli.terminal import next_second
from tests.status.reporting import ReportingWorld, told
from tests.support import marks
from tests.support.pods import CRASHING, Kubelet, add_pod, app
from tests.support.workloads import PINNED, consumer, env_key, finish, finish_pinned, unmanaged, volume
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.samples import config_map, env_from, secret
from unstale.model.kinds import CONFIG_MAP, CRON_JOB, JOB, KNATIVE_SERVICE, SECRET
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref
from unstale.status.problems import read_overview

pytestmark = pytest.mark.usefixtures("report_crd")
KNATIVE = yaml.safe_load((Path(__file__).parents[1] / "fixtures/knative_serving.yaml").read_text())
POLL = "unstale.dev/poll-until"
NO_KEY = "couldn't find key url in Secret shop/db"


@pytest.fixture
def kubelet(world):
    return Kubelet(world)


@pytest.fixture
def settings(admin, team):
    return admin.create(config_map(team, "settings", {"a": "1"}))


@pytest.fixture
def web(world, admin, kubelet, team, settings):
    """It is up, and has its baseline."""
    kubelet.run(ref := admin.create(app(team, replicas=2)))
    world.sweep()
    return ref


@pytest.fixture
def roll_back(plane, tmp_path):
    def undo(ref):
        next_second()
        kubectl = [plane.programs / "kubectl", "--kubeconfig", plane.kubeconfig, "--cache-dir", tmp_path]
        subprocess.run([*kubectl, "rollout", "undo", *ref.address], check=True)

    return undo


def voices(world, terminal, ref):
    listed = [each.reason for each in read_overview(world.admin.cluster, world.home).problems]
    return terminal.check("-n", ref.namespace)[0], world.status(ref.namespace)["result"], listed


@pytest.mark.parametrize(
    ("container", "says"),
    [
        (CRASHING, "keeps crashing (CrashLoopBackOff, exit code 3)"),
        ({"state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}, "killed for memory"),
        ({"state": {"waiting": {"reason": "CreateContainerConfigError", "message": NO_KEY}}}, NO_KEY),
        (
            {"state": {"waiting": {"reason": "CreateContainerError", "message": "A=log"}}},
            "cannot be configured",
        ),
    ],
)
def test_a_failure_is_told_by_every_voice_and_so_is_its_fix(
    world, admin, terminal, kubelet, receiver, settings, web, container, says
):
    heard = receiver(on="broken, recovered")
    world.put(settings, a="bad")
    assert POLL in admin.get(web).labels
    kubelet.fail(web, **container)
    world.event(web)
    warning = world.warnings(web)["PodsFailing"]
    assert (says in warning, "log" in warning) == (True, False)
    assert voices(world, terminal, web) == (1, "stale", ["PodsFailing"])
    assert told(world, heard) == {"broken": ["web"]}

    world.put(settings, a="good")
    assert told(world, heard) == {}
    kubelet.run(web)
    world.event(web)
    kubelet.await_status(web, 2)
    world.event(web)
    assert voices(world, terminal, web) == (0, "fresh", [])
    assert told(world, heard) == {"recovered": ["web"]}
    assert not {marks.DUE, POLL} & {*admin.get(web).annotations, *admin.get(web).labels}
    world.advance(minutes=6)
    world.sweep()
    assert world.writes == []


def test_slowness_is_reported_as_waiting_and_is_no_failure(world, terminal, kubelet, settings, web):
    world.put(settings, a="2")
    kubelet.fail(web, state={"running": {"startedAt": kubelet.time()}})
    world.advance(seconds=45)
    world.event(web)
    assert (voices(world, terminal, web), world.warnings(web)) == ((3, "waiting", ["RolloutInProgress"]), {})


def test_after_the_rollout_an_eviction_or_one_crash_is_no_failure_but_a_second_crash_is(
    world, admin, kubelet, settings, web
):
    world.put(settings, a="2")
    kubelet.run(web)
    world.event(web)
    next_second()
    evicted, other = kubelet.pods(web)
    admin.delete(evicted.ref)
    kubelet.set(other, False, state={"terminated": {"exitCode": 1, "reason": "Error"}})
    kubelet.pods(web), kubelet.await_status(web, 0)
    world.event(web)
    assert (world.warnings(web), POLL in admin.get(web).labels) == ({}, True)
    kubelet.set(other, False, **CRASHING)
    assert world.event(web)[web].reason == "PodsFailing"


def test_a_pod_that_is_up_between_two_crashes_has_not_recovered(world, kubelet, settings, web):
    world.put(settings, a="2")
    kubelet.fail(web)
    world.event(web)
    last = {"terminated": {"exitCode": 1, "startedAt": kubelet.time(-70), "finishedAt": kubelet.time(-30)}}
    for pod in kubelet.pods(web):
        kubelet.set(
            pod, True, restartCount=2, lastState=last, state={"running": {"startedAt": kubelet.time()}}
        )
    kubelet.await_status(web, 2)
    reasons = []
    for seconds in (0, 35, 35):
        world.advance(seconds=seconds)
        kubelet.await_status(web, 2)
        world.event(web)
        kubelet.await_status(web, 2)
        reasons.append(world.check()[web].reason)
    assert reasons == ["PodsFailing", "PodsFailing", ""]


def test_a_rollback_onto_the_bad_content_stays_broken(
    roll_back, world, admin, terminal, kubelet, receiver, settings, web
):
    heard = receiver(on="broken, recovered")
    world.put(settings, a="bad")
    kubelet.fail(web)
    world.event(web)
    roll_back(web)
    kubelet.fail(web)
    world.event(web)
    assert voices(world, terminal, web) == (1, "stale", ["PodsFailing"])
    assert told(world, heard) == {"broken": ["web"]}


def test_a_rollback_leaves_the_report_once_its_pods_are_up_on_the_present_content(
    roll_back, world, terminal, kubelet, settings, web
):
    world.put(settings, a="2")
    kubelet.run(web)
    world.event(web)
    roll_back(web)
    world.event(web)
    assert voices(world, terminal, web) == (1, "stale", ["RolledBack"])
    kubelet.run(web)
    world.event(web)
    assert voices(world, terminal, web) == (0, "fresh", [])


def test_a_pinned_revision_leaves_the_report_once_its_pods_are_newer_than_the_edit(
    world, admin, terminal, settings, team
):
    manifest = consumer(team, kind=KNATIVE_SERVICE, spec=PINNED)
    service = world.add(manifest)
    world.put(settings, a="2")
    finish_pinned(admin, service)
    world.event(service)
    assert voices(world, terminal, service) == (3, "waiting", ["PodsNotReplaced"])
    next_second()
    labels = {"serving.knative.dev/service": "app"}
    add_pod(admin, team, "app-1-x", manifest["spec"]["template"]["spec"], labels=labels)
    world.event(service)
    assert voices(world, terminal, service) == (0, "fresh", [])


def test_nothing_is_blamed_on_a_change_while_the_namespace_is_deleted(
    world, admin, kubelet, settings, web, team
):
    admin.patch(web, {"metadata": {"finalizers": ["example.test/hold"]}})
    world.put(settings, a="2")
    kubelet.run(web)
    world.event(web)
    kubelet.fail(web)
    admin.delete(namespace_ref(team))
    assert web not in world.event(web)
    admin.patch(web, {"metadata": {"finalizers": None}})


def test_a_pod_that_waits_for_its_secret_is_not_called_stale(world, admin, terminal, kubelet, team):
    web = admin.create(app(team, env_from=[env_from(SECRET, "db")]))
    kubelet.fail(web, state={"waiting": {"reason": "CreateContainerConfigError"}})
    next_second()
    world.add(secret(team, "db", {"k": "1"}))
    kubelet.await_status(web, 0)
    world.sweep()
    assert voices(world, terminal, web) == (0, "fresh", [])


def test_a_message_outlives_the_process_that_was_to_send_it(world, admin, team, receiver, monkeypatch):
    heard = receiver()
    with monkeypatch.context() as killed:
        killed.setattr(world.notifier, "tell", lambda news: None)
        world.add(config_map(team, "trust", labels={marks.INJECT_BUNDLE: "none"}))
    ledger, successor = (
        Ref(CONFIG_MAP, world.home, "unstale-ledger-status"),
        ReportingWorld(admin, world.home),
    )
    assert marks.DUE in admin.get(ledger).annotations
    successor.advance(minutes=1)
    for expected in ({"broken": ["trust"]}, {}):
        successor.event(ledger)
        assert told(successor, heard) == expected
        successor.advance(minutes=20)
    assert marks.DUE not in admin.get(ledger).annotations


def test_a_pause_and_its_end_are_told(world, receiver, web):
    heard = receiver(on="pause")
    world.annotate(web, {marks.PAUSED: "a drill"})
    assert told(world, heard) == {"paused": ["web"]}
    world.annotate(web, {marks.PAUSED: None})
    assert told(world, heard) == {"resumed": ["web"]}


@pytest.mark.parametrize("how", ["removed", "deleted"])
def test_an_innocent_edit_is_not_named_for_a_change_that_left_no_trace(world, admin, team, receiver, how):
    source = admin.create(config_map(team, "settings", {"a": "1", "b": "1"}))
    world.add(unmanaged(team, env_from=[env_from(CONFIG_MAP, "settings", optional=True)]))
    heard = receiver(on="restart")
    next_second()
    Admin(admin.cluster, "alice").patch(source, {"data": {"a": "2", "c": "1"}})
    origins = []
    for change in (
        lambda: world.event(source),
        lambda: world.put(source, b=None) if how == "removed" else world.remove(source),
    ):
        change()
        world.reporter.close()
        origins += [data["items"][0]["origin"] for _, data in heard()]
    assert [each and each["manager"] for each in origins] == ["alice", None]


class TestLoops:
    def chase(self, world, ref, settings, times, **gap):
        for _ in range(times):
            finish(world.admin, ref)
            world.event(ref)
            world.advance(**gap)
            outcome = world.put(settings, a=str(world.now()))[ref]
        return outcome

    def test_after_ten_restarts_the_gaps_double_and_the_last_change_arrives(self, world, team, settings):
        ref = world.add(unmanaged(team))
        gaps = [self.chase(world, ref, settings, 11, seconds=5).until - world.now()]
        assert world.restarts(ref) == 10
        assert {"configmap/settings", "unstale.dev/except"} <= {
            *world.warnings(ref)["RestartLoop"].replace(",", "").split()
        }
        for _ in range(7):
            world.ahead += gaps[-1] + timedelta(seconds=1)
            assert world.event(ref)[ref].reason == "Restarted"
            gaps.append(self.chase(world, ref, settings, 1, seconds=5).until - world.now())
        assert [round(each / timedelta(minutes=1)) for each in gaps] == [1, 2, 4, 8, 16, 32, 60, 60]
        world.event(ref, follow=True)
        assert world.restarts(ref) == 18

    @pytest.mark.parametrize(
        ("limit", "gap"), [("none", {"seconds": 5}), ("", {"minutes": 10}), ("2", {"seconds": 90})]
    )
    def test_what_is_never_delayed(self, world, team, settings, limit, gap):
        world.policy(loop_limit=limit)
        ref = world.add(unmanaged(team))
        self.chase(world, ref, settings, 12, **gap)
        assert world.restarts(ref) == 12

    def test_a_rotation_is_not_delayed_by_a_rollout_that_never_ends(self, world, team, settings):
        world.policy(loop_limit="1")
        ref = world.add(unmanaged(team))
        for number in range(4):
            world.put(settings, a=f"v{number}")
            world.advance(minutes=10)
        assert world.restarts(ref) == 4

    def test_jobs_are_spaced_out_too(self, world, admin, team, settings):
        world.policy(loop_limit="2")
        pod = {
            "restartPolicy": "Never",
            "containers": [{"name": "a", "image": "a", "envFrom": [env_from(CONFIG_MAP, "settings")]}],
        }
        spec = {"schedule": "@yearly", "suspend": True, "jobTemplate": {"spec": {"template": {"spec": pod}}}}
        ref = world.add(
            samples.build(CRON_JOB, team, "load", labels={"unstale.dev/run-on-change": "true"}, spec=spec)
        )
        outcomes = [world.put(settings, a=f"v{number}")[ref] for number in range(4)]
        assert (len(admin.list(JOB, team)), outcomes[-1].reason) == (2, "RestartLoop")


class TestWindows:
    @pytest.fixture
    def windowed(self, world, admin, kubelet, team, settings):
        """It has restarted inside its window, which has since closed."""
        now = world.now()
        window = f"{now - timedelta(minutes=2):%H:%M}-{now + timedelta(minutes=2):%H:%M} UTC"
        ref = world.add(app(team, replicas=2, annotations={"unstale.dev/window": window}))
        world.put(settings, a="2")
        world.advance(minutes=4)
        return ref

    @pytest.mark.parametrize("has_finished", [True, False])
    def test_one_pod_that_is_not_ready_opens_none(self, world, kubelet, settings, windowed, has_finished):
        kubelet.run(windowed)
        if has_finished:
            world.event(windowed)
        kubelet.set(kubelet.pods(windowed)[0], False, state={"running": {"startedAt": kubelet.time(-9)}})
        kubelet.await_status(windowed, 1)
        for number in range(3):
            world.put(settings, a=f"v{number}")
            world.advance(minutes=11)
        assert world.restarts(windowed) == 1

    def test_the_fix_for_a_failed_rollout_goes_ahead_and_says_so(self, world, kubelet, settings, windowed):
        kubelet.fail(windowed)
        assert "because its last rollout has failed" in world.put(settings, a="3")[windowed].message


class TestReloads:
    RELOADS = "unstale.dev/reloads"

    def test_it_restarts_nothing_and_counts_once_the_kubelet_must_have_refreshed(
        self, world, admin, terminal, kubelet, team, settings
    ):
        ref = admin.create(
            app(team, volumes=[volume(CONFIG_MAP, "settings")], annotations={self.RELOADS: "cm/settings"})
        )
        kubelet.run(ref)
        world.event(ref)
        world.put(settings, a="2")
        assert terminal.check("--from", "cm/settings", "-n", team, "--strict")[0] == 3
        world.advance(minutes=3)
        [outcome] = world.around(settings, strict=True)
        assert (world.restarts(ref), outcome.state) == (0, State.FRESH)
        assert "declared, not proven" in outcome.message

    @pytest.mark.parametrize("reads", ["env", "subPath", "nothing"])
    def test_it_is_refused_where_no_file_changes(self, world, team, settings, reads):
        env = [env_key(CONFIG_MAP, "settings", "a")] if reads == "env" else []
        volumes = [] if reads == "nothing" else [volume(CONFIG_MAP, "settings")]
        manifest = unmanaged(team, env=env, volumes=volumes, annotations={self.RELOADS: "configmap/settings"})
        if reads == "subPath":
            manifest["spec"]["template"]["spec"]["containers"][0]["volumeMounts"][0]["subPath"] = "a"
        assert self.RELOADS in world.warnings(world.add(manifest))["BadValue"]


class TestNeighbours:
    @pytest.fixture
    def after_knative_says(self, world, admin, team, settings):
        """The outcome of a restarted Service, once it has this status of the real controller's."""
        ref = world.add(app(team, kind=KNATIVE_SERVICE))
        world.put(settings, a="2")

        def outcome(name):
            generation = admin.get(ref).at("metadata", "generation")
            admin.set_status(ref, KNATIVE[name] | {"observedGeneration": generation})
            world.event(ref)
            return world.check()[ref]

        return outcome

    def test_a_revision_that_cannot_start_has_failed(self, after_knative_says):
        assert after_knative_says("starting").state == State.WAITING
        outcome = after_knative_says("failed")
        assert (outcome.state, "RevisionFailed" in outcome.message) == (State.REFUSED, True)
        # Knative's own message can quote the pod's log.
        assert "failed with message" not in outcome.message

    def test_traffic_that_moves_over_is_progress_until_all_has_moved(self, world, after_knative_says):
        for name in ("starting", "not migrated", "shifting 11", "shifting 51"):
            assert (name, after_knative_says(name).reason) == (name, "RolloutInProgress")
            world.advance(minutes=4)
        assert after_knative_says("done").state == State.FRESH

    def test_the_chain_goes_through_flaggers_copy(self, world, admin, terminal, kubelet, team):
        source, copy = admin.create(secret(team, "db", {"k": "1"})), secret(team, "db-primary", {"k": "1"})
        canary = {"apiVersion": "flagger.app/v1beta1", "kind": "Canary", "name": "web", "uid": "1"}
        copy["metadata"]["ownerReferences"] = [canary]
        admin.create(copy)
        kubelet.run(
            admin.create(app(team, "web-primary", labels={}, env_from=[env_from(SECRET, "db-primary")]))
        )
        gate = "--from", "secret/db", "-n", team, "--strict"
        assert terminal.check(*gate)[0] == 0
        world.put(source, k="2")
        assert terminal.states(*gate) == (3, {"Deployment/web-primary": "waiting"})


def test_the_remedy_for_an_input_that_except_leaves_out_is_a_true_one(
    world, admin, terminal, kubelet, team, settings
):
    world.label(namespace_ref(team), {marks.ROLLOUT: "true"})
    kubelet.run(ref := admin.create(app(team, labels={}, annotations={marks.EXCEPT: "configmap/settings"})))
    world.event(ref)
    shown = terminal.run("explain", "configmap/settings", "-n", team).stdout
    assert ("(see its unstale.dev/except)" in " ".join(shown.split()), "not opted in" in shown) == (
        True,
        False,
    )


def test_an_audit_counts_the_restarts_that_were_due_and_who_made_them(world, admin, terminal, team, settings):
    def restart_as_reloader(number):
        annotations = {"reloader.stakater.com/last-reloaded-from": str(number)}
        Admin(admin.cluster, "Reloader").patch(
            ref, {"spec": {"template": {"metadata": {"annotations": annotations}}}}
        )

    world.policy(mode="audit")
    ref = world.add(unmanaged(team))
    world.put(settings, a="taken up after we have seen it")
    restart_as_reloader(1)
    world.event(ref)
    admin.patch(settings, {"data": {"a": "taken up before"}})
    restart_as_reloader(2)
    world.event(ref)
    for value in ("missed", "missed again"):
        world.put(settings, a=value)
        world.sweep()
    counts = world.check()[ref].audit
    assert (counts.due, counts.by_others, counts.by_nobody, world.restarts(ref)) == (4, 2, 2, 0)
    assert terminal.check("-n", team)[1]["Rollout/app"]["audit"]["due"] == 4
    world.event(world.policy(mode="enforce"))
    assert (world.check()[ref].audit, world.restarts(ref)) == (None, 1)


@pytest.mark.parametrize("has_started", [False, True])
def test_an_edit_that_is_taken_back_restarts_only_if_a_pod_has_started_on_it(
    world, admin, kubelet, team, settings, has_started
):
    web = admin.create(app(team, annotations={marks.SETTLE: "1h"}))
    (pod,) = kubelet.pods(web)
    kubelet.set(pod, True, state={"running": {"startedAt": kubelet.time(-60)}})
    world.sweep()
    world.put(settings, a="2")
    next_second()
    if has_started:
        kubelet.set(pod, True, state={"running": {"startedAt": kubelet.time(0)}})
    world.put(settings, a="1")
    world.advance(hours=2)
    world.sweep()
    assert world.restarts(web) == has_started
