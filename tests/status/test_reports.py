"""FreshnessReports, and the ledger of problems behind them."""

import json
import subprocess

import pytest

from tests.cli.terminal import ca
from tests.support import marks
from unstale.local import samples
from unstale.local.scenes.openshift import machine_config_pool
from unstale.model.kinds import DEPLOYMENT
from unstale.status import problems, reports

pytestmark = pytest.mark.usefixtures("report_crd")


def refused(world, namespace, name="trust"):
    return world.add(samples.config_map(namespace, name, labels={marks.INJECT_BUNDLE: "none"}))


def writes(world):
    return [each.path for each in world.reporting if each.method != "GET"]


def test_events_keep_a_report_current_and_kubectl_shows_it(terminal, admin, plane, world, team):
    terminal.mirrored(team, "shared", {"k": "1"})
    assert world.status(team) == {"result": "fresh", "counts": {"fresh": 1}, "notFresh": 0, "targets": []}

    broken = refused(world, team)
    [entry] = world.status(team)["targets"]
    assert world.status(team)["result"] == "stale"
    assert entry["cause"] == terminal.check()[1]["ConfigMap/trust"]["cause"]
    assert entry["remedy"] == f"unstale explain -n {team} configmap/trust"
    kubectl = [
        plane.programs / "kubectl",
        f"--kubeconfig={plane.kubeconfig}",
        f"--cache-dir={plane.folder}/fresh",
    ]
    table = subprocess.run(
        [*kubectl, "get", "fresh", "-A"], capture_output=True, text=True, check=True
    ).stdout
    assert [team, "unstale", "stale", "1", "trust", entry["reason"]] in [
        line.split()[:6] for line in table.splitlines()
    ]

    world.advance(minutes=5)
    world.event(broken)
    assert len(world.reporting) == 1
    world.sweep()
    assert world.status(team)["targets"] == [entry]
    assert writes(world) == [f"/api/v1/namespaces/{world.home}/configmaps"], "only the heartbeat"

    world.remove(broken)
    assert (world.status(team)["result"], world.status(team)["counts"]) == ("fresh", {"fresh": 1})


def test_an_ordinary_edit_costs_one_read_for_each_event_and_no_write(terminal, admin, world, team):
    source, copy = terminal.mirrored(team, "shared", {"k": "1"})
    web = terminal.app(team, "web", copy)
    terminal.rolled_out(web)
    world.sweep()
    world.put(source, k="2")
    assert [(each.method, each.path.rpartition("/")[2]) for each in world.reporting] == [
        ("GET", "unstale-ledger-status")
    ]
    for ref in (copy, web):
        world.event(ref)
        assert writes(world) == []
    assert world.restarts(web) == 1


def test_a_restart_on_top_of_a_listed_rollout_costs_no_survey(terminal, world, team):
    source, copy = terminal.mirrored(team, "shared", {"k": "1"})
    # No pod gets ready here, so a rolling update never ends.
    reads = [samples.env_from(copy.kind, copy.name)]
    web = world.add(samples.workload(DEPLOYMENT, team, "web", env_from=reads, labels={marks.ROLLOUT: "true"}))
    terminal.rolled_out(web)
    world.put(source, k="2")
    world.event(copy)
    world.sweep()
    assert [each["reason"] for each in world.status(team)["targets"]] == ["RolloutInProgress"]
    world.put(source, k="3")
    for ref in (copy, web):
        world.event(ref)
        assert [each.path for each in world.reporting if "/deployments" in each.path] == []
    assert world.restarts(web) == 2


def test_a_sweep_finds_what_events_missed_and_drops_a_report_without_targets(terminal, admin, world, team):
    broken = admin.create(samples.config_map(team, "trust", labels={marks.INJECT_BUNDLE: "none"}))
    world.sweep()
    assert world.status(team)["result"] == "stale"
    admin.delete(broken)
    world.sweep()
    assert world.status(team) is None


def test_the_report_of_home_covers_cluster_scoped_targets(terminal, world):
    terminal.proxy()
    pool = world.add(machine_config_pool("worker"))
    terminal.pause(pool)
    world.event(terminal.proxy("new"))
    [entry] = world.status(world.home)["targets"]
    assert (entry["target"]["kind"], entry["state"]) == ("MachineConfig", "frozen")


def test_a_report_tells_nothing_of_other_namespaces(terminal, admin, world, team):
    root, bundle, _ = terminal.bundle_chain(team)
    terminal.pause(bundle, "merger talks")
    admin.patch(root, {"data": {"next.crt": ca("Root 2026")}})
    world.add(samples.config_map(team, "direct", labels={marks.INJECT_BUNDLE: "corp"}))
    world.put(root, **{"next.crt": "not a certificate"})
    world.sweep()
    status = world.status(team)
    assert {each["cause"] for each in status["targets"]} == {reports.ELSEWHERE}
    assert not [word for word in (world.home, "root-ca", "merger", "next.crt") if word in json.dumps(status)]
    assert "next.crt" in json.dumps(world.status(world.home))


def test_under_an_invalid_policy_no_report_is_fresh_and_under_a_pause_none_is_written(terminal, world, team):
    terminal.mirrored(team, "shared", {"k": "1"})
    world.event(world.policy(max_rollouts="many"))
    assert (world.status(team)["result"], world.status(world.home)["result"]) == ("unknown", "stale")
    world.event(world.policy(max_rollouts="1"))
    assert (world.status(team)["result"], world.status(world.home)) == ("fresh", None)

    terminal.pause(terminal.admin.ref(samples.namespace(world.home)))
    world.sweep()
    assert writes(world) == []


def test_lists_are_bounded_and_no_namespace_crowds_out_another(admin, world, ns, monkeypatch):
    monkeypatch.setattr(reports, "MAX_LISTED", 2)
    monkeypatch.setattr(problems, "MAX_PROBLEMS", 3)
    noisy, quiet = ns("a"), ns("b")
    for number in range(4):
        refused(world, noisy, f"t{number}")
    refused(world, quiet)
    assert (world.status(noisy)["notFresh"], len(world.status(noisy)["targets"])) == (4, 2)
    overview = problems.read_overview(admin.cluster, world.home)
    assert (overview.unlisted(), len(overview.problems)) == ({noisy: 2}, 3)
