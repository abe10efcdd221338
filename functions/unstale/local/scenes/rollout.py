"""Incident 4: a pod keeps its old environment."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from unstale.handlers.derivation.spec import INPUT_KINDS
from unstale.handlers.rollout.keys import INPUTS, ROLLOUT
from unstale.local import samples
from unstale.local.accounts import FUNCTIONS_ACCOUNT, WATCH_ACCOUNT, WATCH_VERBS, apply_rights, rbac_for
from unstale.local.crds import AGENT_SERVICE_CONFIG
from unstale.local.stage import Incident, Stage
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, DERIVATION, REPLICA_SET
from unstale.model.marks import DEFAULT_HOME, POLICY_NAME
from unstale.model.needs import Need
from unstale.model.objects import Json
from unstale.model.refs import Ref

AGENT = Ref(AGENT_SERVICE_CONFIG, "", "agent")
ENVIRONMENT = Ref(CONFIG_MAP, "assisted-installer", "assisted-service")
SERVICE = Ref(DEPLOYMENT, ENVIRONMENT.namespace, "assisted-service")
KEY = "OPENSHIFT_VERSIONS"
VERSIONS = """\
{% set all = namespace(versions={}) -%}
{% for image in agent.spec.osImages -%}
{% set entry = {'rhcos_image': image.url, 'rhcos_version': image.version} -%}
{% set all.versions = all.versions | merge({image.openshiftVersion: entry}) -%}
{% endfor -%}
{{ all.versions | tojson }}"""


def prepare(stage: Stage) -> None:
    _offer(stage, "4.8")
    stage.given(f"the policy's {INPUT_KINDS.key} lists {AGENT.kind.name}, and Unstale may read that kind")
    accounts, needs = (FUNCTIONS_ACCOUNT, WATCH_ACCOUNT), [Need(AGENT.kind, WATCH_VERBS)]
    rights = rbac_for(f"unstale-reads-{AGENT.kind.resource}", accounts, needs, DEFAULT_HOME)
    apply_rights(stage.admin, [*rights])
    stage.put(Ref(CONFIG_MAP, DEFAULT_HOME, POLICY_NAME), {INPUT_KINDS.key: AGENT.kind.resource})
    stage.given(f"a Derivation turns spec.osImages of {AGENT} into OPENSHIFT_VERSIONS")
    agent = {"apiVersion": AGENT.kind.api_version, "kind": AGENT.kind.name, "name": AGENT.name}
    spec = {"inputs": {"agent": agent}, "target": {"kind": "ConfigMap"}, "data": {KEY: VERSIONS}}
    stage.put(Ref(DERIVATION, ENVIRONMENT.namespace, ENVIRONMENT.name), spec=spec)
    stage.expect(f"{ENVIRONMENT} offers 4.8", lambda: _offered(stage) == ["4.8"])
    deploy(stage, SERVICE, ENVIRONMENT, {"strategy": {"type": "Recreate"}})


INCIDENT = Incident(4, "a pod keeps its old environment", prepare)


@INCIDENT.scene("4", "An edit of a custom resource reaches the pod's environment")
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
    stage.put(AGENT, spec=spec)


def _offered(stage: Stage) -> list[str]:
    return list(json.loads(stage.data(ENVIRONMENT).get(KEY, b"{}")))


def deploy(stage: Stage, deployment: Ref, environment: Ref, spec: Json | None = None) -> None:
    stage.given(f"{deployment} is labelled {ROLLOUT} and loads {environment.name} with envFrom")
    reads = [samples.env_from(environment.kind, environment.name)]
    body = samples.workload(DEPLOYMENT, deployment.namespace, deployment.name, env_from=reads, spec=spec)
    stage.put(deployment, labels={ROLLOUT: "true"}, spec=body["spec"])
    stage.expect(
        "its inputs are recorded, without a restart",
        lambda: INPUTS in stage.read(deployment).annotations and replica_sets(stage, deployment) == 1,
    )


@contextmanager
def exactly_one_rollout(stage: Stage, deployment: Ref, environment: Ref) -> Iterator[None]:
    before = replica_sets(stage, deployment)
    yield
    claim = f"{deployment.name} rolls out a new ReplicaSet"
    stage.expect(claim, lambda: replica_sets(stage, deployment) > before)
    template = stage.read(deployment).at("spec", "template")
    stage.edit("send the event three more times, then sweep")
    for _ in range(3):
        stage.reconcile(environment)
    stage.sweep()
    wait_for(lambda: _controller_caught_up(stage, deployment), "the Deployment controller")
    same_template = stage.read(deployment).at("spec", "template") == template
    one_more = replica_sets(stage, deployment) == before + 1
    stage.check("there was exactly one rollout", same_template and one_more)


def replica_sets(stage: Stage, deployment: Ref) -> int:
    """Without a kubelet, a new ReplicaSet is the proof of a rollout."""
    return len(stage.admin.list(REPLICA_SET, deployment.namespace, f"app={deployment.name}"))


def _controller_caught_up(stage: Stage, deployment: Ref) -> bool:
    now = stage.read(deployment)
    return bool(now.at("status", "observedGeneration") == now.at("metadata", "generation"))
