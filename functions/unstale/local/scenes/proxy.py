"""Incident 3: nodes keep the old proxy settings."""

import re
from collections.abc import Iterator

from unstale.cluster.client import Query
from unstale.contract.inputs import CLUSTER_PROXY
from unstale.formats.ignition import ROLE_LABEL, config_files
from unstale.handlers.proxy import INJECT_PROXY, NODE_PROXY
from unstale.local.scenes import openshift
from unstale.local.scenes.rollout import deploy, exactly_one_rollout
from unstale.local.stage import Incident, Stage
from unstale.model.errors import Expired, Unavailable
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, MACHINE_CONFIG, NETWORK_OPERATOR, PROXY
from unstale.model.refs import Ref

URL = "http://proxy.example.test:3128"
ROLES = ("master", "worker")
UNITS = ("kubelet", "crio", "machine-config-daemon-host", "pivot")
_OWN_ADDRESSES = (openshift.INTERNAL_API_HOST, openshift.POD_NETWORK, openshift.SERVICE_NETWORK)
INTERNAL = {".cluster.local", ".svc", "127.0.0.1", "localhost", *_OWN_ADDRESSES}
SETTINGS = Ref(CONFIG_MAP, "shop", "proxy-settings")
CHECKOUT = Ref(DEPLOYMENT, "shop", "checkout")


def prepare(stage: Stage) -> None:
    openshift.describe_cluster(stage.admin)
    stage.given(f"the pools master and worker are labelled {NODE_PROXY}, and the Proxy is {URL}")
    for role in ROLES:
        stage.admin.apply(openshift.machine_config_pool(role))
    _add_to_no_proxy(stage, ".corp.test")
    claim = "each pool has a MachineConfig with the settings"
    stage.expect(claim, lambda: _nodes_bypass(stage, ".corp.test"))


INCIDENT = Incident(3, "nodes keep the old proxy settings", prepare)


@INCIDENT.scene("3a", "An entry is added to noProxy")
def no_proxy_grows(stage: Stage) -> None:
    stage.edit("add .example.com to noProxy")
    _add_to_no_proxy(stage, ".example.com")
    claim = f"{', '.join(UNITS)} get it in both pools, with the cluster's own addresses"
    stage.expect(claim, lambda: _nodes_bypass(stage, ".example.com"))


@INCIDENT.scene("3b", "A Proxy edit restarts a workload, once")
def workload_restarts(stage: Stage) -> None:
    stage.given(f"{SETTINGS} is labelled {INJECT_PROXY}")
    stage.put(SETTINGS, labels={INJECT_PROXY: "true"})
    claim = "it holds the proxy variables"
    stage.expect(claim, lambda: stage.data(SETTINGS).get("HTTPS_PROXY") == URL.encode())
    deploy(stage, CHECKOUT, SETTINGS)
    with exactly_one_rollout(stage, CHECKOUT, SETTINGS):
        stage.edit("add .example.net to noProxy")
        _add_to_no_proxy(stage, ".example.net")
        entry = b".example.net"
        stage.expect("NO_PROXY follows", lambda: entry in stage.data(SETTINGS)["NO_PROXY"].split(b","))


@INCIDENT.scene("3c", "The change falls into an expired watch")
def watch_expires(stage: Stage) -> None:
    stage.sweep()
    with stage.watch.frozen():
        stage.given("`unstale watch` hangs, and loses its connections as the API server restarts")
        stage.plane.restart_api_server()
        stage.edit("add .example.org to noProxy, then restart the API server, which drops its history")
        last_seen = stage.read(CLUSTER_PROXY).version
        _add_to_no_proxy(stage, ".example.org")
        stage.plane.restart_api_server()
        claim = "a watch that resumes is told that its version is too old"
        stage.expect(claim, lambda: _expired(stage, last_seen))
        stage.given("`unstale watch` wakes up")
    claim = "both pools get the change that no event told of"
    stage.expect(claim, lambda: _nodes_bypass(stage, ".example.org"))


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
        paths = re.findall(r"(?m)^EnvironmentFile=-?(.+)$", drop_ins)
        loaded = "\n".join(files.get(path, "") for path in paths)
        yield dict(re.findall(r"(?m)^(\w+)=(.*)$", loaded))


def _expired(stage: Stage, version: str) -> bool:
    try:
        next(stage.plane.cluster.watch(Query(PROXY), version, 5), None)
    except (Expired, Unavailable) as error:
        # A restarted API server refuses watches of a custom kind until it has filled that kind's cache.
        return isinstance(error, Expired)
    return False
