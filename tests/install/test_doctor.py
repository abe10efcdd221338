"""`unstale doctor` on the shipped manifests: sound as they are, and each fault named with its remedy."""

import json
import subprocess
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest
import urllib3
import yaml

from tests.install.doctor_bench import Bench, ago
from tests.install.layouts import read, with_everything
from tests.support import marks
from tests.support.install import build
from tests.support.sink import RecordingSink
from tests.support.workloads import consumer, unmanaged
from unstale.cli.diagnosis import sweeps
from unstale.cluster.connection import Connection
from unstale.engine.engine import Engine
from unstale.handlers.trust.trust_manager import BUNDLE
from unstale.local import processes, samples
from unstale.local.children import reserved_port
from unstale.local.control_plane import ControlPlane
from unstale.local.waiting import wait_for
from unstale.model import kinds
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, SECRET
from unstale.model.marks import DEFAULT_HOME as HOME

ROLE = "machineconfiguration.openshift.io/role"
REFLECTOR = "reflector.v1.k8s.emberstack.com/"


def named(objects, kind, name):
    (found,) = [each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, name)]
    return found


def installable(folder):
    return [each for each in with_everything(folder) if each["kind"] != "CustomResourceDefinition"]


def policy(**settings):
    return samples.config_map(
        HOME, "unstale", {key.replace("_", "-"): value for key, value in settings.items()}
    )


@pytest.fixture(scope="module")
def knative():
    """Knative with the recommended source. Tests change it through `bench`."""
    with ControlPlane(controllers=False) as plane:
        bench = Bench(plane)
        bench.install([*installable("knative"), *build("eventsources/watch")])
        bench.undo.pop_all()
        yield bench


@pytest.fixture
def bench(knative):
    with knative.undo:
        yield knative


def only(complaints, code, *parts):
    assert (complaints[0], len(complaints[1])) == (code, 1), complaints
    assert [part for part in parts if part not in complaints[1][0]] == [], complaints


def test_the_shipped_installation_is_sound_and_doctor_writes_nothing(bench, monkeypatch):
    bench.record(succeeded=ago(), heard=ago())
    requests, send = [], Connection.send
    monkeypatch.setattr(Connection, "send", lambda *call: requests.append(call[1:3]) or send(*call))
    code, lines = bench.diagnose()
    assert (code, {line.split()[0] for line in lines}) == (0, {"ok"})
    for expected in (
        "ok kinds: served (component argo-rollouts): rollouts.argoproj.io",
        f"ok functions: service.serving.knative.dev {HOME}/unstale is ready",
        f"ok delivery: trigger.eventing.knative.dev {HOME}/unstale-sweeps is ready",
        f"ok sweep: scheduled by containersource.sources.knative.dev {HOME}/unstale-watch (every 14m)",
    ):
        assert expected in lines
    assert any(line.startswith("ok kinds: not served: ") and "proxies.unstale.dev" in line for line in lines)
    assert {url.split("/")[2] for method, url in requests if method != "GET"} == {"authorization.k8s.io"}


def test_text_has_no_colour_in_a_pipe_and_yaml_is_a_document(bench):
    bench.install([policy(functions="[bold]rolout")])
    text = bench.run().stdout
    assert "\x1b" not in text
    assert "'[bold]rolout' is not one of" in text
    assert f"remedy       kubectl edit -n {HOME} configmap unstale\n" in text
    assert text.splitlines()[-1].startswith("The installation is broken: ")
    document = yaml.safe_load(bench.run("-o", "YAML").stdout)
    assert (document["apiVersion"], document["kind"], document["result"]) == (
        "unstale.dev/v1",
        "Diagnosis",
        "broken",
    )


def test_without_a_cluster_it_cannot_tell(bench, tmp_path):
    result = bench.run(kubeconfig=tmp_path / "absent")
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert result.stderr.startswith(f"error: the kubeconfig {tmp_path / 'absent'} cannot be read")


def test_what_the_user_may_not_read_is_unknown_not_sound(bench):
    code, lines = bench.complaints(kubeconfig=bench.plane.kubeconfig_for(HOME, "unstale"))
    assert (code, {line.split()[0] for line in lines}) == (2, {"unknown"})
    assert lines[0].startswith("unknown permissions: the API server answered 403")
    assert lines[0].endswith("run doctor as a cluster admin")


def test_an_absent_or_empty_home(bench):
    only(bench.complaints("--home-namespace", "typo"), 1, "the namespace typo does not exist")
    code, lines = bench.complaints("--home-namespace", "default")
    assert code == 1
    assert [line.split(":")[0] for line in lines] == [
        f"failure {check}" for check in ("permissions", "functions", "sources", "sweep")
    ]


def test_a_paused_home_is_a_warning(bench):
    home = bench.admin.ref(samples.namespace(HOME))
    bench.admin.patch(home, {"metadata": {"annotations": {marks.PAUSED: "upgrade"}}})
    bench.undo.callback(bench.admin.patch, home, {"metadata": {"annotations": None}})
    only(bench.complaints(), 0, "warning home", "unstale.dev/paused-")
    assert bench.run().stdout.endswith("1 warning. A pause or audit mode holds writes back.\n")
    bench.record()
    code, (_, unproven) = bench.complaints()
    assert (code, unproven.partition(",")[0]) == (2, "unknown sweep: no sweep is recorded during a pause")


def test_audit_mode_and_paused_namespaces_are_named(bench):
    assert json.loads(bench.run("-o", "json").stdout)["held"] is False
    bench.install([policy(mode="Audit")])
    only(bench.complaints(), 0, "warning holds: the policy asks for audit mode")
    assert json.loads(bench.run("-o", "json").stdout)["held"] is True
    for name, marked in (
        ("default", {marks.PAUSED: "drill"}),
        ("kube-public", {"unstale.dev/mode": "audit"}),
    ):
        ref = bench.admin.ref(samples.namespace(name))
        bench.admin.patch(ref, {"metadata": {"annotations": marked}})
        bench.undo.callback(bench.admin.patch, ref, {"metadata": {"annotations": None}})
    _, (_, paused, audited) = bench.complaints()
    assert paused.endswith("are paused: default -> unstale resume -n default")
    assert "ask for audit mode: kube-public ->" in audited


def test_a_missing_component_is_idle_until_something_opts_in(bench):
    bench.remove(read(*(f"knative/components/{name}/rbac.yaml" for name in ("hosted-trust", "hypershift"))))
    wait_for(
        lambda: "idle without the component hypershift" in str(bench.diagnose()), "the loss of the rights"
    )
    bench.install([samples.build(kinds.NODE_POOL, "default", "east-a", spec={"clusterName": "east"})])
    assert bench.complaints() == (0, [])
    labels, spec = {marks.HOSTED_TRUST: "true"}, {"additionalTrustBundle": {"name": "ca"}}
    bench.install([samples.build(kinds.HOSTED_CLUSTER, "default", "east", labels=labels, spec=spec)])
    code, (reads, writes, source) = bench.complaints_once(3)
    assert code == 1
    assert "unstale may not get/list hostedclusters.hypershift.openshift.io, get/list nodepools" in reads
    assert "which hostedcluster default/east needs -> turn on knative/components/hypershift" in reads
    assert writes.endswith("turn on knative/components/hosted-trust in the kustomization.yaml")
    assert "unstale-watch may not list/watch hostedclusters" in source
    bench.install([policy(functions="rollout, mirror")])
    assert bench.complaints() == (0, [])


@pytest.mark.parametrize("component", ["node-proxy", "run-on-change", "argo-rollouts"])
def test_what_opted_in_to_a_missing_component_is_named(bench, component):
    pod = consumer("default")["spec"]["template"]
    pod["spec"]["restartPolicy"] = "Never"
    jobs = {"schedule": "0 0 * * *", "jobTemplate": {"spec": {"template": pod}}}
    asker = {
        "node-proxy": pool("worker", ["worker"], 1, {marks.NODE_PROXY: "true"}),
        "run-on-change": samples.build(
            kinds.CRON_JOB, "default", "app", labels={"unstale.dev/run-on-change": "true"}, spec=jobs
        ),
        "argo-rollouts": unmanaged("default"),
    }[component]
    bench.remove(read(f"knative/components/{component}/rbac.yaml"))
    wait_for(
        lambda: f"idle without the component {component}" in str(bench.diagnose()), "the loss of the rights"
    )
    if component == "argo-rollouts":
        # A Rollout may require a target, so none is deleted now.
        only(bench.complaints(), 0, "may not list rollouts.argoproj.io")
    else:
        assert bench.complaints() == (0, [])
    bench.install([asker])
    code, complaints = bench.complaints()
    assert code == 1
    named_lack = f"which {bench.admin.ref(asker)} needs -> turn on knative/components/{component} "
    assert any(named_lack in each for each in complaints)


def test_the_account_is_the_one_that_the_service_runs_as(bench):
    service = named(build("knative"), "Service", "unstale")
    bench.edit(service, patch={"spec": {"template": {"spec": {"serviceAccountName": "other"}}}})
    only(bench.complaints(), 1, "the ServiceAccount other does not exist")


NOT_READY = {"conditions": [{"type": "Ready", "status": "False", "reason": "Gone", "message": "no\nimage"}]}
MOVED = {"containers": [{"env": [{"name": "UNSTALE_HOME_NAMESPACE", "value": "old"}]}]}


@pytest.mark.parametrize(
    ("kind", "name", "change", "code", "expected"),
    [
        ("Service", "unstale", {"status": NOT_READY}, 1, "not ready: Gone: no image -> see kubectl describe"),
        ("Service", "unstale", {"patch": {"metadata": {"labels": None}}}, 0, "outside the cluster"),
        (
            "Service",
            "unstale",
            {"patch": {"spec": {"a": 1}}, "status": {"observedGeneration": 1}},
            1,
            "last edit",
        ),
        ("Broker", "unstale", {"status": {"conditions": None}}, 1, "install or repair the controller"),
        ("Trigger", "unstale-sweeps", None, 1, "unstale-sweeps does not exist -> kubectl apply -k knative"),
        ("ContainerSource", "unstale-watch", {"status": NOT_READY}, 1, "cannot reach its sink"),
        (
            "ContainerSource",
            "unstale-watch",
            {"patch": {"spec": {"template": {"spec": MOVED | {"serviceAccountName": "unstale-watch"}}}}},
            1,
            "takes old",
        ),
    ],
)
def test_a_part_that_is_missing_or_unwell(bench, kind, name, change, code, expected):
    part = named(build("knative") + build("eventsources/watch"), kind, name)
    bench.edit(part, **change) if change else bench.remove([part])
    only(bench.complaints(), code, expected)


def finished(**last):
    return {"started": 1, "finished": 1, "last": last}


@pytest.mark.parametrize(
    ("entries", "code", "expected"),
    [
        (finished(blind=True), 1, "the last sweep failed, since it could not list"),
        (finished(counts={"mirror": {"failed": 3}}), 1, "failed for 3 of its 3 targets"),
        (finished(counts={"mirror": {"failed": 1, "fresh": 8}}), 0, "failed for 1 of its 9 targets"),
        ({"started": 1, "running": {"runner": "gone", "beat": 0}}, 1, "began and was never finished"),
    ],
)
def test_a_recent_success_does_not_hide_that_sweeps_fail_now(bench, entries, code, expected):
    bench.record(succeeded=ago(), heard=ago(), **entries)
    only(bench.complaints(), code, expected)


@pytest.mark.parametrize(("interval", "code"), [("10m", 1), ("1h", 0)])
def test_silence_is_judged_by_the_sources_own_schedule(bench, monkeypatch, interval, code):
    (source,) = build("eventsources/watch")
    source["spec"]["template"]["spec"]["containers"][0]["args"].append(f"--sweep-interval={interval}")
    bench.edit(*build("eventsources/watch"), patch={"spec": source["spec"]})
    age = sweeps._age
    monkeypatch.setattr(sweeps, "_age", lambda moment: age(moment) + timedelta(minutes=40))
    found, lines = bench.complaints()
    assert (found, ["has succeeded for 40m" in line for line in lines]) == (code, [True] * code)


def test_only_a_sweep_through_the_present_source_shows_that_events_arrive(bench):
    bench.remove(build("eventsources/watch"))
    bench.install([*build("eventsources/apiserversource"), policy(functions="mirror")])
    bench.record(succeeded=ago(minutes=1), heard=ago(minutes=1))
    only(bench.complaints(), 1, "nothing is taken up yet", f"kubectl annotate namespace {HOME} ")
    # The policy would be remembered, and missed by the next test.
    bench.undo.callback(
        bench.admin.delete, bench.admin.ref(samples.config_map(HOME, "unstale-ledger-policy"))
    )
    engine = Engine(bench.plane.cluster, HOME)
    engine.sweep("replay", by_hand=True)
    only(bench.complaints(), 2, "no sweep so far is known to have come through the source")
    engine.reconcile(bench.admin.ref(samples.namespace(HOME)))
    assert bench.complaints() == (0, [])


def test_the_record_of_the_first_release_is_no_failure_right_after_an_upgrade(bench, monkeypatch):
    monkeypatch.setattr(sweeps, "_scheduled_since", lambda installation: "2020-01-01T00:00:00Z")
    bench.record(succeeded=ago(minutes=1))
    only(bench.complaints(), 2, "no sweep so far is known to have come through the source")


def test_the_probe_of_watch_fails_while_it_cannot_reach_its_sink(bench):
    """The kubelet turns that into the readiness that doctor reads."""
    (source,) = build("eventsources/watch")
    path = source["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["httpGet"]["path"]
    with (
        reserved_port() as port,
        processes.watch(bench.plane.kubeconfig, HOME, f"http://127.0.0.1:{port}") as watch,
    ):
        probe = partial(urllib3.request, "GET", watch.url + path, retries=False)
        assert (probe().status, probe().data) == (503, b"cannot reach the sink: Connection refused\n")
        with RecordingSink(port=port):
            assert probe().status == 200
        assert probe().status == 503


def test_it_waits_for_an_installation_that_is_starting(bench, monkeypatch):
    service = named(build("knative"), "Service", "unstale")
    bench.edit(service, patch={"spec": {"template": {"spec": {"timeoutSeconds": 76}}}}, status=NOT_READY)
    bench.record()
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    steps = [
        lambda: bench.admin.set_status(bench.admin.ref(service), ready),
        lambda: bench.record(succeeded=ago(), heard=ago()),
    ]
    clock = SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: steps.pop(0)())
    monkeypatch.setattr("unstale.cli.diagnosis.examination.time", clock)
    result = bench.run("--wait", "1m")
    assert (result.exit_code, steps) == (0, [])
    assert [line.partition("waiting for ")[2] for line in result.stderr.splitlines()] == [
        f"service.serving.knative.dev {HOME}/unstale to become ready.",
        "the first sweep.",
    ]


@pytest.mark.parametrize(
    ("sink", "named_as"),
    [
        ({"ref": {"namespace": "other"}}, "the Broker unstale in other"),
        ({"ref": {"name": "default"}}, "the Broker default"),
        ({"ref": None, "uri": "http://me:hunter2@unstale.other.svc/"}, "unstale.other.svc"),
        ({"ref": None, "uri": f"http://unstale.{HOME}.example.com/"}, "example.com"),
        ({"ref": None, "uri": f"http://unstale.{HOME}.svc.cluster.local:80/"}, None),
        ({"ref": None, "uri": f"http://broker-ingress.knative-eventing.svc/{HOME}/unstale"}, None),
        ({"ref": {"kind": "Service"}}, None),
    ],
)
def test_the_sink_must_be_this_installation(bench, sink, named_as):
    bench.edit(*build("eventsources/watch"), patch={"spec": {"sink": sink}})
    complaints = bench.complaints()
    if named_as:
        only(complaints, 1, named_as, "which is not this installation")
    assert (bool(complaints[1]), "hunter2" in str(complaints)) == (bool(named_as), False)


def test_a_broker_of_ones_own_leads_here_if_a_trigger_does(bench):
    bench.edit(*build("eventsources/watch"), patch={"spec": {"sink": {"ref": {"name": "kafka"}}}})
    bench.edit(named(build("knative"), "Trigger", "unstale-changes"), patch={"spec": {"broker": "kafka"}})
    assert bench.complaints() == (0, [])


def test_a_plain_service_in_the_way_of_the_knative_one(bench):
    not_owned = {"conditions": [{"type": "Ready", "status": "False", "reason": "NotOwned"}]}
    bench.edit(named(build("knative"), "Service", "unstale"), status=not_owned)
    only(bench.complaints(), 1, "NotOwned", f"kubectl delete -n {HOME} --ignore-not-found service/unstale")


def test_api_server_sources(bench):
    sources = with_everything("eventsources/apiserversource")
    bench.remove(build("eventsources/watch"))
    bench.install([*sources, unmanaged("default")])
    bench.remove(
        [
            named(sources, "ApiServerSource", f"unstale-{name}")
            for name in ("cluster-trust-bundles", "secrets-store-csi")
        ]
    )
    only(bench.complaints(), 1, "watches proxies.unstale.dev, which the cluster lacks", "component proxy-crd")
    bench.remove(
        [named(sources, "ApiServerSource", name) for name in ("unstale-proxy-crd", "unstale-argo-rollouts")]
    )
    bench.remove([named(sources, "PingSource", "unstale-sweep")])
    bench.edit(named(sources, "ApiServerSource", "unstale-core"), patch={"spec": {"mode": "Resource"}})
    code, (exposed, unwatched, unswept) = bench.complaints()
    assert code == 1
    assert "sends whole Secrets" in exposed
    assert unwatched.endswith("turn on eventsources/apiserversource/components/argo-rollouts")
    assert "failure sweep: no sweep is scheduled" in unswept


def test_a_source_that_names_a_version_which_is_not_served(bench):
    (source,) = read("eventsources/apiserversource/components/argo-rollouts/sources.yaml")
    source["spec"]["resources"][0]["apiVersion"] = "argoproj.io/v2"
    bench.install([source])
    only(bench.complaints(), 1, "watches rollouts.argoproj.io as v2, but the cluster serves v1alpha1")


def test_argo(bench):
    objects = build("eventsources/argo")
    bench.remove(build("eventsources/watch"))
    bench.install([*objects, policy(functions="mirror")])
    only(bench.complaints(), 0, "no source watches secrets", "eventsources/argo/components/secrets")
    bench.admin.patch(
        bench.admin.ref(named(objects, "EventBus", "unstale")), {"spec": {"jetstream": {"maxPayload": None}}}
    )
    assert "takes 1 MB" in bench.complaints()[1][0]
    bench.install(
        [
            each
            for each in with_everything("eventsources/argo")
            if each["metadata"]["name"].endswith("secrets")
        ]
    )
    bench.remove([named(objects, "Sensor", "unstale-sweep"), named(objects, "EventBus", "unstale")])
    code, (bus, unheard, exposed) = bench.complaints()
    assert code == 1
    assert "the EventBus unstale does not exist" in bus
    assert f"no Sensor forwards the events of eventsource.argoproj.io {HOME}/unstale-sweep" in unheard
    assert "writes whole Secrets" in exposed


def test_the_standalone_layout(bench):
    on_knative = [
        each for each in build("knative") + build("eventsources/watch") if "knative.dev" in each["apiVersion"]
    ]
    objects = [each for each in build("standalone") if each["kind"] in ("Deployment", "Service")]
    bench.remove(on_knative)
    bench.install(objects)
    assert bench.complaints() == (0, [])
    bench.edit(
        named(objects, "Deployment", "unstale-watch"),
        patch={"spec": {"replicas": 0}},
        status={"availableReplicas": 0},
    )
    only(bench.complaints(), 1, "no pod is available -> kubectl scale")


def test_the_namespaced_mode_is_checked_namespace_by_namespace(bench):
    roles = read("knative/components/namespaced/roles.yaml")
    bench.remove([each for each in installable("knative") if each["kind"].startswith("ClusterRole")])
    bench.install([policy(only_namespaces="default")])
    bench.install([{**each, "metadata": {**each["metadata"], "namespace": HOME}} for each in roles])
    code, lines = bench.complaints_once(3)
    assert (code, [line.split()[0] for line in lines]) == (1, ["failure", "warning", "failure"])
    assert all(
        line.endswith("apply -n default -f knative/components/namespaced/roles.yaml") for line in lines
    )
    bench.install([{**each, "metadata": {**each["metadata"], "namespace": "default"}} for each in roles])
    assert bench.complaints() == (0, [])


def controller(image, *arguments, replicas=1):
    container = {"name": "main", "image": f"mirror.example.com:5000/{image}", "args": [*arguments]}
    return samples.workload(
        DEPLOYMENT, "default", "peer", pod={"containers": [container]}, spec={"replicas": replicas}
    )


def workload(name, annotations, opt_in="true"):
    return samples.workload(
        DEPLOYMENT, "default", name, labels={marks.ROLLOUT: opt_in}, annotations=annotations
    )


def data(name, labels, annotations=None, kind=CONFIG_MAP):
    return samples.build(kind, "default", name, labels=labels, annotations=annotations)


AUTO = {"reloader.stakater.com/auto": "true"}
REFLECTED = {REFLECTOR + "reflection-allowed": "True", REFLECTOR + "reflection-auto-enabled": "true"}
BUNDLED = {"trust.cert-manager.io/bundle": "x", marks.INJECT_BUNDLE: "corp"}


def bundle(name, key):
    return samples.build(BUNDLE, "", name, spec={"target": {"configMap": {"key": key}}})


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (
            [
                controller("stakater/reloader:v1"),
                workload("both", AUTO),
                workload("veto", AUTO, "false"),
                workload("ours", {}),
            ],
            ": deployment default/both ->",
        ),
        (
            [
                controller("reloader@sha256:" + "0" * 64, "--auto-reload-all"),
                workload("both", {}),
                workload("off", {"reloader.stakater.com/auto": "false"}),
            ],
            ": deployment default/both ->",
        ),
        (
            [
                controller("wave:v0.11"),
                workload("both", {"wave.pusher.com/update-on-config-change": "true"}),
                workload("ours", AUTO),
            ],
            ": deployment default/both ->",
        ),
        ([controller("wave"), policy(compat="wave")], "remove wave from compat"),
        (
            [
                controller("kubernetes-reflector:9"),
                data("both", {marks.MIRROR: "true"}, REFLECTED, SECRET),
                data("theirs", {}, REFLECTED),
            ],
            ": secret default/both ->",
        ),
        (
            [
                controller("trust-manager:v0"),
                data("both", BUNDLED),
                bundle("both", "ca-bundle.crt"),
                data("apart", BUNDLED),
                bundle("apart", "other.pem"),
            ],
            ": configmap default/both ->",
        ),
        ([controller("reloader", replicas=0), workload("both", AUTO), policy(compat="reloader")], None),
    ],
    ids=["reloader", "reload-all", "wave", "compat", "reflector", "trust-manager", "stopped"],
)
def test_another_controller_that_writes_the_same_objects(bench, objects, expected):
    bench.install(objects)
    if expected:
        only(bench.complaints(), 1, "failure peers", "(deployment default/peer)", expected)
    else:
        assert bench.complaints() == (0, [])


def pool(name, roles, nodes, labels=None):
    selector = {"matchExpressions": [{"key": ROLE, "operator": "In", "values": roles}]}
    fields = {"spec": {"machineConfigSelector": selector}, "status": {"machineCount": nodes}}
    return samples.build(kinds.MACHINE_CONFIG_POOL, "", name, labels=labels, **fields)


def test_it_names_the_pools_that_would_reboot_also_those_that_inherit(bench):
    left = {ROLE: "master", marks.MANAGED: "proxy"}
    bench.install(
        [
            pool("master", ["master"], 3),
            pool("worker", ["worker"], 12, {marks.NODE_PROXY: "true"}),
            pool("infra", ["worker", "infra"], 1),
            pool("zone", ["other"], 1, {marks.NODE_PROXY: "true"}),
            samples.build(kinds.MACHINE_CONFIG, "", "99-master-unstale-proxy", labels=left),
            samples.build(kinds.HOSTED_CLUSTER, "default", "east", labels={marks.HOSTED_TRUST: "true"}),
            samples.build(
                kinds.NODE_POOL, "default", "east-a", spec={"clusterName": "east"}, status={"replicas": 2}
            ),
            samples.build(kinds.NODE_POOL, "default", "west-a", spec={"clusterName": "west"}),
        ]
    )
    worker, zone, master, hosted = [line for line in bench.diagnose()[1] if " reboots: " in line]
    assert worker.endswith("99-worker-unstale-proxy reboots the pools infra (1 node), worker (12 nodes)")
    assert "machineconfigpool zone opted in, but selects no MachineConfig" in zone
    assert master.startswith("warning reboots: the MachineConfig 99-master-unstale-proxy is no longer kept")
    assert master.endswith("which reboots the pools master (3 nodes)")
    assert hosted.endswith("hostedcluster default/east rolls the NodePools east-a (2 nodes)")


def test_a_watch_that_only_serves_metrics_is_no_source(bench):
    source = next(each for each in build("eventsources/watch") if each["kind"] == "ContainerSource")
    container = source["spec"]["template"]["spec"]["containers"][0]
    only_metrics = container | {"env": [{"name": "UNSTALE_METRICS_ONLY", "value": "True"}]}
    bench.edit(source, patch={"spec": {"template": {"spec": {"containers": [only_metrics]}}}})
    code, complaints = bench.complaints()
    assert code == 1
    assert any("no sweep is scheduled" in each for each in complaints)


def test_the_printed_commands_grant_the_rights_to_an_input_kind(bench):
    bench.install([policy(input_kinds="Service, widgets.example.com")])
    code, (unserved, *lacking) = bench.complaints()
    assert (code, "widgets.example.com, which the cluster does not serve" in unserved) == (1, True)
    assert [line.partition(" -> ")[0] for line in lacking] == [
        "failure permissions: unstale may not get/list services",
        "failure permissions: unstale-watch may not list/watch services",
    ]
    for command in (each for line in lacking for each in line.partition(" -> ")[2].split(" && ")):
        program, *arguments = command.split()
        plane = bench.plane
        flags = ["--kubeconfig", plane.kubeconfig, "--cache-dir", plane.folder]
        subprocess.run([plane.programs / program, *flags, *arguments], check=True)
    assert bench.complaints_once(1) == (0, [unserved])
