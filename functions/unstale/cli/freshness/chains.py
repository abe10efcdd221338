"""Follows one object across functions: up to its sources, and down to the pods."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace

from unstale.cli.freshness.consumers import Consumers
from unstale.cli.freshness.links import Link, Status, unknown
from unstale.cli.freshness.survey import Survey, tidy
from unstale.cli.text import counted
from unstale.cluster.client import Cluster
from unstale.contract.inputs import CLUSTER_PROXY, certificates_in
from unstale.contract.plans import Refusal
from unstale.engine.view import Task
from unstale.handlers.trust.injected import MANAGED_BUNDLE, USER_CA_NAMESPACE
from unstale.model.errors import BadValue, ClusterError
from unstale.model.kinds import CONFIG_MAP, DATA_KINDS, MACHINE_CONFIG, NAMESPACE, NODE_POOL, WORKLOAD_KINDS
from unstale.model.refs import Ref

OPERATOR = "network-operator"
# From this many objects on, one look at everything is cheaper than a search from each.
WIDE_LEVEL = 20
_ENDS = (*WORKLOAD_KINDS, MACHINE_CONFIG, NODE_POOL)


def around(survey: Survey, root: Ref, *, guess: bool, upstream: bool = False) -> list[Link]:
    """The object's own links and all below it; with `upstream`, all above it too."""
    if root.kind == NAMESPACE:
        raise BadValue(f"nothing is derived from a Namespace; to look at what is in it, use -n {root.name}")
    if obstacle := survey.begin():
        return [obstacle]
    if not survey.cluster.serves(root.kind):
        raise BadValue(f"the cluster does not serve the kind {root.kind.name} in {root.kind.api_version}")
    links = _downstream(survey, root)
    own = [link for link in links if link.target == root]
    reached = {root, *(link.target for link in links if link.target)}
    read = {ref for ref in reached if ref.kind in DATA_KINDS}
    namespaces = {ref.namespace for ref in reached if ref.kind in (*DATA_KINDS, *WORKLOAD_KINDS)}
    if root.kind in WORKLOAD_KINDS:
        links = Consumers(survey.cluster, guess=guess, reader=root).join(survey.helpers, links, namespaces)
        own = links
    else:
        links = Consumers(survey.cluster, guess=guess, inputs=read).join(survey.helpers, links, namespaces)
    return tidy(held_by_upstream(links + (_upstream(survey, own, reached) if upstream else [])))


def _downstream(survey: Survey, root: Ref) -> list[Link]:
    """Level by level, so that a target is always read after its source."""
    found: dict[Task, Link] = {}
    failures: list[Link] = []
    sources: dict[Ref | None, set[Ref]] = defaultdict(set)
    reached, level = {root}, [root]
    while level:
        parents, level = level, []
        for parent, links in zip(parents, _below(survey, parents, found), strict=True):
            links = links + _operator_links(survey, parent)
            for link in links:
                sources[link.target].update(link.sources)
            for link in links:
                if link.target is None:
                    failures.append(link)
                elif link.target not in sources[parent] and (joined := _joined(link, parent)):
                    found[Task(link.function, link.target)] = joined
                    if link.target not in reached and link.target.kind in DATA_KINDS:
                        level.append(link.target)
                    reached.add(link.target)
    return [*found.values(), *failures]


def _below(survey: Survey, parents: list[Ref], found: Container[Task]) -> list[list[Link]]:
    """For each parent, the targets that may depend on it."""
    if len(parents) >= WIDE_LEVEL:
        everything = survey.everything()
        # Only a search from its source can place a target that was stopped before it named any.
        if all(link.sources or link.is_current or link.status == Status.IGNORED for link in everything):
            readers = defaultdict(list)
            for link in everything:
                for ref in link.inputs:
                    readers[ref].append(link)
            return [readers[parent] for parent in parents]

    def search_from(parent: Ref) -> list[Link]:
        def wanted(task: Task) -> bool:
            # A workload may read several levels, and is judged again after each.
            is_new = task not in found or task.subject.kind in _ENDS
            return is_new and (task.subject == parent or parent.kind not in _ENDS)

        return survey.affected_by(parent, wanted)

    return survey.helpers.each(search_from, parents)


def _joined(link: Link, parent: Ref) -> Link | None:
    """An event wakes more targets than depend on its object. In doubt, one that is not fresh counts."""
    if link.target == parent or parent in link.inputs:
        return link
    is_left_out = (
        link.target is not None and link.target.kind in (*WORKLOAD_KINDS, NODE_POOL) and link.sources
    )
    if is_left_out or link.is_current or link.status == Status.IGNORED:
        return None
    # It was refused before it named its sources, or it has yet to drop what this one gave it.
    return replace(link, sources=(*link.sources, parent))


def _upstream(survey: Survey, own: list[Link], reached: set[Ref]) -> list[Link]:
    links: list[Link] = []
    seen, level = set(reached), own
    while refs := sorted({ref for link in level for ref in link.inputs if ref.kind in DATA_KINDS} - seen):
        seen.update(refs)
        groups = survey.helpers.each(lambda ref: survey.writers_of(ref) + _operator_links(survey, ref), refs)
        level = [
            link
            for ref, group in zip(refs, groups, strict=True)
            for link in group
            if link.target in (ref, None)
        ]
        links += level
    return links


def _operator_links(survey: Survey, ref: Ref) -> list[Link]:
    """On OpenShift the network operator stands between the Proxy's CA and the bundle that we inject."""
    concerned = ref in (CLUSTER_PROXY, MANAGED_BUNDLE) or (ref.kind, ref.namespace) == (
        CONFIG_MAP,
        USER_CA_NAMESPACE,
    )
    try:
        link = _managed_bundle(survey.cluster) if concerned and not survey.policy.scope else None
    except ClusterError as error:
        return [unknown(error)]
    return [link] if link and ref in (link.target, *link.sources) else []


def _managed_bundle(cluster: Cluster) -> Link | None:
    proxy = cluster.get(CLUSTER_PROXY) if cluster.serves(CLUSTER_PROXY.kind) else None
    name = proxy.at("spec", "trustedCA", "name") if proxy else None
    if not name or not (managed := cluster.get(MANAGED_BUNDLE)):
        return None
    link = Link(OPERATOR, MANAGED_BUNDLE, Status.FRESH, sources=(CLUSTER_PROXY,))
    try:
        user = Ref(CONFIG_MAP, USER_CA_NAMESPACE, str(name))
        link = replace(link, sources=(CLUSTER_PROXY, user))
        lacking = set(certificates_in(user, cluster.get(user))) - set(
            certificates_in(MANAGED_BUNDLE, managed)
        )
    except (BadValue, Refusal) as error:
        return link.now(Status.REFUSED, "BadCertificate", str(error))
    cause = f"it lacks {counted(len(lacking), 'certificate')} of {user}"
    return link.now(Status.WAITING, "OperatorBehind", cause) if lacking else link


def held_by_upstream(links: Iterable[Link]) -> list[Link]:
    """What follows an input faithfully is still not done while that input is behind."""
    links = list(links)
    behind: dict[Ref | None, Ref] = {
        link.target: link.target
        for link in links
        if link.target and not link.is_current and link.status != Status.IGNORED
    }
    moved = True
    while moved:
        moved = False
        for index, link in enumerate(links):
            first = next((behind[ref] for ref in link.sources if ref in behind), None)
            if first and link.status == Status.FRESH:
                links[index] = link.now(
                    Status.WAITING, "UpstreamBehind", f"waiting for {first}, which is not fresh"
                )
                behind.setdefault(link.target, first)
                moved = True
    return links
