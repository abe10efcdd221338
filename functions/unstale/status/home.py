"""Guards against a mistyped home namespace, which would pass for one with no policy, no sources and no pause."""

import contextlib
from collections.abc import Iterator

from unstale.cluster.client import Cluster, Query
from unstale.contract.registry import Registry
from unstale.model import marks
from unstale.model.errors import BadValue, Denied
from unstale.model.kinds import CONFIG_MAP, DATA_KINDS, DEPLOYMENT, MACHINE_CONFIG
from unstale.model.objects import KubeObject
from unstale.model.refs import namespace_ref

_INSTALLATION = (
    Query(CONFIG_MAP, labels=f"{marks.MANAGED}=ledger", metadata_only=True),
    Query(DEPLOYMENT, labels="app.kubernetes.io/name=unstale", metadata_only=True),
)


def require_home(cluster: Cluster, home: str, registry: Registry) -> None:
    """Raises BadValue if the namespace is absent although Unstale is or was at work in this cluster."""
    try:
        if cluster.get(namespace_ref(home), metadata_only=True):
            return
    except Denied:
        return
    for trace in _traces(cluster, registry):
        raise BadValue(
            f"the home namespace {home} does not exist, but {trace}; name the right one with --home-namespace"
        )


def _traces(cluster: Cluster, registry: Registry) -> Iterator[str]:
    for query in _INSTALLATION:
        yield from (f"Unstale is installed in {each.ref.namespace}" for each in _listed(cluster, query))
    with contextlib.suppress(Denied):
        usual = cluster.get(namespace_ref(marks.DEFAULT_HOME), metadata_only=True)
        if usual and not usual.terminating:
            yield f"{marks.DEFAULT_HOME} does"
    for label, kinds in {marks.MANAGED: (*DATA_KINDS, MACHINE_CONFIG), **registry.opt_in}.items():
        for kind in filter(cluster.serves, kinds):
            for found in _listed(cluster, Query(kind, labels=label, metadata_only=True)):
                ours = any(entry.get("manager") == marks.FIELD_MANAGER for entry in found.writes)
                if ours or any(key in registry.records for key in (*found.labels, *found.annotations)):
                    yield f"Unstale has written {found.ref}"


def _listed(cluster: Cluster, query: Query) -> Iterator[KubeObject]:
    with contextlib.suppress(Denied):
        yield from cluster.list(query)
