"""Decides what to watch, from the policy and from the kinds that the cluster serves."""

import logging

from unstale.cluster.client import Cluster, Query
from unstale.contract.policy import Policy
from unstale.handlers import REGISTRY
from unstale.logs import log
from unstale.model.errors import BadValue, ClusterError, Denied
from unstale.model.kinds import CONFIG_MAP, Kind
from unstale.model.marks import POLICY_NAME
from unstale.model.refs import Ref


def fetch_policy(cluster: Cluster, home: str) -> Policy:
    """Raises BadValue if it is invalid."""
    return REGISTRY.read_policy(home, cluster.get(Ref(CONFIG_MAP, home, POLICY_NAME)))


def queries_for(policy: Policy) -> list[Query]:
    return [
        Query(kind, namespace, metadata_only=True)
        for kind in REGISTRY.watched_kinds(policy.functions)
        if kind.namespaced or not policy.scope
        for namespace in policy.scope or ("",)
    ]


class Planner:
    """Says which watches should be open now."""

    def __init__(self, cluster: Cluster, home: str) -> None:
        self.policy_ref = Ref(CONFIG_MAP, home, POLICY_NAME)
        self._cluster = cluster
        # Without a usable policy nothing is written, so only the policy itself is worth watching.
        self._queries = [Query(CONFIG_MAP, home, metadata_only=True)]
        self._served: dict[Kind, bool] = {}
        self._last_error = ""

    def plan(self) -> list[Query] | None:
        """None while the API server is away. Whatever cannot be read stays as it was last seen."""
        try:
            policy = fetch_policy(self._cluster, self.policy_ref.namespace)
            self._queries, self._last_error = queries_for(policy), ""
        except (BadValue, ClusterError) as error:
            if str(error) != self._last_error:
                log(logging.WARNING, "cannot read the policy; the watches stay as they are", cause=str(error))
            self._last_error = str(error)
            if not isinstance(error, BadValue | Denied):
                return None
        for kind in {query.kind for query in self._queries}:
            try:
                self._served[kind] = self._cluster.serves(kind)
            except ClusterError:
                # Watching it will show what is wrong, in the log and in the metrics.
                self._served.setdefault(kind, True)
        return [query for query in self._queries if self._served[query.kind]]
