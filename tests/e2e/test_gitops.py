"""Beside Flux and Argo CD, where the cluster serves them. Each installs the chart, and deploys what it restarts."""

from contextlib import contextmanager

import pytest

from tests.e2e.cluster import eventually
from tests.e2e.gitops import ARGO_CD, FAILED, HEALTHY, WAITING, Application, Git, HelmRelease, Kustomization
from tests.e2e.installation import HOME, ROOT, split_image
from tests.e2e.workloads import (
    await_baselines,
    await_color,
    checked,
    identities,
    our_events,
    reader,
    recolor,
    revisions,
    settings,
)
from unstale.local import samples
from unstale.local.certificates import make_ca
from unstale.model.kinds import POD

CHART = ROOT / "charts/unstale"
PAUSED = "unstale.dev/paused"
# These two are the manual's recipes for Argo CD.
HEALTH_CHECK = """
local health = {status = "Progressing"}
if obj.status and obj.status.observedGeneration == obj.metadata.generation then
  for _, condition in ipairs(obj.status.conditions) do
    health.message = condition.message
    if condition.status == "True" then
      health.status = condition.type == "Ready" and "Healthy" or "Degraded"
    end
  end
end
return health
"""
IGNORING = {
    "ignoreDifferences": [{"group": "*", "kind": "*", "managedFieldsManagers": ["unstale"]}],
    "options": ["RespectIgnoreDifferences=true"],
}


def install(release):
    files = (path for path in CHART.rglob("*") if path.is_file())
    release.push_files({str(path.relative_to(CHART)): path.read_text() for path in files})
    release.await_health(HEALTHY)


@contextmanager
def installed_by(tool, cluster, installation, image):
    def forget():
        installation.forget()
        cluster.kubectl(HOME, "delete", "configmap/unstale", "--ignore-not-found")

    forget()
    values = {"image": dict(zip(("repository", "tag"), split_image(image), strict=True))}
    release = tool(Git(cluster), "unstale", HOME, values=values | {"policy": {"max-rollouts": 3}})
    try:
        install(release)
        yield release
    finally:
        release.remove()
        forget()
        cluster.kubectl("", "delete", "namespace", release.git.ns, "--wait=false")
        cluster.kubectl("", "delete", "--ignore-not-found", "-f", "-", given=cluster.unstale("crds").stdout)


def web(ns, release="1"):
    """`release` stands for the image, of which the cluster has only one."""
    manifest = reader(ns, "web", env=[{"name": "RELEASE", "value": release}])
    manifest["spec"]["revisionHistoryLimit"] = 9
    return manifest


def labelled(manifest, labels):
    manifest["metadata"]["labels"] = labels
    return manifest


def derivation(ns, template="{{ settings.COLOR }}"):
    inputs = {"settings": {"kind": "ConfigMap", "name": "settings"}}
    return samples.derivation(ns, "derived", inputs, {"kind": "ConfigMap"}, {"COLOR": template})


def bundle(ns, at_home, **fields):
    at_home("root", {"root.pem": make_ca("Root").decode()}, {"bundle.unstale.dev/corp": "true"})
    return samples.config_map(ns, "trust", labels={"unstale.dev/inject-bundle": "corp"}, **fields)


def settled(cluster, ns, color):
    """The pods, once they have this color and Unstale has nothing left to do."""
    await_color(cluster, ns, color)
    cluster.unstale("check", "--namespace", ns, "--wait", "3m")
    return identities(await_color(cluster, ns, color))


def restarts(cluster, ns):
    return len(our_events(cluster, ns, "reason=Restarted"))


def drift(cluster, app):
    """Only a difference makes a tool write the workload again."""
    cluster.patch(app.target, "deployment/web", {"spec": {"revisionHistoryLimit": 3}})
    app.correct_drift()
    eventually(
        lambda: cluster.get(app.target, "deployment/web")["spec"]["revisionHistoryLimit"] == 9,
        "the correction",
    )


class Scenarios:
    def test_it_installs_the_chart_and_an_edit_between_a_prune_and_the_next_install_arrives(
        self, cluster, release, ns
    ):
        assert "events arrive" in cluster.unstale("doctor", "--wait", "5m").stdout
        cluster.apply(settings(ns), derivation(ns), reader(ns, "web", "derived"))
        await_baselines(cluster, ns)
        await_color(cluster, ns, "red")

        release.remove()
        eventually(lambda: not cluster.list(HOME, "pods"), "its pods to go")
        recolor(cluster, ns, "blue")
        install(release)
        settled(cluster, ns, "blue")
        release.correct_drift()
        assert revisions(cluster, ns) == {"web": 2}

    def test_one_upgrade_is_one_rollout_and_correcting_drift_undoes_nothing(self, cluster, app, ns, at_home):
        trust = bundle(ns, at_home)
        app.deploy(settings(ns), web(ns), trust)
        await_baselines(cluster, ns)
        app.deploy(settings(ns, "blue"), web(ns, "2"), trust)
        settled(cluster, ns, "blue")
        assert (revisions(cluster, ns), restarts(cluster, ns)) == ({"web": 2}, 0)

        app.deploy(settings(ns, "green"), web(ns, "2"), trust)
        pods, filled = settled(cluster, ns, "green"), cluster.get(ns, "configmap/trust")
        drift(cluster, app)
        app.correct_drift()
        assert (settled(cluster, ns, "green"), restarts(cluster, ns)) == (pods, 1)
        assert (cluster.get(ns, "configmap/trust"), [*filled["data"]]) == (filled, ["ca-bundle.crt"])

        # An edit by hand is one change, and the tool's putting it back is another.
        recolor(cluster, ns, "by-hand")
        app.correct_drift()
        settled(cluster, ns, "green")
        assert restarts(cluster, ns) <= 3
        assert our_events(cluster, ns, "type=Warning") == []

    def test_inputs_that_are_pruned_and_made_again_restart_only_for_new_content(self, cluster, app, ns):
        def prune_and_make(color):
            app.deploy(*readers)
            eventually(lambda: not cluster.get(ns, "configmap/settings"), "the prune")
            assert checked(cluster, ns)[1]["web"]["reason"] == "InputMissing"
            assert cluster.get(ns, "configmap/derived")["data"] == {"COLOR": "red"}
            app.deploy(*readers, settings(ns, color), derivation(ns))
            return settled(cluster, ns, color)

        readers = web(ns), reader(ns, "api", "derived")
        app.deploy(*readers, settings(ns), derivation(ns))
        pods = settled(cluster, ns, "red")
        assert prune_and_make("red") == pods
        prune_and_make("blue")
        assert revisions(cluster, ns) == {"web": 2, "api": 2}

    def test_it_waits_for_a_derivation_and_fails_with_it(self, cluster, app, ns):
        cluster.unstale("pause", "--namespace", ns)
        app.push(settings(ns), derivation(ns))
        eventually(lambda: cluster.get(ns, "derivation/derived"), "the Derivation")
        cluster.kubectl(ns, "wait", "derivation/derived", "--for=condition=Ready=False", "--timeout=2m")
        app.await_health(WAITING)
        cluster.unstale("resume", "--namespace", ns)
        app.await_health(HEALTHY)
        assert cluster.get(ns, "configmap/derived")["data"] == {"COLOR": "red"}

        app.push(settings(ns), derivation(ns, "{{ settings.MISSING }}"))
        app.await_health(FAILED)

    def test_a_pause_lasts_and_undo_points_to_git(self, cluster, app, ns):
        def color_of(name):
            return (cluster.get(ns, f"configmap/{name}") or {}).get("data", {}).get("COLOR")

        def deploy(color):
            app.deploy(labelled(settings(ns, color), {"unstale.dev/keep-good": "true"}), web(ns))

        def has_snapshot():
            return any(each.get("data") for each in cluster.list(ns, "configmaps", "unstale.dev/snapshot"))

        deploy("red")
        eventually(has_snapshot, "the snapshot")
        cluster.unstale("pause", "--namespace", ns, "deployment/web", "not yet")
        cluster.kubectl(ns, "annotate", "configmap/settings", f"{PAUSED}=false")
        deploy("blue")
        drift(cluster, app)
        assert checked(cluster, ns)[1]["web"]["state"] == "paused"
        is_kept = PAUSED in cluster.get(ns, "configmap/settings")["metadata"].get("annotations", {})
        assert is_kept != isinstance(app, Kustomization)

        undo = "undo", "configmap/settings", "--namespace", ns, "--yes"
        assert "revert the commit in Git" in cluster.unstale(*undo, check=False).stderr
        assert color_of("settings") == "blue"
        cluster.unstale(*undo, "--force")
        app.correct_drift()
        eventually(lambda: color_of("settings") == "blue", "the tool to bring it back")

        assert restarts(cluster, ns) == 0
        cluster.unstale("resume", "--namespace", ns, "deployment/web")
        await_color(cluster, ns, "blue")
        assert revisions(cluster, ns) == {"web": 2}


class TestFlux(Scenarios):
    @pytest.fixture(scope="class")
    @classmethod
    def release(cls, cluster, installation, image):
        cluster.require("helmreleases.helm.toolkit.fluxcd.io", "kustomizations.kustomize.toolkit.fluxcd.io")
        with installed_by(HelmRelease, cluster, installation, image) as release:
            yield release

    @pytest.fixture(params=[Kustomization, HelmRelease])
    def app(self, request, release, ns):
        yield (app := request.param(release.git, ns, ns))
        app.remove()

    @pytest.mark.parametrize("app", [HelmRelease], indirect=True)
    def test_a_new_label_on_an_input_raises_no_alarm_wherever_the_history_is(self, cluster, app, ns):
        for version in "12":
            app.deploy(labelled(settings(ns), {"version": version}), reader(ns, "bystander", labels={}))
        assert cluster.list(ns, "secrets") == []
        cluster.unstale("check", "--namespace", ns, "--discover")

    @pytest.mark.parametrize("app", [HelmRelease], indirect=True)
    def test_an_upgrade_with_a_long_hook_is_one_rollout_if_the_history_is_beside_it(self, cluster, app, ns):
        def early(color):
            hook = {"helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-weight": "-1"}
            return samples.config_map(ns, "settings", {"COLOR": color}, annotations=hook)

        app.spec["storageNamespace"] = ns
        app.deploy(early("red"), web(ns))
        await_baselines(cluster, ns)
        slow = reader(ns, "migrate", container={"command": ["sleep", "20"]}, pod={"restartPolicy": "Never"})
        hook = {"helm.sh/hook": "pre-upgrade", "helm.sh/hook-delete-policy": "hook-succeeded"}
        migration = samples.build(POD, ns, "migrate", annotations=hook, spec=slow["spec"]["template"]["spec"])
        app.deploy(early("blue"), web(ns, "2"), migration)
        settled(cluster, ns, "blue")
        assert revisions(cluster, ns) == {"web": 2}


class TestArgoCd(Scenarios):
    @pytest.fixture(scope="class")
    @classmethod
    def release(cls, cluster, installation, image):
        cluster.require("applications.argoproj.io")
        key = "resource.customizations.health.unstale.dev_Derivation"
        cluster.patch(ARGO_CD, "configmap/argocd-cm", {"data": {key: HEALTH_CHECK}})
        with installed_by(Application, cluster, installation, image) as release:
            yield release
        cluster.patch(ARGO_CD, "configmap/argocd-cm", {"data": {key: None}})

    @pytest.fixture
    def app(self, request, release, ns):
        yield (app := Application(release.git, ns, ns, **getattr(request, "param", {})))
        app.remove()

    @pytest.mark.parametrize("app", [IGNORING], indirect=True, ids=["ignoreDifferences"])
    def test_a_key_that_the_manifest_has_too_stays_filled(self, cluster, app, ns, at_home):
        trust = bundle(ns, at_home, data={"ca-bundle.crt": "placeholder"})
        app.deploy(trust)
        cluster.unstale("check", "--namespace", ns, "--wait", "2m")
        writes = our_events(cluster, ns, "type=Normal")
        trust["metadata"]["labels"]["team"] = "shop"
        app.deploy(trust)
        app.correct_drift()
        filled = cluster.get(ns, "configmap/trust")
        assert (filled["metadata"]["labels"]["team"], our_events(cluster, ns, "type=Normal")) == (
            "shop",
            writes,
        )
        assert "BEGIN CERTIFICATE" in filled["data"]["ca-bundle.crt"]
