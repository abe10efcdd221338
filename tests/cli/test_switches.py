"""Audit mode, and the commands for the stop switch."""

import pytest

from tests.support import marks
from tests.support.workloads import unmanaged
from unstale.cluster.client import object_path
from unstale.local.samples import config_map
from unstale.model.kinds import CONFIG_MAP
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

MODE = "unstale.dev/mode"


@pytest.fixture
def source(world, team):
    return world.add(
        config_map(
            world.home, "settings", {"a": "1"}, labels={marks.MIRROR: "true"}, annotations={marks.TO: team}
        )
    )


@pytest.fixture
def copy(source, team):
    return Ref(CONFIG_MAP, team, "settings")


def test_audit_mode_reports_a_write_and_its_end_makes_it(world, terminal, source, copy, team):
    app = world.add(unmanaged(team))
    policy = world.policy(mode="Audit")
    outcome = world.put(source, a="2")[copy]
    assert (outcome.state, outcome.withheld, world.writes) == (State.STALE, "Mirrored", [])
    [told] = [each for each in world.admin.events(copy) if each["reason"] == "Audit"]
    assert (told["type"], "the policy asks for audit mode" in told["message"]) == ("Normal", True)
    code, rows = terminal.check()
    row = rows["ConfigMap/settings"]
    assert (code, row["reason"], row["cause"]) == (
        1,
        "Audit",
        "the policy asks for audit mode; key a differs",
    )
    world.sweep()
    assert (world.data(copy), world.marker(app)) == ({"a": "1"}, None)
    world.sweep()
    assert (world.writes, world.report.retry) == ([], "")
    world.put(policy, mode=None)
    assert (world.data(copy), world.restarts(app)) == ({"a": "2"}, 1)


def test_audit_mode_takes_baselines_and_restarts_nothing(world, team):
    world.policy(mode="audit")
    settings, app = world.admin.create(config_map(team, "settings", {"a": "1"})), world.add(unmanaged(team))
    assert marks.INPUTS in world.admin.get(app).annotations
    world.put(settings, a="2")
    assert (world.marker(app), world.check()[app].state) == (None, State.STALE)
    world.annotate(namespace_ref(team), {MODE: "enforce"})
    assert world.restarts(app) == 1


@pytest.mark.parametrize(
    ("policy", "namespace", "target", "written"),
    [
        ("audit", "enforce", None, True),
        ("enforce", "audit", None, False),
        ("enforce", " AUDIT\n", "enforce", False),
        ("enforce", "dry-run", None, False),
        ("enforce", None, "audit", False),
        ("audit", "enforce", "audit", False),
        ("audit", None, "enforce", False),
    ],
)
def test_a_namespace_overrides_the_policy_and_an_object_can_only_ask_for_audit(
    world, source, copy, policy, namespace, target, written
):
    world.policy(mode=policy)
    for ref, mode in ((namespace_ref(copy.namespace), namespace), (copy, target)):
        world.annotate(ref, {MODE: mode})
    world.put(source, a="2")
    assert world.data(copy) == {"a": "2" if written else "1"}
    assert ("UnknownKey" in world.warnings(copy)) == (target == "enforce")
    assert ("UnknownKey" in world.warnings(namespace_ref(copy.namespace))) == (namespace == "dry-run")


@pytest.mark.parametrize("scope", ["cluster", "namespace", "object"])
def test_pause_and_resume(world, terminal, source, copy, scope):
    where = {
        "cluster": [],
        "namespace": ["-n", copy.namespace],
        "object": ["-n", copy.namespace, "cm/settings"],
    }[scope]
    assert terminal.run("pause", *where, "see a/b:", "$(later)").exit_code == 0
    assert world.put(source, a="2")[copy].message.endswith("is paused: see a/b: $(later)")
    assert terminal.run("resume", *where).stdout.startswith("Resumed")
    world.event(source)
    assert world.data(copy) == {"a": "2"}
    assert "was not paused" in terminal.run("resume", *where).stdout


def test_a_pause_has_a_manager_of_its_own_even_if_kubectl_set_the_same(world, terminal, copy):
    patch = {"metadata": {"annotations": {marks.PAUSED: "true"}}}
    options = {"content_type": "application/merge-patch+json"}
    world.api.request("PATCH", object_path(copy), {"fieldManager": "kubectl-annotate"}, patch, **options)
    terminal.run("pause", f"cm/{copy.path}")
    owners = [each["manager"] for each in world.admin.get(copy).writes if marks.PAUSED in str(each)]
    assert sorted(owners) == ["kubectl-annotate", "unstale-pause"]


def test_resume_says_what_still_holds(world, terminal, copy):
    terminal.run("pause", "freeze")
    terminal.run("pause", f"cm/{copy.path}")
    assert (
        f"since namespace {world.home} is paused: freeze" in terminal.run("resume", f"cm/{copy.path}").stdout
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["deploymnet/web"], "unknown kind"), (["cm/absent"], "does not exist"), (["False"], "would not pause")],
)
def test_a_mistake_pauses_nothing(world, terminal, words, cause):
    result = terminal.run("pause", *words)
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert marks.PAUSED not in world.admin.get(namespace_ref(world.home)).annotations
