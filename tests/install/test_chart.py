"""The Helm chart, with real Helm: what its values do, and that the kustomizations make the same objects."""

import json
import os
import re
import shutil
import tomllib
from functools import reduce

import pytest
import yaml

from charts.generate import generated_files, leftovers
from charts.values import documented
from tests.install.layouts import of_kind, rights, settings, without_covered
from tests.support.chart import CHART, HelmError, helm, render
from tests.support.install import RBAC_KINDS, ROOT, build, kustomize
from tests.support.world import World
from unstale.handlers import REGISTRY
from unstale.local import processes, samples
from unstale.local.accounts import FUNCTIONS_ACCOUNT, WATCH_ACCOUNT, granted_in
from unstale.local.admin import Admin
from unstale.local.control_plane import ControlPlane
from unstale.local.waiting import wait_for
from unstale.model import kinds
from unstale.model.marks import DEFAULT_HOME, INSTALLATION
from unstale.model.needs import HOME
from unstale.model.refs import Ref

NO_CRDS = {"crds": {"enabled": False}}
HELMS_LABELS = [
    "helm.sh/chart",
    *(f"app.kubernetes.io/{key}" for key in ("instance", "version", "managed-by")),
]
# Argo's kustomization serves both layouts, so it leaves this off. The chart knows the layout.
ARGO_WATCHES_KNATIVE = "eventsources/argo/components/knative-services"
# The layout, the event source, and the kustomizations that they stand for.
CHOICES = [
    ("standalone", "watch", ["standalone"]),
    ("knative", "watch", ["knative", "eventsources/watch"]),
    ("knative", "apiserversource", ["knative", "eventsources/apiserversource"]),
    ("knative", "argo", ["knative", "eventsources/argo"]),
]


def by_name(objects):
    """Without what only Helm needs."""
    named = {}
    for each in objects:
        metadata = each["metadata"]
        for label in ("app.kubernetes.io/name", INSTALLATION, *HELMS_LABELS):
            metadata.setdefault("labels", {}).pop(label, None)
        for annotation in ("helm.sh/resource-policy", "argocd.argoproj.io/sync-options"):
            metadata.setdefault("annotations", {}).pop(annotation, None)
        named[each["kind"], metadata.get("namespace"), metadata["name"]] = each
    assert len(named) == len(objects)
    return named


def unused_components(folder):
    owner = "knative" if folder == "standalone" else folder
    lines = (ROOT / folder / "kustomization.yaml").read_text().splitlines()
    on = {line.rpartition("/")[2] for line in lines if line.startswith("  - ")} | {"namespaced"}
    found = sorted((ROOT / owner).glob("components/*"))
    return [str(each.relative_to(ROOT)) for each in found if each.name not in on]


def test_all_that_is_generated_has_followed_the_functions_the_templates_and_the_version():
    wanted = generated_files()
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text() != text]
    assert stale + leftovers(wanted) == [], "run `make chart`"


def test_every_value_is_documented_and_so_in_the_schema():
    text = (CHART / "values.yaml").read_text()
    rebuilt = {}
    for path, _, default in documented(text):
        reduce(lambda parent, name: parent.setdefault(name, {}), path[:-1], rebuilt)[path[-1]] = default
    assert rebuilt == yaml.safe_load(text)


def test_it_passes_helms_linter_and_has_the_version_of_the_package():
    helm("lint", "--strict", CHART)
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert chart["version"] == chart["appVersion"] == version


@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize(("layout", "source", "folders"), CHOICES)
def test_it_makes_the_objects_of_the_kustomizations(layout, source, folders, everything):
    extra = {folder: unused_components(folder) * everything for folder in folders}
    names = {path.rpartition("/")[2] for paths in extra.values() for path in paths}
    values = {"layout": layout, "eventSource": source, "crds": {"enabled": everything}, "kubeVersion": "1.37"}
    values["components"] = dict.fromkeys(names - {"crds"}, True)
    if source == "argo" and not everything:
        extra["eventsources/argo"] = [ARGO_WATCHES_KNATIVE]
    expected = [each for folder in folders for each in build(folder, *extra[folder])]
    assert by_name(render(values)) == by_name(expected)


def test_it_makes_the_same_monitoring_and_the_same_roles_only_installation():
    values = NO_CRDS | {
        "monitoring": {"enabled": True},
        "components": {"namespaced": True},
        "policy": {"only-namespaces": DEFAULT_HOME},
    }
    expected = [*build("standalone", "knative/components/namespaced"), *build("knative/monitoring")]
    assert by_name(render(values)) == by_name(expected)


@pytest.mark.parametrize(("layout", "source", "folders"), CHOICES)
def test_both_take_another_home_namespace(layout, source, folders, tmp_path):
    root = os.path.relpath(ROOT, tmp_path.resolve())
    overlay = {"namespace": "ops", "resources": [f"{root}/{folder}" for folder in folders]}
    if source == "argo":
        overlay["components"] = [f"{root}/{ARGO_WATCHES_KNATIVE}"]
        overlay["transformers"] = [f"{root}/eventsources/argo/home"]
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    rendered = render({"layout": layout, "eventSource": source, **NO_CRDS}, "ops")
    assert DEFAULT_HOME not in json.dumps(rendered)
    assert by_name(rendered) == by_name(kustomize(tmp_path))


def test_the_namespace_may_be_set_in_argos_own_kustomization_and_may_look_like_a_number(tmp_path):
    folder = shutil.copytree(ROOT / "eventsources/argo", tmp_path / "argo")
    with (folder / "kustomization.yaml").open("a") as file:
        file.write("namespace: ops\n")
    assert DEFAULT_HOME not in json.dumps(kustomize(folder))
    assert {each["metadata"].get("namespace") for each in render(None, "123")} == {None, "123"}


@pytest.mark.parametrize("chosen", [["rollout"], "Trust,\n kubeconfig", []])
def test_only_the_chosen_functions_have_rights(chosen):
    objects = render(NO_CRDS | {"policy": {"functions": chosen}})
    usual = {right[1:] for right in rights(build("standalone"), FUNCTIONS_ACCOUNT)}
    names = chosen.lower().replace(",", " ").split() if isinstance(chosen, str) else chosen
    assert rights(objects, FUNCTIONS_ACCOUNT) == without_covered(
        {
            (granted_in(need).replace(HOME, DEFAULT_HOME), need.kind.group, need.resource, need.name, verb)
            for need in REGISTRY.needs(names)
            for verb in need.verbs
            if (need.kind.group, need.resource, need.name, verb) in usual and not need.component
        }
    )


@pytest.mark.parametrize("function", REGISTRY.names)
def test_a_function_alone_keeps_the_rights_of_its_components(function):
    on = {
        path.rpartition("/")[2]: True
        for path in unused_components("standalone")
        if not path.endswith("/crds")
    }
    granted = {
        right[1:]
        for right in rights(render({"components": on, "policy": {"functions": function}}), FUNCTIONS_ACCOUNT)
    }
    # Kubernetes grants this to every ServiceAccount.
    granted |= {("certificates.k8s.io", "clustertrustbundles", "", verb) for verb in ("get", "list")}
    needs = REGISTRY.needs([function])
    assert granted >= {
        (need.kind.group, need.resource, need.name, verb) for need in needs for verb in need.verbs
    }
    assert function != "rollout" or ("", "secrets", "", "patch") not in granted


def test_a_served_kind_turns_its_component_on_unless_told_not_to():
    served = ["--api-versions", "argoproj.io/v1alpha1/Rollout,config.openshift.io/v1/Proxy"]
    objects = render({"components": {"openshift": False}}, DEFAULT_HOME, *served)
    groups = {right[1] for right in rights(objects, FUNCTIONS_ACCOUNT)}
    assert groups & {"argoproj.io", "config.openshift.io", "serving.knative.dev"} == {"argoproj.io"}


@pytest.mark.parametrize(
    ("chosen", "written"),
    [
        ([], set()),
        (["node-proxy"], {"machineconfigs"}),
        (["hosted-trust"], {"nodepools"}),
        (["namespaced"], set()),
        (["namespaced", "hosted-trust"], {"nodepools"}),
    ],
)
def test_a_right_over_nodes_is_granted_only_by_name(chosen, written):
    over_nodes = (kinds.MACHINE_CONFIG, kinds.NODE_POOL)
    served = ",".join(f"{kind.api_version}/{kind.name}" for kind in over_nodes)
    values = {"components": dict.fromkeys(chosen, True), "policy": {"only-namespaces": "a"}}
    granted = rights(render(values, DEFAULT_HOME, "--api-versions", served), FUNCTIONS_ACCOUNT)
    on_nodes = {(right[2], right[4]) for right in granted if right[2] in ("machineconfigs", "nodepools")}
    assert ("nodepools", "list") in on_nodes
    assert {resource for resource, verb in on_nodes if verb not in ("get", "list")} == written


def test_roles_only_grants_each_listed_namespace():
    objects = render({"components": {"namespaced": True}, "policy": {"only-namespaces": ["a", "b"]}})
    assert all(each["metadata"].get("namespace") for each in objects)
    assert {right[0] for right in rights(objects, WATCH_ACCOUNT)} == {"a", "b", DEFAULT_HOME}


def test_the_values_reach_the_objects():
    scheduling = {
        "nodeSelector": {"pool": "infra"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "topologySpreadConstraints": [{"maxSkew": 1}],
        "priorityClassName": "high",
        "imagePullSecrets": [{"name": "pull"}],
    }
    values = scheduling | {
        "eventSource": "argo",
        "image": {"repository": "example.com:5000/u", "tag": 20261226, "digest": f"sha256:{'0' * 64}"},
        "replicaCount": 2,
        "resources": {"limits": None},
        "podDisruptionBudget": {"enabled": True, "minAvailable": "50%"},
        "podLabels": {"app.kubernetes.io/name": "would break the selector", "a": "1"},
        "podAnnotations": {"b": "2"},
        "commonLabels": {"team": "platform"},
        "serviceAccount": {"annotations": {"c": "3"}},
        "podSecurityContext": {"fsGroup": 1},
        "securityContext": {"runAsUser": 1000660000, "readOnlyRootFilesystem": False},
        "extraEnv": [{"name": "UNSTALE_THREADS", "value": "4"}],
        "extraVolumes": [{"name": "v"}],
        "extraVolumeMounts": [{"name": "v"}],
        "networkPolicy": {"extraNamespaces": ["metrics"]},
        "monitoring": {"enabled": True, "labels": {"release": "prometheus"}},
        "policy": {"max-rollouts": 3, "compat": ["reloader", "wave"], "proxy-from": None},
        "extraObjects": ["{apiVersion: v1, kind: Secret, metadata: {name: '{{ .Release.Name }}'}}"],
    }
    named = {(each["kind"], each["metadata"]["name"]): each for each in render(values)}
    assert named.pop(("Secret", "unstale"))
    assert {each["metadata"]["labels"]["team"] for each in named.values()} == {"platform"}
    for name in ("unstale-watch", "unstale"):
        template = named["Deployment", name]["spec"]["template"]
        pod, (container,) = template["spec"], template["spec"]["containers"]
        assert pod.items() >= (scheduling | {"securityContext": {"fsGroup": 1}}).items()
        assert (
            template["metadata"]["labels"].items() >= {"app.kubernetes.io/name": "unstale", "a": "1"}.items()
        )
        assert template["metadata"]["annotations"] == {"b": "2"}
        assert container["image"] == f"example.com:5000/u:20261226@sha256:{'0' * 64}"
        assert (
            container["securityContext"].items()
            >= (values["securityContext"] | {"runAsNonRoot": True}).items()
        )
        assert [each["value"] for each in container["env"] if each["name"] == "UNSTALE_THREADS"] == ["4"]
        assert ("UNSTALE_METRICS_ONLY" in str(container["env"])) == (name == "unstale-watch")
        assert ("limits" in container["resources"]) == (name == "unstale-watch")
        assert pod["volumes"][-1] == container["volumeMounts"][-1] == {"name": "v"}
    assert named["Deployment", "unstale"]["spec"]["replicas"] == 2
    assert named["PodDisruptionBudget", "unstale"]["spec"]["minAvailable"] == "50%"
    assert named["ServiceAccount", "unstale"]["metadata"]["annotations"] == {"c": "3"}
    assert named["PrometheusRule", "unstale"]["metadata"]["labels"]["release"] == "prometheus"
    assert "metrics" in str(named["NetworkPolicy", "unstale"]["spec"])
    assert named["ConfigMap", "unstale"]["data"] == {"max-rollouts": "3", "compat": "reloader, wave"}


def test_each_process_can_have_its_own_scheduling_and_environment():
    values = {
        "nodeSelector": {"pool": "infra"},
        "extraEnv": [{"name": "A", "value": "both"}, {"name": "B", "value": "both"}],
        "watch": {"nodeSelector": {"pool": "small"}, "extraEnv": [{"name": "B", "value": "watch"}]},
        "functions": {"priorityClassName": "high"},
    }
    pods = {
        each["metadata"]["name"]: each["spec"]["template"] for each in of_kind(render(values), "Deployment")
    }
    assert {
        name: (
            pod["spec"]["nodeSelector"]["pool"],
            pod["spec"].get("priorityClassName"),
            *map(settings(pod).get, "AB"),
        )
        for name, pod in pods.items()
    } == {"unstale": ("infra", "high", "both", "both"), "unstale-watch": ("small", None, "both", "watch")}


@pytest.mark.parametrize(
    ("values", "concurrency", "scale"),
    [
        (
            {"functions": {"threads": 8, "workers": 3}, "knative": {"minScale": 1, "maxScale": 2}},
            24,
            ["1", "2"],
        ),
        ({"extraEnv": [{"name": "UNSTALE_THREADS", "value": "4"}]}, 4, ["0", "5"]),
        ({"podAnnotations": {"autoscaling.knative.dev/min-scale": "2"}}, 16, ["2", "5"]),
    ],
)
def test_knatives_concurrency_follows_the_threads_and_its_scale_the_values(values, concurrency, scale):
    (service,) = of_kind(render({"layout": "knative", **values}), "Service")
    template = service["spec"]["template"]
    assert template["spec"]["containerConcurrency"] == concurrency
    assert [
        template["metadata"]["annotations"][f"autoscaling.knative.dev/{end}-scale"] for end in ("min", "max")
    ] == scale


@pytest.mark.parametrize(("layout", "source"), [choice[:2] for choice in CHOICES])
def test_another_name_reaches_every_object_and_every_reference(layout, source):
    values = {
        "layout": layout,
        "eventSource": source,
        "monitoring": {"enabled": True},
        "crds": {"install": False},
    }
    usual, renamed = (json.dumps(render(values | names)) for names in ({}, {"nameOverride": "zebra"}))
    assert renamed.replace("zebra", "unstale") == usual
    objects = json.dumps([each for each in json.loads(renamed) if each["kind"] != "PrometheusRule"])
    left = re.findall(r'"([^"]*)": \[?"((?:http://)?unstale(?!\.dev)[^"]*)', objects)
    own = ("namespace", "image", "helm.sh/chart", "app.kubernetes.io/instance")
    # The functions' container keeps its name, and so do the ledgers.
    assert sorted(each for each in left if each[0] not in own) == [
        ("name", "unstale"),
        ("resourceNames", "unstale-ledger-heartbeat"),
    ]


def test_accounts_and_rights_may_be_left_to_the_user():
    values = {
        "rbac": {"create": False},
        "serviceAccount": {"create": False, "name": "writer"},
        "watch": {"serviceAccount": {"name": "reader"}},
        "policy": {"input-kinds": "services"},
    }
    objects = render(values)
    assert [each["metadata"]["name"] for each in objects if each["kind"] in RBAC_KINDS] == ["reader"]
    pods = (each["spec"]["template"]["spec"] for each in of_kind(objects, "Deployment"))
    assert {pod["serviceAccountName"] for pod in pods} == {"writer", "reader"}
    granted = render(values | {"rbac": {"create": True}})
    assert rights(granted, "writer") > rights(render(), FUNCTIONS_ACCOUNT)


def test_the_kinds_that_the_policy_lists_get_their_rights():
    listed = "Service, kafka.strimzi.io/v1/Kafka, widgets.v1.example.com, rollout"
    resources = {
        ("", "services"),
        ("kafka.strimzi.io", "kafkas"),
        ("example.com", "widgets"),
        ("argoproj.io", "rollouts"),
    }
    usual, more = render(), render({"policy": {"input-kinds": listed}})
    for account, verbs in ((FUNCTIONS_ACCOUNT, ("get", "list")), (WATCH_ACCOUNT, ("get", "list", "watch"))):
        added = rights(more, account) - rights(usual, account)
        assert added == {("", *resource, "", verb) for resource in resources for verb in verbs}


def test_egress_is_limited_only_on_request():
    extra = {"to": [{"ipBlock": {"cidr": "192.0.2.7/32"}}]}
    egress = {
        "enabled": True,
        "apiServerCIDRs": ["10.0.0.1/32"],
        "apiServerPorts": [6443],
        "extraRules": [extra],
    }
    (usual,), (limited,) = (
        of_kind(render({"networkPolicy": v}), "NetworkPolicy") for v in ({}, {"egress": egress})
    )
    assert (usual["spec"]["policyTypes"], limited["spec"]["policyTypes"]) == (
        ["Ingress"],
        ["Ingress", "Egress"],
    )
    dns, api_server, sink, last = limited["spec"]["egress"]
    assert {"protocol": "UDP", "port": 53} in dns["ports"]
    assert api_server == {
        "ports": [{"protocol": "TCP", "port": 6443}],
        "to": [{"ipBlock": {"cidr": "10.0.0.1/32"}}],
    }
    assert (sink, last) == ({"to": [{"podSelector": {}}]}, extra)


def test_the_bus_can_have_volumes_that_its_user_may_write_to():
    rendered = render({"eventSource": "argo", "argo": {"persistence": {"volumeSize": "1Gi"}}})
    (bus,) = (each["spec"]["jetstream"] for each in rendered if each["kind"] == "EventBus")
    assert bus["persistence"] == {"volumeSize": "1Gi"}
    assert bus["securityContext"]["fsGroup"] == bus["securityContext"]["runAsUser"]


def test_argos_pods_can_leave_their_user_to_openshift():
    text = json.dumps(render({"eventSource": "argo", "argo": {"runAsUser": "auto"}}))
    assert ("runAsUser" in text, "runAsNonRoot" in text) == (False, True)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"layout": "Knative"}, "layout"),
        ({"replicas": 2}, "replicas"),
        ({"policy": {"max-rollout": 3}}, "max-rollout"),
        ({"components": {"openshfit": True}}, "openshfit"),
        ({"eventSource": "apiserversource"}, "needs the layout knative"),
        ({"components": {"namespaced": True}}, "policy.only-namespaces"),
        ({"policy": {"functions": ["rolout"]}}, "policy/functions"),
        ({"policy": {"bake": "2minutes"}}, "policy/bake"),
        ({"policy": {"functions": ["all", "mirror"]}}, "policy.functions"),
        ({"watch": {"serviceAccount": {"create": False}}}, "watch.serviceAccount.name"),
        ({"fullnameOverride": "Config"}, "fullnameOverride"),
        ({"layout": "knative", "functions": {"threads": 600, "workers": 2}}, "containerConcurrency"),
    ],
)
def test_a_value_that_makes_no_sense_is_refused_by_name(values, named):
    with pytest.raises(HelmError, match=named):
        render(values)


@pytest.mark.parametrize("source", ["argo", "apiserversource"])
@pytest.mark.parametrize(
    ("served", "is_older"), [(["v1beta1"], True), (["v1beta1", "v1"], False), ([], True)]
)
def test_a_source_watches_trust_bundles_in_the_served_version(source, served, is_older):
    flags = [f"--api-versions=certificates.k8s.io/{version}/ClusterTrustBundle" for version in served]
    values = {"layout": "knative", "eventSource": source, "components": {"cluster-trust-bundles": True}}
    objects = render(NO_CRDS | values, DEFAULT_HOME, "--kube-version=1.34.2", *flags)
    (watching,) = [
        each
        for each in objects
        if each["kind"].endswith("Source") and each["metadata"]["name"] == "unstale-cluster-trust-bundles"
    ]
    assert ("v1beta1" in json.dumps(watching["spec"])) == is_older


def test_it_says_why_a_derivation_cannot_come_with_the_first_installation():
    derivation = next(
        each
        for each in yaml.safe_load_all((ROOT / "examples/derivations/rename-keys.yaml").read_text())
        if each["kind"] == "Derivation"
    )
    derivation["metadata"]["namespace"] = "default"
    values = {"extraObjects": [derivation]}
    assert of_kind(render(values), "Derivation")
    with ControlPlane(controllers=False) as plane:
        release = ["upgrade", "--install", "u", CHART, "--kubeconfig", plane.kubeconfig]
        with pytest.raises(
            HelmError, match="holds a Derivation, but the cluster does not serve that kind yet"
        ):
            helm(*release, values=values)
        helm(*release)
        wait_for(
            lambda: plane.cluster.forget_discovery() or plane.cluster.serves(kinds.DERIVATION), "the CRD"
        )
        helm(*release, values=values)
        assert plane.cluster.get(Ref(kinds.DERIVATION, "default", derivation["metadata"]["name"]))


def test_a_release_keeps_the_policy_that_it_made_and_takes_over_no_other(plane, admin, home):
    release = ["u", "--namespace", home, "--kubeconfig", plane.kubeconfig]
    world, policy = World(admin, home), Ref(kinds.CONFIG_MAP, home, "unstale")

    def upgrade(**keys):
        # Other tests may have left the shipped ClusterRoles, which Helm would not take over.
        values = NO_CRDS | {"policy": keys, "monitoring": {"enabled": False}, "fullnameOverride": home}
        helm("upgrade", "--install", *release, CHART, values=values)
        assert world.sweep() == {}
        return world.data(policy)

    try:
        assert [upgrade(), upgrade(mode="audit"), upgrade(), upgrade()] == [None, {"mode": "audit"}, {}, {}]
        helm("uninstall", *release)
        assert upgrade() == {}
        helm("uninstall", *release)
        world.policy(mode="audit")
        assert upgrade() == upgrade() == {"mode": "audit"}
    finally:
        helm("uninstall", *release, "--ignore-not-found")
    assert world.data(policy) == {"mode": "audit"}


def test_an_installation_works_in_any_namespace_and_its_removal_deletes_nothing_of_the_users():
    with ControlPlane() as plane:
        admin, release = Admin(plane.cluster), ["u", "--namespace", "ops", "--kubeconfig", plane.kubeconfig]
        values = {"policy": {"max-rollouts": 3}, "components": {"proxy-crd": True}}
        assert "UNSTALE_HOME_NAMESPACE=ops" in helm(
            "install", *release, CHART, "--create-namespace", values=values
        )
        source = admin.create(samples.secret("ops", "source", {"k": "v"}))
        reads = [{"secretRef": {"name": "source"}}]
        labels = {"unstale.dev/rollout": "true"}
        admin.create(samples.workload(kinds.DEPLOYMENT, "ops", "web", env_from=reads, labels=labels))
        wait_for(lambda: plane.cluster.forget_discovery() or plane.cluster.serves(kinds.OWN_PROXY), "the CRD")
        proxy = admin.create(samples.build(kinds.OWN_PROXY, "", "cluster", spec={}))
        records = [
            Ref(kinds.SECRET, "ops", "unstale-digest-key"),
            Ref(kinds.CONFIG_MAP, "ops", "unstale-ledger-sweep"),
        ]

        # As in the pods, which are not told the namespace's name.
        env = {"UNSTALE_HOME_NAMESPACE": "", "UNSTALE_OWN_NAMESPACE": "true"}
        with (
            processes.serve(plane.kubeconfig_for("ops", FUNCTIONS_ACCOUNT), "", env=env) as serve,
            processes.watch(plane.kubeconfig_for("ops", WATCH_ACCOUNT), "", serve.url, env=env),
        ):
            wait_for(lambda: all(map(admin.get, records)), "the key and the ledger")

        helm("uninstall", *release)
        assert not admin.get(Ref(kinds.DEPLOYMENT, "ops", "unstale"))
        crds = [admin.ref(each) for each in of_kind(render(values), "CustomResourceDefinition")]
        assert len(crds) > 1
        assert not any(admin.get(ref).terminating for ref in (source, proxy, *records, *crds))
        helm("install", *release, CHART, values=values)
