"""Installing, upgrading and uninstalling lose nothing and restart nothing."""

import os
import time

import pytest

from tests.e2e.cluster import eventually
from tests.e2e.first_sweep import assert_first_sweep_arrives, existing_estate
from tests.e2e.installation import HOME, STANDALONE, Manifests
from tests.e2e.release import RELEASES, unpack_release
from tests.e2e.workloads import (
    await_baselines,
    await_color,
    identities,
    program,
    reader,
    recolor,
    revisions,
    settings,
    workload,
)


@pytest.mark.short
def test_a_first_installation_takes_up_what_was_there_before(cluster, installation, ns, at_home):
    installation.forget()
    root = existing_estate(cluster, ns, at_home)
    installation.ensure(STANDALONE)
    assert_first_sweep_arrives(cluster, ns, root)


def test_a_sink_that_acknowledges_and_drops_everything_for_30_seconds_loses_nothing(
    cluster, standalone, ns, at_home
):
    standalone.scale("unstale-watch", 0)
    eventually(lambda: len(cluster.list(HOME, "pods")) == 1, "the source to stop")
    root = existing_estate(cluster, ns, at_home)
    listening = program("web.py") | {"ports": [{"name": "http", "containerPort": 8080}]}
    cluster.apply(workload(HOME, "drain", labels={}, container=listening))
    selector = cluster.get(HOME, "service/unstale")["spec"]["selector"]
    try:
        cluster.steady_pods(HOME, 1, "app=drain")
        cluster.kubectl(HOME, "set", "selector", "service/unstale", "app=drain")
        standalone.scale("unstale-watch", 1)
        eventually(lambda: cluster.kubectl(HOME, "logs", "deployment/drain").stdout, "an event to be dropped")
        time.sleep(30)
        assert "data" not in cluster.get(ns, "configmap/trust")
    finally:
        cluster.kubectl(HOME, "set", "selector", "service/unstale", ",".join(map("=".join, selector.items())))
        cluster.kubectl(HOME, "delete", "deployment/drain", "--cascade=foreground")
    assert_first_sweep_arrives(cluster, ns, root, seconds=60)


@pytest.mark.short
@pytest.mark.parametrize("commit", RELEASES)
def test_an_upgrade_from_a_release_restarts_nothing(cluster, installation, has_knative, ns, tmp_path, commit):
    images = os.environ.get("UNSTALE_E2E_RELEASED_IMAGE", "").split()
    released = dict(zip(RELEASES, images, strict=False)).get(commit)
    if not released or not unpack_release(commit, tmp_path / "release"):
        pytest.skip(f"it needs the commit {commit}, and its image in UNSTALE_E2E_RELEASED_IMAGE")
    installation.forget()
    installation.apply(
        *STANDALONE, manifests=Manifests(tmp_path / "release", tmp_path, released, has_knative)
    )
    pods = one_restarted_and_one_not(cluster, ns)

    installation.apply(*STANDALONE)
    for name in ("unstale", "unstale-watch"):
        cluster.kubectl(HOME, "rollout", "status", f"deployment/{name}")
    installation.await_ready()
    cluster.unstale("replay", "--all")
    cluster.unstale("doctor")
    assert revisions(cluster, ns) == {"restarted": 2, "recorded": 1}
    assert identities(cluster.list(ns, "pods")) == identities(pods)

    recolor(cluster, ns, "green")
    await_color(cluster, ns, "green")
    assert revisions(cluster, ns) == {"restarted": 3, "recorded": 2}


def test_uninstalling_restarts_nothing_and_installing_again_catches_up(cluster, standalone, ns):
    pods = one_restarted_and_one_not(cluster, ns)

    standalone.remove()
    recolor(cluster, ns, "green")
    assert revisions(cluster, ns) == {"restarted": 2, "recorded": 1}
    assert identities(cluster.list(ns, "pods")) == identities(pods)

    standalone.ensure(STANDALONE)
    await_color(cluster, ns, "green")
    assert revisions(cluster, ns) == {"restarted": 3, "recorded": 2}


def one_restarted_and_one_not(cluster, ns):
    cluster.apply(settings(ns), reader(ns, "restarted"))
    await_baselines(cluster, ns)
    await_color(cluster, ns, "red")
    recolor(cluster, ns, "blue")
    await_color(cluster, ns, "blue")
    cluster.apply(reader(ns, "recorded"))
    await_baselines(cluster, ns)
    return cluster.steady_pods(ns, 2)
