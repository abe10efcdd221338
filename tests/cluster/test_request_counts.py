"""Having no cache must not make Unstale a burden on the API server."""

import threading
import weakref
from collections import Counter

import pytest

from tests.support import marks
from tests.support.workloads import consumer, unmanaged
from unstale.cluster import client
from unstale.engine import search
from unstale.local.certificates import make_ca
from unstale.local.samples import config_map, env_from, secret, service_account
from unstale.model import budget
from unstale.model.kinds import CONFIG_MAP, SECRET
from unstale.model.refs import Ref
from unstale.status.survey import Survey


def lists(world):
    return [each for each in world.requests if "limit" in each.query]


def gets(world):
    return [each for each in world.requests if each.method == "GET" and "limit" not in each.query]


def test_no_read_asks_for_a_cached_version(world, team):
    settings = world.admin.create(config_map(team, "settings", {"a": "1"}))
    world.add(consumer(team))
    world.put(settings, a="2")
    requests = world.requests
    world.sweep()
    assert world.requests
    assert not [each for each in requests + world.requests if "resourceVersion" in each.query]


@pytest.mark.parametrize(
    "make", [config_map, secret, service_account, lambda ns, name: consumer(ns, name, labels={})]
)
def test_an_unused_object_costs_the_policy_itself_and_one_list_for_each_kind_that_could_use_it(
    world, team, make
):
    world.admin.create(config_map(team, "settings", {"a": "1"}))
    world.add(consumer(team))
    ref = world.add(make(team, "unused"))
    # The Namespace may opt in for its workloads.
    asked = [(each.path.split("/")[-1], each.content) for each in gets(world)]
    assert asked.count((team, False)) <= 1
    assert sorted(each for each in asked if each != (team, False)) == [
        ("unstale", True),
        ("unstale-ledger-policy", True),
        (ref.name, ref.kind.group == "apps"),
    ]
    assert all(each.query["labelSelector"] for each in lists(world))
    # For an account, one list looks for its kubeconfig, and one for the sources of pull secrets.
    most = 2 if make is service_account else 1
    assert max(Counter(each.path.split("/")[-1] for each in lists(world)).values(), default=0) <= most
    assert len(world.requests) == len(gets(world)) + len(lists(world))


def test_an_unused_object_at_home_reads_no_bundle(world, team):
    world.admin.create(
        config_map(
            world.home,
            "root",
            {"ca": make_ca("root").decode()},
            labels={marks.BUNDLE_SOURCE_PREFIX + "b": "true"},
        )
    )
    world.add(config_map(team, "trust", labels={marks.INJECT_BUNDLE: "b"}))
    assert world.add(config_map(world.home, "unused"))
    assert not world.report.counts


def populate(world, namespaces):
    """A chain through four functions into each namespace. Returns its source, and one target of each step."""
    root = config_map(
        world.home,
        "root",
        {"ca": make_ca("root").decode()},
        labels={marks.BUNDLE_SOURCE_PREFIX + "b": "true"},
    )
    source = world.admin.apply(root)
    world.admin.apply(
        secret(world.home, "pull", {"k": "1"}, labels={marks.MIRROR: "true"}, annotations={marks.TO: "app-*"})
    )
    for namespace in namespaces:
        world.admin.create(config_map(namespace, "trust", labels={marks.INJECT_BUNDLE: "b"}))
        world.admin.create(config_map(namespace, "settings", {"a": "1"}))
        inputs = [env_from(CONFIG_MAP, "settings"), env_from(SECRET, "pull")]
        apps = [world.admin.create(unmanaged(namespace, name, env_from=inputs)) for name in "ab"]
    world.sweep()
    return source, [Ref(CONFIG_MAP, namespace, "trust"), Ref(SECRET, namespace, "pull"), apps[0]]


def test_the_echo_of_our_own_write_costs_the_same_however_many_targets_there_are(world, ns):
    def costs(count):
        _, targets = populate(world, [ns("app") for _ in range(count)])
        return [cost(target) for target in targets]

    def cost(target):
        world.event(target)
        # Its own two readers are read again if they were written in a later second than it.
        own = (f"/{target.namespace}/rollouts/a", f"/{target.namespace}/rollouts/b")
        return sum(not each.path.endswith(own) for each in world.requests), world.writes

    assert costs(1) == costs(8)


def test_a_fan_out_reads_a_shared_input_once_and_makes_one_write_for_each_target(world, ns, team):
    settings = world.admin.create(config_map(team, "settings", {"a": "1"}))
    for number in range(30):
        world.admin.create(unmanaged(team, f"app-{number}"))
    world.event(settings)
    world.put(settings, a="2")
    assert sum(each.content for each in gets(world) if each.path.endswith("/settings")) == 1
    assert len(world.writes) == 30
    assert len(gets(world)) + len(lists(world)) <= 20


def test_a_settled_sweep_costs_list_pages_and_one_read_for_each_input_and_writes_only_the_ledger(
    world, ns, monkeypatch
):
    monkeypatch.setattr(search, "BATCH_TASKS", 5)
    populate(world, [ns("app") for _ in range(8)])
    world.sweep()
    assert {each.path.split("/")[-1] for each in world.requests if each.method != "GET"} == {
        "unstale-ledger-sweep"
    }
    read = Counter(each.path for each in gets(world) if f"/{world.home}" not in each.path)
    assert set(read.values()) == {1}
    assert not [path for path in read if path.endswith(("/trust", "/a", "/b"))]


def test_a_sweep_reads_no_unrelated_content(world, team):
    unrelated = [world.admin.create(secret(team, f"big-{number}", {"k": "x" * 1000})) for number in range(3)]
    world.add(consumer(team))
    for compat in ("none", "all"):
        world.policy(compat=compat)
        world.sweep()
        unselected = [
            each
            for each in lists(world)
            if "labelSelector" not in each.query and each.path.endswith(("secrets", "configmaps"))
        ]
        assert not [each for each in unselected if each.content]
        assert not [
            each for each in gets(world) if each.path.split("/")[-1] in {ref.name for ref in unrelated}
        ]


LARGE = 100_000


def watch_large_objects(monkeypatch):
    """Returns a list that grows with each large object that is read, by the names of all those then in memory."""
    alive, held, wrap, lock = weakref.WeakSet(), [], client._wrap, threading.Lock()

    def noting(*arguments):
        if (found := wrap(*arguments)).size > LARGE:
            with lock:
                alive.add(found)
                held.append([each.ref.name for each in alive])
        return found

    monkeypatch.setattr(client, "_wrap", noting)
    monkeypatch.setattr(budget, "BYTES", 4 * LARGE)
    return held


@pytest.mark.parametrize("look", ["sweep", "check"])
def test_large_inputs_are_not_all_held_at_once(world, team, monkeypatch, look):
    count = 40
    for number in range(count):
        world.admin.create(secret(team, f"large-{number}", {"value": "x" * LARGE}))
        world.admin.create(unmanaged(team, f"app-{number}", env_from=[env_from(SECRET, f"large-{number}")]))
    held = watch_large_objects(monkeypatch)
    assert sum(ref.namespace == team for ref in getattr(world, look)() if ref) == count
    assert len(held) >= count
    assert max(map(len, held)) <= 10


def test_a_long_list_lets_go_of_its_first_page(world, team, monkeypatch):
    names = [f"large-{number:02}" for number in range(20)]
    for name in names:
        world.admin.create(secret(team, name, {"value": "x" * LARGE}))
    held = watch_large_objects(monkeypatch)
    assert [found.ref.name for found in Survey(world.engine).new_view().scan([SECRET], team)] == names
    assert names[0] not in held[-1]


def test_large_copies_are_written_only_a_few_at_once(world, ns, monkeypatch):
    size, spaces = 100_000, [ns("large") for _ in range(24)]
    offer = {"labels": {marks.MIRROR: "true"}, "annotations": {marks.TO: ",".join(spaces)}}
    source = world.admin.create(secret(world.home, "large", {"value": "x" * size}, **offer))
    copies = frozenset(Ref(SECRET, each, "large") for each in spaces)
    under_way, counts, request = set(), [], world.api.request

    def counting(method, path, *arguments, **options):
        if method != "GET" and "/large-" in path and "/secrets" in path:
            under_way.add(threading.get_ident())
            counts.append(len(under_way))
        try:
            return request(method, path, *arguments, **options)
        finally:
            under_way.discard(threading.get_ident())

    monkeypatch.setattr(world.api, "request", counting)
    monkeypatch.setattr(budget, "BYTES", 6 * size)
    world.event(source)
    assert len(counts) >= len(copies)
    assert max(counts) <= 4


def test_many_inputs_in_a_namespace_come_in_lists_which_notice_an_edit(world, team, monkeypatch):
    names = [f"own-{number}" for number in range(200)]
    shared, *own = (world.admin.create(config_map(team, name, {"a": "1"})) for name in ("shared", *names))
    unused = world.admin.create(secret(team, "unused"))
    readers = [
        world.admin.create(
            consumer(
                team,
                f"app-{start}",
                env_from=[env_from(CONFIG_MAP, n) for n in ("shared", *names[start::10])],
            )
        )
        for start in range(10)
    ]
    world.sweep()
    world.put(shared, a="2")
    assert len(world.requests) < 150
    assert not [each for each in world.requests if unused.kind.plural in each.path and each.content]

    request, edits = world.api.request, [own[-1]]

    def edit_after_the_first_write(method, *rest, **options):
        answer = request(method, *rest, **options)
        if method == "PATCH" and edits:
            world.admin.patch(edits.pop(), {"data": {"a": "meanwhile"}})
        return answer

    monkeypatch.setattr(world.api, "request", edit_after_the_first_write)
    world.put(shared, a="3")
    noticed = ["own-199" in str(world.admin.events(each)) for each in readers]
    assert noticed == [False] * 9 + [True]
