"""`check -n` and `explain` for a namespace's own users."""

import pytest
import yaml

from tests.cli.terminal import Terminal, next_second
from tests.support import marks
from tests.support.install import ROOT, moved
from tests.support.pods import Kubelet, app
from tests.support.world import data_patch
from unstale.local import samples
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, SECRET
from unstale.model.refs import namespace_ref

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


@pytest.mark.parametrize("kind", [CONFIG_MAP, SECRET], ids=str)
def test_an_edit_that_unstale_has_not_seen_is_not_green_and_a_gate_follows_it(
    terminal, tenant, admin, world, team, kind
):
    source = admin.create((samples.secret if kind == SECRET else samples.config_map)(team, "own", {"k": "1"}))
    kubelet = Kubelet(world)
    kubelet.run(web := admin.create(app(team, env_from=[samples.env_from(kind, "own")])))
    world.sweep()
    kubelet.await_status(web, 1)
    world.sweep()
    until_reported(tenant, team)
    gate = "--from", f"{kind}/own", "-n", team, "--strict"
    assert (tenant.check("-n", team)[0], tenant.check(*gate)[0]) == (0, 0)
    next_second()
    admin.patch(source, data_patch(source, {"k": "2"}))
    assert (tenant.check("-n", team)[0], tenant.check(*gate)[0]) == (1, 1)
    world.event(source)
    assert tenant.check(*gate)[0] == 3
    next_second()
    kubelet.run(web)
    world.event(web)
    kubelet.await_status(web, 1)
    world.event(web)
    assert tenant.check(*gate)[0] == 0
    admin.patch(source, {"metadata": {"labels": {marks.MIRROR: "true"}, "annotations": {marks.TO: "*"}}})
    assert "may feed other namespaces" in tenant.run("check", *gate).stdout


def test_a_report_does_not_count_under_a_pause(terminal, tenant, world, team):
    terminal.mirrored(team, "shared", {"k": "1"})
    world.sweep()
    until_reported(tenant, team)
    world.annotate(namespace_ref(world.home), {marks.PAUSED: "true"})
    result = tenant.run("check", "-n", team)
    assert (result.exit_code, "Unstale is paused" in result.stdout) == (2, True)


def test_what_was_mended_during_a_pause_is_not_called_broken_by_the_report(tenant, admin, world, team):
    trust = world.add(samples.config_map(team, "trust", labels={marks.INJECT_BUNDLE: "none"}))
    world.sweep()
    until_reported(tenant, team)
    assert tenant.check("-n", team)[0] == 1
    world.annotate(namespace_ref(world.home), {marks.PAUSED: "true"})
    admin.delete(trust)
    assert tenant.check("-n", team)[0] == 2


def test_no_sweep_is_said_to_have_confirmed_a_report_that_came_after_it(terminal, tenant, world, team):
    world.sweep()
    world.event(terminal.mirrored(team, "shared", {"k": "1"})[0])
    shown = wait_for(
        lambda: "comes from" in (text := tenant.run("check", "-n", team).stdout) and text, "the roles"
    )
    assert "confirmed" not in shown
    world.advance(seconds=2)
    world.sweep()
    until_reported(tenant, team)
