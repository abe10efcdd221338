"""Decides what to watch, from the policy and from the kinds that the cluster serves."""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus

from msgspec import Struct
from msgspec.structs import replace

from unstale.cluster.client import Cluster, Query
from unstale.contract.policy import Policy
from unstale.formats.kind_names import KindName
from unstale.handlers import REGISTRY
from unstale.logs import log
from unstale.model.errors import BadValue, ClusterError, Denied
from unstale.model.kinds import CONFIG_MAP, Kind
from unstale.model.marks import POLICY_NAME
from unstale.model.refs import Ref
from unstale.source.index import Index

ASK_AGAIN_SECONDS = 60.0


class Plan(Struct, frozen=True):
    """The watches to keep open, and the index that they fill. Without an index, every change is sent."""

    queries: list[Query]
    index: Index | None


def queries_for(policy: Policy, chosen: Iterable[Kind], index: Index | None) -> list[Query]:
    return [
        Query(kind, namespace, metadata_only=not index or kind not in index.whole_kinds)
        for kind in dict.fromkeys([*REGISTRY.watched_kinds(policy.functions), *chosen])
        if kind.namespaced or not policy.scope
        for namespace in policy.scope or ("",)
    ]


class Planner:
    """Says which watches should be open now."""

    def __init__(self, cluster: Cluster, home: str, all_changes: bool) -> None:
        self.policy_ref = Ref(CONFIG_MAP, home, POLICY_NAME)
        self._cluster = cluster
        # Without a usable policy nothing is written, so only the policy itself is worth watching.
        self._queries = [Query(CONFIG_MAP, home, metadata_only=True)]
        self._all_changes = all_changes
        self._index: Index | None = None
        self._settings: object = None
        self._served: dict[Kind, bool] = {}
        self._chosen: dict[KindName, Kind | None] = {}
        # For the queries that take a component: when each was last refused, or None once it was allowed.
        self._refused: dict[Query, float | None] = {}
        self._last_error = ""

    def plan(self) -> Plan | None:
        """None while the API server is away. Whatever cannot be read stays as it was last seen."""
        try:
            found = self._cluster.get(self.policy_ref)
            policy = REGISTRY.read_policy(self.policy_ref.namespace, found).resolved(self._cluster.find_kind)
            settings = found.data if found else {}, policy.listed_workloads
            if settings != self._settings and not self._all_changes:
                self._settings, self._index = settings, Index(REGISTRY, policy)
            self._queries, self._last_error = queries_for(policy, self._chosen_kinds(policy), self._index), ""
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
        served = [query for query in self._queries if self._served[query.kind]]
        return Plan([query for query in served if self._is_wanted(query)], self._index)

    def _is_wanted(self, query: Query) -> bool:
        """A right that only a component grants tells whether that is installed. Without it nothing is amiss."""
        if not REGISTRY.may_lack(query.kind) or query.kind in self._chosen.values():
            return True
        refused = self._refused.get(query, -ASK_AGAIN_SECONDS)
        if refused is not None and time.monotonic() - refused >= ASK_AGAIN_SECONDS:
            try:
                probe = replace(query, fields=f"metadata.name={POLICY_NAME}", metadata_only=True)
                next(self._cluster.list(probe), None)
                self._refused[query] = None
            except ClusterError as error:
                if error.status != HTTPStatus.FORBIDDEN:
                    # Watching it will show what is wrong.
                    return query not in self._refused
                if query not in self._refused:
                    where = {"kind": str(query.kind), "namespace": query.namespace}
                    log(logging.INFO, "not watched, since no component grants it", **where)
                self._refused[query] = time.monotonic()
        return self._refused[query] is None

    def _chosen_kinds(self, policy: Policy) -> list[Kind]:
        """Those that the policy names and the cluster serves."""
        self._chosen = {name: self._chosen.get(name) for name in REGISTRY.chosen_kinds(policy)}
        for name in self._chosen:
            with suppress(ClusterError):
                self._chosen[name] = self._cluster.find_kind(name.group, name.name)
        return [*filter(None, self._chosen.values())]
