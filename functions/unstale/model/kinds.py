"""The kinds of object that Unstale knows."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from unstale.model.errors import BadValue


@dataclass(frozen=True, order=True)
class Kind:
    group: str
    name: str
    version: str = field(compare=False)
    plural: str = field(compare=False)
    namespaced: bool = field(default=True, compare=False)
    short_names: tuple[str, ...] = field(default=(), compare=False)
    # Set where a version other than the usual one was asked for, whose objects have another shape.
    unusual_version: str = ""
    # Versions of the same shape, newest first, for clusters that do not serve `version` yet.
    older_versions: tuple[str, ...] = field(default=(), compare=False)

    # These two run dozens of times for each target, and the name alone tells most kinds apart.
    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Kind)
            and self.name == other.name
            and self.group == other.group
            and self.unusual_version == other.unusual_version
        )

    @property
    def resource(self) -> str:
        """The plural with its group, as kubectl and RBAC take it."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def optional(self) -> bool:
        """Whether a cluster may lack this kind."""
        return self.group not in ("", "apps")

    @property
    def is_foreign(self) -> bool:
        """Whether it is a custom resource that only the policy can name."""
        return "." in self.group and self not in _OWN_AND_KNOWN

    def __str__(self) -> str:
        """The name as kubectl takes it, with the group only where it is needed."""
        ambiguous = "." in self.group and (self.is_foreign or self in (KNATIVE_SERVICE, OWN_PROXY))
        return f"{self.name.lower()}.{self.group}" if ambiguous else self.name.lower()


CONFIG_MAP = Kind("", "ConfigMap", "v1", "configmaps", short_names=("cm",))
SECRET = Kind("", "Secret", "v1", "secrets")
NAMESPACE = Kind("", "Namespace", "v1", "namespaces", namespaced=False, short_names=("ns",))
SERVICE_ACCOUNT = Kind("", "ServiceAccount", "v1", "serviceaccounts", short_names=("sa",))
SERVICE = Kind("", "Service", "v1", "services", short_names=("svc",))
EVENT = Kind("", "Event", "v1", "events")
POD = Kind("", "Pod", "v1", "pods", short_names=("po",))
DEPLOYMENT = Kind("apps", "Deployment", "v1", "deployments", short_names=("deploy",))
STATEFUL_SET = Kind("apps", "StatefulSet", "v1", "statefulsets", short_names=("sts",))
DAEMON_SET = Kind("apps", "DaemonSet", "v1", "daemonsets", short_names=("ds",))
REPLICA_SET = Kind("apps", "ReplicaSet", "v1", "replicasets", short_names=("rs",))
CRON_JOB = Kind("batch", "CronJob", "v1", "cronjobs", short_names=("cj",))
JOB = Kind("batch", "Job", "v1", "jobs")
_STORE = "secrets-store.csi.x-k8s.io"
PROVIDER_CLASS = Kind(_STORE, "SecretProviderClass", "v1", "secretproviderclasses")
PROVIDER_POD_STATUS = Kind(_STORE, "SecretProviderClassPodStatus", "v1", "secretproviderclasspodstatuses")
KNATIVE_SERVICE = Kind("serving.knative.dev", "Service", "v1", "services", short_names=("ksvc", "kservice"))
ARGO_ROLLOUT = Kind("argoproj.io", "Rollout", "v1alpha1", "rollouts", short_names=("ro",))
DEPLOYMENT_CONFIG = Kind("apps.openshift.io", "DeploymentConfig", "v1", "deploymentconfigs", True, ("dc",))
PROXY = Kind("config.openshift.io", "Proxy", "v1", "proxies", namespaced=False)
OWN_PROXY = Kind("unstale.dev", "Proxy", "v1", "proxies", namespaced=False)
DERIVATION = Kind("unstale.dev", "Derivation", "v1", "derivations", short_names=("drv",))
FRESHNESS_REPORT = Kind("unstale.dev", "FreshnessReport", "v1", "freshnessreports", short_names=("fresh",))
INFRASTRUCTURE = Kind("config.openshift.io", "Infrastructure", "v1", "infrastructures", namespaced=False)
NETWORK = Kind("config.openshift.io", "Network", "v1", "networks", namespaced=False)
_MACHINES = "machineconfiguration.openshift.io"
MACHINE_CONFIG_POOL = Kind(_MACHINES, "MachineConfigPool", "v1", "machineconfigpools", False, ("mcp",))
MACHINE_CONFIG = Kind(_MACHINES, "MachineConfig", "v1", "machineconfigs", False, ("mc",))
HOSTED_CLUSTER = Kind("hypershift.openshift.io", "HostedCluster", "v1beta1", "hostedclusters", True, ("hc",))
NODE_POOL = Kind("hypershift.openshift.io", "NodePool", "v1beta1", "nodepools", short_names=("np",))
CLUSTER_TRUST_BUNDLE = Kind(
    "certificates.k8s.io",
    "ClusterTrustBundle",
    "v1",
    "clustertrustbundles",
    False,
    older_versions=("v1beta1", "v1alpha1"),
)
TOKEN_REVIEW = Kind("authentication.k8s.io", "TokenReview", "v1", "tokenreviews", namespaced=False)

# Only ever asked whether it is served: that tells whether anything computes the Proxy's status.
NETWORK_OPERATOR = Kind("operator.openshift.io", "Network", "v1", "networks", namespaced=False)

DATA_KINDS = (CONFIG_MAP, SECRET)
WORKLOAD_KINDS = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET, KNATIVE_SERVICE, ARGO_ROLLOUT, DEPLOYMENT_CONFIG)

# The kinds that an event or a command may name.
KINDS = (
    *DATA_KINDS,
    NAMESPACE,
    SERVICE_ACCOUNT,
    *WORKLOAD_KINDS,
    CRON_JOB,
    JOB,
    PROVIDER_CLASS,
    PROVIDER_POD_STATUS,
    PROXY,
    OWN_PROXY,
    DERIVATION,
    INFRASTRUCTURE,
    NETWORK,
    MACHINE_CONFIG_POOL,
    MACHINE_CONFIG,
    HOSTED_CLUSTER,
    NODE_POOL,
    CLUSTER_TRUST_BUNDLE,
)

_BY_GROUP_AND_NAME = {(kind.group, kind.name.lower()): kind for kind in KINDS}
_OWN_AND_KNOWN = frozenset((*KINDS, FRESHNESS_REPORT))


def is_workload(kind: Kind) -> bool:
    """For the kind of a target, which is a foreign one only if the policy lists it as a workload."""
    return kind in WORKLOAD_KINDS or kind.is_foreign


def kind_of(api_version: str, name: str) -> Kind | None:
    """The kind that an object or event names, in any version of its group."""
    return _BY_GROUP_AND_NAME.get((api_version.rpartition("/")[0], name.lower()))


def kind_named(text: str, further: Iterable[Kind] = ()) -> Kind:
    """The kind that a person typed: singular, plural or short, in any case, with or without its group."""
    name, _, group = text.strip().lower().partition(".")
    for kind in (*KINDS, *further):
        spelled = name in (kind.name.lower(), kind.plural, *kind.short_names)
        # A bare "service" means the core kind to everyone, so it must not pick Knative's.
        bare = not group and (kind != KNATIVE_SERVICE or name in kind.short_names)
        if spelled and (bare or (group and group in (kind.group, f"{kind.version}.{kind.group}"))):
            return kind
    raise BadValue(f"unknown kind {text[:60]!r}; known kinds: {', '.join(map(str, KINDS))}")
