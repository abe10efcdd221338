"""The service accounts of an installation on a local control plane, so that nothing there runs as admin."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from unstale.handlers import REGISTRY
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.control_plane import ControlPlane
from unstale.local.waiting import wait_for
from unstale.model.marks import DEFAULT_HOME
from unstale.model.needs import HOME, Need
from unstale.model.objects import Json

FUNCTIONS_ACCOUNT = "unstale"
WATCH_ACCOUNT = "unstale-watch"
WATCH_VERBS = ("get", "list", "watch")
_RBAC = "rbac.authorization.k8s.io"


class Accounts(Struct, frozen=True):
    """Kubeconfig files."""

    functions: Path
    watch: Path


def shipped_accounts(plane: ControlPlane, home: str = DEFAULT_HOME) -> Accounts:
    """The accounts of `knative/rbac` with every component's rights. A wheel has no manifests to apply."""
    return install_accounts(plane, list(rbac_from_needs(home)), home)


def rbac_from_needs(home: str = DEFAULT_HOME) -> Iterator[Json]:
    watching = tuple(Need(kind, WATCH_VERBS) for kind in REGISTRY.watched_kinds())
    for account, needs in ((FUNCTIONS_ACCOUNT, REGISTRY.needs()), (WATCH_ACCOUNT, watching)):
        yield samples.service_account(home, account)
        yield from rbac_for(f"{account}.{home}", [account], needs, home)


def rbac_for(name: str, accounts: Sequence[str], needs: Sequence[Need], home: str) -> Iterator[Json]:
    """The roles and bindings of this name that give these accounts what they need."""
    for namespace in dict.fromkeys(map(granted_in, needs)):
        kind = "Role" if namespace else "ClusterRole"
        head = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": name, "namespace": namespace and home}}
        rules = [_rule(need) for need in needs if granted_in(need) == namespace]
        yield {**head, "kind": kind, "rules": rules}
        yield {
            **head,
            "kind": f"{kind}Binding",
            "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": each, "namespace": home} for each in accounts],
        }


def granted_in(need: Need) -> str:
    """HOME, or empty for everywhere: the manifests put no Role into another namespace."""
    return HOME if need.namespace == HOME else ""


def install_accounts(plane: ControlPlane, objects: Sequence[Json], home: str = DEFAULT_HOME) -> Accounts:
    admin = Admin(plane.cluster)
    admin.ensure_namespace(home)
    apply_rights(admin, objects)
    return Accounts(plane.kubeconfig_for(home, FUNCTIONS_ACCOUNT), plane.kubeconfig_for(home, WATCH_ACCOUNT))


def apply_rights(admin: Admin, objects: Sequence[Json]) -> None:
    """Returns when the roles are honoured: the authorizer learns of them a moment after they are stored."""
    for body in objects:
        admin.apply(body)
    for subject, namespace, rule in granted_rules(objects):
        allowed = partial(_allowed, admin, subject, namespace, rule)
        wait_for(allowed, f"the rights of {subject['name']} on {rule['resources'][0]}")


def granted_rules(objects: Sequence[Json]) -> Iterator[tuple[Json, str, Json]]:
    """Each account, namespace (empty for all) and rule that the bindings among these objects join."""
    by_name = {(o["kind"], o["metadata"].get("namespace", ""), o["metadata"]["name"]): o for o in objects}
    for (kind, namespace, _), binding in by_name.items():
        if kind.endswith("RoleBinding"):
            ref = binding["roleRef"]
            role = by_name[ref["kind"], namespace if ref["kind"] == "Role" else "", ref["name"]]
            accounts = (who for who in binding["subjects"] if who["kind"] == "ServiceAccount")
            yield from ((who, namespace, rule) for who in accounts for rule in role["rules"])


def _rule(need: Need) -> Json:
    rule = {"apiGroups": [need.kind.group], "resources": [need.resource], "verbs": list(need.verbs)}
    return {**rule, "resourceNames": [need.name]} if need.name else rule


def _allowed(admin: Admin, subject: Json, namespace: str, rule: Json) -> bool:
    attributes = {
        "namespace": namespace,
        "group": rule["apiGroups"][0],
        "resource": rule["resources"][0],
        "name": rule.get("resourceNames", [""])[0],
        "verb": rule["verbs"][-1],
    }
    user = f"system:serviceaccount:{subject['namespace']}:{subject['name']}"
    review = {"spec": {"user": user, "resourceAttributes": attributes}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return bool(admin.cluster.api.request("POST", path, body=review).body["status"]["allowed"])
