"""Only a write that was made, and then undone, counts towards giving up."""

import json
from collections import Counter

import pytest
from msgspec.structs import replace

from tests.support import marks
from tests.support.world import World
from unstale.engine.fights import FIGHTS
from unstale.engine.ledger import Ledgers
from unstale.local import samples
from unstale.local.certificates import make_ca
from unstale.local.scenes import openshift
from unstale.model.errors import Denied
from unstale.model.kinds import CONFIG_MAP
from unstale.model.refs import Ref


@pytest.fixture
def world(admin, home):
    return World(admin, home)


def mirrored(world, ns):
    copy = Ref(CONFIG_MAP, ns(), "settings")
    options = {"labels": {marks.MIRROR: "true"}, "annotations": {marks.TO: copy.namespace}}
    return world.add(samples.config_map(world.home, copy.name, {"a": "old"}, **options)), copy


def test_a_roll_that_was_denied_is_made_once_it_is_allowed(world, ns, monkeypatch):
    def deny(method, path, *arguments, request=world.api.request, **options):
        if method == "PATCH" and "/nodepools/" in path:
            raise Denied("an admission policy says no", 403)
        return request(method, path, *arguments, **options)

    space = ns()
    world.add(samples.config_map(space, "ca", {openshift.CA_KEY: make_ca("ca").decode()}))
    world.add(openshift.hosted_cluster(space, "guest", "ca"))
    with monkeypatch.context() as patched:
        patched.setattr(world.api, "request", deny)
        pool = world.add(openshift.node_pool(space, "workers", "guest", "Replace"))
        for replicas in (1, 2, 3):
            assert world.edit(pool, {"spec": {"replicas": replicas}})[pool].reason == "WriteDenied"
    assert world.event(pool)[pool].reason == "TrustListed"


@pytest.mark.parametrize(
    ("rival", "seconds_since_our_write", "counted"),
    [
        ({}, 60, False),
        ({}, -60, True),
        ({"a": "theirs"}, 60, True),
        ({"a": None}, 60, True),
        ({"b": "x"}, 60, True),
    ],
    ids=["late echo", "perhaps our own two functions", "changed", "removed", "added"],
)
def test_whether_an_event_about_a_target_leads_to_a_repair(
    world, ns, rival, seconds_since_our_write, counted
):
    source, copy = mirrored(world, ns)
    world.advance(seconds=seconds_since_our_write)
    world.admin.patch(source, {"data": {"a": "new"}})
    world.edit(copy, {"data": rival})
    assert world.data(copy) == {"a": "new"}
    assert bool(fights(world)) == counted


@pytest.mark.parametrize(
    "entry", [None, {}, {"signature": "", "made": 1, "at": 0}, {"signature": "", "made": [], "at": "now"}]
)
def test_an_entry_that_makes_no_sense_is_dropped(world, ns, entry):
    copy = mirrored(world, ns)[1]
    ledger = Ledgers(world.admin.cluster, world.home)
    for each in FIGHTS:
        ledger.update(each, lambda _: {f"mirror {copy}": entry, "another": entry})
    world.put(copy, a="theirs")
    assert world.data(copy) == {"a": "old"}
    assert [len(each["made"]) for each in fights(world).values()] == [1]


def fights(world):
    ledgers = Ledgers(world.admin.cluster, world.home)
    return {name: entry for each in FIGHTS for name, entry in ledgers.read(each).items()}


def test_a_fight_that_the_first_release_counted_goes_on(world, ns):
    copy = mirrored(world, ns)[1]
    world.put(copy, a="theirs")
    [(name, entry)] = fights(world).items()
    for found in world.admin.list(copy.kind, world.home):
        if found.ref.name.startswith("unstale-ledger-fights-"):
            world.admin.delete(found.ref)
    stored = {"version": 1, "entries": {name: entry | {"made": entry["made"] * 8}}}
    world.admin.create(
        samples.config_map(world.home, "unstale-ledger-fights", {"ledger": json.dumps(stored)})
    )
    assert [world.put(copy, a="theirs")[copy].reason for _ in range(2)] == ["Mirrored", "Fight"]


def test_many_repairs_cost_one_write_each_to_ledgers_that_stay_small(world, ns):
    team, sizes = ns(), Counter()
    for number in range(40):
        labels, to = {marks.MIRROR: "true"}, {marks.TO: team}
        source = world.add(samples.config_map(world.home, f"s{number}", labels=labels, annotations=to))
        world.remove(replace(source, namespace=team))
        [write] = [each for each in world.requests if each.method != "GET" and f"/{world.home}/" in each.path]
        sizes[write.path] += write.method == "PATCH"
    assert len(fights(world)) == 40
    assert max(sizes.values()) < 10
