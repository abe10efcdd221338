"""The move from Reloader, step by step as in the manual, where UNSTALE_E2E_RELOADER_IMAGE names its image."""

import os

import pytest

from tests.e2e.cluster import eventually
from tests.e2e.installation import STANDALONE
from tests.e2e.workloads import (
    await_color,
    checked,
    our_events,
    reader,
    recolor,
    revisions,
    settings,
    workload,
)
from unstale.model.kinds import DAEMON_SET, STATEFUL_SET

R = "reloader.stakater.com"
ANNOTATED = {
    "auto": {"annotations": {f"{R}/auto": "true"}},
    "named": {"annotations": {f"configmap.{R}/reload": "sett.*"}, "kind": STATEFUL_SET},
    "searching": {"annotations": {f"{R}/search": "true"}, "kind": DAEMON_SET},
    "pausing": {"annotations": {f"{R}/auto": "true", f"deployment.{R}/pause-period": "5s"}},
}


@pytest.fixture(params=["env-vars", "annotations"])
def run_reloader(request, cluster, installation, ns, namespaces):
    """`run_reloader(True)` starts it for the test's namespace alone, and `run_reloader(False)` stops it."""
    if not (image := os.environ.get("UNSTALE_E2E_RELOADER_IMAGE", "").strip()):
        pytest.skip("UNSTALE_E2E_RELOADER_IMAGE is not set")
    (own,) = namespaces(1)
    cluster.kubectl(
        ns, "create", "rolebinding", "reloader", "--clusterrole=edit", f"--serviceaccount={own}:default"
    )
    container = {
        "image": image,
        "command": None,
        "args": [f"--reload-strategy={request.param}", f"--namespaces={ns}"],
        "readinessProbe": {"httpGet": {"path": "/metrics", "port": 9090}, "periodSeconds": 1},
    }

    def run(is_running):
        cluster.apply(
            workload(own, "reloader", labels={}, container=container, spec={"replicas": int(is_running)})
        )
        if is_running:
            cluster.steady_pods(own, 1)
        else:
            eventually(lambda: not cluster.list(own, "pods"), "Reloader to stop")

    yield run
    installation.set_policy()


def test_an_audit_beside_it_and_the_move_lose_and_double_no_restart(cluster, installation, ns, run_reloader):
    def assert_rolled_out(color, times):
        await_color(cluster, ns, color)
        cluster.unstale("check", "--namespace", ns, "--wait", "3m")
        assert revisions(cluster, ns) == dict.fromkeys(ANNOTATED, 1 + times)

    def audits():
        counts = (each["audit"] for each in checked(cluster, ns)[1].values())
        return [(each["due"], each["byOthers"], each["byNobody"]) for each in counts]

    source = settings(ns)
    source["metadata"]["annotations"] = {f"{R}/match": "true"}
    cluster.apply(source, *(reader(ns, name, labels={}, **options) for name, options in ANNOTATED.items()))
    cluster.steady_pods(ns, len(ANNOTATED))
    run_reloader(True)
    cluster.unstale("check", "--namespace", ns, "--compat", "reloader")
    installation.set_policy(compat="reloader", mode="audit")
    installation.ensure(STANDALONE)
    assert_rolled_out("red", 0)

    for times, color in enumerate(("blue", "green"), 1):
        recolor(cluster, ns, color)
        assert_rolled_out(color, times)
        assert audits() == [(times, times, 0)] * len(ANNOTATED)

    # The manual asks for a moment without edits, which nobody can promise.
    run_reloader(False)
    recolor(cluster, ns, "missed")
    eventually(lambda: audits() == [(3, 2, 1)] * len(ANNOTATED), "the audit to count what nobody made")
    assert our_events(cluster, ns, "reason=Restarted") == []
    installation.set_policy(compat="reloader")
    assert_rolled_out("missed", 3)

    recolor(cluster, ns, "ours")
    assert_rolled_out("ours", 4)
    assert len(our_events(cluster, ns, "reason=Restarted")) == 2 * len(ANNOTATED)
    assert our_events(cluster, ns, "type=Warning") == []
