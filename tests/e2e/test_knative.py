"""The Knative layout, where the cluster serves Knative with its default Broker."""

import json
import re
import time
from datetime import UTC, datetime

import pytest

from tests.e2e.authority import authority
from tests.e2e.cluster import eventually, is_leaving
from tests.e2e.first_sweep import assert_first_sweep_arrives, existing_estate
from tests.e2e.installation import API_SERVER_SOURCE, FUNCTIONS, HOME, KNATIVE, STANDALONE, WATCH
from tests.e2e.other_sources import LEAP_DAY, assert_trust_bundles_are_watched, release, sweep_record
from tests.e2e.workloads import (
    MADE_BY_TESTS,
    await_baselines,
    await_color,
    identities,
    program,
    reader,
    recolor,
    revisions,
    settings,
)
from unstale.formats.values import parse_duration
from unstale.local import samples
from unstale.model.kinds import KNATIVE_SERVICE

pytestmark = pytest.mark.knative


EVENTING = "knative-eventing"
# By the name of the Secret from which each takes its certificate.
SERVERS = {
    "mt-broker-ingress-server-tls": "broker-ingress",
    "mt-broker-filter-server-tls": "broker-filter",
    "imc-dispatcher-server-tls": "imc-dispatcher",
}


@pytest.fixture
def shop(cluster, knative, ns):
    """A Knative Service that has served its first value, and goes to zero soon after each request."""
    manifest = reader(ns, "shop", kind=KNATIVE_SERVICE, container=program("web.py", port=None))
    haste = {"autoscaling.knative.dev/window": "6s", "serving.knative.dev/progress-deadline": "60s"}
    manifest["spec"]["template"]["metadata"]["annotations"] = haste
    cluster.apply(settings(ns), manifest)
    await_baselines(cluster, ns, "ksvc")
    eventually(lambda: served(cluster, ns) == "red", "the first value to be served")


@pytest.fixture
def strict_tls(cluster, installation):
    """Eventing takes only HTTPS, and its CA is in a trust bundle alone."""
    if any(cluster.get(EVENTING, f"secret/{name}") for name in SERVERS):
        pytest.skip("Eventing has certificates already, which this test would replace")
    installation.forget()
    before = cluster.get(EVENTING, "configmap/config-features")["data"].get("transport-encryption")
    root, issued = authority(
        "eventing", [f"{name}.{EVENTING}.svc.cluster.local" for name in SERVERS.values()]
    )
    trusted = MADE_BY_TESTS | {"networking.knative.dev/trust-bundle": "true"}
    cluster.apply(
        samples.config_map(EVENTING, "e2e-roots", {"root.pem": root}, labels=trusted),
        *(samples.secret(EVENTING, name, issued, labels=MADE_BY_TESTS) for name in SERVERS),
    )
    cluster.patch(EVENTING, "configmap/config-features", {"data": {"transport-encryption": "strict"}})
    yield
    installation.remove()
    cluster.patch(EVENTING, "configmap/config-features", {"data": {"transport-encryption": before}})
    cluster.kubectl(EVENTING, "delete", "configmaps,secrets", "--selector", ",".join(MADE_BY_TESTS))


def await_zero(cluster, ns=HOME, labels=FUNCTIONS):
    """A pod that is leaving gets no request."""
    eventually(lambda: all(map(is_leaving, cluster.list(ns, "pods", labels))), f"{ns} to scale to zero")


def fetched(cluster, url):
    (source,) = cluster.steady_pods(HOME, 1, WATCH)
    get = f"import urllib.request as r; print(r.urlopen({url!r}).read().decode())"
    return cluster.inside(source, "python", "-c", get, check=False).stdout.strip()


def served(cluster, ns):
    return fetched(cluster, f"http://shop.{ns}.svc.cluster.local")


def events_sent(cluster):
    """Those of `unstale watch`, without its scheduled sweeps."""
    metrics = fetched(cluster, "http://localhost:8080/metrics")
    sent = re.findall(r"(?m)^unstale_watch_deliveries_total\S* (.*)", metrics)
    assert sent
    return sum(map(float, sent)) - sweep_record(cluster)["started"]


def silence_pings(cluster):
    cluster.patch(HOME, "pingsource/unstale-sweep", {"spec": {"schedule": LEAP_DAY}})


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


def test_a_knative_service_serves_the_new_value_and_its_scaling_wakes_nothing(cluster, shop, ns):
    recolor(cluster, ns, "blue")
    eventually(lambda: served(cluster, ns) == "blue", "the new value to be served")
    cluster.unstale("check", "-n", ns, "--wait", "3m")
    cluster.unstale("replay", "--all")
    assert len(cluster.list(ns, "revisions.serving.knative.dev")) == 2

    await_zero(cluster, ns, "")
    await_zero(cluster)
    before = events_sent(cluster)
    assert served(cluster, ns) == "blue"
    await_zero(cluster, ns, "")
    assert events_sent(cluster) == before


def test_a_service_at_zero_reads_a_new_value_though_its_restart_is_held(cluster, shop, ns):
    cluster.kubectl(ns, "annotate", "ksvc/shop", "unstale.dev/paused=true")
    await_zero(cluster, ns, "")
    recolor(cluster, ns, "blue")
    assert served(cluster, ns) == "blue"
    assert len(cluster.list(ns, "revisions.serving.knative.dev")) == 1


def test_a_revision_that_cannot_start_is_a_failure_until_the_input_is_mended(cluster, shop, ns):
    recolor(cluster, ns, "broken")
    eventually(
        lambda: cluster.warnings(ns, "RolloutStuck") + cluster.warnings(ns, "PodsFailing"), "the Warning", 90
    )
    eventually(lambda: "RevisionFailed" in str(cluster.get(ns, "ksvc/shop")["status"]), "Knative to give up")
    checked = cluster.unstale("check", "-n", ns, check=False)
    print(checked.stdout)
    assert checked.returncode == 1
    assert "in the log" not in checked.stdout
    assert not [
        each
        for each in cluster.list(ns, "events")
        if "in the log" in each["message"] and each["source"].get("component") == "unstale"
    ]

    recolor(cluster, ns, "blue")
    eventually(lambda: served(cluster, ns) == "blue", "the mended value to be served")
    eventually(lambda: not cluster.unstale("check", "-n", ns, check=False).returncode, "check to pass")


def test_traffic_that_moves_over_step_by_step_is_a_rollout_in_progress(cluster, shop, ns):
    def share():
        traffic = cluster.get(ns, "ksvc/shop")["status"]["traffic"]
        return sum(each["percent"] for each in traffic if each["revisionName"] == "shop-00002")

    cluster.kubectl(ns, "annotate", "ksvc/shop", "serving.knative.dev/rollout-duration=60s")
    recolor(cluster, ns, "blue")
    eventually(lambda: 10 < share() < 60, "a part of the traffic to move")
    assert "waiting" in cluster.unstale("check", "-n", ns, check=False).stdout
    cluster.unstale("check", "-n", ns, "--wait", "3m")
    assert share() == 100
    assert not cluster.warnings(ns, "RolloutStuck")


def test_with_no_edits_a_pod_of_the_functions_is_up_for_under_8_percent_of_the_time(cluster, knative):
    def pods():
        return cluster.list(HOME, "pods", FUNCTIONS)

    (source,) = cluster.steady_pods(HOME, 1, WATCH)
    variables = {each["name"]: each.get("value") for each in source["spec"]["containers"][0]["env"]}
    interval = parse_duration(variables["UNSTALE_SWEEP_INTERVAL"])
    eventually(
        lambda: not any(map(is_leaving, cluster.list("", "namespaces"))), "earlier tests' namespaces to go"
    )
    eventually(lambda: "heard" in sweep_record(cluster) and not pods(), "the last pod to be gone")
    sweeps = sweep_record(cluster)["finished"]

    # A new source asks for one sweep, as the schedule would.
    cluster.kubectl(HOME, "delete", "pods", "--selector", WATCH, "--wait=false")
    (pod,) = eventually(pods, "the sweep to wake the functions")
    eventually(lambda: not pods(), "the pod to be gone")
    life = datetime.now(UTC) - datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    print(f"A sweep keeps a pod for {life.total_seconds():.0f} s, which is {life / interval:.1%} of the time")
    assert sweep_record(cluster)["finished"] == sweeps + 1
    assert life / interval < 0.08


def test_strict_tls_with_a_trust_bundle_delivers(cluster, installation, strict_tls, ns, at_home):
    root = existing_estate(cluster, ns, at_home)
    installation.ensure(KNATIVE)
    (source,) = cluster.steady_pods(HOME, 1, WATCH)
    variables = {each["name"]: each.get("value") for each in source["spec"]["containers"][0]["env"]}
    assert variables["K_SINK"].startswith("https://")
    assert not variables.get("K_CA_CERTS")
    assert_first_sweep_arrives(cluster, ns, root)


def test_an_api_server_source_takes_up_what_was_there_before(cluster, installation, ns, at_home):
    installation.forget()
    root = existing_estate(cluster, ns, at_home)
    installation.apply(*API_SERVER_SOURCE)
    silence_pings(cluster)
    assert "events arrive" in cluster.unstale("doctor", "--wait", "5m").stdout
    assert_first_sweep_arrives(cluster, ns, root)


def test_the_chart_with_an_api_server_source_does_too(cluster, installation, image, ns, at_home):
    installation.forget()
    root = existing_estate(cluster, ns, at_home)
    with release(cluster, image, "layout=knative", "eventSource=apiserversource"):
        silence_pings(cluster)
        assert "events arrive" in cluster.unstale("doctor", "--wait", "5m").stdout
        assert_first_sweep_arrives(cluster, ns, root)
        assert_trust_bundles_are_watched(cluster, ns)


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
