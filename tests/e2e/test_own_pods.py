"""Unstale's own pods, under a kubelet."""

import pytest

from tests.e2e.cluster import eventually, ready_since
from tests.e2e.installation import FUNCTIONS, HOME, WATCH

# Version 2 of cgroups, or version 1.
MEMORY_LIMIT = "cat /sys/fs/cgroup/memory.max || cat /sys/fs/cgroup/memory/memory.limit_in_bytes"


@pytest.mark.short
@pytest.mark.parametrize(
    ("component", "mebibytes"), [(FUNCTIONS, 1024), (WATCH, 256)], ids=["functions", "watch"]
)
def test_it_runs_unprivileged_on_a_read_only_root_within_its_limit(cluster, standalone, component, mebibytes):
    (pod,) = cluster.steady_pods(HOME, 1, component)
    process = dict(
        line.split(":", 1) for line in cluster.inside(pod, "cat", "/proc/1/status").stdout.splitlines()
    )
    assert process["Uid"].split()[0] == "65532"
    assert int(process["CapBnd"], 16) == 0
    assert (int(process["NoNewPrivs"]), int(process["Seccomp"])) == (1, 2)
    assert "Read-only file system" in cluster.inside(pod, "touch", "/x", check=False).stderr
    cluster.inside(pod, "touch", "/tmp/x")
    assert int(cluster.inside(pod, "sh", "-c", MEMORY_LIMIT).stdout) == mebibytes << 20
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 0


def test_the_probes_notice_a_frozen_server_and_it_comes_back(cluster, standalone):
    (pod,) = cluster.steady_pods(HOME, 1, FUNCTIONS)
    name = f"pod/{pod['metadata']['name']}"
    # Every process but the first, which takes no signal from its own container.
    cluster.inside(pod, "sh", "-c", "kill -STOP -1")
    eventually(lambda: not ready_since(cluster.get(HOME, name)), "the frozen pod to leave its Service")
    eventually(lambda: ready_since(cluster.get(HOME, name)), "it to be Ready again")
    cluster.unstale("replay", "--all")
    cluster.kubectl(HOME, "delete", name)
