"""Fixtures for the tests with real pods. They know only a kubeconfig and an image, whoever made the cluster."""

import os
import secrets
from pathlib import Path

import pytest

from tests.e2e.cluster import Cluster
from tests.e2e.installation import (
    HOME,
    KNATIVE,
    REPORTING,
    ROOT,
    STANDALONE,
    Installation,
    Manifests,
    split_image,
)
from tests.e2e.workloads import MADE_BY_TESTS, program, service, workload
from unstale.local import samples


def pytest_configure(config):
    config.addinivalue_line("markers", "short: runs in `make e2e ARGS=--short`, and so in CI")
    config.addinivalue_line("markers", "knative: needs a cluster that serves Knative")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """The cluster is gone when the report is read, so a failure brings its pods, Events and logs along."""
    report = yield
    if report.failed and (cluster := item.funcargs.get("cluster")):
        for ns in filter(None, (HOME, item.funcargs.get("ns"))):
            report.sections.append((f"namespace {ns}", cluster.describe(ns)))
    return report


@pytest.fixture(scope="session")
def image():
    name = os.environ.get("UNSTALE_E2E_IMAGE", "").strip()
    repository, tag = split_image(name)
    if not repository or "/" in tag or "@" in repository or tag == "latest":
        pytest.exit(
            f"UNSTALE_E2E_IMAGE is {name!r}: set it to the image's NAME:TAG, with a tag other than latest",
            2,
        )
    return name


@pytest.fixture(scope="session")
def cluster(request, tmp_path_factory):
    if not (kubeconfig := os.environ.get("UNSTALE_E2E_KUBECONFIG", "").strip()):
        pytest.skip("these tests need a cluster with a node: run `make e2e`")
    request.getfixturevalue("image")
    cluster = Cluster(Path(kubeconfig).expanduser().absolute(), tmp_path_factory.mktemp("caches"))
    # Without this, kubectl would take a missing file for an empty one, and try localhost.
    if not Path(kubeconfig).expanduser().is_file():
        pytest.exit(f"UNSTALE_E2E_KUBECONFIG is {kubeconfig}, which is no file", 2)
    found = cluster.kubectl(
        "", "get", f"namespace/{HOME}", "clusterrole/unstale-watch", "--ignore-not-found", check=False
    )
    if found.returncode:
        pytest.exit(f"the cluster of UNSTALE_E2E_KUBECONFIG cannot be used: {found.stderr}", 2)
    if found.stdout:
        pytest.exit(
            f"these tests remove Unstale and {HOME}, so they need a cluster without them:\n{found.stdout}", 2
        )
    return cluster


@pytest.fixture(scope="session")
def has_knative(cluster):
    return cluster.serves("serving.knative.dev/v1", "eventing.knative.dev/v1")


@pytest.fixture(scope="session")
def installation(cluster, image, has_knative, tmp_path_factory):
    """Whatever the last test left installed."""
    installation = Installation(
        cluster, Manifests(ROOT, tmp_path_factory.mktemp("manifests"), image, has_knative)
    )
    cluster.apply(samples.namespace(HOME))
    yield installation
    installation.remove()
    cluster.kubectl("", "delete", "namespace", HOME)


@pytest.fixture(autouse=True)
def _skip_without_knative(request, has_knative):
    if request.node.get_closest_marker("knative") and not has_knative:
        pytest.skip("the cluster does not serve Knative Serving and Eventing")


@pytest.fixture
def standalone(installation):
    installation.ensure(STANDALONE)
    return installation


@pytest.fixture
def reporting(installation):
    installation.ensure(REPORTING)
    return installation


@pytest.fixture
def knative(installation):
    installation.ensure(KNATIVE)
    return installation


@pytest.fixture
def ns(cluster, installation):
    """A new namespace. It goes after the test, with what `at_home` made."""
    name = f"e2e-{secrets.token_hex(3)}"
    cluster.apply(samples.namespace(name))
    yield name
    cluster.kubectl("", "delete", "namespace", name, "--wait=false")
    cluster.kubectl(HOME, "delete", "configmaps,secrets", "--selector", ",".join(MADE_BY_TESTS))


@pytest.fixture
def namespaces(cluster, ns):
    """`namespaces(count)` makes further ones, for the length of the test."""
    names = []

    def make(count):
        names[:] = (f"{ns}-{number}" for number in range(count))
        cluster.apply(*map(samples.namespace, names))
        return names

    yield make
    if names:
        cluster.kubectl("", "delete", "namespaces", *names, "--wait=false")


@pytest.fixture
def receiver(cluster, ns):
    """The namespace of a pod that gets every notification, and logs it."""
    name = f"{ns}-chat"
    cluster.apply(
        samples.namespace(name),
        workload(name, "receiver", labels={}, container=program("receiver.py")),
        service(name, "receiver", 8080),
    )
    cluster.steady_pods(name, 1)
    address = {"format": "cloudevent", "url": f"http://receiver.{name}.svc:8080/"}
    cluster.apply(
        samples.secret(HOME, "chat", address, labels=MADE_BY_TESTS | {"unstale.dev/notify": "true"})
    )
    yield name
    cluster.kubectl("", "delete", "namespace", name, "--wait=false")


@pytest.fixture
def at_home(cluster, ns):
    """`at_home(name, data, labels=...)` applies a ConfigMap in the home namespace, for the length of the test."""

    def apply(name, data, labels=None, annotations=None):
        labels = MADE_BY_TESTS | (labels or {})
        cluster.apply(samples.config_map(HOME, name, data, labels=labels, annotations=annotations))

    return apply
