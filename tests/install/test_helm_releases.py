"""Releases of the chart on a real API server: the upgrade from 0.1.0, and what the commands make of a release."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from tests.support import marks
from tests.support.chart import CHART, helm, render
from tests.support.install import ROOT
from unstale.cli.main import main
from unstale.cluster.client import Query
from unstale.engine.engine import Engine
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.control_plane import ControlPlane, connect
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, CRON_JOB, DEPLOYMENT, SECRET
from unstale.model.refs import Ref, namespace_ref

OLD_COMMIT = "ee8fdcb"
# One of nearly every value that the old chart has.
OLD_VALUES = {
    "image": {"repository": "registry.example.com/unstale", "pullPolicy": "Always"},
    "imagePullSecrets": [{"name": "pull"}],
    "policy": {"functions": ["rollout", "mirror"], "max-rollouts": 3},
    "components": {"run-on-change": True, "proxy-crd": True, "openshift": True},
    "networkPolicy": {"extraNamespaces": ["metrics"]},
    "replicaCount": 2,
    "podDisruptionBudget": {"enabled": True},
    "resources": {"limits": {"memory": "2Gi"}},
    "serviceAccount": {"annotations": {"example.com/role": "a"}},
    "watch": {"resources": {"requests": {"cpu": "50m"}}},
    "podLabels": {"team": "platform"},
    "podAnnotations": {"example.com/scrape": "true"},
    "nodeSelector": {"pool": "infra"},
    "securityContext": {"runAsUser": 1000},
    "extraEnv": [{"name": "UNSTALE_THREADS", "value": "4"}],
    "commonLabels": {"app.kubernetes.io/part-of": "platform"},
}
OLD_SWEEP = """
import sys, unstale
from unstale.cluster.client import Cluster
from unstale.engine.engine import Engine
assert unstale.__file__.startswith(sys.argv[1])
sys.exit(Engine(Cluster.connect(sys.argv[2]), "ops").sweep("old").retry or 0)
"""


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    files = subprocess.run(
        ["git", "archive", OLD_COMMIT, "charts", "functions"], cwd=ROOT, capture_output=True
    )
    if files.returncode:
        pytest.skip(f"this clone lacks the commit {OLD_COMMIT}")
    folder = tmp_path_factory.mktemp("old")
    subprocess.run(["tar", "--extract", "--directory", folder], input=files.stdout, check=True)
    return folder


@pytest.fixture(scope="module")
def bare_plane():
    with ControlPlane(controllers=False) as plane:
        yield plane


@pytest.fixture
def release(bare_plane):
    """The arguments that name the release `u` in the namespace `ops`. It is uninstalled after the test."""
    arguments = ["u", "--namespace", "ops", "--kubeconfig", bare_plane.kubeconfig]
    yield arguments
    helm("uninstall", *arguments, "--ignore-not-found")
    for kind in (CONFIG_MAP, DEPLOYMENT):
        for each in bare_plane.cluster.list(Query(kind, "ops")):
            bare_plane.cluster.delete(each)


@pytest.mark.parametrize(
    ("layout", "source"),
    [("standalone", "watch"), ("knative", "watch"), ("knative", "apiserversource"), ("standalone", "argo")],
)
def test_the_old_defaults_give_the_same_objects_and_no_selector_changes(old, tmp_path, layout, source):
    """With --reuse-values, Helm puts the old chart's values.yaml in place of the new one."""
    values = OLD_VALUES | {"layout": layout, "eventSource": source, "monitoring": {"enabled": True}}
    reusing = shutil.copytree(CHART, tmp_path / "unstale")
    shutil.copy(old / "charts/unstale/values.yaml", reusing)
    before, after = render(values, chart=old / "charts/unstale"), render(values)
    assert render(values, chart=reusing) == after

    def selectors(objects):
        """Knative makes a ContainerSource's pod labels a selector."""
        runners = (each for each in objects if each["kind"] in ("Deployment", "ContainerSource"))
        return {
            each["metadata"]["name"]: (
                each["spec"].get("selector"),
                each["spec"]["template"]["metadata"]["labels"],
            )
            for each in runners
        }

    assert selectors(after) == selectors(before)


@pytest.mark.parametrize("reuse", [False, True], ids=["same file", "reuse-values"])
def test_an_upgrade_from_the_old_chart_restarts_no_workload(old, bare_plane, release, reuse):
    admin = Admin(bare_plane.cluster)
    helm("install", *release, old / "charts/unstale", "--create-namespace", values=OLD_VALUES)
    team = admin.create(samples.namespace(f"team-{int(reuse)}")).name
    login = admin.create(samples.secret(team, "login", {"password": "one"}))
    uses, labels = [samples.env_from(SECRET, "login")], {marks.ROLLOUT: "true"}
    app = admin.create(samples.workload(DEPLOYMENT, team, "app", env_from=uses, labels=labels))
    account = bare_plane.kubeconfig_for("ops", "unstale")
    command = [sys.executable, "-c", OLD_SWEEP, old, account]
    environment = os.environ | {"PYTHONPATH": str(old / "functions")}
    wait_for(
        lambda: (
            not subprocess.run(command, env=environment).returncode
            and marks.INPUTS in admin.get(app).annotations
        ),
        "the old release's baseline",
    )
    own = [
        Ref(DEPLOYMENT, "ops", "unstale"),
        Ref(DEPLOYMENT, "ops", "unstale-watch"),
        Ref(CONFIG_MAP, "ops", "unstale"),
    ]
    template, uids = admin.get(app).at("spec", "template"), [admin.get(ref).uid for ref in own]

    helm("upgrade", *release, CHART, *["--reuse-values"] * reuse, values=None if reuse else OLD_VALUES)
    assert [admin.get(ref).uid for ref in own] == uids
    (container,) = admin.get(own[0]).at("spec", "template", "spec", "containers")
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert container["image"] == f"registry.example.com/unstale:{version}"
    engine = Engine(connect(account), "ops")
    assert not engine.sweep("new").retry
    assert admin.get(app).at("spec", "template") == template

    admin.patch(login, {"stringData": {"password": "two"}})
    assert not engine.reconcile(login).retry
    assert admin.get(app).at("spec", "template") != template
    admin.delete(app)


def test_the_commands_find_a_release_of_another_name_and_doctor_speaks_helm(bare_plane, release):
    admin = Admin(bare_plane.cluster)

    def run(*words):
        return CliRunner().invoke(
            main, [*words, "--kubeconfig", str(bare_plane.kubeconfig)], catch_exceptions=False
        )

    def remedies():
        document = json.loads(run("doctor", "--wait=0", "-o", "json").stdout)
        assert document["home"] == "ops"
        return [each["remedy"] for each in document["findings"] if each["verdict"] != "ok"]

    egress = {"enabled": True, "apiServerCIDRs": ["10.0.0.1/32"]}
    values = {"nameOverride": "fresh", "fullnameOverride": "config", "networkPolicy": {"egress": egress}}
    helm("install", *release, CHART, "--create-namespace", values=values | {"policy": {"mode": "audit"}})
    assert "deployment ops/config is not ready" in run("doctor", "--wait=0").stdout
    for name in ("config", "config-watch"):
        admin.set_status(
            Ref(DEPLOYMENT, "ops", name), {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}
        )
    Engine(bare_plane.cluster, "ops").sweep("from the source")
    pod = samples.workload(DEPLOYMENT, "ops", "job", env_from=[samples.env_from(SECRET, "a")])["spec"][
        "template"
    ]
    pod["spec"]["restartPolicy"] = "Never"
    spec = {"schedule": "0 0 * * *", "jobTemplate": {"spec": {"template": pod}}}
    admin.create(
        samples.build(CRON_JOB, "ops", "job", labels={"unstale.dev/run-on-change": "true"}, spec=spec)
    )

    upgrade = "helm upgrade u CHART -n ops --reuse-values --set "
    wait_for(lambda: len(remedies()) == 2, "the authorizer to learn of the roles")
    printed = [each[each.index("helm ") :] for each in remedies()]
    assert printed == [f"{upgrade}policy.mode=enforce", f"{upgrade}components.run-on-change=true"]
    for command in printed:
        helm(*command.replace("CHART", str(CHART)).split()[1:], "--kubeconfig", bare_plane.kubeconfig)
    wait_for(lambda: remedies() == [], "the remedies to work")

    assert run("pause").exit_code == 0
    assert marks.PAUSED in admin.get(namespace_ref("ops")).annotations
    assert "namespace ops is paused" in run("check", "-n", "ops").stdout
    assert run("plan", "--delete", "configmap/unstale", "-n", "ops").output.count("unstale-system") == 0
    assert run("resume").stdout == "Resumed everywhere.\n"
    admin.patch(Ref(DEPLOYMENT, "ops", "config"), {"spec": {"replicas": 0}})
    assert "deployment ops/config is scaled to 0" in run("replay", "--all").stderr
    assert "unstale-system does not exist" in run("pause", "--home-namespace", "unstale-system").stderr

    second = ["second", "--namespace", "lab", "--kubeconfig", bare_plane.kubeconfig]
    helm("install", *second, CHART, "--create-namespace", values={"crds": {"enabled": False}})
    try:
        assert "installed in lab, ops; choose one with --home-namespace" in run("pause").stderr
    finally:
        helm("uninstall", *second)
