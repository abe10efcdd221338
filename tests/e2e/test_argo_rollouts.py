"""Restarts that Argo Rollouts carries out, where the cluster serves it."""

import shutil

import pytest

from tests.e2e.cluster import eventually
from tests.e2e.workloads import (
    OPTED_IN,
    await_color,
    checked,
    our_events,
    reader,
    recolor,
    revisions,
    service,
    settings,
)
from unstale.local import samples
from unstale.model.kinds import ARGO_ROLLOUT

CANARY = {"canary": {"steps": [{"setWeight": 50}, {"pause": {}}]}}
BLUE_GREEN = {
    "blueGreen": {"activeService": "web", "autoPromotionEnabled": False, "scaleDownDelaySeconds": 5}
}
SLOW = {"readinessProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": 5, "timeoutSeconds": 10}}
needs_plugin = pytest.mark.skipif(
    not shutil.which("kubectl-argo-rollouts"), reason="Argo's kubectl plugin is missing"
)


@pytest.fixture(autouse=True)
def _installed(cluster, installation):
    cluster.require("rollouts.argoproj.io")
    installation.ensure_standalone_with("argo-rollouts")
    installation.set_policy(compat="reloader")
    yield
    installation.set_policy()


class Web:
    """The Rollout `web`, once it is healthy and has its baseline."""

    def __init__(self, cluster, ns, strategy, by_reference=False, **options):
        self._cluster, self._ns = cluster, ns
        spec = {"replicas": 2, "strategy": strategy}
        objects = [reader(ns, "web", kind=ARGO_ROLLOUT, spec=spec, **options)]
        if by_reference:
            spec["workloadRef"] = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
            objects = [
                reader(ns, "web", labels={}, spec={"replicas": 0}),
                samples.build(ARGO_ROLLOUT, ns, "web", labels=OPTED_IN, spec=spec),
            ]
        cluster.apply(settings(ns), service(ns, "web", 8080), *objects)
        self.await_phase("Healthy")
        self.await_fresh()

    def argo(self, verb):
        self._cluster.kubectl("", "argo", "rollouts", verb, "web", "--namespace", self._ns)

    def status(self):
        return self._cluster.get(self._ns, "rollout/web").get("status", {})

    def await_phase(self, phase):
        eventually(lambda: self.status().get("phase") == phase, f"the phase {phase}")

    def await_fresh(self):
        self._cluster.unstale("check", "--namespace", self._ns, "--wait", "4m")

    def verdict(self):
        code, rows = checked(self._cluster, self._ns)
        return code, rows["web"]["reason"]

    def await_warning(self, reason):
        return eventually(lambda: self._cluster.warnings(self._ns, reason), reason)[0]["message"]

    def restarts(self):
        return len(our_events(self._cluster, self._ns, "reason=Restarted,involvedObject.kind=Rollout"))


@needs_plugin
@pytest.mark.parametrize("strategy", [CANARY, BLUE_GREEN], ids=["canary", "blue-green"])
def test_a_change_takes_the_rollouts_steps_and_is_fresh_only_after_them(cluster, ns, strategy):
    web = Web(cluster, ns, strategy)
    recolor(cluster, ns, "blue")
    web.await_phase("Paused")
    assert web.verdict() == (3, "RolloutInProgress")

    web.argo("promote")
    cluster.unstale("check", "--from", "configmap/settings", "-n", ns, "--strict", "--wait", "4m")
    pods = [pod for pod in cluster.list(ns, "pods") if pod["status"]["phase"] == "Running"]
    assert [cluster.inside(pod, "sh", "-c", "echo $COLOR").stdout for pod in pods] == ["blue\n"] * 2
    assert (revisions(cluster, ns), web.restarts()) == ({"web": 2}, 1)
    assert our_events(cluster, ns, "type=Warning") == []


@needs_plugin
@pytest.mark.parametrize("by_reference", [False, True], ids=["template", "workloadRef"])
def test_an_abort_and_an_undo_are_reported_and_respected_until_the_next_change(cluster, ns, by_reference):
    web = Web(cluster, ns, CANARY, by_reference)
    stable = web.status()["stableRS"]
    recolor(cluster, ns, "bad")
    web.await_phase("Paused")
    assert web.verdict() == (3, "RolloutInProgress")

    web.argo("abort")
    assert "aborted" in web.await_warning("RolloutStuck")
    assert web.verdict() == (1, "RolloutStuck")

    web.argo("undo")
    web.await_warning("RolledBack")
    web.await_phase("Healthy")
    cluster.unstale("replay", "--all", check=False)
    assert (web.status()["currentPodHash"], web.restarts(), web.verdict()) == (stable, 1, (1, "RolledBack"))

    recolor(cluster, ns, "blue")
    web.await_phase("Paused")
    web.argo("promote")
    web.await_fresh()
    await_color(cluster, ns, "blue")
    assert web.restarts() == 2


@pytest.mark.parametrize("by_reference", [False, True], ids=["template", "workloadRef"])
def test_a_rollout_with_an_invalid_spec_has_failed_until_that_is_mended(cluster, ns, by_reference):
    def take_steps(*steps):
        cluster.patch(ns, "rollout/web", {"spec": {"strategy": {"canary": {"steps": steps}}}})

    web = Web(cluster, ns, CANARY, by_reference)
    take_steps({"analysis": {"templates": [{"templateName": "smoke"}]}})
    web.await_phase("Degraded")
    recolor(cluster, ns, "blue")
    assert "AnalysisTemplate 'smoke' not found" in web.await_warning("RolloutStuck")
    assert web.verdict() == (1, "RolloutStuck")

    take_steps({"setWeight": 100})
    await_color(cluster, ns, "blue")
    web.await_fresh()
    assert web.restarts() == 1


@pytest.mark.parametrize("strategy", [CANARY, BLUE_GREEN], ids=["canary", "blue-green"])
def test_a_restart_in_place_makes_no_revision_and_loses_no_pod(cluster, ns, strategy):
    said = {"reloader.stakater.com/auto": "true", "reloader.stakater.com/rollout-strategy": "restart"}
    web = Web(cluster, ns, strategy, labels={}, annotations=said, container=SLOW)
    recolor(cluster, ns, "blue")
    await_color(cluster, ns, "blue")
    web.await_fresh()
    assert web.status()["restartedAt"] == cluster.get(ns, "rollout/web")["spec"]["restartAt"]
    assert (revisions(cluster, ns), web.restarts()) == ({"web": 1}, 1)
    assert our_events(cluster, ns, "type=Warning") == []
