"""The OpenShift objects of the scenes, complete enough for upstream's own CRDs."""

from unstale.formats.ignition import ROLE_LABEL
from unstale.handlers.hosted_trust import HOSTED_TRUST
from unstale.handlers.proxy import NODE_PROXY
from unstale.local.admin import Admin
from unstale.local.samples import build
from unstale.model import kinds
from unstale.model.objects import Json

CA_KEY = "ca-bundle.crt"
CAPI_NAMESPACE = "openshift-cluster-api"
CLUSTER_NAME = "prod-4f9qz"
INTERNAL_API_HOST = "api-int.prod.example.test"
POD_NETWORK = "10.128.0.0/14"
SERVICE_NETWORK = "172.30.0.0/16"
_RELEASE = {"release": {"image": "registry.example.test/release:4.20.0"}, "platform": {"type": "None"}}


def describe_cluster(admin: Admin) -> None:
    infrastructure = admin.apply(build(kinds.INFRASTRUCTURE, "", "cluster", spec={}))
    names = {"infrastructureName": CLUSTER_NAME, "apiServerInternalURI": f"https://{INTERNAL_API_HOST}:6443"}
    admin.set_status(infrastructure, names)
    network = admin.apply(build(kinds.NETWORK, "", "cluster", spec={}))
    ranges = {"clusterNetwork": [{"cidr": POD_NETWORK}], "serviceNetwork": [SERVICE_NETWORK]}
    admin.set_status(network, ranges)


def hosted_cluster(ns: str, name: str, bundle: str) -> Json:
    ways = dict.fromkeys(("OAuthServer", "Konnectivity", "Ignition"), "Route") | {"APIServer": "LoadBalancer"}
    services = [{"service": each, "servicePublishingStrategy": {"type": ways[each]}} for each in ways]
    spec = {"additionalTrustBundle": {"name": bundle}, "pullSecret": {"name": "pull"}, "services": services}
    return build(kinds.HOSTED_CLUSTER, ns, name, labels={HOSTED_TRUST: "true"}, spec=spec | _RELEASE)


def node_pool(ns: str, name: str, cluster: str, upgrade: str) -> Json:
    spec = {"clusterName": cluster, "management": {"upgradeType": upgrade}, **_RELEASE}
    return build(kinds.NODE_POOL, ns, name, spec=spec)


def machine_config_pool(role: str) -> Json:
    spec = {"machineConfigSelector": {"matchLabels": {ROLE_LABEL: role}}}
    return build(kinds.MACHINE_CONFIG_POOL, "", role, labels={NODE_PROXY: "true"}, spec=spec)
