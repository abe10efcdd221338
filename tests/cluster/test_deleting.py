"""Deleting is the last resort, and an object that is missing may be on its way back."""

from itertools import permutations

import pytest

from tests.support import marks
from tests.support.derivations import conditions, named
from tests.support.workloads import fleet
from tests.support.world import World
from unstale.cluster.client import collection_path
from unstale.local import samples
from unstale.local.certificates import make_ca
from unstale.local.crds import own_crds
from unstale.local.samples import build, config_map, derivation, env_from, secret
from unstale.local.waiting import wait_for
from unstale.model import budget
from unstale.model.errors import Denied
from unstale.model.kinds import (
    ARGO_ROLLOUT,
    CRON_JOB,
    DEPLOYMENT,
    DEPLOYMENT_CONFIG,
    KNATIVE_SERVICE,
    MACHINE_CONFIG,
    MACHINE_CONFIG_POOL,
    POD,
    PROXY,
    SECRET,
)
from unstale.model.outcomes import State
from unstale.model.refs import Ref

[CRD] = (each for each in own_crds() if each["spec"]["names"]["kind"] == "Derivation")


@pytest.fixture(autouse=True)
def _crd(admin, _tidy_after_test):
    admin.install_crds([CRD])


def saved(found):
    """As a backup holds it."""
    metadata = {key: found.at("metadata", key) for key in ("name", "namespace", "labels", "annotations")}
    body = {key: value for key, value in found.body.items() if key != "status"}
    return body | {"metadata": {key: value for key, value in metadata.items() if value}}


@pytest.fixture
def derived(world, team):
    db = world.add(secret(team, "db", {"host": "one"}))
    out = Ref(SECRET, team, "out")
    app = world.add(derivation(team, "app", {"db": named(db)}, named(out), {"url": "{{ db.host }}"}))
    return db, app, out


@pytest.mark.parametrize("order", [*permutations(range(3))], ids=str)
def test_a_restored_target_stays_and_is_taken_up_in_any_order(world, derived, order):
    db, app, out = derived
    backup = [saved(world.admin.get(ref)) for ref in derived]
    for ref in derived:
        world.admin.delete(ref)
    for index in order:
        if not world.admin.get(derived[index]):
            world.add(backup[index])
        world.sweep()
        assert not [each for each in world.writes if each.method == "DELETE"]
    assert conditions(world.admin.get(app)) == (True, False, "UpToDate")
    world.put(db, host="two")
    assert world.data(out) == {"url": "two"}


def test_a_restored_target_that_was_taken_up_goes_with_its_derivation(world, derived):
    _, app, out = derived
    backup = [saved(world.admin.get(ref)) for ref in (out, app)]
    for ref in (out, app):
        world.admin.delete(ref)
    world.add(backup[0])
    assert "on its way back" in world.check()[out].message
    world.add(backup[1])
    world.remove(app)
    assert world.admin.get(out) is None


def test_a_restored_copy_is_not_pruned_before_its_source_is_back(world, team):
    options = {"labels": {marks.MIRROR: "true"}, "annotations": {marks.TO: team, marks.PRUNE: "true"}}
    source, copy = world.add(secret(world.home, "db", {"k": "1"}, **options)), Ref(SECRET, team, "db")
    backup = saved(world.admin.get(copy))
    world.remove(source)
    assert world.admin.get(copy) is None
    world.add(backup)
    assert (world.data(copy), world.check()[copy].state) == ({"k": "1"}, State.ORPHANED)


def test_a_restored_machine_config_reboots_nothing_before_its_pool_is_back(world):
    role = {"matchLabels": {"machineconfiguration.openshift.io/role": "worker"}}
    world.add(build(PROXY, "", "cluster", spec={"httpProxy": "http://proxy.example.test:3128"}))
    labels = {marks.NODE_PROXY: "true"}
    pool = world.add(
        build(MACHINE_CONFIG_POOL, "", "worker", labels=labels, spec={"machineConfigSelector": role})
    )
    config = Ref(MACHINE_CONFIG, "", "99-worker-unstale-proxy")
    backup = saved(world.admin.get(config))
    world.admin.delete(pool)
    world.admin.delete(config)
    world.add(backup)
    assert world.check()[config].state == State.ORPHANED


@pytest.mark.parametrize("slowly", [False, True], ids=["gone", "terminating"])
def test_targets_outlive_the_crd_and_wait_for_their_derivations_to_return(world, team, derived, slowly):
    db, app, out = derived
    backup, crd = saved(world.admin.get(app)), world.admin.ref(CRD)
    blocker = derivation(team, "blocker", {}, {"kind": "Secret"}, {"k": "1"})
    blocker["metadata"]["finalizers"] = ["example.com/hold"] if slowly else []
    blocker = world.admin.create(blocker)
    world.admin.delete(crd)
    wait_for(lambda: not world.admin.get(app if slowly else crd), "the Derivation to go")
    assert world.event(app)[out].state == State.ORPHANED
    if slowly:
        world.admin.patch(blocker, {"metadata": {"finalizers": None}})
    wait_for(lambda: not world.admin.get(crd), "the CRD to go")
    assert world.sweep()[out].state == State.ORPHANED
    world.admin.install_crds([CRD])
    assert world.sweep()[out].state == State.ORPHANED
    world.add(backup)
    world.put(db, host="two")
    assert world.data(out) == {"url": "two"}
    world.remove(app)
    assert world.admin.get(out) is None


def test_a_new_installation_deletes_nothing_that_an_earlier_one_left(world, ns, derived):
    _, app, out = derived
    world.admin.delete(app)
    written = world.admin.get(out).last_written
    wait_for(lambda: f"{world.now():%Y-%m-%dT%H:%M:%SZ}" > written, "the next second")
    assert World(world.admin, ns("home")).sweep()[out].state == State.ORPHANED


def test_a_renamed_target_goes_only_after_its_successor_exists(world, team, derived):
    _, app, out = derived
    world.edit(app, {"spec": {"target": {"name": "new"}, "data": {"url": "{{ db.hots }}"}}})
    assert (world.data(out), world.check()[out].state) == ({"url": "one"}, State.ORPHANED)
    world.edit(app, {"spec": {"data": {"url": "{{ db.host }}"}}})
    assert [each.method for each in world.writes if "/secrets" in each.path] == ["POST", "DELETE"]
    assert (world.data(out), world.data(Ref(SECRET, team, "new"))) == (None, {"url": "one"})


def reader(kind, team, **options):
    manifest = samples.workload(DEPLOYMENT, team, "web", env_from=[env_from(SECRET, "out", **options)])
    template = manifest["spec"]["template"]
    if kind == CRON_JOB:
        template["spec"]["restartPolicy"] = "Never"
        return build(
            kind, team, "web", spec={"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": template}}}
        )
    if kind == POD:
        return build(kind, team, "web", spec=template["spec"] | {"automountServiceAccountToken": False})
    return manifest | {"spec": manifest["spec"] | {"replicas": 0}}


@pytest.mark.parametrize("kind", [DEPLOYMENT, CRON_JOB, POD], ids=str)
def test_a_target_is_an_orphan_for_as_long_as_something_requires_it(world, team, derived, kind):
    _, app, out = derived
    wait_for(lambda: world.admin.list(world.admin.kind("v1", "ServiceAccount"), team), "the default account")
    web = world.admin.create(reader(kind, team))
    assert world.remove(app)[out].state == State.ORPHANED
    assert f"while {web} requires it" in world.warnings(out)["Orphaned"]
    world.admin.delete(web)
    world.sweep()
    assert world.admin.get(out) is None


def test_an_optional_reader_does_not_keep_a_target(world, team, derived):
    _, app, out = derived
    world.admin.create(reader(DEPLOYMENT, team, optional=True))
    world.remove(app)
    assert world.admin.get(out) is None


@pytest.mark.parametrize(
    ("kind", "stays"),
    # The Deployments of a Knative Service speak for it. Nothing does for a Rollout that is scaled to zero.
    [(DEPLOYMENT, True), (ARGO_ROLLOUT, True), (DEPLOYMENT_CONFIG, True), (KNATIVE_SERVICE, False)],
    ids=str,
)
def test_a_target_stays_if_its_readers_cannot_be_listed(world, derived, monkeypatch, kind, stays):
    _, app, out = derived
    request = world.api.request

    def denying(method, path, *arguments, **options):
        if path == collection_path(kind, out.namespace):
            raise Denied("the API server answered 403 Forbidden", 403)
        return request(method, path, *arguments, **options)

    monkeypatch.setattr(world.api, "request", denying)
    assert ("403" in world.remove(app)[out].message) == stays
    assert bool(world.admin.get(out)) == stays


def test_a_target_stays_if_its_readers_are_too_large_to_hold(world, team, derived, monkeypatch):
    _, app, out = derived
    monkeypatch.setattr(budget, "LIST_BYTES_IN_A_NAMESPACE", 1 << 20)
    for number in range(6):
        world.admin.create(samples.workload(DEPLOYMENT, team, f"w{number}", annotations={"a": "x" * 200_000}))
    outcome = world.remove(app)[out]
    assert outcome.message == f"the deployments in {team} are larger than 1 MiB together"
    assert world.admin.get(out)
    assert not outcome.retry
    assert world.check()[out].state == State.STALE


def test_a_policy_that_is_gone_stops_all_writes_until_an_empty_one_gives_the_defaults(world, team):
    policy = world.policy(mode="audit")
    source, apps = fleet(world, team, 3)
    world.put(source, a="2")
    world.admin.delete(policy)
    replica = World(world.admin, world.home)
    for work in (lambda: replica.event(policy), lambda: replica.event(source), replica.sweep):
        work()
        assert not replica.writes
    assert "an empty one" in world.warnings(policy)["BadPolicy"]
    assert [each.reason for each in replica.check().values()] == ["BadPolicy"]
    world.add(config_map(world.home, marks.POLICY_NAME))
    assert [world.restarts(app) for app in apps] == [1, 1, 1]


@pytest.mark.parametrize("typo", ["bundle_namespaces", "only_namespaces"])
def test_a_setting_that_excludes_a_source_leaves_the_bundle_and_says_so(world, team, ns, typo):
    pki, label = ns("pki"), marks.BUNDLE_SOURCE_PREFIX + "corp"
    settings = {
        "bundle_namespaces": pki,
        "only_namespaces": f"{team} {pki}" if typo == "only_namespaces" else "",
    }
    policy = world.policy(**settings)
    world.add(config_map(world.home, "root", {"ca": make_ca("root").decode()}, labels={label: "true"}))
    source = world.add(config_map(pki, "ca", {"ca": make_ca("pki").decode()}, labels={label: "true"}))
    target = world.add(config_map(team, "trust", labels={marks.INJECT_BUNDLE: "corp"}))
    before = world.data(target)
    world.policy(**settings | {typo: settings[typo] + "i"})
    for work in (lambda: world.event(policy), world.sweep):
        assert (work()[target].reason, world.data(target)) == ("SourceExcluded", before)
    assert "SourceExcluded" in world.warnings(target)
    if typo == "only_namespaces":
        world.policy(**settings)
    world.label(source, {label: None})
    world.sweep()
    assert world.data(target)["ca-bundle.crt"].count("BEGIN") == 1
