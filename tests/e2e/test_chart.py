"""The Helm chart, in a home namespace of another name."""

import pytest
import yaml

from tests.e2e.cluster import eventually
from tests.e2e.installation import ROOT, WATCH, split_image
from tests.e2e.workloads import await_baselines, await_color, identities, reader, recolor, revisions, settings

HOME = "platform-config"
CHART = ROOT / "charts/unstale"


@pytest.fixture
def helm(cluster, installation):
    """Runs a verb on the release, with nothing else of Unstale's installed."""
    installation.remove()
    yield lambda verb, *arguments: cluster.helm(verb, "unstale", *arguments, "--namespace", HOME)
    cluster.helm("uninstall", "unstale", "--ignore-not-found", "--namespace", HOME)
    cluster.kubectl("", "delete", "namespace", HOME, "--ignore-not-found")
    # Uninstalling keeps the CRDs.
    for crd in yaml.safe_load_all(cluster.unstale("crds").stdout):
        cluster.kubectl("", "delete", "crd", crd["metadata"]["name"], "--ignore-not-found")


@pytest.mark.parametrize(
    "layout",
    ["standalone", pytest.param("knative", marks=pytest.mark.knative)],
)
def test_it_installs_upgrades_and_uninstalls_with_one_restart_for_one_edit(cluster, helm, image, ns, layout):
    repository, tag = split_image(image)
    values = ("--set-string", f"layout={layout},image.repository={repository},image.tag={tag}")
    cluster.apply(settings(ns), reader(ns, "web"))
    cluster.steady_pods(ns, 1)

    helm("install", CHART, "--create-namespace", *values)
    assert "events arrive" in cluster.unstale("doctor", "--wait", "5m").stdout
    await_baselines(cluster, ns)
    recolor(cluster, ns, "blue")
    pods = await_color(cluster, ns, "blue")

    source = cluster.steady_pods(HOME, 1, WATCH)
    helm("upgrade", CHART, *values, "--set", "podLabels.team=platform,policy.max-rollouts=3", "--wait")
    eventually(
        lambda: identities(cluster.steady_pods(HOME, 1, WATCH)) != identities(source), "its own new pods"
    )
    cluster.unstale("replay", "--all")
    cluster.unstale("doctor")

    helm("uninstall", "--wait")
    assert cluster.list(HOME, "configmaps", "unstale.dev/managed=ledger")
    assert revisions(cluster, ns) == {"web": 2}
    assert identities(cluster.list(ns, "pods")) == identities(pods)


def test_doctor_fails_while_watch_cannot_reach_the_functions(cluster, helm, image):
    repository, tag = split_image(image)
    values = f"fullnameOverride=config,image.repository={repository},image.tag={tag}"
    helm("install", CHART, "--create-namespace", "--set-string", values, "--wait")
    cluster.unstale("doctor")
    selector = cluster.get(HOME, "service/config")["spec"]["selector"]

    def diagnosis():
        return cluster.unstale("doctor", "--wait", "0", check=False)

    # Both pods stay up, no event is due, and the last sweep is recent.
    cluster.kubectl(HOME, "set", "selector", "service/config", "app=nothing")
    eventually(lambda: "cannot reach its sink" in diagnosis().stdout, "doctor to notice")
    assert diagnosis().returncode == 1
    cluster.kubectl(HOME, "set", "selector", "service/config", ",".join(map("=".join, selector.items())))
    eventually(lambda: diagnosis().returncode == 0, "doctor to be content again")
