"""Argo Events as the event source, where its controller watches the home namespace."""

import time

import pytest

from tests.e2e.cluster import eventually
from tests.e2e.first_sweep import assert_first_sweep_arrives, existing_estate
from tests.e2e.installation import ARGO, FUNCTIONS, HOME
from tests.e2e.other_sources import (
    LEAP_DAY,
    assert_trust_bundles_are_watched,
    bundle_in,
    release,
    sweep_record,
)
from tests.e2e.workloads import MADE_BY_TESTS
from unstale.local import samples
from unstale.local.certificates import make_ca

MIRROR = {"unstale.dev/mirror": "true"}
ENFORCE = "pod-security.kubernetes.io/enforce"
BUS = "controller=eventbus-controller"
SENSOR = "sensor-name=unstale-core"


@pytest.fixture(scope="module", autouse=True)
def _restricted_home(cluster, installation):
    cluster.require("eventbus.argoproj.io")
    cluster.kubectl("", "label", "namespace", HOME, f"{ENFORCE}=restricted")
    yield
    installation.remove()
    cluster.kubectl("", "label", "namespace", HOME, f"{ENFORCE}-")


@pytest.fixture
def argo(cluster, installation):
    """With a calendar that is silent, so that no sweep stands in for an event."""
    if not installation.has(ARGO):
        installation.forget()
        installation.apply(*ARGO)
    schedule(cluster, LEAP_DAY)
    eventually(lambda: "heard" in sweep_record(cluster), "the first event")
    return installation


@pytest.fixture
def note(cluster, argo, ns, at_home):
    note = Note(cluster, ns, at_home)
    note.arrives(note.edit())
    return note


class Note:
    """A ConfigMap at home that is mirrored into the test's namespace."""

    def __init__(self, cluster, ns, at_home):
        self._cluster, self._ns, self._at_home = cluster, ns, at_home
        self._edits = 0

    def edit(self):
        self._edits += 1
        data = {"edits": str(self._edits)}
        self._at_home("note", data, MIRROR, {"unstale.dev/to": self._ns, "unstale.dev/prune": "true"})
        return data

    def copy(self):
        return (self._cluster.get(self._ns, "configmap/note") or {}).get("data")

    def arrives(self, data):
        eventually(lambda: self.copy() == data, f"the copy to hold {data}", 120)

    def arrives_again(self):
        """What is published while the bus recovers is left to a sweep, so this goes on editing."""
        before = self.copy()
        eventually(lambda: self.edit() and self.copy() != before, "edits to arrive again", 120)
        self.arrives(self.edit())


def schedule(cluster, cron):
    cluster.patch(HOME, "eventsource/unstale-sweep", {"spec": {"calendar": {"sweep": {"schedule": cron}}}})


def kill(cluster, *pods):
    assert "deleted" in cluster.kubectl(HOME, "delete", "pods", *pods, "--force", "--grace-period=0").stdout


def test_a_first_installation_takes_up_what_was_there_before(cluster, installation, ns, at_home):
    installation.forget()
    root = existing_estate(cluster, ns, at_home)
    installation.apply(*ARGO)
    schedule(cluster, LEAP_DAY)
    eventually(lambda: "heard" in sweep_record(cluster), "the first event")
    assert_first_sweep_arrives(cluster, ns, root)
    assert not cluster.warnings(HOME, "FailedCreate")


def test_deletions_are_heard(cluster, note, ns):
    data = note.copy()
    cluster.kubectl(ns, "delete", "configmap/note")
    note.arrives(data)
    cluster.kubectl(HOME, "delete", "configmap/note")
    note.arrives(None)


def test_an_update_of_a_220_kb_bundle_fits_the_bus(cluster, argo, ns, at_home):
    # With the annotation of `kubectl apply`, old and new, in base64, the event has 1.2 MB.
    roots = ""
    while len(roots) < 220_000:
        roots += make_ca(f"Public {len(roots)}").decode()
    cluster.apply(samples.config_map(ns, "trust", labels={"unstale.dev/inject-bundle": "corp"}))
    for name in ("First", "Second"):
        root = make_ca(name).decode()
        at_home("roots", {"roots.pem": roots + root}, {"bundle.unstale.dev/corp": "true"})
        eventually(lambda root=root: root in bundle_in(cluster, ns), f"the root {name}", 60)


def test_an_edit_while_the_functions_are_away_for_a_minute_arrives(cluster, argo, note):
    argo.scale("unstale", 0)
    try:
        eventually(lambda: not cluster.list(HOME, "pods", FUNCTIONS), "the functions to stop")
        data = note.edit()
        time.sleep(60)
    finally:
        argo.scale("unstale", 1)
    note.arrives(data)


def test_an_edit_while_the_sensor_is_dead_arrives(cluster, note):
    kill(cluster, "--selector", SENSOR)
    note.arrives(note.edit())


def test_edits_arrive_again_after_each_server_of_the_bus_was_killed_in_turn(cluster, note):
    for pod in cluster.steady_pods(HOME, 3, BUS):
        kill(cluster, pod["metadata"]["name"])
        cluster.steady_pods(HOME, 3, BUS)
    note.arrives_again()


def test_a_bus_that_lost_all_its_pods_and_their_data_works_again_after_doctors_remedy(cluster, note):
    kill(cluster, "--selector", BUS)
    cluster.steady_pods(HOME, 3, BUS)
    kill(cluster, "--selector", "controller in (eventsource-controller,sensor-controller)")
    note.arrives_again()


def test_the_calendars_sweep_brings_a_secret_that_is_not_watched(cluster, argo, ns):
    heard = sweep_record(cluster)["heard"]
    marks = {"labels": MADE_BY_TESTS | MIRROR, "annotations": {"unstale.dev/to": ns}}
    cluster.apply(samples.secret(HOME, "login", {"password": "1"}, **marks))
    schedule(cluster, "* * * * *")
    eventually(lambda: sweep_record(cluster)["heard"] != heard, "the calendar's sweep", 180)
    assert cluster.get(ns, "secret/login")


def test_the_chart_takes_up_what_was_there_before(cluster, installation, image, ns, at_home):
    installation.forget()
    root = existing_estate(cluster, ns, at_home)
    has_volumes = "(default)" in cluster.kubectl("", "get", "storageclasses").stdout
    with release(cluster, image, "eventSource=argo", *["argo.persistence.volumeSize=1Gi"] * has_volumes):
        schedule(cluster, LEAP_DAY)
        assert "events arrive" in cluster.unstale("doctor", "--wait", "5m").stdout
        assert_first_sweep_arrives(cluster, ns, root)
        assert_trust_bundles_are_watched(cluster, ns)
        assert not cluster.warnings(HOME, "FailedCreate")
        if has_volumes:
            kill(cluster, "--selector", BUS)
            cluster.steady_pods(HOME, 3, BUS)
            Note(cluster, ns, at_home).arrives_again()
