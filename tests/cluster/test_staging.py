"""A first stage, the snapshot of the last good content, and the hold on a change that has failed."""

import pytest

from tests.support import marks
from tests.support.derivations import derivation_crd, named  # noqa: F401
from tests.support.pods import Kubelet, app
from tests.support.workloads import finish, unmanaged
from unstale.contract import versions
from unstale.formats.pem import parse_certificates
from unstale.local.certificates import make_ca
from unstale.local.samples import config_map, derivation, env_from, secret
from unstale.model.kinds import CONFIG_MAP, SECRET
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

FIRST, KEEP_GOOD, PROMOTED = (f"unstale.dev/{name}" for name in ("first", "keep-good", "promoted"))
DB = [env_from(SECRET, "db")]


class Estate:
    """A mirrored Secret, with a reader in each namespace. The first namespace is for staging."""

    def __init__(self, world, ns, annotations, count=3, **options):
        self.world, self.admin = world, world.admin
        self.spaces = [ns("staging"), *(ns("prod") for _ in range(count - 1))]
        offer = {marks.TO: "staging-*, prod-*", **annotations}
        self.source = world.add(
            secret(world.home, "db", {"k": "1"}, labels={marks.MIRROR: "true"}, annotations=offer)
        )
        self.snapshot = versions.snapshot_ref(self.source)
        self.apps = [self.admin.create(unmanaged(each, env_from=DB, **options)) for each in self.spaces]
        self.up(*self.apps)

    def up(self, *apps, **status):
        for each in apps:
            finish(self.admin, each, **status)
        self.sweep()

    def sweep(self, **later):
        """A change takes up to three passes from the snapshot to the readers and back."""
        self.world.advance(**later)
        return [self.world.sweep() for _ in range(3)][-1]

    def edit(self, value):
        self.world.put(self.source, k=value)
        return self.sweep()

    def promote(self):
        found = self.admin.get(self.source)
        self.world.annotate(self.source, {PROMOTED: versions.promotion(found, found.data)})

    @property
    def copies(self):
        return "".join(self.world.data(Ref(SECRET, each, "db"))["k"] for each in self.spaces)

    @property
    def good(self):
        return self.world.data(self.snapshot).get("k")

    @property
    def restarts(self):
        return [self.world.restarts(each) for each in self.apps]


@pytest.fixture
def staged(world, ns):
    return Estate(world, ns, {FIRST: "staging-*"})


def test_the_others_follow_once_the_first_stage_has_stayed_up(world, staged):
    outcomes = staged.edit("2")
    held = outcomes[Ref(SECRET, staged.spaces[1], "db")]
    assert (staged.copies, staged.good, held.state, held.reason) == ("211", "1", State.WAITING, "Staged")
    assert {each.state for each in world.around(staged.source) if each.target in staged.apps[1:]} == {
        State.WAITING
    }
    staged.up(staged.apps[0])
    staged.sweep(seconds=10)
    assert (staged.copies, marks.DUE in world.admin.get(staged.snapshot).annotations) == ("211", True)
    staged.sweep(seconds=55)
    assert (staged.copies, staged.good) == ("222", "1")
    staged.up(*staged.apps[1:])
    staged.sweep(seconds=65)
    assert (staged.good, staged.restarts) == ("2", [1, 1, 1])
    assert world.writes == []
    assert not {marks.DUE, "unstale.dev/poll-until"} & {
        *(found := world.admin.get(staged.snapshot)).labels,
        *found.annotations,
    }


def test_a_bake_takes_the_place_of_the_minute(world, ns):
    staged = Estate(world, ns, {FIRST: "staging-*"})
    world.annotate(staged.apps[0], {"unstale.dev/bake": "10s"})
    staged.edit("2")
    staged.up(staged.apps[0])
    assert staged.copies == "211"
    staged.sweep(seconds=11)
    assert staged.copies == "222"


def test_a_failure_holds_the_others_and_is_told_on_the_source_and_a_further_edit_begins_again(
    world, admin, staged
):
    kubelet = Kubelet(world)
    kubelet.run(second := admin.create(app(staged.spaces[0], env_from=DB)))
    world.event(second)
    staged.edit("2")
    kubelet.fail(second)
    staged.up(staged.apps[0])
    assert staged.sweep(minutes=2)[staged.source].reason == "StageFailed"
    warning, undo = world.warnings(staged.source)["StageFailed"], f"unstale undo -n {world.home} secret/db"
    assert (staged.copies, f"{second}: its new pods fail" in warning, undo in warning) == ("211", True, True)
    assert undo in world.warnings(second)["PodsFailing"]
    admin.delete(second)
    assert staged.source not in staged.edit("3")
    assert staged.copies == "311"


@pytest.mark.parametrize("trouble", ["its copy is yet to be made", "the version before has failed"])
def test_a_version_has_not_failed_in_a_workload_that_it_has_yet_to_reach(world, admin, ns, staged, trouble):
    if trouble == "its copy is yet to be made":
        admin.patch(staged.source, {"stringData": {"k": "2"}})
        admin.create(unmanaged(ns("staging"), env_from=DB))
    else:
        staged.edit("2")
        staged.up(staged.apps[0], abort=True, replicas=2)
        assert versions.trial_on(admin.get(staged.snapshot)).reason == "StageFailed"
        admin.patch(staged.source, {"stringData": {"k": "3"}})
    before = versions.trial_on(admin.get(staged.snapshot))
    world.event(staged.snapshot)
    trial = versions.trial_on(admin.get(staged.snapshot))
    assert (trial.latest != before.latest, trial.reason, trial.passed == trial.latest) == (True, "", False)


def test_a_new_namespace_and_a_damaged_copy_get_the_last_good_version(world, ns, staged):
    staged.edit("2")
    staged.spaces.append(ns("prod"))
    world.event(namespace_ref(staged.spaces[-1]))
    world.put(Ref(SECRET, staged.spaces[1], "db"), k="damaged")
    assert staged.copies == "2111"
    staged.sweep()
    assert staged.restarts == [1, 0, 0]


def test_a_copy_does_not_go_back_when_a_version_is_staged_on_top_of_one_that_is_not_yet_good(staged):
    staged.edit("2")
    staged.promote()
    staged.edit("3")
    assert (staged.copies, staged.good) == ("322", "1")


@pytest.mark.parametrize("reader", ["none", "no pods", "another key"])
def test_a_first_stage_in_which_nothing_runs_the_change_proves_nothing(world, admin, staged, reader):
    first = staged.apps[0]
    if reader == "none":
        admin.delete(first)
    elif reader == "no pods":
        admin.patch(first, {"spec": {"replicas": 0}})
    else:
        env = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "other", "optional": True}}}]
        admin.patch(first, {"spec": {"template": {"spec": {"containers": [{"name": "a", "env": env}]}}}})
    staged.sweep()
    staged.edit("2")
    staged.up(*[first] * (reader != "none"))
    staged.sweep(minutes=2)
    assert (staged.copies, "unstale promote" in world.warnings(staged.source)["StageUnproven"]) == (
        "211",
        True,
    )
    staged.promote()
    assert staged.copies == "222"


def test_withdrawn_consent_is_not_held(world, admin, ns):
    owner, guest = ns("owner"), ns("guest")
    world.annotate(namespace_ref(guest), {marks.ACCEPT_FROM: owner})
    offer = {marks.TO: guest, FIRST: "staging-*"}
    source = world.add(secret(owner, "db", {"k": "1"}, labels={marks.MIRROR: "true"}, annotations=offer))
    world.sweep()
    world.put(source, k="2")
    assert world.data(Ref(SECRET, guest, "db")) == {"k": "1"}
    world.annotate(namespace_ref(guest), {marks.ACCEPT_FROM: None})
    assert world.data(Ref(SECRET, guest, "db")) is None


def test_a_bundle_is_staged_but_distrust_is_not_held(world, admin, ns):
    def held():
        return len(parse_certificates(admin.get(Ref(CONFIG_MAP, prod, "trust")).data["ca-bundle.crt"]))

    def root(name):
        labels = {marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}
        return admin.create(config_map(world.home, name, {"ca": make_ca(name).decode()}, labels=labels))

    prod, old, _ = ns("prod"), root("old"), root("kept")
    labels, offer = {marks.INJECT_BUNDLE: "corp", marks.MIRROR: "true"}, {marks.TO: prod, FIRST: "staging-*"}
    admin.create(config_map(world.home, "trust", labels=labels, annotations=offer))
    world.sweep(), world.sweep()
    root("new"), root("newer")
    world.sweep()
    assert held() == 2
    advice = world.warnings(Ref(CONFIG_MAP, world.home, "trust"))["StageUnproven"]
    assert ("unstale undo" in advice, "its sources" in advice) == (False, True)
    admin.patch(old, {"metadata": {"annotations": {"unstale.dev/distrust": "true"}}})
    world.sweep()
    assert held() == 3


@pytest.mark.usefixtures("derivation_crd")
class TestThroughDerivations:
    def test_the_stage_waits_for_the_reader_of_a_derived_secret(self, world, admin, staged):
        space, target = staged.spaces[0], {"kind": "Secret"}
        admin.delete(staged.apps[0])
        admin.create(
            derivation(space, "url", {"db": named(Ref(SECRET, space, "db"))}, target, {"url": "{{ db.k }}"})
        )
        staged.up(reader := admin.create(unmanaged(space, "reader", env_from=[env_from(SECRET, "url")])))
        staged.edit("2")
        staged.sweep(minutes=2)
        assert (staged.copies, world.restarts(reader)) == ("211", 1)
        staged.up(reader)
        staged.sweep(minutes=2)
        assert staged.copies == "222"

    def test_a_snapshot_is_never_an_input_or_a_source(self, world, admin, ns, team):
        source = world.add(secret(team, "db", {"k": "1"}, labels={KEEP_GOOD: "true"}))
        snapshot = versions.snapshot_ref(source)
        marked = {"matchExpressions": [{"key": "unstale.dev/snapshot", "operator": "Exists"}]}
        others = {"kind": "Secret", "selector": marked, "optional": True}
        world.add(derivation(team, "count", {"all": others}, {"kind": "Secret"}, {"n": "{{ all | length }}"}))
        by_name = world.add(
            derivation(team, "named", {"db": named(snapshot)}, {"kind": "Secret"}, {"k": "{{ db.k }}"})
        )
        world.policy(mirror_namespaces=team)
        elsewhere = ns()
        world.edit(
            snapshot, {"metadata": {"labels": {marks.MIRROR: "true"}, "annotations": {marks.TO: elsewhere}}}
        )
        world.sweep()
        assert (world.data(Ref(SECRET, team, "count")), admin.list(SECRET, elsewhere)) == ({"n": "0"}, [])
        assert "NeverMirrored" in world.warnings(by_name)


def test_a_failure_names_no_undo_once_its_version_has_become_the_good_one(world, admin, team):
    source = world.add(config_map(team, "settings", {"a": "1"}, labels={KEEP_GOOD: "true"}))
    (kubelet := Kubelet(world)).run(reader := admin.create(app(team)))
    world.sweep()
    world.put(source, a="2")
    kubelet.run(reader)
    world.sweep()
    world.advance(seconds=65)
    world.sweep()
    assert world.data(versions.snapshot_ref(source))["a"] == "2"
    kubelet.fail(reader)
    world.event(reader)
    assert "undo" not in world.warnings(reader)["PodsFailing"]


def test_the_snapshot_is_taken_when_the_readers_are_up_and_goes_with_the_label(world, admin, team):
    source = admin.create(config_map(team, "settings", {"a": "1", "b": b"\xff"}))
    snapshot, reader = versions.snapshot_ref(source), world.add(unmanaged(team))
    world.label(source, {KEEP_GOOD: "true"})
    assert world.data(snapshot) == {}
    finish(admin, reader)
    world.event(snapshot)
    assert admin.get(snapshot).data == admin.get(source).data
    world.put(source, a="bad")
    finish(admin, reader, abort=True, replicas=2)
    world.sweep()
    assert world.data(snapshot)["a"] == "1"
    assert "unstale undo" in world.warnings(reader)["RolloutStuck"]
    world.put(snapshot, a="forged")
    assert world.data(snapshot) == {}
    world.label(source, {KEEP_GOOD: None})
    assert world.data(snapshot) is None


def test_a_snapshot_outlives_a_source_that_may_be_on_its_way_back(world, team):
    source = world.add(config_map(team, "settings", {"a": "1"}, labels={KEEP_GOOD: "true"}))
    snapshot = versions.snapshot_ref(source)
    assert (world.remove(source)[snapshot].state, world.data(snapshot)) == (State.ORPHANED, {"a": "1"})


class TestAFailedChange:
    @pytest.fixture
    def capped(self, world, ns):
        world.policy(max_rollouts="1")
        return Estate(world, ns, {}, count=5)

    def next_one(self, estate, done, **status):
        [ref] = [each for each in estate.apps if estate.world.marker(each) and each not in done]
        done.append(ref)
        estate.up(ref, **status)

    def test_two_failures_and_no_success_hold_the_rest_until_it_is_promoted(self, world, capped):
        capped.edit("2")
        failed = []
        self.next_one(capped, failed, abort=True, replicas=2)
        self.next_one(capped, failed, abort=True, replicas=2)
        outcomes = capped.sweep(minutes=5)
        held = [each for each in capped.apps if each not in failed]
        assert (sum(capped.restarts), {outcomes[each].reason for each in held}) == (2, {"HeldBack"})
        assert f"unstale promote -n {world.home} secret/db" in world.warnings(held[0])["HeldBack"]
        capped.promote()
        assert sum(capped.restarts) == 3

    def test_a_success_lets_it_go_on(self, capped):
        capped.edit("2")
        done = []
        self.next_one(capped, done)
        self.next_one(capped, done, abort=True, replicas=2)
        self.next_one(capped, done, abort=True, replicas=2)
        assert sum(capped.restarts) == 4

    def test_the_failures_of_one_namespace_hold_no_other(self, world, admin, ns):
        estate = Estate(world, ns, {}, count=2)
        world.annotate(estate.apps[1], {marks.SETTLE: "1m"})
        estate.up(second := admin.create(unmanaged(estate.spaces[0], "second", env_from=DB)))
        estate.edit("2")
        estate.up(estate.apps[0], second, abort=True, replicas=2)
        estate.sweep(minutes=2)
        assert estate.restarts == [1, 1]

    def test_it_holds_what_waits_to_settle_and_a_further_edit_is_not_held(self, world, ns):
        estate = Estate(world, ns, {})
        world.annotate(estate.apps[2], {marks.SETTLE: "1m"})
        estate.edit("2")
        estate.up(*estate.apps[:2], abort=True, replicas=2)
        assert estate.sweep(minutes=2)[estate.apps[2]].reason == "HeldBack"
        estate.edit("3")
        assert estate.restarts == [2, 2, 1]
