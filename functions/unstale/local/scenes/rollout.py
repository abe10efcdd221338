"""Incident 4: a pod keeps its old environment."""

import json

from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.crds import AGENT_SERVICE_CONFIG
from unstale.local.scenes.restarts import deploy, exactly_one_rollout
from unstale.local.stage import Incident, Scene, Stage
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT
from unstale.model.refs import Ref

AGENT = Ref(AGENT_SERVICE_CONFIG, "", "agent")
ENVIRONMENT = Ref(CONFIG_MAP, "assisted-installer", "assisted-service")
SERVICE = Ref(DEPLOYMENT, ENVIRONMENT.namespace, "assisted-service")
OPERATOR = "assisted-service-operator"


def prepare(stage: Stage) -> None:
    stage.admin.ensure_namespace(ENVIRONMENT.namespace)
    _offer(stage, "4.8")
    _play_operator(stage)
    deploy(stage, SERVICE, ENVIRONMENT, {"strategy": {"type": "Recreate"}})


def os_images_change(stage: Stage) -> None:
    with exactly_one_rollout(stage, SERVICE, ENVIRONMENT):
        stage.edit(f"add OpenShift 4.9 to spec.osImages of {AGENT}")
        _offer(stage, "4.8", "4.9")
        _play_operator(stage)
    writers = {entry["manager"] for entry in stage.read(ENVIRONMENT).writes}
    stage.check("only the operator wrote its ConfigMap", writers == {OPERATOR})


def _offer(stage: Stage, *versions: str) -> None:
    images = [
        {"openshiftVersion": version, "version": f"{version}.0", "url": f"https://example.test/{version}.iso"}
        for version in versions
    ]
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = {"osImages": images, "databaseStorage": storage, "filesystemStorage": storage}
    stage.admin.apply(samples.build(AGENT.kind, "", AGENT.name, spec=spec))


def _play_operator(stage: Stage) -> None:
    stage.stand_in(f"the operator writes OPENSHIFT_VERSIONS into {ENVIRONMENT}")
    versions = {
        image["openshiftVersion"]: {"rhcos_image": image["url"], "rhcos_version": image["version"]}
        for image in stage.read(AGENT).at("spec", "osImages")
    }
    data = {"OPENSHIFT_VERSIONS": json.dumps(versions)}
    Admin(stage.plane.cluster, OPERATOR).apply(
        samples.config_map(ENVIRONMENT.namespace, ENVIRONMENT.name, data)
    )


INCIDENT = Incident(
    4,
    "a pod keeps its old environment",
    prepare,
    (Scene("4", "An operator rewrites the ConfigMap that the pod loads", os_images_change),),
)
