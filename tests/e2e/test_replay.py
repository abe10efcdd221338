"""`unstale replay` from outside the cluster, through the API server."""

import json

from tests.e2e.cluster import eventually
from tests.e2e.installation import HOME, WATCH
from tests.e2e.workloads import await_baselines, await_color, reader, recolor, revisions, settings


def test_a_replay_makes_up_for_a_lost_event(cluster, standalone, ns):
    cluster.apply(settings(ns), reader(ns, "web"))
    await_baselines(cluster, ns)
    await_color(cluster, ns, "red")
    standalone.scale("unstale-watch", 0)
    try:
        eventually(lambda: not cluster.list(HOME, "pods", WATCH), "the source to stop")
        recolor(cluster, ns, "blue")
        assert cluster.unstale("check", "-n", ns, check=False).returncode == 1

        answer = cluster.unstale("replay", "configmap/settings", "-n", ns, "-o", "json")
        assert json.loads(answer.stdout)["result"] == "done"
        await_color(cluster, ns, "blue")
        assert revisions(cluster, ns) == {"web": 2}
    finally:
        standalone.scale("unstale-watch", 1)


def test_a_mistyped_name_is_said_to_be_one(cluster, standalone, ns):
    answer = cluster.unstale("replay", "configmap/setings", "-n", ns, check=False)
    assert "does not exist" in answer.stdout + answer.stderr
