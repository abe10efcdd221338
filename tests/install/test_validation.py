"""The manifests against a real API server with upstream's CRDs, and against Argo's schema."""

import json
import re
import shutil
import subprocess

import jsonschema
import pytest
import yaml

from tests.install.layouts import components_of, knative_service, of_kind, pod_templates, with_everything
from tests.support.install import ROOT, build, kustomize
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.control_plane import ControlPlane
from unstale.model.errors import Denied
from unstale.model.kinds import NAMESPACE, OWN_PROXY
from unstale.model.marks import DEFAULT_HOME
from unstale.model.refs import Ref

FOLDERS = ["knative", "standalone", "eventsources/watch", "eventsources/apiserversource", "eventsources/argo"]


@pytest.fixture(scope="module")
def upstream(shared):
    """Each CRD is made to refuse unknown fields wherever it describes the known ones."""
    crds = [yaml.safe_load(path.read_text()) for path in sorted((shared / "eventing/crds").glob("*.yaml"))]
    with ControlPlane(controllers=False) as plane:
        Admin(plane.cluster).install_crds(map(closed, crds))
        assert kubectl(plane, "apply", "-f", ROOT / "knative/namespace.yaml").returncode == 0
        yield plane


def closed(node):
    if isinstance(node, list):
        return [*map(closed, node)]
    if not isinstance(node, dict):
        return node
    # A Trigger's `filters` and `timeout` are real fields that its CRD does not describe.
    is_open = "properties" not in node or {"subscriber", "backoffPolicy"} & node["properties"].keys()
    return {k: closed(v) for k, v in node.items() if is_open or k != "x-kubernetes-preserve-unknown-fields"}


def kubectl(plane, *arguments, objects=()):
    command = [plane.programs / "kubectl", "--kubeconfig", plane.kubeconfig, "--cache-dir", plane.folder]
    return subprocess.run(
        [*command, *arguments], input=yaml.safe_dump_all(objects), capture_output=True, text=True
    )


def dry_run(plane, objects):
    flags = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    return kubectl(plane, "create", *flags, "-f", "-", objects=objects)


def test_everything_is_accepted_under_strict_validation(upstream):
    objects = [each for folder in FOLDERS for each in with_everything(folder)]
    objects += [each for folder in FOLDERS[:2] for each in build(folder, "knative/components/namespaced")]
    distinct = list({json.dumps(each, sort_keys=True): each for each in objects}.values())
    done = dry_run(upstream, distinct)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout.splitlines()) == len(distinct)


def test_a_mistyped_field_would_be_refused(upstream):
    service, (source, *_) = (
        knative_service(),
        of_kind(build("eventsources/apiserversource"), "ApiServerSource"),
    )
    service["spec"]["template"]["spec"]["timeoutSecond"] = source["spec"]["namespacesSelector"] = 1
    assert dry_run(upstream, [service, source]).stderr.count("unknown field") == 2


def test_every_pod_meets_the_restricted_security_standard(upstream):
    admin = Admin(upstream.cluster)
    admin.create(samples.namespace("restricted", labels={"pod-security.kubernetes.io/enforce": "restricted"}))
    pods = []
    for name, template in pod_templates().items():
        spec = {
            k: v for k, v in template["spec"].items() if k not in ("containerConcurrency", "timeoutSeconds")
        }
        (container,) = spec["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"] is True
        for probe in ("readinessProbe", "livenessProbe"):
            container[probe]["httpGet"].setdefault("port", 8080)  # As Knative does.
        admin.apply(samples.service_account("restricted", spec["serviceAccountName"]))
        metadata = {**template["metadata"], "name": name, "namespace": "restricted"}
        pods.append({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    done = dry_run(upstream, pods)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_pods_that_argo_makes_of_our_objects_meet_it_too(upstream):
    """Argo copies these contexts into its pods, and sets none itself."""
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    admin, pods = Admin(upstream.cluster), []
    admin.create(samples.namespace("argo", labels=labels))
    admin.apply(samples.service_account("argo", "default"))
    for each in (each for each in with_everything("eventsources/argo") if "argoproj" in each["apiVersion"]):
        template = each["spec"].get("jetstream") or each["spec"]["template"]
        of_bus = ("containerTemplate", "reloaderContainerTemplate", "metricsContainerTemplate")
        names = of_bus if each["kind"] == "EventBus" else ("container",)
        containers = [{"name": name.lower(), "image": "argo", **template[name]} for name in names]
        spec = {"securityContext": template["securityContext"], "containers": containers}
        metadata = {"name": f"pod-{len(pods)}", "namespace": "argo"}
        pods.append({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    done = dry_run(upstream, pods)
    assert (done.returncode, done.stderr, len(done.stdout.splitlines())) == (0, "", len(pods))


def test_uninstalling_leaves_the_home_namespace_and_what_users_put_there(upstream):
    admin = Admin(upstream.cluster)
    kept = [admin.create(samples.config_map(DEFAULT_HOME, name)) for name in ("corporate-ca", "unstale")]
    for verb, folders in (
        ("apply", ["knative", "eventsources/watch"]),
        ("delete", ["eventsources/watch", "knative"]),
    ):
        for folder in folders:
            done = kubectl(upstream, verb, "-k", ROOT / folder)
            assert (done.returncode, done.stderr) == (0, "")
    assert not any(admin.get(admin.ref(each)) for each in build("knative"))
    assert all(not admin.get(ref).terminating for ref in (*kept, Ref(NAMESPACE, "", DEFAULT_HOME)))
    for ref in kept:
        admin.delete(ref)


def test_our_proxy_has_the_fields_of_openshifts(upstream, shared):
    (ours,) = of_kind(build("standalone", "knative/components/proxy-crd"), "CustomResourceDefinition")
    theirs = yaml.safe_load((shared / "openshift/crds/proxies.yaml").read_text())
    schemas = [crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for crd in (ours, theirs)]
    assert shape(schemas[0]) == shape(schemas[1])
    admin = Admin(upstream.cluster)
    admin.install_crds([ours])
    ref = admin.create(samples.build(OWN_PROXY, "", "cluster", spec={"httpProxy": "http://proxy:3128"}))
    assert admin.get(ref).at("spec") == {"httpProxy": "http://proxy:3128"}
    with pytest.raises(Denied, match="only the Proxy named cluster"):
        admin.create(samples.build(OWN_PROXY, "", "default", spec={}))


def shape(schema):
    return schema["type"], {name: shape(each) for name, each in schema.get("properties", {}).items()}


def test_argos_objects_pass_its_schema_with_unknown_fields_forbidden(shared):
    definitions = json.loads((shared / "eventing/crds/argo-events.schema.json").read_text())["definitions"]
    for definition in definitions.values():
        if "properties" in definition:
            definition["additionalProperties"] = False

    def errors(body):
        schema = {
            "$ref": f"#/definitions/io.argoproj.events.v1alpha1.{body['kind']}",
            "definitions": definitions,
        }
        return [error.message for error in jsonschema.Draft7Validator(schema).iter_errors(body)]

    objects = [each for each in with_everything("eventsources/argo") if "argoproj" in each["apiVersion"]]
    assert {each["kind"] for each in objects} == {"EventBus", "EventSource", "Sensor"}
    assert [message for each in objects for message in errors(each)] == []
    sensor = of_kind(objects, "Sensor")[0]
    sensor["spec"]["triggers"][0]["atLeastOnes"] = True
    assert len(errors(sensor)) == 1


@pytest.fixture
def checkout(tmp_path):
    for folder in ("knative", "standalone", "eventsources", "functions/unstale/crds"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_component_is_offered_and_builds_when_its_line_is_uncommented(checkout, folder):
    path = checkout / folder / "kustomization.yaml"
    path.write_text(re.sub(r"(?m)^  # - ", "  - ", path.read_text()))
    listed = {(path.parent / each).resolve() for each in yaml.safe_load(path.read_text())["components"]}
    owner = {"standalone": "knative"}.get(folder, folder)
    offered = ["knative/components/image"] if folder == "eventsources/watch" else components_of(owner)
    assert listed >= {(checkout / each).resolve() for each in offered}
    assert not of_kind(kustomize(path.parent), "Namespace")


def test_one_file_sets_the_image_everywhere(checkout):
    path = checkout / "knative/components/image/kustomization.yaml"
    path.write_text(path.read_text().replace("newName: unstale", "newName: registry.example.com/unstale"))
    version = re.search(r'(?m)^version = "(.*)"', (ROOT / "pyproject.toml").read_text())[1]
    text = yaml.safe_dump([kustomize(checkout / folder) for folder in FOLDERS[:3]])
    assert re.findall(r"image: (.*)", text) == [f"registry.example.com/unstale:{version}"] * 4
