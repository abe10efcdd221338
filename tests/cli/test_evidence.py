"""`check` says "fresh" only where it has evidence."""

import base64
import gzip
import json
import os
import subprocess

import pytest

from tests.cli.terminal import LONG_AGO, ca, next_second, run, stamp
from tests.support import marks
from tests.support.pods import add_pod
from tests.support.programs import HELM
from tests.support.workloads import PINNED, consumer, env_key, finish, finish_pinned, observed, volume
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.crds import crd
from unstale.local.programs import find_programs
from unstale.model import kinds
from unstale.model.refs import Ref


def start(admin, pod, time):
    container = {"name": "main", "image": "i", "imageID": "", "ready": True, "restartCount": 0}
    admin.set_status(pod, {"containerStatuses": [container | {"state": {"running": {"startedAt": time}}}]})


def spec_reading(source, sub_path=None):
    spec = samples.workload(kinds.DEPLOYMENT, "x", "x", volumes=[volume(source.kind, source.name)])
    spec = spec["spec"]["template"]["spec"]
    spec["containers"][0]["volumeMounts"][0]["subPath"] = sub_path
    return spec


def test_a_workload_without_a_baseline_is_not_fresh(terminal, admin, world, team):
    admin.create(samples.config_map(team, "settings", {"a": "1"}))
    app = admin.create(consumer(team, spec={"replicas": 0}))
    code, rows = terminal.check()
    assert (code, rows["Deployment/app"]["reason"]) == (3, "NoBaseline")
    world.event(app)
    assert terminal.states() == (0, {"Deployment/app": "fresh"})


def test_an_edit_of_another_key_does_not_hide_pods_older_than_the_baseline(terminal, admin, world, team):
    settings = admin.create(samples.config_map(team, "settings", {"a": "1", "b": "1"}))
    app = world.add(consumer(team, env=[env_key(settings.kind, settings.name, "a")]))
    terminal.rolled_out(app)
    next_second()
    world.put(settings, b="2")
    assert terminal.states() == (0, {"Deployment/app": "fresh"})
    terminal.age(terminal.pod_of(app))
    assert terminal.states() == (1, {"Deployment/app": "probably-stale"})


def test_strict_holds_until_every_consumer_has_started_after_the_write(terminal, admin, world, team):
    root, _, copy = terminal.bundle_chain(team)
    pod = add_pod(admin, team, "jvm", spec_reading(copy))
    next_second()
    admin.patch(root, {"data": {"next.crt": ca("Root 2026")}})
    world.event(root, follow=True)

    lenient = terminal.run("check", "--from", str(root))
    assert (lenient.exit_code, "Unproven: 1 consumer that nothing restarts" in lenient.stdout) == (0, True)
    assert terminal.check("--discover")[0] == 0
    for scope in (["--from", str(root)], ["--discover"], []):
        code, states = terminal.states("--strict", *scope)
        assert (code, states["Pod/jvm"]) == (1, "probably-stale")

    start(admin, pod, stamp(seconds=30))
    assert terminal.check("--strict")[0] == 1, "the kubelet may not have refreshed the volume by then"
    admin.delete(pod)
    next_second()
    add_pod(admin, team, "jvm-2", spec_reading(copy))
    code, states = terminal.states("--strict", "--from", str(root))
    assert (code, states["Pod/jvm-2"]) == (0, "fresh")


def test_strict_dates_an_input_that_a_workload_has_excepted_or_that_is_gone(terminal, admin, team):
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    web = terminal.app(team, "web", settings, annotations={marks.EXCEPT: "configmap/settings"})
    terminal.age(terminal.pod_of(web))
    assert terminal.check("--discover")[0] == 0
    assert "does not follow this input" in terminal.run("check", "--strict").stdout
    admin.delete(web)
    start(admin, add_pod(admin, team, "bare", spec_reading(settings)), stamp(hours=1))
    admin.delete(settings)
    code, rows = terminal.check("--strict")
    assert (code, "before configmap/settings was deleted" in rows["Pod/bare"]["cause"]) == (1, True)


def test_data_without_managed_fields_cannot_be_dated(terminal, admin, team):
    plain = admin.create(samples.config_map(team, "plain"))
    admin.patch(plain, {"data": {"k": "1"}})
    assert not admin.get(plain).writes
    start(admin, add_pod(admin, team, "bare", spec_reading(plain, "k")), stamp(hours=1))
    code, rows = terminal.check("--discover")
    assert (code, rows["Pod/bare"]["reason"]) == (2, "Undated")


def test_our_own_write_to_an_object_that_was_created_empty_is_dated(terminal, admin, world, team):
    root, _, _ = terminal.bundle_chain(team)
    target = admin.create(samples.config_map(team, "late"))
    world.label(target, {marks.INJECT_BUNDLE: "corp"})
    add_pod(admin, team, "bare", spec_reading(target, "ca-bundle.crt"))
    assert terminal.check("--discover")[0] == 0
    next_second()
    world.put(root, next=ca("Root 2026"))
    assert terminal.states("--discover", "-n", team)[1]["Pod/bare"] == "probably-stale"


CHART = {
    "templates/settings.yaml": """
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels: {helm.sh/chart: "shop-{{ .Chart.Version }}"}
data: {{ toJson .Values.data }}
""",
    "templates/sums.yaml": """
apiVersion: v1
kind: ConfigMap
metadata: {name: sums}
data: {yaml: {{ toYaml .Values.data | sha256sum | quote }}, json: {{ toJson .Values.data | sha256sum | quote }}}
""",
    "values.yaml": 'data: {level: info, port: "80", file: "a <b>\\nc\\n"}',
}


def test_a_helm_upgrade_that_changes_only_a_label_raises_no_alarm(terminal, admin, plane, team, tmp_path):
    (tmp_path / "chart/templates").mkdir(parents=True)
    for name, text in CHART.items():
        (tmp_path / "chart" / name).write_text(text)

    def upgrade(version, *options):
        (tmp_path / "chart/Chart.yaml").write_text(f"apiVersion: v2\nname: shop\nversion: {version}\n")
        command = [
            find_programs(HELM) / "helm",
            "upgrade",
            "--install",
            "shop",
            tmp_path / "chart",
            "-n",
            team,
        ]
        environment = {"PATH": os.environ["PATH"], "HOME": tmp_path, "KUBECONFIG": plane.kubeconfig}
        subprocess.run([*command, *options], env=environment, check=True, capture_output=True)

    upgrade("1.0.0")
    settings = Ref(kinds.CONFIG_MAP, team, "settings")
    add_pod(admin, team, "plain", spec_reading(settings, "level"))
    add_pod(admin, team, "other-key", spec_reading(settings, "port"))
    for name, raw in admin.get(Ref(kinds.CONFIG_MAP, team, "sums")).data.items():
        add_pod(admin, team, name, spec_reading(settings, "level"), annotations={"checksum/c": raw.decode()})
    next_second()
    upgrade("1.0.1")
    assert admin.get(settings).last_written > admin.get(Ref(kinds.POD, team, "plain")).seniority[0]
    assert terminal.states("--discover") == (0, {})

    upgrade("1.0.2", "--set", "data.level=debug")
    suspects = dict.fromkeys(["Pod/plain", "Pod/yaml", "Pod/json"], "probably-stale")
    assert terminal.states("--discover") == (1, suspects)

    upgrade("1.0.3", "--reset-values")
    for revision in admin.list(kinds.SECRET, team, "owner=helm"):
        admin.delete(revision.ref)
    assert set(terminal.states("--discover")[1]) == {"Pod/plain", "Pod/other-key"}, "only checksums are left"


@pytest.mark.parametrize("is_its_release", [True, False], ids=["its release", "another namespace's"])
def test_the_history_is_found_beside_fluxs_helm_release(terminal, admin, ns, team, is_its_release):
    flux, elsewhere = ns("flux"), ns("other")
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "1"}}

    def upgrade(version):
        release = {"namespace": team if is_its_release else elsewhere, "manifest": json.dumps(manifest)}
        stored = {"release": base64.b64encode(gzip.compress(json.dumps(release).encode()))}
        labels = {"owner": "helm", "name": "shop", "version": version, "status": "deployed"}
        admin.create(samples.secret(flux, f"sh.helm.release.v1.shop.v{version}", stored, labels=labels))
        labels = {"helm.toolkit.fluxcd.io/namespace": flux, "helm.sh/chart": version}
        said = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": team}
        return Admin(admin.cluster, "helm-controller").apply(
            samples.config_map(team, "settings", manifest["data"], labels=labels, annotations=said)
        )

    add_pod(admin, team, "plain", spec_reading(upgrade("1"), "a"))
    next_second()
    upgrade("2")
    assert terminal.states("--discover") == (
        (0, {}) if is_its_release else (1, {"Pod/plain": "probably-stale"})
    )


def test_a_knative_service_is_judged_by_the_pods_that_its_traffic_is_pinned_to(terminal, admin, world, team):
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    manifest = consumer(team, kind=kinds.KNATIVE_SERVICE, spec=PINNED)
    service = world.add(manifest)
    labels = {"serving.knative.dev/service": "app"}
    pod = add_pod(admin, team, "app-1-x", manifest["spec"]["template"]["spec"], labels=labels)
    start(admin, pod, LONG_AGO)
    world.put(settings, a="2")
    finish_pinned(admin, service)
    world.event(service)
    assert terminal.states() == (3, {"Service/app": "waiting"})
    admin.delete(pod)
    next_second()
    add_pod(admin, team, "app-1-y", manifest["spec"]["template"]["spec"], labels=labels)
    assert terminal.check()[0] == 0, "it has been scaled up again since"


def test_a_deployment_is_not_fresh_while_a_rollout_runs_its_old_template(terminal, admin, world, team):
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    manifest = consumer(team, spec={"replicas": 0})
    app = world.add(manifest)
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app"}
    rollout = admin.create(samples.build(kinds.ARGO_ROLLOUT, team, "web", spec={"workloadRef": reference}))
    replicas = admin.create(samples.workload(kinds.REPLICA_SET, team, "web-abc", spec={"replicas": 0}))
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": admin.get(replicas).uid}
    marked = {"labels": {"rollouts-pod-template-hash": "abc"}, "ownerReferences": [owner]}
    pod = add_pod(admin, team, "web-abc-x", manifest["spec"]["template"]["spec"], **marked)
    world.put(settings, a="2")
    assert terminal.check()[0] == 3
    assert terminal.check("--from", str(settings))[0] == 3
    observed(admin, app)
    finish(admin, rollout, workloadObservedGeneration=str(admin.get(app).at("metadata", "generation")))
    assert terminal.check()[1]["Deployment/app"]["reason"] == "OldPods"
    admin.delete(pod)
    assert terminal.check("--from", str(settings))[0] == 0


@pytest.mark.parametrize("command", [["check"], ["explain"], ["replay", "--local", "--all"]])
def test_a_mistyped_home_is_refused_where_unstale_has_been_at_work(terminal, admin, plane, team, command):
    source, copy = terminal.mirrored(team, "shared", {"k": "1"})
    admin.patch(source, {"data": {"k": "2"}})
    result = run(*command, "--kubeconfig", plane.kubeconfig, "--home-namespace", "mistyped")
    assert (result.exit_code, "the home namespace mistyped does not exist, but" in result.stderr) == (2, True)
    assert admin.get(copy).data == {"k": b"1"}


def test_without_unstale_no_home_is_needed_and_proxy_means_the_kind_that_is_served(own_plane):
    options = ["--kubeconfig", own_plane.kubeconfig]
    assert run("check", *options).exit_code == 0
    admin = Admin(own_plane.cluster)
    admin.install_crds([crd(kinds.OWN_PROXY)])
    admin.ensure_namespace("unstale-system")
    admin.create(samples.build(kinds.OWN_PROXY, "", "cluster", spec={"httpProxy": "http://p.example.com:1"}))
    admin.create(samples.config_map("default", "env", labels={marks.INJECT_PROXY: "true"}))
    assert run("check", "--from", "proxy/cluster", *options).exit_code == 1
    assert run("replay", "--local", "proxy/cluster", *options).exit_code == 0
    assert run("check", "--from", "proxy/cluster", *options).exit_code == 0
    assert "does not serve" in run("check", "--from", "proxy.config.openshift.io/cluster", *options).stderr
