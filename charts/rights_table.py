"""The table of rights and watched kinds, in the form that the chart's templates read."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

from unstale.contract.rights import CRDS, SECRETS, Right, Rights
from unstale.handlers import REGISTRY
from unstale.model import kinds
from unstale.model.kinds import Kind
from unstale.model.needs import GET, HOME, Need
from unstale.model.objects import Json

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

RIGHTS = Rights(REGISTRY)
# The components that grant rights to Unstale's own accounts.
COMPONENTS = sorted({right.component for right in RIGHTS.table} - {""})
_VERBS = ("get", "list", "watch", "patch", "create", "delete")
_SOURCE_NAMES = {kinds.MACHINE_CONFIG.group: "machines"}
# The first release of Kubernetes that serves each of these in its usual version.
_SERVED_SINCE = {kinds.CLUSTER_TRUST_BUNDLE: "1.37.0"}


def rights_table() -> Json:
    known = {
        name: kind.resource
        for kind in kinds.KINDS
        for name in (kind.name.lower(), kind.plural, *kind.short_names)
    }
    return {
        "detectedBy": _detected_by(),
        "roles": [*_functions_roles(), *_source_roles()],
        "namespacedRoles": list(_namespaced_roles()),
        "sources": {"apiserversource": list(_api_server_sources()), "argo": list(_argo_sources())},
        "listedKinds": {
            setting.key: {"verbs": list(setting.kind_verbs), "functions": [handler.name]}
            for handler in REGISTRY
            for setting in handler.settings
            if setting.names_kinds
        },
        # A bare `service` is the core kind, and `proxy` is OpenShift's.
        "knownKinds": {
            name: kinds.kind_named(name).resource for name in known if not name.startswith("service")
        },
    }


def _grouped(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    groups: dict[K, list[V]] = defaultdict(list)
    for key, value in pairs:
        if value not in groups[key]:
            groups[key].append(value)
    return groups


def _detected_by() -> dict[str, list[str]]:
    """The other projects' kinds whose presence turns a component on. None does for one that must be chosen."""
    needs = (
        need for need in REGISTRY.needs() if not need.component and need.kind.group != kinds.DERIVATION.group
    )
    found = _grouped((RIGHTS.granted_by(need), f"{need.kind.api_version}/{need.kind.name}") for need in needs)
    return {name: sorted(found[name]) for name in sorted(found) if name}


def _role(name: str, account: str, component: str, rights: Iterable[Right]) -> Json:
    """Each rule names the functions that need it, or none if it is needed whichever are on."""
    users = _grouped(
        ((each.need.kind.group, each.need.resource, each.need.name, verb), each.function)
        for each in rights
        for verb in each.need.verbs
    )
    verbs = _grouped(
        ((*key[:3], () if "" in names else tuple(names)), key[3]) for key, names in users.items()
    )
    resources = _grouped(
        ((group, only, functions, tuple(sorted(own, key=(*_VERBS, *own).index))), resource)
        for (group, resource, only, functions), own in verbs.items()
    )
    rules = [
        {"group": group, "resources": names, "verbs": list(own)}
        | ({"name": only} if only else {})
        | ({"functions": list(functions)} if functions else {})
        for (group, only, functions, own), names in resources.items()
    ]
    return {"name": name, "account": account, "component": component, "rules": rules}


def _functions_roles() -> Iterator[Json]:
    """A need in another namespace than home gets a ClusterRole, since kustomize would move a Role away from there."""
    roles = _grouped(
        ((each.role, each.component, each.need.namespace == HOME), each) for each in RIGHTS.table
    )
    for (name, component, at_home), rights in roles.items():
        yield _role(name, "functions", component, rights) | ({"home": True} if at_home else {})


def _watching(watched: Iterable[Kind], verbs: tuple[str, ...] = ("get", "list", "watch")) -> list[Right]:
    return [Right(Need(kind, verbs), "", "") for kind in watched]


def _source_roles() -> Iterator[Json]:
    for component, watched in _grouped((RIGHTS.watching_granted_by(k), k) for k in RIGHTS.watched).items():
        suffix = "derivation" if component == CRDS else component
        yield _role(f"watch-{suffix}".rstrip("-"), "watch", component, _watching(watched))
    for component, watched in _watched_by_argo().items():
        yield _role(f"argo-{component}".rstrip("-"), "argo", component, _watching(watched, ("list", "watch")))


def _namespaced_roles() -> Iterator[Json]:
    # In a Role, this grants the Role's own Namespace and no other.
    own_namespace = Right(Need(kinds.NAMESPACE, GET), "", "")
    rights = [own_namespace, *(each for each in RIGHTS.table if each.need.kind.namespaced)]
    for name, own in _grouped((each.namespaced_role, each) for each in rights).items():
        yield _role(name, "functions", name, own)
    yield _role("watch", "watch", "", _watching(kind for kind in RIGHTS.watched if kind.namespaced))


def _watched_by_argo() -> dict[str, list[Kind]]:
    return _grouped(
        (SECRETS if kind == kinds.SECRET else name, kind) for kind, name in RIGHTS.watched.items()
    )


def _argo_sources() -> Iterator[Json]:
    return (_source(name or "core", name, watched) for name, watched in _watched_by_argo().items())


def _api_server_sources() -> Iterator[Json]:
    for component, watched in _grouped((name, kind) for kind, name in RIGHTS.watched.items()).items():
        sources = _grouped(((kind.group if component else "", kind.namespaced), kind) for kind in watched)
        for (group, namespaced), own in sources.items():
            if not component:
                name = "core" if namespaced else "namespaces"
            elif len(sources) == 1:
                name = component
            else:
                name = f"{component}-{_SOURCE_NAMES.get(group, group.partition('.')[0])}"
            yield _source(name, component, own)


def _source(name: str, component: str, watched: list[Kind]) -> Json:
    described = [
        {
            "group": k.group,
            "version": k.version,
            "kind": k.name,
            "plural": k.plural,
            "namespaced": k.namespaced,
        }
        | ({"olderVersions": list(k.older_versions), "since": _SERVED_SINCE[k]} if k.older_versions else {})
        for k in watched
    ]
    return {"name": name, "component": component, "kinds": described}
