"""Asks the API server whether the installed accounts may do what they must."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from unstale.cli.diagnosis.installation import NAME, Installation, Uses, component_of, resource_name
from unstale.cli.diagnosis.sources import kinds_sent_by
from unstale.formats.words import some
from unstale.handlers import REGISTRY
from unstale.model.findings import Finding, failure, ok, warning
from unstale.model.kinds import CONFIG_MAP, CRON_JOB, NAMESPACE, NODE_POOL, SERVICE_ACCOUNT, Kind
from unstale.model.needs import HOME, READ, Need
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

_REVIEWS = "/apis/authorization.k8s.io/v1"
_REVIEWS_AT_ONCE = 8


@dataclass(frozen=True)
class Right:
    kind: Kind
    verb: str
    namespace: str
    name: str
    subresource: str = ""
    need: Need | None = field(default=None, compare=False)

    @property
    def component(self) -> str:
        return (self.need and self.need.component) or component_of(self.kind)


def check_permissions(installation: Installation) -> Iterator[Finding]:
    functions = installation.functions
    account = _account_of(functions) if functions else NAME
    needs = REGISTRY.needs(installation.policy.functions)
    required = [need for need in needs if need.essential and not need.optional]
    required += [Need(kind, READ) for kind in installation.chosen]
    yield from _check_account(installation, account, required)
    if not _exists(installation, account):
        return
    if lacked := _lacked(installation, account, (need for need in needs if not need.essential)):
        message = f"{account} may not {_describe(lacked)}, so some things are left unchecked or untidied"
        yield warning(message, _remedy(installation, account, lacked[0]))
    optional = (need for need in needs if need.essential and need.optional)
    yield from _check_optional(installation, account, _lacked(installation, account, optional))


def _check_optional(installation: Installation, account: str, lacked: list[Right]) -> Iterator[Finding]:
    """A right that is left out is a fault only for what has opted in to it."""
    for component in dict.fromkeys(right.component for right in lacked):
        rights = [right for right in lacked if right.component == component]
        lack, remedy = f"{account} may not {_describe(rights)}", _remedy(installation, account, rights[0])
        if asker := next(filter(None, (_asker(installation.uses, right) for right in rights)), None):
            yield failure(f"{lack}, which {asker} needs", remedy)
        elif gaps := installation.uses.gaps:
            yield warning(f"{lack}, and whether anything needs that was not seen: {gaps[0]}", remedy)
        else:
            yield ok(f"idle without the component {component}, which nothing has opted in to: {lack}")


def _asker(uses: Uses, right: Right) -> Ref | None:
    if right.verb in READ or right.subresource:
        return uses.read.get(right.kind)
    granting = (each.name for each in REGISTRY if right.need in each.needs)
    return next(filter(None, (uses.written.get((name, right.kind)) for name in granting)), None)


def check_source_permissions(installation: Installation) -> Iterator[Finding]:
    needs: dict[str, list[Need]] = defaultdict(list)
    for watcher in installation.watchers:
        needs[_account_of(watcher)] += [Need(kind, ("list", "watch")) for kind in installation.watched]
        needs[_account_of(watcher)].append(Need(CONFIG_MAP, ("get",), namespace=HOME))
    for sources, verbs in (
        (installation.api_server_sources, ("get", "list", "watch")),
        (installation.argo_sources, ("list", "watch")),
    ):
        for source in sources:
            needs[_account_of(source)] += [Need(kind, verbs) for kind in kinds_sent_by(installation, source)]
    for account, its_needs in needs.items():
        if its_needs:
            yield from _check_account(installation, account, its_needs)


def _account_of(runner: KubeObject) -> str:
    places = (("spec", "template", "spec"), ("spec", "template"), ("spec",))
    return str(next(filter(None, (runner.at(*place, "serviceAccountName") for place in places)), "default"))


def _exists(installation: Installation, account: str) -> bool:
    return bool(
        installation.cluster.get(Ref(SERVICE_ACCOUNT, installation.home, account), metadata_only=True)
    )


def _check_account(installation: Installation, account: str, needs: Iterable[Need]) -> Iterator[Finding]:
    if not _exists(installation, account):
        yield failure(
            f"the ServiceAccount {account} does not exist", "apply the installation's kustomizations again"
        )
        return
    missing: dict[str, list[Right]] = defaultdict(list)
    for right in _lacked(installation, account, needs):
        missing[_remedy(installation, account, right)].append(right)
    for remedy, lacked in missing.items():
        yield failure(f"{account} may not {_describe(lacked)}", remedy)
    if not missing:
        yield ok(f"{account} has the permissions that it cannot do without")


def _lacked(installation: Installation, account: str, needs: Iterable[Need]) -> list[Right]:
    rights = list(dict.fromkeys(right for need in needs for right in _rights(installation, need)))
    with ThreadPoolExecutor(_REVIEWS_AT_ONCE) as pool:
        answers = list(pool.map(partial(_allowed, installation, account), rights))
    return [right for right, allowed in zip(rights, answers, strict=True) if not allowed]


def _rights(installation: Installation, need: Need) -> list[Right]:
    scope = installation.policy.scope
    if scope and need.kind == NAMESPACE:
        return [Right(NAMESPACE, "get", namespace, namespace) for namespace in scope]
    if not installation.in_use(need.kind):
        return []
    if need.namespace:
        only = installation.home if need.namespace == HOME else need.namespace
        places = [only] if installation.policy.covers(only) else []
    else:
        places = list(scope or [""])
    return [
        Right(need.kind, verb, namespace, need.name, need.subresource, need)
        for namespace in places
        for verb in need.verbs
    ]


def _allowed(installation: Installation, account: str, right: Right) -> bool:
    home = installation.home
    review = {
        "user": f"system:serviceaccount:{home}:{account}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{home}", "system:authenticated"],
        "resourceAttributes": {
            "group": right.kind.group,
            "resource": right.kind.plural,
            "subresource": right.subresource,
            "verb": right.verb,
            "namespace": right.namespace,
            "name": right.name,
        },
    }
    # The local kind of review is open to a namespace's own admin.
    local = f"/namespaces/{right.namespace}/local" if right.namespace else "/"
    path = f"{_REVIEWS}{local}subjectaccessreviews"
    return bool(
        installation.cluster.api.request("POST", path, body={"spec": review}).body["status"]["allowed"]
    )


def _describe(rights: list[Right]) -> str:
    by_resource: dict[str, list[str]] = defaultdict(list)
    for right in rights:
        name = "".join(f"/{part}" for part in (right.name, right.subresource) if part)
        where = f" in {right.namespace}" if right.namespace and right.kind.namespaced else ""
        by_resource[f"{resource_name(right.kind)}{name}{where}"].append(right.verb)
    return some(f"{'/'.join(verbs)} {resource}" for resource, verbs in by_resource.items())


def _remedy(installation: Installation, account: str, right: Right) -> str:
    if right.kind in installation.chosen and right.verb in (*READ, "watch"):
        return _grant_reading(installation.home, account, right)
    if installation.policy.scope and right.component != "pull-secrets":
        file = "hosted-trust" if (right.kind, right.verb) == (NODE_POOL, "patch") else "roles"
        return f"kubectl apply -n {right.namespace} -f knative/components/namespaced/{file}.yaml"
    if account == f"{NAME}-argo":
        return "apply eventsources/argo again"
    if (name := right.component) and not (right.kind == CRON_JOB and right.verb != "patch"):
        value = "crds.enabled" if name == "crds" else f"components.{name}"
        return f"turn on knative/components/{name} in the kustomization.yaml, or with Helm set {value}=true"
    return "apply every file of knative/rbac, or turn off in the policy the functions that you left out"


def _grant_reading(home: str, account: str, right: Right) -> str:
    """No manifest of ours knows the kinds that a policy may choose."""
    role, where = ("role", f" -n {right.namespace}") if right.namespace else ("clusterrole", "")
    name = f"{account}-reads-{right.kind.resource}"
    return (
        f"kubectl create {role} {name}{where} --verb=get,list,watch --resource={right.kind.resource} && "
        f"kubectl create {role}binding {name}{where} --{role}={name} --serviceaccount={home}:{account}"
    )
