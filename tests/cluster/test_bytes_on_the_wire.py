"""What a change costs follows from its own targets, and not from what stands beside them. `-s` shows the bytes."""

import pytest

from tests.support.derivations import derivation_crd, named  # noqa: F401
from tests.support.installation import edit, reader
from tests.support.workloads import finish, unmanaged
from unstale.local.samples import config_map, derivation, secret
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP
from unstale.model.refs import Ref
from unstale.source import timers

pytestmark = pytest.mark.usefixtures("derivation_crd")


@pytest.fixture(autouse=True)
def _without_polls(monkeypatch):
    """How often a running rollout is looked at again depends on the machine's speed alone."""
    monkeypatch.setattr(timers, "POLL_SECONDS", 3600)


def measured(cost, counts):
    costs = [cost(count) for count in counts]
    print(dict(zip(counts, costs, strict=True)))
    return costs


@pytest.mark.parametrize("counts", [(5, 20), pytest.param((15, 60, 150), marks=pytest.mark.slow)], ids=str)
def test_a_cap_costs_in_proportion_to_the_workloads(install, world, admin, ns, counts):
    world.policy(max_rollouts="1")

    def cost(count):
        team = ns()
        source = admin.create(config_map(team, "settings", {"k": "0"}))
        waiting = [admin.create(unmanaged(team, f"app-{number:03}")) for number in range(count)]

        def roll():
            edit(admin, source)()
            while waiting:
                ref = wait_for(lambda: next(filter(world.marker, waiting), None), "the next restart")
                waiting.remove(ref)
                finish(admin, ref)

        return unstale.bytes_for(roll) / count

    with install() as unstale:
        first, *others = measured(cost, counts)
    assert max(others) <= 1.5 * first


@pytest.mark.parametrize("counts", [(10, 100), pytest.param((10, 1000), marks=pytest.mark.slow)], ids=str)
def test_an_edit_costs_the_same_beside_any_number_of_derivations(install, world, admin, ns, counts):
    sources = {}
    for count in counts:
        team = ns()
        for number in range(count):
            sources[count] = admin.create(config_map(team, f"in-{number:04}", {"k": "0"}))
            target = named(Ref(CONFIG_MAP, team, f"out-{number:04}"))
            admin.create(
                derivation(team, target["name"], {"a": named(sources[count])}, target, {"k": "{{ a.k }}"})
            )
    while world.sweep() and world.writes:
        pass
    with install() as unstale:
        few, many = measured(lambda count: unstale.bytes_for(edit(admin, sources[count])), counts)
    assert 0 < many <= 1.5 * few


def test_a_secret_that_no_selector_matches_causes_no_call(install, admin, team):
    logins = {"kind": "Secret", "selector": {"matchLabels": {"login": "true"}}, "optional": True}
    admin.create(
        derivation(team, "all", {"logins": logins}, {"kind": "Secret"}, {"k": "{{ logins | length }}"})
    )
    used = admin.create(secret(team, "used", {"k": "0"}, labels={"login": "true"}))
    unused = admin.create(secret(team, "unused", {"k": "0"}))
    with install() as unstale:
        assert unstale.cost_of(edit(admin, *[unused] * 10)) == ([], [])
        assert unstale.bytes_for(lambda: admin.patch(used, {"metadata": {"labels": None}}))
    assert admin.get(Ref(used.kind, team, "all")).data == {"k": b"0"}


def test_edits_of_their_own_inputs_cost_in_proportion_to_the_workloads(install, world, admin, ns):
    def cost(count):
        team = ns()
        inputs = [admin.create(config_map(team, f"own-{number}", {"k": "0"})) for number in range(count)]
        readers = [admin.create(reader(team, each.name, each.name)) for each in inputs]
        size = unstale.bytes_for(edit(admin, *inputs))
        assert all(map(world.marker, readers))
        return size

    with install() as unstale:
        thirty, four_times_as_many = measured(cost, (30, 120))
    assert four_times_as_many <= 5 * thirty
