"""`workload-kinds` with a real operator, where the cluster serves OpenKruise."""

import json

import pytest

from tests.e2e.cluster import eventually
from tests.e2e.installation import split_image
from tests.e2e.test_chart import CHART, helm  # noqa: F401
from tests.e2e.workloads import IDLE, await_baselines, await_color, identities, reader, recolor, settings

GROUP = "apps.kruise.io"
KINDS = (
    f"clonesets.{GROUP}",
    f"statefulsets.{GROUP}",
    f"uniteddeployments.{GROUP}=spec.template.deploymentTemplate.spec.template.metadata.annotations",
)
# OpenKruise's default is to pull every image.
PICKY = {
    "command": ["sh", "-c", f'[ "$COLOR" != black ] || exit 3; {IDLE}'],
    "imagePullPolicy": "IfNotPresent",
}


@pytest.fixture(autouse=True)
def _installed(request, cluster, image):
    if not cluster.serves(f"{GROUP}/v1beta1"):
        pytest.skip("the cluster does not serve OpenKruise")
    values = "image.repository={},image.tag={}".format(*split_image(image))
    listed = f"policy.workload-kinds={json.dumps(KINDS)}"
    request.getfixturevalue("helm")(
        "install", CHART, "--create-namespace", "--set-string", values, "--set-json", listed, "--wait"
    )


def of_kruise(ns, kind, name, version="v1alpha1", **spec):
    built = reader(ns, name, container=PICKY)
    return built | {
        "apiVersion": f"{GROUP}/{version}",
        "kind": kind,
        "spec": built["spec"] | {"replicas": 2} | spec,
    }


def united(ns):
    """Its pods belong to a Deployment that it owns."""
    built = of_kruise(ns, "UnitedDeployment", "united", topology={"subsets": [{"name": "all"}]})
    spec = built["spec"]
    inner = {"selector": spec["selector"], "template": spec["template"]}
    spec["template"] = {"deploymentTemplate": {"metadata": spec["template"]["metadata"], "spec": inner}}
    return built


def reasons(cluster, ns):
    answer = json.loads(cluster.unstale("check", "-n", ns, "--strict", "-o", "json", check=False).stdout)
    return {
        each["target"]["name"]: each.get("reason") for each in answer["targets"] if each["state"] != "fresh"
    }


def test_an_edit_restarts_each_kind_once_and_a_bad_one_is_told(cluster, ns):
    cluster.apply(settings(ns))
    cluster.apply(
        of_kruise(ns, "CloneSet", "clones"), of_kruise(ns, "StatefulSet", "set", "v1beta1"), united(ns)
    )
    cluster.steady_pods(ns, 6)
    await_baselines(cluster, ns, ",".join(each.partition("=")[0] for each in KINDS))
    cluster.unstale("doctor")

    recolor(cluster, ns, "blue")
    await_color(cluster, ns, "blue")
    eventually(lambda: not reasons(cluster, ns), "all to be fresh")
    pods = cluster.steady_pods(ns, 6)
    cluster.unstale("replay", "--all")
    restarts = [each for each in cluster.list(ns, "events") if each["reason"] == "Restarted"]
    assert sorted(each["involvedObject"]["name"] for each in restarts) == ["clones", "set", "united"]
    assert identities(cluster.list(ns, "pods")) == identities(pods)

    recolor(cluster, ns, "black")
    eventually(lambda: len(cluster.warnings(ns, "PodsFailing")) == 3, "a Warning on each")
    assert reasons(cluster, ns) == dict.fromkeys(("clones", "set", "united"), "PodsFailing")


def test_an_update_in_place_is_not_taken_for_a_restart(cluster, ns):
    cluster.apply(
        settings(ns), of_kruise(ns, "CloneSet", "clones", updateStrategy={"type": "InPlaceIfPossible"})
    )
    pods = cluster.steady_pods(ns, 2)
    await_baselines(cluster, ns, KINDS[0])
    recolor(cluster, ns, "blue")

    def kruise_is_done():
        found = cluster.get(ns, f"{KINDS[0]}/clones")
        status = found["status"]
        return status["observedGeneration"] > 1 and status["currentRevision"] == status["updateRevision"]

    eventually(kruise_is_done, "OpenKruise to update the pods in place")
    assert identities(await_color(cluster, ns, "red")) == identities(pods)
    assert reasons(cluster, ns) == {"clones": "RolloutInProgress"}
