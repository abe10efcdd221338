"""Our own CRDs, and small schemaless stand-ins for those of other projects."""

from importlib.resources import files

import yaml

from unstale.model import kinds
from unstale.model.kinds import Kind
from unstale.model.objects import Json

CRD = Kind("apiextensions.k8s.io", "CustomResourceDefinition", "v1", "customresourcedefinitions", False)
AGENT_SERVICE_CONFIG = Kind(
    "agent-install.openshift.io", "AgentServiceConfig", "v1beta1", "agentserviceconfigs", namespaced=False
)

# The network operator's kind is left out, since serving it changes where proxy settings are read from.
_SETTINGS = (kinds.PROXY, kinds.INFRASTRUCTURE, kinds.NETWORK)
_NODES = (kinds.MACHINE_CONFIG_POOL, kinds.MACHINE_CONFIG, kinds.HOSTED_CLUSTER, kinds.NODE_POOL)
_WORKLOADS = (kinds.KNATIVE_SERVICE, kinds.ARGO_ROLLOUT, kinds.DEPLOYMENT_CONFIG)
USUAL_KINDS = (*_SETTINGS, *_NODES, AGENT_SERVICE_CONFIG, *_WORKLOADS)
_WITHOUT_STATUS_SUBRESOURCE = (kinds.NETWORK, kinds.MACHINE_CONFIG)


def crd(kind: Kind) -> Json:
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {} if kind in _WITHOUT_STATUS_SUBRESOURCE else {"status": {}},
    }
    return {
        "apiVersion": CRD.api_version,
        "kind": CRD.name,
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {"kind": kind.name, "plural": kind.plural, "shortNames": [*kind.short_names]},
            "versions": [version],
        },
    }


def small_crds() -> list[Json]:
    return [crd(kind) for kind in USUAL_KINDS]


def own_crd_files() -> list[str]:
    """The text of each manifest in the package's folder `crds`."""
    found = {each.name: each for each in (files("unstale") / "crds").iterdir()}
    return [found[name].read_text() for name in sorted(found) if name != "kustomization.yaml"]


def own_crds() -> list[Json]:
    return [yaml.safe_load(text) for text in own_crd_files()]
