"""The source and the functions together: what a change costs, and that the filter leaves nothing to the sweeps."""

import random
from uuid import uuid4

import pytest

from tests.support import marks
from tests.support.installation import edit, reader
from tests.support.pods import Kubelet, app
from unstale.local.certificates import make_ca
from unstale.local.samples import config_map, env_from, namespace, secret, service_account
from unstale.local.waiting import wait_for
from unstale.model.errors import Unavailable
from unstale.model.kinds import ARGO_ROLLOUT, CONFIG_MAP, DEPLOYMENT, SECRET
from unstale.model.refs import Ref, namespace_ref

RELOADER = {"reloader.stakater.com/auto": "true"}


def lists(requests):
    return [each for each in requests if "limit" in each.query]


@pytest.mark.parametrize("compat", ["none", "all"])
def test_what_nothing_uses_causes_no_call(install, world, admin, team, compat):
    world.policy(compat=compat)
    admin.create(config_map(team, "settings"))
    admin.create(reader(team, "web", "settings"))

    def churn():
        unused = [admin.create(make(team, "unused")) for make in (config_map, secret)]
        edit(admin, *unused)()
        other = admin.create(reader(team, "other", "unused", labels={}))
        admin.patch(other, {"spec": {"minReadySeconds": 5}})
        for ref in (*unused, other, admin.create(service_account(team, "unused"))):
            admin.delete(ref)

    with install() as unstale:
        assert unstale.cost_of(churn) == ([], [])


def test_a_mistyped_label_gets_its_warning_although_nothing_is_searched(install, world, admin, ns):
    used = ns()
    refs = [
        admin.create(config_map(used, "input")),
        admin.create(secret(used, "unused")),
        admin.create(reader(used, "opted-in", "input")),
        admin.create(reader(used, "bystander", "input", labels={})),
        namespace_ref(ns()),
    ]
    with install() as unstale:
        unstale.settle()
        for ref in refs:
            admin.patch(ref, {"metadata": {"labels": {"unstale.dev/mirorr": "true"}}})
        unstale.settle()
    assert [ref for ref in refs if "did you mean" not in world.warnings(ref).get("UnknownKey", "")] == []


def test_a_namespace_is_searched_only_for_the_functions_that_can_have_work_there(install, admin, ns):
    used = ns()
    admin.create(config_map(used, "settings"))
    admin.create(reader(used, "web", "settings"))

    def listed(action):
        return {each.path.rpartition("/")[2] for each in lists(unstale.cost_of(action)[1])}

    with install() as unstale:
        new = listed(ns)
        labelled = listed(lambda: admin.apply(namespace(used, labels={"team": "a"})))
    assert "deployments" in labelled - new
    assert new <= {"secrets", "configmaps", "serviceaccounts"}


def test_an_edit_costs_no_search_and_the_same_beside_any_number_of_workloads(install, world, admin, ns):
    alone, crowded = ns(), ns()
    places = [(alone, "own-0"), *((crowded, f"own-{number}") for number in range(8))]
    inputs = [admin.create(config_map(*place)) for place in places]
    readers = [admin.create(reader(*place, place[1])) for place in places]
    with install() as unstale:
        _, one = unstale.cost_of(edit(admin, inputs[0]))
        _, eight = unstale.cost_of(edit(admin, *inputs[1:]))
    assert [world.restarts(each) for each in readers] == [1] * 9
    assert {each.path.rpartition("/")[2] for each in lists(one + eight)} <= {"pods"}
    assert len(one) <= 30
    assert len(eight) <= 8 * 30


@pytest.mark.slow
def test_a_mirrored_secret_and_its_readers_whole_rollout_cost_a_namespace_18_requests(
    install, world, admin, ns
):
    spaces = [ns("app") for _ in range(100)]
    source = admin.create(
        secret(
            world.home,
            "login",
            {"k": "0"},
            labels={marks.MIRROR: "true"},
            annotations={marks.TO: ",".join(spaces)},
        )
    )
    world.event(source)
    reads = [env_from(SECRET, "login")]
    readers, kubelet = [admin.create(app(each, env_from=reads)) for each in spaces], Kubelet(world)

    def roll():
        edit(admin, source)()
        wait_for(lambda: all(map(world.marker, readers)), "the restarts")
        for pod in [pod for each in readers for pod in kubelet.pods(each)]:
            kubelet.set(pod, True)
        wait_for(lambda: not any(marks.DUE in admin.get(each).annotations for each in readers), "their end")

    with install() as unstale:
        _, requests = unstale.cost_of(roll)
    print(f"{len(requests) / len(spaces):.1f} requests a namespace")
    assert {world.restarts(each) for each in readers} == {1}
    assert len(requests) <= 18 * len(spaces)


def test_an_api_that_is_down_and_that_nothing_uses_holds_up_no_event(
    install, world, admin, team, monkeypatch
):
    settings, web = admin.create(config_map(team, "settings")), admin.create(reader(team, "web", "settings"))
    with install() as unstale:
        unstale.settle()
        request = world.api.request

        def unless_down(method, path, *arguments, **options):
            if path.startswith(f"/apis/{ARGO_ROLLOUT.group}"):
                raise Unavailable("the API server answered 503", 503)
            return request(method, path, *arguments, **options)

        monkeypatch.setattr(world.api, "request", unless_down)
        events, _ = unstale.cost_of(edit(admin, settings, admin.create(config_map(team, "unused"))))
    assert (world.restarts(web), len({each.id for each in events})) == (1, len(events))


def test_a_change_of_the_policy_changes_what_is_sent(install, world, admin, team):
    settings = admin.create(config_map(team, "settings"))
    web = admin.create(reader(team, "web", "settings", labels={}, annotations=RELOADER))
    with install() as unstale:
        assert unstale.cost_of(edit(admin, settings)) == ([], [])
        world.policy(compat="reloader")
        wait_for(lambda: len(unstale.sink.sweeps()) > 1, "the sweep after the new lists")
        unstale.cost_of(edit(admin, settings))
    assert world.restarts(web) == 1


def test_after_a_soak_with_no_dropped_event_a_sweep_catches_nothing(install, world, admin, ns):
    chance, home, teams = random.Random(16), world.home, [ns("soak"), ns("soak")]
    world.policy(compat="reloader")
    roots = [make_ca(name).decode() for name in "ab"]
    root = admin.create(config_map(home, "root", {"ca": roots[0]}))
    login = admin.create(secret(home, "login", {"k": "0"}, annotations={marks.TO: ",".join(teams)}))
    inputs = [(CONFIG_MAP, "one"), (CONFIG_MAP, "two"), (CONFIG_MAP, "bundle"), (SECRET, "login")]

    def toggle(ref, field, key, value="true"):
        admin.patch(ref, {"metadata": {field: {key: chance.choice([value, value, None])}}})

    def one_step(team):
        kind, name = chance.choice(inputs)
        data, workload = Ref(kind, team, name), Ref(DEPLOYMENT, team, chance.choice(["web", "api"]))
        make = secret if kind == SECRET else config_map
        steps = [
            lambda: admin.apply(make(team, name, {"k": uuid4().hex})) if name in ("one", "two") else None,
            lambda: admin.get(data) and edit(admin, data)(),
            lambda: admin.delete(data),
            lambda: admin.apply(config_map(team, "bundle", labels={marks.INJECT_BUNDLE: "corp"})),
            lambda: admin.apply(reader(team, workload.name, name, kind, labels={})),
            lambda: admin.get(workload) and toggle(workload, "labels", marks.ROLLOUT),
            lambda: admin.get(workload) and toggle(workload, "annotations", *RELOADER),
            lambda: toggle(namespace_ref(team), "labels", marks.ROLLOUT),
            lambda: toggle(root, "labels", f"{marks.BUNDLE_SOURCE_PREFIX}corp"),
            lambda: admin.patch(root, {"data": {"ca": chance.choice(roots)}}),
            lambda: toggle(login, "labels", marks.MIRROR),
            edit(admin, login),
        ]
        chance.choice(steps)()

    with install() as unstale:
        for paused in (None, teams[0], None, teams[1]):
            if paused:
                admin.patch(namespace_ref(paused), {"metadata": {"annotations": {marks.PAUSED: "true"}}})
            for _ in range(40):
                one_step(chance.choice(teams))
            unstale.settle()
            if paused:
                admin.patch(namespace_ref(paused), {"metadata": {"annotations": {marks.PAUSED: None}}})
                unstale.settle()
            world.sweep()
            assert world.writes == []
        assert len(unstale.sink.sweeps()) == 1
    assert sum(world.restarts(Ref(DEPLOYMENT, team, name)) for team in teams for name in ("web", "api"))
