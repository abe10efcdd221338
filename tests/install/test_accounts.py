"""What the API server lets the shipped accounts do, and what it refuses them."""

import pytest

from tests.install.layouts import read
from tests.support.install import install_rbac, moved
from tests.support.marks import RESTARTED_FOR, ROLLOUT
from unstale.engine.engine import Engine
from unstale.engine.sweep_record import read_sweep_record
from unstale.local import samples
from unstale.local.accounts import install_accounts, shipped_accounts
from unstale.local.control_plane import connect
from unstale.model.errors import Denied
from unstale.model.kinds import DEPLOYMENT, SECRET

RBAC = "/apis/rbac.authorization.k8s.io/v1"
MACHINES = "/apis/machineconfiguration.openshift.io/v1"
IN_DEFAULT = "/api/v1/namespaces/default"
WORKLOADS = "/apis/apps/v1/namespaces/default/deployments"

NEITHER = [
    ("GET", "/api/v1/nodes"),
    ("GET", f"{IN_DEFAULT}/pods/x"),
    ("POST", f"{IN_DEFAULT}/pods"),
    ("DELETE", f"{IN_DEFAULT}/pods/x"),
    ("POST", f"{IN_DEFAULT}/pods/x/exec"),
    ("POST", f"{IN_DEFAULT}/serviceaccounts"),
    ("POST", f"{IN_DEFAULT}/serviceaccounts/default/token"),
    ("GET", f"{IN_DEFAULT}/services/other"),
    ("PUT", f"{IN_DEFAULT}/secrets/x"),
    ("DELETE", f"{IN_DEFAULT}/secrets"),
    ("POST", "/api/v1/namespaces"),
    ("PATCH", IN_DEFAULT),
    ("DELETE", "/api/v1/namespaces/x"),
    ("POST", WORKLOADS),
    ("DELETE", f"{WORKLOADS}/x"),
    ("PATCH", f"{WORKLOADS}/x/status"),
    ("POST", f"{RBAC}/clusterrolebindings"),
    ("PATCH", f"{RBAC}/clusterroles/unstale-engine"),
    ("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"),
    ("PATCH", "/apis/config.openshift.io/v1/proxies/cluster"),
    ("PATCH", f"{MACHINES}/machineconfigpools/worker"),
    ("PATCH", "/apis/hypershift.openshift.io/v1beta1/namespaces/default/hostedclusters/x"),
    ("DELETE", "/apis/hypershift.openshift.io/v1beta1/namespaces/default/nodepools/x"),
]
BY_COMPONENT = [
    ("PATCH", f"{IN_DEFAULT}/serviceaccounts/default"),
    ("POST", "/apis/batch/v1/namespaces/default/jobs"),
]
FUNCTIONS_ONLY = [
    *BY_COMPONENT,
    ("GET", f"{IN_DEFAULT}/pods"),
    ("PATCH", f"{IN_DEFAULT}/configmaps/x"),
    ("PATCH", f"{IN_DEFAULT}/secrets/x"),
    ("DELETE", f"{IN_DEFAULT}/secrets/x"),
    ("PATCH", f"{WORKLOADS}/x"),
    ("PATCH", f"{IN_DEFAULT}/events/x"),
    ("DELETE", f"{MACHINES}/machineconfigs/x"),
]


def refused(kubeconfig, requests):
    api = connect(kubeconfig).api
    found = []
    for method, path in requests:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            api.request(method, path, {"dryRun": "All"}, {}, content_type=content_type, expect=(404,))
        except Denied as error:
            found += [(method, path)] if error.status == 403 else []
    return found


@pytest.mark.parametrize("install", [install_rbac, shipped_accounts])
def test_the_accounts_are_refused_what_they_do_not_need(plane, install):
    accounts = install(plane)
    assert refused(accounts.functions, NEITHER + FUNCTIONS_ONLY) == NEITHER
    assert refused(accounts.watch, NEITHER + FUNCTIONS_ONLY) == NEITHER + FUNCTIONS_ONLY
    assert refused(accounts.watch, [("GET", "/api/v1/secrets")]) == []


def test_some_rights_come_only_with_their_component(plane, ns):
    assert refused(install_rbac(plane, ns("home"), components=()).functions, BY_COMPONENT) == BY_COMPONENT


def test_two_homes_can_share_a_cluster(plane, ns):
    first, second = install_rbac(plane, ns("one")), install_rbac(plane, ns("two"))
    assert refused(first.functions, FUNCTIONS_ONLY) == refused(second.functions, FUNCTIONS_ONLY) == []


def test_rollout_alone_works_without_the_right_to_write_secrets(plane, admin, home, ns):
    files = [f"knative/rbac/{name}.yaml" for name in ("accounts", "engine", "rollout")]
    files += [
        f"knative/components/{name}/rbac.yaml" for name in ("knative-services", "argo-rollouts", "openshift")
    ]
    accounts, team = install_accounts(plane, moved(read(*files), home), home), ns("team")
    writes = [
        (method, f"{IN_DEFAULT}/{kind}/x")
        for method in ("PATCH", "DELETE")
        for kind in ("secrets", "configmaps")
    ]
    assert refused(accounts.functions, writes) == writes
    admin.create(samples.config_map(home, "unstale", {"functions": "rollout"}))
    login = admin.create(samples.secret(team, "login", {"password": "one"}))
    uses = [samples.env_from(SECRET, "login")]
    app = admin.create(samples.workload(DEPLOYMENT, team, "app", env_from=uses, labels={ROLLOUT: "true"}))
    engine = Engine(connect(accounts.functions), home)
    assert not engine.sweep("first").retry
    assert read_sweep_record(plane.cluster, home).succeeded
    admin.patch(login, {"stringData": {"password": "two"}})
    assert not engine.reconcile(login).retry
    assert admin.get(app).at("spec", "template", "metadata", "annotations", RESTARTED_FOR)
