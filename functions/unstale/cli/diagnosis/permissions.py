"""Asks the API server whether the installed accounts may do what they must."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import compress, product

from msgspec import Struct
from msgspec.structs import replace

from unstale.cli.diagnosis.delivery import kinds_sent_by
from unstale.cli.diagnosis.installation import (
    API_SERVER_SOURCE,
    EVENT_SOURCE,
    LISTERS,
    READER,
    RIGHTS,
    WATCHERS,
    Installation,
    value_for,
)
from unstale.contract.rights import Right
from unstale.formats.words import some
from unstale.handlers import REGISTRY
from unstale.model.findings import Finding, failure, ok, warning
from unstale.model.kinds import CONFIG_MAP, NAMESPACE, SERVICE_ACCOUNT
from unstale.model.needs import HOME, READ, Need
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

_REVIEWS = "/apis/authorization.k8s.io/v1"
_REVIEWS_AT_ONCE = 8


def check_permissions(installation: Installation) -> Iterator[Finding]:
    declared = REGISTRY.needs(installation.policy.functions)
    required = [need for need in declared if need.essential and not need.optional]
    account = _Account(
        installation, _account_of(installation.functions) if installation.functions else installation.name
    )
    yield from account.check([*required, *(Need(*each) for each in installation.chosen.items())], declared)
    needs: dict[str, list[Need]] = defaultdict(list)
    for source in installation.ours(*WATCHERS, *LISTERS):
        verbs = ("get", "list", "watch") if source.ref.kind == API_SERVER_SOURCE else ("list", "watch")
        needs[_account_of(source)] += [Need(kind, verbs) for kind in kinds_sent_by(installation, source)]
        if source.ref.kind in WATCHERS:
            needs[_account_of(source)].append(Need(CONFIG_MAP, ("get",), namespace=HOME))
    for name in filter(needs.get, needs):
        yield from _Account(installation, name, is_source=True).check(needs[name])


def _account_of(runner: KubeObject) -> str:
    places = (("spec", "template", "spec"), ("spec", "template"), ("spec",))
    return str(next(filter(None, (runner.at(*place, "serviceAccountName") for place in places)), "default"))


class _Account(Struct, frozen=True):
    """A right is a need with one verb, in one namespace or in all."""

    installation: Installation
    name: str
    is_source: bool = False

    def check(self, required: list[Need], declared: Collection[Need] = ()) -> Iterator[Finding]:
        if not self.installation.named(SERVICE_ACCOUNT, self.name):
            remedy = self.installation.remedy("apply the installation's kustomizations again")
            yield failure(f"the ServiceAccount {self.name} does not exist", remedy)
            return
        missing = [failure(lack, remedy) for lack, remedy, _ in self._lacks(required, self._remedy)]
        yield from missing or [ok(f"{self.name} has the permissions that it cannot do without")]
        for lack, remedy, _ in self._lacks((need for need in declared if not need.essential), lambda _: ""):
            yield warning(f"{lack}, so some things are left unchecked or untidied", remedy)
        # A right that is left out is a fault only for what has opted in to it.
        optional = (need for need in declared if need.essential and need.optional)
        for lack, remedy, rights in self._lacks(optional, RIGHTS.granted_by):
            if asker := next(filter(None, map(self._asker, rights)), None):
                yield failure(f"{lack}, which {asker} needs", remedy)
            elif gaps := self.installation.gaps:
                yield warning(f"{lack}, and whether anything needs that was not seen: {gaps[0]}", remedy)
            else:
                yield ok(
                    f"idle without the component {RIGHTS.granted_by(rights[0])}, which nothing has opted in to: {lack}"
                )

    def _lacks(self, needs: Iterable[Need], by: Callable[[Need], str]) -> list[tuple[str, str, list[Need]]]:
        """Each group of rights that the account lacks, after its description and its remedy."""
        rights = {(r.kind, r.resource, r.verbs, r.namespace, r.name): r for r in self._rights(needs)}.values()
        groups: dict[str, list[Need]] = defaultdict(list)
        with ThreadPoolExecutor(_REVIEWS_AT_ONCE) as pool:
            for right in compress(rights, pool.map(self._is_denied, rights)):
                groups[by(right)].append(right)
        return [
            (f"{self.name} may not {_describe(each)}", self._remedy(each[0]), each)
            for each in groups.values()
        ]

    def _rights(self, needs: Iterable[Need]) -> Iterator[Need]:
        policy = self.installation.policy
        for need in needs:
            only = policy.home if need.namespace == HOME else need.namespace
            if policy.scope and need.kind == NAMESPACE:
                yield from (Need(NAMESPACE, ("get",), namespace=each, name=each) for each in policy.scope)
            elif self.installation.in_use(need.kind) and (not only or policy.covers(only)):
                for namespace, verb in product([only] if only else policy.scope or [""], need.verbs):
                    yield replace(need, verbs=(verb,), namespace=namespace)

    def _is_denied(self, right: Need) -> bool:
        home, api = self.installation.home, self.installation.cluster.api
        review = {
            "user": f"system:serviceaccount:{home}:{self.name}",
            "groups": ["system:serviceaccounts", f"system:serviceaccounts:{home}", "system:authenticated"],
            "resourceAttributes": {
                "group": right.kind.group,
                "resource": right.kind.plural,
                "subresource": right.subresource,
                "verb": right.verbs[0],
                "namespace": right.namespace,
                "name": right.name,
            },
        }
        # The local kind of review is open to a namespace's own admin.
        local = f"/namespaces/{right.namespace}/local" if right.namespace else "/"
        answer = api.request("POST", f"{_REVIEWS}{local}subjectaccessreviews", body={"spec": review})
        return not answer.body["status"]["allowed"]

    def _asker(self, right: Need) -> Ref | None:
        writers = (
            each.name for each in REGISTRY if any(need.component == right.component for need in each.needs)
        )
        users = [READER] if right.verbs[0] in READ or right.subresource else writers
        return next(filter(None, (self.installation.uses.get((name, right.kind)) for name in users)), None)

    def _remedy(self, right: Need) -> str:
        installation, resource = self.installation, right.kind.resource
        if right.kind in installation.chosen and right.verbs[0] in (
            "watch",
            *installation.chosen[right.kind],
        ):
            # No manifest of ours knows the kinds that a policy may choose, and the chart only those in its values.
            role, where = ("role", f" -n {right.namespace}") if right.namespace else ("clusterrole", "")
            name, account = f"{self.name}-reads-{resource}", f"{installation.home}:{self.name}"
            own = () if self.is_source else installation.chosen[right.kind]
            verbs = ",".join(dict.fromkeys((*READ, "watch", *own)))
            return (
                f"kubectl create {role} {name}{where} --verb={verbs} --resource={resource} && "
                f"kubectl create {role}binding {name}{where} --{role}={name} --serviceaccount={account}"
            )
        component = RIGHTS.watching_granted_by(right.kind) if self.is_source else RIGHTS.granted_by(right)
        if installation.policy.scope:
            role = Right(right, "", component).namespaced_role
            applied = (
                f"kubectl apply -n {right.namespace} -f knative/components/namespaced/{role or 'roles'}.yaml"
            )
            return installation.remedy(applied, value_for(role or "namespaced"))
        if self.name in map(_account_of, installation.ours(EVENT_SOURCE)):
            return installation.remedy("apply eventsources/argo again", "rbac.create=true")
        if component:
            edit = f"turn on knative/components/{component} in the kustomization.yaml"
            return installation.remedy(edit, value_for(component))
        return installation.remedy(
            "apply every file of knative/rbac, or turn off in the policy the functions that you left out",
            "rbac.create=true",
        )


def _describe(rights: list[Need]) -> str:
    by_resource: dict[str, list[str]] = defaultdict(list)
    for right in rights:
        name = "".join(f"/{part}" for part in (right.name, right.subresource) if part)
        where = f" in {right.namespace}" if right.namespace and right.kind.namespaced else ""
        by_resource[f"{right.kind.resource}{name}{where}"].extend(right.verbs)
    return some(f"{'/'.join(verbs)} {resource}" for resource, verbs in by_resource.items())
