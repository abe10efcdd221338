"""A malformed object or ledger stops only what needs it, and says so."""

import json

import pytest

from tests.support import marks
from tests.support.workloads import consumer, unmanaged
from unstale.engine.sweep_record import read_sweep_record
from unstale.local.certificates import make_ca
from unstale.local.samples import config_map, service_account
from unstale.model.digests import digest
from unstale.model.outcomes import State

CA = make_ca("Root")
SOURCE = {marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}


def test_a_malformed_pod_template_stops_no_neighbour(world, terminal, team):
    settings = world.admin.create(config_map(team, "settings", {"a": "1"}))
    volume = {"name": "v", "configMap": {"name": "settings", "items": [{"path": "x"}]}}
    bad, good = world.add(unmanaged(team, "a-bad", volumes=[volume])), world.add(unmanaged(team, "good"))
    world.put(settings, a="2")
    assert (world.restarts(good), world.report.retry) == (1, "")
    assert (world.sweep()[bad].state, world.report.retry) == (State.REFUSED, "")
    assert "items[0]: object missing required field `key`" in world.warnings(bad)["BadValue"]
    assert terminal.states("--discover")[1]["Rollout/a-bad"] == "refused"


def damage(world, name, entries):
    text = json.dumps({"version": 1, "entries": entries})
    world.admin.apply(config_map(world.home, f"unstale-ledger-{name}", {"ledger": text}))


@pytest.mark.parametrize(
    ("name", "entries"),
    [
        ("rollouts", {"waiting": 3}),
        ("rollouts", {"waiting": [["deployment a/b"]]}),
        ("rollouts", {"places": {"deployment a/b": {"ticket": "1"}}}),
        ("rollouts", {"stuck": {"no such thing": {}}}),
        ("kubeconfigs", {"no-namespace": "x"}),
        ("kubeconfigs", {"a/b": 1}),
        (f"bundle-{digest('corp', length=16)}", {"f": "text"}),
        (f"bundle-{digest('corp', length=16)}", {"f": {"der": "AAAA", "retired": "2030-01-01T00:00:00Z"}}),
    ],
    ids=str,
)
def test_a_ledger_of_the_wrong_shape_is_named_and_not_retried(world, team, name, entries):
    world.policy(max_rollouts="1")
    world.admin.create(config_map(team, "settings", {"a": "1"}))
    world.admin.create(consumer(team))
    world.admin.create(service_account(team, "robot", labels={marks.KUBECONFIG: "true"}))
    world.admin.create(config_map(world.home, "ca", {"ca": CA}, labels=SOURCE))
    world.admin.create(config_map(team, "bundle", labels={marks.INJECT_BUNDLE: "corp"}))
    damage(world, name, entries)
    failed = [each.message for each in world.sweep().values() if each.state == State.FAILED]
    assert failed
    assert all(f"unstale-ledger-{name} is damaged" in message for message in failed)
    assert not world.report.retry


@pytest.mark.parametrize(
    "entries", [{"succeeded": 5}, {"succeeded": "2030-01-01T00:00:00"}, {"last": []}], ids=str
)
def test_a_damaged_sweep_record_reads_as_no_sweep(world, entries):
    damage(world, "sweep", entries)
    record = read_sweep_record(world.admin.cluster, world.home)
    assert (record.succeeded, record.counts) == (None, {})
