"""`check -n` and `explain` for a namespace's own users."""

import pytest
import yaml

from tests.cli.terminal import Terminal
from tests.support import marks
from tests.support.install import ROOT, moved
from unstale.local import samples
from unstale.local.waiting import wait_for
from unstale.model.kinds import SECRET

pytestmark = pytest.mark.usefixtures("report_crd")
RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def tenant(request, admin, plane, world, team):
    """A terminal for someone with one of Kubernetes' own roles in the namespace, beside the shipped roles."""
    for each in moved(
        list(yaml.safe_load_all((ROOT / "knative/components/crds/freshnessreports.yaml").read_text())),
        world.home,
    ):
        admin.apply(each)
    admin.create(samples.service_account(team, "tenant"))
    binding = {
        "metadata": {"namespace": team, "name": "tenant"},
        "subjects": [{"kind": "ServiceAccount", "namespace": team, "name": "tenant"}],
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": getattr(request, "param", "admin")},
    }
    admin.create({"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", **binding})
    return Terminal(world, plane.kubeconfig_for(team, "tenant"))


def until_reported(tenant, team):
    wait_for(
        lambda: "A sweep confirmed it" in tenant.run("check", "-n", team).stdout, "the roles to aggregate"
    )


@pytest.mark.parametrize("tenant", ["view", "admin"], indirect=True)
def test_the_report_answers_where_their_rights_do_not_reach(terminal, tenant, admin, world, team):
    _, copy = terminal.mirrored(team, "login", {"k": "1"}, SECRET)
    terminal.app(team, "db", copy)
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    terminal.app(team, "web", settings)
    world.sweep()
    until_reported(tenant, team)
    code, states = tenant.states("-n", team)
    assert (code, states["Deployment/db"], states["Deployment/web"]) == (0, "fresh", "fresh")
    explained = tenant.run("explain", "deploy/db", "-n", team)
    assert (explained.exit_code, f"comes from the freshnessreport {team}/unstale" in explained.stdout) == (
        0,
        True,
    )

    world.add(samples.config_map(team, "trust", labels={marks.INJECT_BUNDLE: "none"}))
    admin.patch(settings, {"data": {"a": "2"}})
    code, states = tenant.states("-n", team)
    assert (code, states["ConfigMap/trust"]) == (1, "refused")
    assert states["Deployment/web"] == "stale", "no event has come, but they can see that themselves"
    assert "refused (trust)" in tenant.run("explain", "cm/trust", "-n", team).stdout
    assert tenant.check("deploy/db", "-n", team)[0] == 0
    admin.create(samples.config_map(team, "unseen", labels={marks.INJECT_BUNDLE: "none"}))
    assert tenant.states("-n", team)[1]["ConfigMap/unseen"] == "unknown"


def test_a_report_is_not_taken_for_fresh_once_sweeps_have_stopped(terminal, tenant, world, team):
    terminal.mirrored(team, "shared", {"k": "1"})
    world.advance(minutes=-31)
    world.sweep()
    until_reported(tenant, team)
    result = tenant.run("check", "-n", team)
    assert (result.exit_code, "no sweep is known to have confirmed the report since" in result.stdout) == (
        2,
        True,
    )
    world.advance(minutes=31)
    world.sweep()
    assert tenant.check("-n", team)[0] == 0


def test_a_rollout_that_the_report_leaves_out_is_seen_by_its_pods(terminal, tenant, admin, world, team):
    login = admin.create(samples.secret(team, "login", {"k": "1"}))
    web = terminal.app(team, "web", login)
    admin.patch(web, {"spec": {"strategy": {"type": "RollingUpdate"}}})
    terminal.rolled_out(web)
    world.sweep()
    world.put(login, k="2")
    until_reported(tenant, team)
    assert (world.status(team)["result"], tenant.states("-n", team)) == (
        "fresh",
        (3, {"Deployment/web": "waiting"}),
    )
