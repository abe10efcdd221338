"""`rollout` beside Argo Rollouts, whose statuses and edits are those of a run with the real one."""

import pytest

from tests.support.argo_rollouts import report_as_argo
from tests.support.pods import Kubelet
from tests.support.workloads import consumer, record_of, unmanaged
from unstale.local.admin import Admin
from unstale.local.samples import build, config_map, workload
from unstale.local.waiting import wait_for
from unstale.model.kinds import ARGO_ROLLOUT, POD, REPLICA_SET, SERVICE_ACCOUNT
from unstale.model.outcomes import State
from unstale.model.refs import Ref

R = "reloader.stakater.com"
TWO = {"replicas": 2}
ROLLING = State.WAITING, "RolloutInProgress"


@pytest.fixture
def settings(world, team):
    return world.admin.create(config_map(team, "settings", {"a": "1"}))


class Web:
    """A Rollout at rest, with its baseline. `target` is what holds its template."""

    def __init__(self, world, team, by_reference=False, **parts):
        self.world, self.deployment = world, None
        if by_reference:
            self.deployment = world.add(consumer(team, "web", spec={"replicas": 0}))
            reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
            self.rollout = world.add(build(ARGO_ROLLOUT, team, "web", spec=TWO | {"workloadRef": reference}))
        else:
            self.rollout = world.add(unmanaged(team, "web", spec=TWO, **parts))
        self.target = self.deployment or self.rollout
        self.report("workloadRef at rest" if by_reference else "canary at rest")

    def report(self, name):
        # For an invalid Rollout, Argo leaves the generation of the Deployment as it was.
        report_as_argo(self.world, self.rollout, name, None if name == "invalid" else self.deployment)
        self.world.event(self.rollout)
        outcome = self.world.event(self.target)[self.target]
        return outcome.state, outcome.reason


@pytest.mark.parametrize(
    ("steps", "end"),
    [
        (["canary starting", "canary paused", "canary promoted"], "canary done"),
        (["blue-green paused", "blue-green switched"], "blue-green done"),
    ],
    ids=["canary", "blue-green"],
)
def test_it_is_fresh_only_when_the_old_pods_have_gone_however_long_it_pauses(
    world, team, settings, steps, end
):
    web = Web(world, team)
    world.put(settings, a="2")
    for name in steps:
        assert web.report(name) == ROLLING
        if name != "canary starting":
            world.advance(hours=3)
            assert world.sweep()[web.target].reason == "RolloutInProgress"
    assert (web.report(end)[0], world.warnings(web.target)) == (State.FRESH, {})


@pytest.mark.parametrize("by_reference", [False, True], ids=["template", "workloadRef"])
def test_an_invalid_rollout_has_failed_with_argos_message(world, team, settings, by_reference):
    web = Web(world, team, by_reference)
    world.put(settings, a="2")
    assert web.report("invalid") == (State.REFUSED, "RolloutStuck")
    assert "AnalysisTemplate 'smoke' not found" in world.warnings(web.target)["RolloutStuck"]
    assert web.report("canary starting") == ROLLING


@pytest.mark.parametrize("earlier", [0, 1], ids=["first restart", "later restart"])
@pytest.mark.parametrize("kind", ["canary", "workloadRef"])
def test_an_undo_after_an_abort_is_a_rollback(world, team, settings, kind, earlier):
    web = Web(world, team, kind == "workloadRef")
    if earlier:
        world.put(settings, a="2")
        web.report(f"{kind} at rest")
    template = world.admin.get(web.target).at("spec", "template")
    world.put(settings, a="bad")
    assert web.report(f"{kind} paused") == ROLLING
    assert web.report(f"{kind} aborted") == (State.REFUSED, "RolloutStuck")

    # The template comes from a ReplicaSet, where the API server has filled it in.
    template["spec"]["dnsPolicy"] = "ClusterFirst"
    template["metadata"].setdefault("annotations", None)
    Admin(world.admin.cluster, "kubectl-argo-rollouts").patch(web.target, {"spec": {"template": template}})
    world.event(web.target)
    assert (web.report(f"{kind} undone"), world.restarts(web.target)) == (
        (State.REFUSED, "RolledBack"),
        earlier + 1,
    )
    world.put(settings, a="good")
    assert world.restarts(web.target) == earlier + 2


def test_a_restart_in_place_is_not_over_with_the_eviction_of_its_last_pod(world, team, settings):
    def start(name, is_ready):
        pod = build(POD, team, name, labels={"app": "web", "rollouts-pod-template-hash": "a"}, spec=pods_spec)
        pod["metadata"]["ownerReferences"] = [owner]
        Kubelet(world).set(world.admin.get(world.admin.apply(pod)), is_ready)

    world.policy(compat="reloader")
    web = Web(world, team, labels={}, annotations={f"{R}/auto": "true", f"{R}/rollout-strategy": "restart"})
    pods_spec = world.admin.get(web.rollout).at("spec", "template", "spec")
    # It selects none of them, and so leaves them alone.
    replicas = world.admin.get(world.admin.create(workload(REPLICA_SET, team, "web-a", spec={"replicas": 0})))
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-a", "uid": replicas.uid}
    wait_for(lambda: world.admin.get(Ref(SERVICE_ACCOUNT, team, "default")), "the pods' account")
    world.put(settings, a="2")
    start("web-a-1", True)
    start("web-a-2", False)
    for name in ("restarting", "last pod evicted", "last pod starting"):
        assert web.report(name) == ROLLING
    start("web-a-2", True)
    assert (web.report("restarted")[0], world.warnings(web.rollout)) == (State.FRESH, {})
    assert (record_of(world, web.rollout)["pods"], world.marker(web.rollout)) == (2, None)
