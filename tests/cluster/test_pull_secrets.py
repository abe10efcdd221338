"""`mirror`'s pull-secret-for."""

import pytest

from tests.support import marks
from tests.support.install import install_rbac
from tests.support.world import World
from unstale.local.admin import Admin
from unstale.local.control_plane import connect
from unstale.local.samples import build, secret, service_account
from unstale.local.waiting import wait_for
from unstale.model.kinds import POD, SECRET, SERVICE_ACCOUNT
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

FOR = "unstale.dev/pull-secret-for"
DOCKER = "kubernetes.io/dockerconfigjson"


def default_account(world, namespace):
    ref = Ref(SERVICE_ACCOUNT, namespace, "default")
    wait_for(lambda: world.admin.get(ref), "the default account")
    return ref


def entries(world, ref):
    return [each["name"] for each in world.admin.get(ref).at("imagePullSecrets") or ()]


def registry(namespace, to, annotations=None, *, name="registry", type=DOCKER):
    said = {marks.TO: to, FOR: "default", **(annotations or {})}
    labels = {marks.MIRROR: "true"}
    return secret(namespace, name, {".dockerconfigjson": "{}"}, type=type, labels=labels, annotations=said)


@pytest.fixture
def account(world, team):
    ref = default_account(world, team)
    world.admin.patch(ref, {"imagePullSecrets": [{"name": "own"}]})
    return ref


def test_named_accounts_get_each_copy_also_later_ones_and_keep_their_own_entries(world, team, account):
    world.add(registry(world.home, team, {FOR: "default, builder"}))
    world.add(registry(world.home, team, {marks.AS: "renamed"}, name="second"))
    builder, other = (world.add(service_account(team, name)) for name in ("builder", "other"))
    assert [entries(world, each) for each in (account, builder, other)] == [
        ["own", "registry", "renamed"],
        ["registry"],
        [],
    ]
    world.edit(builder, {"imagePullSecrets": None})
    assert entries(world, builder) == ["registry"]
    world.sweep()
    assert not world.writes


@pytest.mark.parametrize("heard", ["namespace", "account"])
def test_either_event_of_a_new_namespace_gives_its_next_pod_the_entry(world, ns, heard):
    world.add(registry(world.home, "app-*"))
    account = default_account(world, ns("app"))
    world.event(account if heard == "account" else namespace_ref(account.namespace))
    spec = {"containers": [{"name": "app", "image": "registry.example.test/app"}]}

    def admitted():
        # Admission reads the account from a cache.
        world.admin.delete(Ref(POD, account.namespace, "first"))
        pod = world.admin.create(build(POD, account.namespace, "first", spec=spec))
        return world.admin.get(pod).at("spec", "imagePullSecrets")

    assert wait_for(admitted, "a pod with the entry") == [{"name": "registry"}]


@pytest.mark.parametrize("by", ["events", "a sweep"])
@pytest.mark.parametrize("how", ["pruned", "no longer named"])
def test_the_entry_and_our_records_go(world, team, account, how, by):
    source = world.add(registry(world.home, team, {marks.PRUNE: "true"}))
    if how == "pruned":
        world.admin.delete(source)
    else:
        world.admin.patch(source, {"metadata": {"annotations": {FOR: None}}})
    world.sweep() if by == "a sweep" else world.event(source, follow=True)
    found = world.admin.get(account)
    assert (entries(world, account), found.labels, found.annotations) == (["own"], {}, {})


def test_the_entry_stays_as_long_as_an_orphaned_copy_does(world, team, account):
    world.remove(world.add(registry(world.home, team)))
    world.sweep()
    assert entries(world, account) == ["own", "registry"]
    world.remove(Ref(SECRET, team, "registry"))
    assert entries(world, account) == ["own"]


def test_an_entry_that_the_account_already_had_is_never_removed(world, team, account):
    source = world.add(registry(world.home, team, {marks.AS: "own", marks.PRUNE: "true"}))
    world.admin.delete(source)
    world.sweep()
    assert entries(world, account) == ["own"]


def test_no_entry_without_consent_for_a_namesake_or_for_a_secret_that_the_kubelet_cannot_use(
    world, team, ns, account
):
    world.admin.create(secret(team, "taken"))
    world.add(registry(ns("tenant"), team, name="uninvited"))
    world.add(registry(world.home, team, name="taken"))
    opaque = world.add(registry(world.home, team, type="Opaque"))
    world.sweep()
    assert entries(world, account) == ["own"]
    assert DOCKER in world.warnings(opaque)["WrongType"]


def test_a_paused_source_holds_its_own_entry_and_no_other(world, team, account):
    first = world.add(registry(world.home, team))
    world.annotate(first, {marks.PAUSED: "true"})
    world.add(registry(world.home, team, name="second"))
    world.annotate(first, {FOR: "other"})
    assert entries(world, account) == ["own", "registry", "second"]


def test_without_the_component_the_copy_is_made_and_the_account_is_reported(plane, world, team, account):
    limited = World(Admin(connect(install_rbac(plane, world.home, components=()).functions)), world.home)
    outcomes = limited.event(world.admin.create(registry(world.home, team)))
    assert outcomes[Ref(SECRET, team, "registry")].state == State.CHANGED
    assert (outcomes[account].state, outcomes[account].reason) == (State.REFUSED, "WriteDenied")
    assert world.check()[account].state == State.STALE
