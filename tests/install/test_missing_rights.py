"""A served kind without its right is idle, and an error only for what has opted in to it."""

import pytest

from tests.cli.terminal import Terminal
from tests.install.layouts import read
from tests.status.reporting import ReportingWorld
from tests.support import marks
from tests.support.install import install_rbac, moved
from tests.support.workloads import consumer, unmanaged
from tests.support.world import World
from unstale.engine.sweep_record import read_sweep_record
from unstale.local.accounts import install_accounts
from unstale.local.admin import Admin
from unstale.local.certificates import make_ca
from unstale.local.control_plane import connect
from unstale.local.crds import own_crds
from unstale.local.samples import build, config_map, secret
from unstale.model import kinds
from unstale.model.outcomes import State
from unstale.model.refs import Ref
from unstale.source.plan import Planner
from unstale.status.survey import Survey


@pytest.fixture
def world(admin, home):
    return World(admin, home)


@pytest.fixture
def team(ns):
    return ns("team")


def running_as(accounts, home):
    return ReportingWorld(Admin(connect(accounts.functions)), home)


def test_with_no_component_all_else_works(plane, world, home, team, caplog):
    world.admin.install_crds(own_crds())
    accounts = install_rbac(plane, home, components=())
    limited = running_as(accounts, home)
    settings = world.admin.create(config_map(team, "settings", {"a": "1"}))
    world.admin.create(unmanaged(team, "bystander", labels={}))
    app = world.admin.create(consumer(team, spec={"replicas": 0}))
    assert limited.sweep().keys() == {app}
    assert read_sweep_record(plane.cluster, home).succeeded
    world.admin.patch(settings, {"data": {"a": "2"}})
    assert (limited.event(settings).keys(), world.restarts(app)) == ({app}, 1)
    assert [each.getMessage() for each in caplog.records if each.levelname != "INFO"] == []
    watched = {query.kind for query in Planner(connect(accounts.watch), home, False).plan().queries}
    assert {kind for kind in watched if kind.optional} == {kinds.CRON_JOB}


def test_a_command_says_what_its_user_may_not_list(plane, home):
    files = [f"knative/rbac/{name}.yaml" for name in ("accounts", "engine", "mirror")]
    user = running_as(install_accounts(plane, moved(read(*files), home), home), home)
    unseen = {each.message.partition(":")[0] for each in Survey(user.engine).everything() if each.forbidden}
    assert unseen >= {"cannot list rollouts", "cannot list serviceaccounts"}


def test_a_right_that_a_function_cannot_do_without_still_fails_the_sweep(plane, world, home):
    files = [f"knative/rbac/{name}.yaml" for name in ("accounts", "engine", "mirror")]
    limited = running_as(install_accounts(plane, moved(read(*files), home), home), home)
    world.policy(functions="mirror, kubeconfig")
    (failed,) = limited.sweep().values()
    assert (failed.function, failed.state) == ("kubeconfig", State.FAILED)
    assert "cannot list serviceaccounts" in failed.message
    world.policy(functions="mirror")
    assert limited.sweep() == {}


@pytest.mark.parametrize("unlisted", [None, "deployments", "cronjobs", "pods", "rollouts"])
def test_the_roles_of_mirror_alone_show_whether_a_copy_may_go(plane, world, home, team, unlisted):
    own = (f"knative/rbac/{name}.yaml" for name in ("accounts", "engine", "mirror"))
    served = (f"knative/components/{name}/rbac.yaml" for name in ("argo-rollouts", "openshift"))
    roles = moved(read(*own, *served), home)
    for role in (each for each in roles if "rules" in each):
        role["rules"] = [rule for rule in role["rules"] if unlisted not in rule["resources"]]
    limited = running_as(install_accounts(plane, roles, home), home)
    world.policy(functions="mirror")
    labels, copy = {marks.MIRROR: "true"}, Ref(kinds.SECRET, team, "login")
    said = {marks.TO: team, marks.PRUNE: "true"}
    source = world.add(secret(home, "login", {"a": "1"}, labels=labels, annotations=said))
    world.admin.patch(source, {"metadata": {"annotations": {marks.TO: "elsewhere"}}})
    outcome = limited.sweep()[copy]
    assert (outcome.state, bool(world.admin.get(copy))) == (
        (State.ORPHANED, True) if unlisted else (State.CHANGED, False)
    )


def test_a_cron_job_without_the_component_is_warned_and_is_not_fresh(plane, world, home, team):
    limited, terminal = (
        running_as(install_rbac(plane, home, components=()), home),
        Terminal(world, plane.kubeconfig),
    )
    world.admin.create(config_map(team, "settings", {"a": "1"}))
    pod = consumer(team)["spec"]["template"]
    pod["spec"]["restartPolicy"] = "Never"
    spec = {"schedule": "0 0 * * *", "suspend": True, "jobTemplate": {"spec": {"template": pod}}}
    labels = {"unstale.dev/run-on-change": "true"}
    cron_job = world.admin.create(build(kinds.CRON_JOB, team, "migrate", labels=labels, spec=spec))
    limited.sweep()
    assert read_sweep_record(plane.cluster, home).succeeded
    assert "cannot patch" in world.warnings(cron_job)["WriteDenied"]
    assert "component run-on-change" in world.check()[cron_job].message
    assert terminal.check("--strict", "-n", team)[0] == 1
    world.event(cron_job)
    assert terminal.check("--strict", "-n", team)[0] == 0


def test_without_the_rights_over_nodes_only_what_opted_in_is_refused(plane, world, home, team):
    limited = running_as(install_rbac(plane, home, ("openshift", "hypershift")), home)
    create, role = world.admin.create, {"matchLabels": {"machineconfiguration.openshift.io/role": "worker"}}
    create(build(kinds.PROXY, "", "cluster", spec={"httpProxy": "http://proxy.example.test:3128"}))
    create(config_map(team, "ca", {"ca-bundle.crt": make_ca("Root")}))
    keys = create(secret(team, "proxy", labels={marks.INJECT_PROXY: "true"}))
    pool = create(build(kinds.MACHINE_CONFIG_POOL, "", "worker", spec={"machineConfigSelector": role}))
    cluster = create(
        build(kinds.HOSTED_CLUSTER, team, "guest", spec={"additionalTrustBundle": {"name": "ca"}})
    )
    node_pool = create(build(kinds.NODE_POOL, team, "workers", spec={"clusterName": "guest"}))
    assert {ref: each.state for ref, each in limited.sweep().items()} == {keys: State.CHANGED}
    for ref, label in ((pool, marks.NODE_PROXY), (cluster, marks.HOSTED_TRUST)):
        world.admin.patch(ref, {"metadata": {"labels": {label: "true"}}})
    refused = {ref for ref, each in limited.sweep().items() if each.reason == "WriteDenied"}
    assert refused == {Ref(kinds.MACHINE_CONFIG, "", "99-worker-unstale-proxy"), node_pool}
    assert not limited.report.count(State.FAILED)
    assert all("WriteDenied" in world.warnings(ref) for ref in (pool, cluster))


def test_the_record_that_a_rollout_asked_for_outlasts_the_right_to_see_it(plane, world, home, team):
    limited = running_as(install_rbac(plane, home, components=()), home)
    settings = world.admin.create(config_map(team, "settings", {"a": "1"}))
    app = world.admin.create(consumer(team, labels={}, spec={"replicas": 0}))
    spec = {"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app"}}
    world.add(build(kinds.ARGO_ROLLOUT, team, "app", labels={marks.ROLLOUT: "true"}, spec=spec))
    world.admin.patch(settings, {"data": {"a": "2"}})
    assert limited.sweep()[app].reason == "RolloutsUnseen"
    world.sweep()
    assert world.restarts(app) == 1


def test_a_user_who_may_not_list_helms_releases_learns_that_and_what_is_stale(plane, world, home, team):
    roles = moved(read(*(f"knative/rbac/{name}.yaml" for name in ("accounts", "engine", "rollout"))), home)
    for rule in (rule for each in roles for rule in each.get("rules", ())):
        rule["resources"] = ["configmaps"] if "secrets" in rule["resources"] else rule["resources"]
    user = running_as(install_accounts(plane, roles, home), home)
    world.policy(functions="rollout")
    settings = world.admin.create(config_map(team, "settings", {"a": "1"}))
    app = world.add(consumer(team, annotations={"meta.helm.sh/release-name": "app"}))
    world.admin.patch(settings, {"data": {"a": "2"}})
    outcome = user.check()[app]
    assert (outcome.state, [each.reason for each in outcome.notices]) == (State.STALE, ["Unreadable"])
