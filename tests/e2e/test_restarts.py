"""An edit reaches real pods."""

from datetime import datetime
from itertools import pairwise

import pytest

from tests.e2e.cluster import ready_since
from tests.e2e.workloads import (
    await_baselines,
    await_color,
    identities,
    reader,
    recolor,
    revisions,
    settings,
    workload,
)
from tests.support.workloads import env_key
from unstale.local import samples
from unstale.model.kinds import DAEMON_SET, SECRET, STATEFUL_SET


@pytest.mark.short
def test_an_edit_reaches_the_environment_of_each_kind_of_workload_once(cluster, standalone, ns):
    from_secret = [env_key(SECRET, "private", "color")]
    cluster.apply(
        settings(ns),
        samples.secret(ns, "private", {"color": "red"}),
        reader(ns, "web", spec={"replicas": 2}),
        workload(ns, "db", kind=STATEFUL_SET, env=from_secret),
        reader(ns, "agent", kind=DAEMON_SET),
    )
    await_baselines(cluster, ns)
    await_color(cluster, ns, "red")

    recolor(cluster, ns, "blue")
    cluster.patch(ns, "secret/private", {"stringData": {"color": "blue"}})
    for name in ("deployment/web", "statefulset/db", "daemonset/agent"):
        await_color(cluster, ns, "blue", f"app={name.partition('/')[2]}")
        cluster.kubectl(ns, "rollout", "status", name)
    pods = await_color(cluster, ns, "blue")

    cluster.kubectl(ns, "label", "configmap/settings", "team=shop")
    cluster.unstale("replay", "--all")
    cluster.unstale("check", "--namespace", ns, "--wait", "2m")
    assert revisions(cluster, ns) == {"web": 2, "db": 2, "agent": 2}
    assert identities(cluster.list(ns, "pods")) == identities(pods)


def test_under_the_cap_no_pod_starts_before_the_last_rollout_is_ready(cluster, standalone, ns, request):
    standalone.set_policy(**{"max-rollouts": "1"})
    request.addfinalizer(standalone.set_policy)
    slow = {"readinessProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": 4, "timeoutSeconds": 10}}
    cluster.apply(settings(ns), *(reader(ns, name, container=slow) for name in ("one", "two", "three")))
    await_baselines(cluster, ns)
    cluster.steady_pods(ns, 3)

    recolor(cluster, ns, "blue")
    pods = await_color(cluster, ns, "blue")

    spans = sorted(
        (datetime.fromisoformat(pod["metadata"]["creationTimestamp"]), ready_since(pod)) for pod in pods
    )
    assert len(spans) == 3
    assert all(created < ready for created, ready in spans)
    assert all(ready <= created for (_, ready), (created, _) in pairwise(spans)), spans
