"""The Knative layout, where the cluster serves Knative with its default Broker."""

import json
import time

import pytest

from tests.e2e.cluster import eventually, is_leaving
from tests.e2e.first_sweep import assert_first_sweep_arrives, existing_estate
from tests.e2e.installation import FUNCTIONS, HOME, KNATIVE, STANDALONE, WATCH
from tests.e2e.workloads import (
    await_baselines,
    await_color,
    identities,
    program,
    reader,
    recolor,
    revisions,
    settings,
)
from unstale.model.kinds import KNATIVE_SERVICE

pytestmark = pytest.mark.knative


def await_zero(cluster):
    """A pod that is leaving gets no request, and Knative holds it for the whole grace period."""
    eventually(
        lambda: all(map(is_leaving, cluster.list(HOME, "pods", FUNCTIONS))), "the functions to scale to zero"
    )


@pytest.mark.parametrize("order", [KNATIVE, KNATIVE[::-1]], ids=["functions first", "source first"])
def test_a_first_installation_takes_up_what_was_there_before(cluster, installation, ns, at_home, order):
    installation.forget()
    root = existing_estate(cluster, ns, at_home)
    installation.apply(*order)
    installation.await_ready()
    assert_first_sweep_arrives(cluster, ns, root)
    (source,) = cluster.steady_pods(HOME, 1, WATCH)
    assert source["status"]["containerStatuses"][0]["restartCount"] == 0


def test_an_edit_and_a_replay_each_wake_the_functions_from_zero(cluster, knative, ns):
    cluster.apply(settings(ns), reader(ns, "web"))
    await_baselines(cluster, ns)
    await_color(cluster, ns, "red")

    await_zero(cluster)
    recolor(cluster, ns, "blue")
    await_color(cluster, ns, "blue")

    await_zero(cluster)
    answer = json.loads(cluster.unstale("replay", "configmap/settings", "-n", ns, "-o", "json").stdout)
    assert answer["result"] == "done"
    assert answer["events"][0]["counts"]
    assert revisions(cluster, ns) == {"web": 2}


def test_no_edit_is_lost_while_the_dispatcher_is_killed(cluster, knative, ns, at_home):
    def publish(number):
        at_home(f"note-{number}", {"n": str(number)}, {"unstale.dev/mirror": "true"}, {"unstale.dev/to": ns})

    def copies():
        return {each["data"]["n"] for each in cluster.list(ns, "configmaps", "unstale.dev/managed=mirror")}

    publish(0)
    eventually(copies, "the first copy")
    dispatcher = ("--selector", "messaging.knative.dev/role=dispatcher")
    for number in range(1, 21):
        if number % 7 == 1:
            killed = cluster.kubectl(
                "knative-eventing", "delete", "pods", *dispatcher, "--force", "--grace-period=0"
            )
            assert "deleted" in killed.stdout
        publish(number)
        time.sleep(0.5)
    eventually(lambda: copies() == set(map(str, range(21))), "every copy")


def test_a_knative_service_serves_the_new_value(cluster, knative, ns):
    def served():
        (source,) = cluster.steady_pods(HOME, 1, WATCH)
        get = f"import urllib.request as r; print(r.urlopen('http://shop.{ns}.svc.cluster.local').read().decode())"
        return cluster.inside(source, "python", "-c", get, check=False).stdout.strip()

    listening = program("web.py", port=None)
    cluster.apply(settings(ns), reader(ns, "shop", kind=KNATIVE_SERVICE, container=listening))
    await_baselines(cluster, ns, "ksvc")
    eventually(lambda: served() == "red", "the first value to be served")

    recolor(cluster, ns, "blue")
    eventually(lambda: served() == "blue", "the new value to be served")
    cluster.unstale("replay", "--all")
    assert len(cluster.list(ns, "revisions.serving.knative.dev")) == 2


def test_moving_between_the_layouts_restarts_nothing_and_misses_no_edit(cluster, knative, ns):
    cluster.apply(settings(ns), reader(ns, "web"))
    await_baselines(cluster, ns)
    pods = await_color(cluster, ns, "red")

    knative.leave_layout()
    knative.apply(*STANDALONE)
    knative.await_ready()
    cluster.unstale("replay", "--all")
    assert identities(cluster.list(ns, "pods")) == identities(pods)

    knative.leave_layout()
    eventually(lambda: not cluster.list(HOME, "pods", WATCH), "the source to stop")
    recolor(cluster, ns, "blue")
    knative.apply(*KNATIVE)
    knative.await_ready()
    await_color(cluster, ns, "blue")
    assert revisions(cluster, ns) == {"web": 2}
