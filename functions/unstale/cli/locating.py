"""Finds an installation by the label that the chart and the kustomizations put on all its objects."""

from contextlib import suppress

from unstale.cli.options import UsualHome
from unstale.cluster.client import Cluster, Query
from unstale.formats.documents import dig_list
from unstale.model.errors import BadValue, Denied
from unstale.model.kinds import Kind
from unstale.model.marks import INSTALLATION
from unstale.model.objects import KubeObject, dig
from unstale.model.refs import Ref

NAME = "unstale"
COMPONENT = "app.kubernetes.io/component"
_BINDING = Kind(
    "rbac.authorization.k8s.io", "ClusterRoleBinding", "v1", "clusterrolebindings", namespaced=False
)


def find_home(cluster: Cluster, home: str) -> str:
    """The home namespace that the user gave, or else that of the cluster's one installation, or else the default.

    It goes by ClusterRoleBindings because a tenant can make none, and so cannot divert an admin's `pause`.
    """
    if not isinstance(home, UsualHome):
        return home
    homes = set()
    with suppress(Denied):
        for binding in cluster.list(Query(_BINDING, labels=INSTALLATION)):
            homes |= {dig(each, "namespace") for each in dig_list(binding.body, "subjects")} - {None}
    if home in homes or not homes:
        return str(home)
    if len(homes) > 1:
        raise BadValue(
            f"Unstale is installed in {', '.join(sorted(homes))}; choose one with --home-namespace"
        )
    return str(homes.pop())


def find_functions(cluster: Cluster, home: str, kind: Kind) -> KubeObject | None:
    """The Knative Service or the Deployment that runs the functions. The first release has only the usual name."""
    if not cluster.serves(kind):
        return None
    labelled = Query(kind, home, f"{INSTALLATION},{COMPONENT}=functions")
    return cluster.get(Ref(kind, home, NAME)) or next(cluster.list(labelled), None)
