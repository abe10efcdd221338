"""Incidents 3 and 4: nodes keep the old proxy settings, and a pod keeps its old environment."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from unstale.cluster.client import Query
from unstale.contract.inputs import CLUSTER_PROXY
from unstale.formats.ignition import ROLE_LABEL, config_files
from unstale.handlers.derivation.spec import INPUT_KINDS
from unstale.handlers.proxy import INJECT_PROXY, NODE_PROXY
from unstale.handlers.rollout.keys import INPUTS, ROLLOUT
from unstale.local import samples
from unstale.local.accounts import FUNCTIONS_ACCOUNT, WATCH_ACCOUNT, WATCH_VERBS, apply_rights, rbac_for
from unstale.local.crds import AGENT_SERVICE_CONFIG
from unstale.local.scenes import openshift
from unstale.local.stage import Incident, Stage
from unstale.local.waiting import wait_for
from unstale.model.errors import Expired, Unavailable
from unstale.model.kinds import (
    CONFIG_MAP,
    DEPLOYMENT,
    DERIVATION,
    MACHINE_CONFIG,
    NETWORK_OPERATOR,
    PROXY,
    REPLICA_SET,
)
from unstale.model.marks import DEFAULT_HOME, POLICY_NAME
from unstale.model.needs import Need
from unstale.model.objects import Json
from unstale.model.refs import Ref

URL = "http://proxy.example.test:3128"
ROLES = ("master", "worker")
UNITS = ("kubelet", "crio", "machine-config-daemon-host", "pivot")
INTERNAL = {
    *(".cluster.local", ".svc", "127.0.0.1", "localhost"),
    *(openshift.INTERNAL_API_HOST, openshift.POD_NETWORK, openshift.SERVICE_NETWORK),
}
SETTINGS = Ref(CONFIG_MAP, "shop", "proxy-settings")
CHECKOUT = Ref(DEPLOYMENT, "shop", "checkout")


def _prepare_proxy(stage: Stage) -> None:
    openshift.describe_cluster(stage.admin)
    stage.given(f"the pools master and worker are labelled {NODE_PROXY}, and the Proxy is {URL}")
    for role in ROLES:
        stage.admin.apply(openshift.machine_config_pool(role))
    _add_to_no_proxy(stage, ".corp.test")
    stage.expect(
        "each pool has a MachineConfig with the settings", lambda: _nodes_bypass(stage, ".corp.test")
    )


NODE_PROXY_SETTINGS = Incident(3, "nodes keep the old proxy settings", _prepare_proxy)


@NODE_PROXY_SETTINGS.scene("3a", "An entry is added to noProxy")
def no_proxy_grows(stage: Stage) -> None:
    stage.edit("add .example.com to noProxy")
    _add_to_no_proxy(stage, ".example.com")
    stage.expect(
        f"{', '.join(UNITS)} get it in both pools, with the cluster's own addresses",
        lambda: _nodes_bypass(stage, ".example.com"),
    )


@NODE_PROXY_SETTINGS.scene("3b", "A Proxy edit restarts a workload, once")
def workload_restarts(stage: Stage) -> None:
    stage.given(f"{SETTINGS} is labelled {INJECT_PROXY}")
    stage.put(SETTINGS, labels={INJECT_PROXY: "true"})
    stage.expect(
        "it holds the proxy variables", lambda: stage.data(SETTINGS).get("HTTPS_PROXY") == URL.encode()
    )
    _deploy(stage, CHECKOUT, SETTINGS)
    with _exactly_one_rollout(stage, CHECKOUT, SETTINGS):
        stage.edit("add .example.net to noProxy")
        _add_to_no_proxy(stage, ".example.net")
        stage.expect(
            "NO_PROXY follows", lambda: b".example.net" in stage.data(SETTINGS)["NO_PROXY"].split(b",")
        )


@NODE_PROXY_SETTINGS.scene("3c", "The change falls into an expired watch")
def watch_expires(stage: Stage) -> None:
    stage.sweep()
    with stage.watch.frozen():
        stage.given("`unstale watch` hangs, and loses its connections as the API server restarts")
        stage.plane.restart_api_server()
        stage.edit("add .example.org to noProxy, then restart the API server, which drops its history")
        last_seen = stage.read(CLUSTER_PROXY).version
        _add_to_no_proxy(stage, ".example.org")
        stage.plane.restart_api_server()
        stage.expect(
            "a watch that resumes is told that its version is too old", lambda: _expired(stage, last_seen)
        )
        stage.given("`unstale watch` wakes up")
    stage.expect(
        "both pools get the change that no event told of", lambda: _nodes_bypass(stage, ".example.org")
    )


def _add_to_no_proxy(stage: Stage, entry: str) -> None:
    present = stage.admin.get(CLUSTER_PROXY)
    entries = [*(present.at("spec", "noProxy").split(",") if present else ()), entry]
    spec = {"httpProxy": URL, "httpsProxy": URL, "noProxy": ",".join(entries)}
    stage.put(CLUSTER_PROXY, spec=spec)
    if stage.plane.cluster.serves(NETWORK_OPERATOR):
        operator = stage.stand_in("the network operator computes the Proxy's status", "network-operator")
        status = spec | {"noProxy": ",".join(sorted({*entries, *INTERNAL}))}
        operator.set_status(CLUSTER_PROXY, status)


def _nodes_bypass(stage: Stage, entry: str) -> bool:
    return all(
        environment.get("HTTP_PROXY") == environment.get("HTTPS_PROXY") == URL
        and {entry, *INTERNAL} <= set(environment.get("NO_PROXY", "").split(","))
        for role in ROLES
        for environment in _unit_environments(stage, role)
    )


def _unit_environments(stage: Stage, role: str) -> Iterator[dict[str, str]]:
    """The variables that each unit gets on a node of this pool, through its drop-ins."""
    files: dict[str, str] = {}
    for config in stage.admin.list(MACHINE_CONFIG, labels=f"{ROLE_LABEL}={role}"):
        files |= {path: text.decode() for path, text in config_files(config.at("spec", "config")).items()}
    for unit in UNITS:
        folder = f"/etc/systemd/system/{unit}.service.d/"
        drop_ins = "\n".join(text for path, text in sorted(files.items()) if path.startswith(folder))
        loaded = "\n".join(
            files.get(path, "") for path in re.findall(r"(?m)^EnvironmentFile=-?(.+)$", drop_ins)
        )
        yield dict(re.findall(r"(?m)^(\w+)=(.*)$", loaded))


def _expired(stage: Stage, version: str) -> bool:
    try:
        next(stage.plane.cluster.watch(Query(PROXY), version, 5), None)
    # A restarted API server refuses watches of a custom kind until it has filled that kind's cache.
    except (Expired, Unavailable) as error:
        return isinstance(error, Expired)
    return False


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


def _prepare_rollout(stage: Stage) -> None:
    _offer(stage, "4.8")
    stage.given(f"the policy's {INPUT_KINDS.key} lists {AGENT.kind.name}, and Unstale may read that kind")
    accounts, needs = (FUNCTIONS_ACCOUNT, WATCH_ACCOUNT), [Need(AGENT.kind, WATCH_VERBS)]
    apply_rights(
        stage.admin, [*rbac_for(f"unstale-reads-{AGENT.kind.resource}", accounts, needs, DEFAULT_HOME)]
    )
    stage.put(Ref(CONFIG_MAP, DEFAULT_HOME, POLICY_NAME), {INPUT_KINDS.key: AGENT.kind.resource})
    stage.given(f"a Derivation turns spec.osImages of {AGENT} into OPENSHIFT_VERSIONS")
    agent = {"apiVersion": AGENT.kind.api_version, "kind": AGENT.kind.name, "name": AGENT.name}
    spec = {"inputs": {"agent": agent}, "target": {"kind": "ConfigMap"}, "data": {KEY: VERSIONS}}
    stage.put(Ref(DERIVATION, ENVIRONMENT.namespace, ENVIRONMENT.name), spec=spec)
    stage.expect(f"{ENVIRONMENT} offers 4.8", lambda: _offered(stage) == ["4.8"])
    _deploy(stage, SERVICE, ENVIRONMENT, {"strategy": {"type": "Recreate"}})


POD_ENVIRONMENT = Incident(4, "a pod keeps its old environment", _prepare_rollout)


@POD_ENVIRONMENT.scene("4", "An edit of a custom resource reaches the pod's environment")
def os_images_change(stage: Stage) -> None:
    with _exactly_one_rollout(stage, SERVICE, ENVIRONMENT):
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


def _deploy(stage: Stage, deployment: Ref, environment: Ref, spec: Json | None = None) -> None:
    stage.given(f"{deployment} is labelled {ROLLOUT} and loads {environment.name} with envFrom")
    reads = [samples.env_from(environment.kind, environment.name)]
    body = samples.workload(DEPLOYMENT, deployment.namespace, deployment.name, env_from=reads, spec=spec)
    stage.put(deployment, labels={ROLLOUT: "true"}, spec=body["spec"])
    stage.expect(
        "its inputs are recorded, without a restart",
        lambda: INPUTS in stage.read(deployment).annotations and _replica_sets(stage, deployment) == 1,
    )


@contextmanager
def _exactly_one_rollout(stage: Stage, deployment: Ref, environment: Ref) -> Iterator[None]:
    before = _replica_sets(stage, deployment)
    yield
    stage.expect(
        f"{deployment.name} rolls out a new ReplicaSet", lambda: _replica_sets(stage, deployment) > before
    )
    template = stage.read(deployment).at("spec", "template")
    stage.edit("send the event three more times, then sweep")
    for _ in range(3):
        stage.reconcile(environment)
    stage.sweep()
    wait_for(lambda: _controller_caught_up(stage, deployment), "the Deployment controller")
    same_template = stage.read(deployment).at("spec", "template") == template
    stage.check(
        "there was exactly one rollout", same_template and _replica_sets(stage, deployment) == before + 1
    )


def _replica_sets(stage: Stage, deployment: Ref) -> int:
    """Without a kubelet, a new ReplicaSet is the proof of a rollout."""
    return len(stage.admin.list(REPLICA_SET, deployment.namespace, f"app={deployment.name}"))


def _controller_caught_up(stage: Stage, deployment: Ref) -> bool:
    now = stage.read(deployment)
    return bool(now.at("status", "observedGeneration") == now.at("metadata", "generation"))
