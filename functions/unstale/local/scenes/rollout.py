"""Incident 4: a pod keeps its old environment."""

import json

from unstale.handlers.derivation.keys import INPUT_KINDS
from unstale.local import samples
from unstale.local.accounts import apply_rights, rbac_for_input_kind
from unstale.local.crds import AGENT_SERVICE_CONFIG
from unstale.local.scenes.restarts import deploy, exactly_one_rollout
from unstale.local.stage import Incident, Scene, Stage
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT
from unstale.model.marks import DEFAULT_HOME, POLICY_NAME
from unstale.model.refs import Ref

AGENT = Ref(AGENT_SERVICE_CONFIG, "", "agent")
ENVIRONMENT = Ref(CONFIG_MAP, "assisted-installer", "assisted-service")
SERVICE = Ref(DEPLOYMENT, ENVIRONMENT.namespace, "assisted-service")
VERSIONS = """\
{% set all = namespace(versions={}) -%}
{% for image in agent.spec.osImages -%}
{% set entry = {'rhcos_image': image.url, 'rhcos_version': image.version} -%}
{% set all.versions = all.versions | merge({image.openshiftVersion: entry}) -%}
{% endfor -%}
{{ all.versions | tojson }}"""


def prepare(stage: Stage) -> None:
    stage.admin.ensure_namespace(ENVIRONMENT.namespace)
    _offer(stage, "4.8")
    stage.given(f"the policy's {INPUT_KINDS.key} lists {AGENT.kind.name}, and Unstale may read that kind")
    apply_rights(stage.admin, list(rbac_for_input_kind(AGENT.kind)))
    stage.admin.apply(samples.config_map(DEFAULT_HOME, POLICY_NAME, {INPUT_KINDS.key: AGENT.kind.resource}))
    stage.given(f"a Derivation turns spec.osImages of {AGENT} into OPENSHIFT_VERSIONS")
    agent = {"apiVersion": AGENT.kind.api_version, "kind": AGENT.kind.name, "name": AGENT.name}
    data = {"OPENSHIFT_VERSIONS": VERSIONS}
    stage.admin.apply(
        samples.derivation(
            ENVIRONMENT.namespace, ENVIRONMENT.name, {"agent": agent}, {"kind": "ConfigMap"}, data
        )
    )
    stage.expect(f"{ENVIRONMENT} offers 4.8", lambda: _offered(stage) == ["4.8"])
    deploy(stage, SERVICE, ENVIRONMENT, {"strategy": {"type": "Recreate"}})


def os_images_change(stage: Stage) -> None:
    with exactly_one_rollout(stage, SERVICE, ENVIRONMENT):
        stage.edit("add OpenShift 4.9 to spec.osImages")
        _offer(stage, "4.8", "4.9")
        stage.expect("OPENSHIFT_VERSIONS follows", lambda: _offered(stage) == ["4.8", "4.9"])


def _offer(stage: Stage, *versions: str) -> None:
    images = [
        {"openshiftVersion": version, "version": f"{version}.0", "url": f"https://example.test/{version}.iso"}
        for version in versions
    ]
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = {"osImages": images, "databaseStorage": storage, "filesystemStorage": storage}
    stage.admin.apply(samples.build(AGENT.kind, "", AGENT.name, spec=spec))


def _offered(stage: Stage) -> list[str]:
    return list(json.loads(stage.data(ENVIRONMENT).get("OPENSHIFT_VERSIONS", b"{}")))


INCIDENT = Incident(
    4,
    "a pod keeps its old environment",
    prepare,
    (Scene("4", "An edit of a custom resource reaches the pod's environment", os_images_change),),
)
