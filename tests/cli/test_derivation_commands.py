"""Derivations in `check` and `explain`, and under the real `serve` and `watch`."""

import pytest

from tests.cli.terminal import PASSWORD
from tests.support.derivations import derivation_crd, named  # noqa: F401
from unstale.local import processes
from unstale.local.crds import AGENT_SERVICE_CONFIG
from unstale.local.samples import build, config_map, derivation, secret
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, SECRET, SERVICE
from unstale.model.refs import Ref

pytestmark = pytest.mark.usefixtures("derivation_crd")


def test_check_shows_the_difference_and_explain_the_chain(terminal, world, admin, team):
    db, login = (
        admin.create(config_map(team, "db", {"host": "one"})),
        admin.create(secret(team, "login", {"pw": PASSWORD})),
    )
    address, url = Ref(CONFIG_MAP, team, "address"), Ref(SECRET, team, "url")
    first = world.add(
        derivation(team, "first", {"db": named(db)}, named(address), {"at": "{{ db.host }}:5432"})
    )
    inputs = {"address": named(address), "login": named(login)}
    world.add(derivation(team, "second", inputs, named(url), {"url": "{{ login.pw }}@{{ address.at }}"}))
    assert terminal.states() == (0, {"ConfigMap/address": "fresh", "Secret/url": "fresh"})

    admin.patch(db, {"data": {"host": "two"}})
    assert terminal.states("--from", f"configmap/{db.path}") == (
        1,
        {"ConfigMap/address": "stale", "Secret/url": "waiting"},
    )
    assert [word for word in terminal.run("check", "--diff").stdout.split() if ":5432" in word] == [
        "one:5432",
        "two:5432",
    ]
    for root in (db, first, url):
        tree = terminal.run("explain", f"{root.kind}/{root.path}").stdout
        assert f"{address}  stale (derivation): key at differs" in tree
        assert f"{url}  waiting" in tree

    world.event(db)
    shown = terminal.run("check", "--diff").stdout
    assert ("key url differs" in shown, PASSWORD in shown, "two:5432" in shown) == (True, False, False)


def test_watch_follows_a_kind_that_the_policy_gains(plane, world, admin, home, team):
    cache = admin.create(build(SERVICE, team, "cache", spec={"ports": [{"port": 1}]}))
    inputs, port = (
        {"s": {"apiVersion": "v1", "kind": "service", "name": "cache"}},
        Ref(CONFIG_MAP, team, "port"),
    )

    with processes.serve(plane.kubeconfig, home) as serve, processes.watch(plane.kubeconfig, home, serve.url):
        app = admin.create(
            derivation(team, "app", inputs, named(port), {"port": "{{ s.spec.ports[0].port }}"})
        )
        wait_for(lambda: "KindNotAllowed" in world.warnings(app), "the refusal")
        world.policy(input_kinds="services")
        for number in (2, 3):
            admin.patch(cache, {"spec": {"ports": [{"port": number}]}})
            wait_for(lambda number=number: world.data(port) == {"port": str(number)}, "the new port")
        admin.delete(app)
        wait_for(lambda: world.data(port) is None, "the target to go")


def test_a_gate_can_start_from_an_input_of_any_kind(terminal, world, admin, team):
    world.policy(input_kinds=AGENT_SERVICE_CONFIG.resource)
    agent = admin.create(build(AGENT_SERVICE_CONFIG, "", "agent", spec={"v": 1}))
    inputs = {"a": named(agent, apiVersion=agent.kind.api_version)}
    world.add(derivation(team, "app", inputs, {"kind": "ConfigMap"}, {"v": "{{ a.spec.v }}"}))
    admin.patch(agent, {"spec": {"v": 2}})
    assert terminal.states("--from", f"{agent.kind.resource}/agent") == (1, {"ConfigMap/app": "stale"})
    assert "unknown kind 'widget'" in terminal.run("explain", "widget.example.com/x").stderr
