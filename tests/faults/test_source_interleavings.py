"""The source's filter loses nothing: the promise holds however its watches lag, and a last sweep finds no work."""

import random

import pytest

from tests.faults.clusters import SETTINGS
from tests.support.exploring import LONG, long_only, repeatable  # noqa: F401
from tests.support.promise import Broken
from tests.support.source_schedules import SourceSchedules
from tests.support.stepping import SWEEP
from unstale.source.index import Index

pytestmark = pytest.mark.usefixtures("repeatable")

# An input is edited just after its reader opts in or appears, so the source may see the edit first.
RACES = [("rollout", "out in B"), ("rollout", "remove restore B"), ("mirror", "out in B")]
LARGER = [("rollout", "out in sweep B"), ("bundle", "out B in C"), ("kubeconfig", "remove B"), ("chain", "B")]


def explore(setting, edits):
    script = [SWEEP if edit == "sweep" else edit for edit in edits.split()]
    return SourceSchedules(SETTINGS[setting], replicas=1).explore(script)


@pytest.mark.parametrize(
    ("setting", "edits"), [*RACES, *(pytest.param(*each, marks=long_only) for each in LARGER)]
)
def test_every_schedule(setting, edits):
    tally = explore(setting, edits)
    print(f"\n{setting}: {edits}: {tally.states:,} states, {tally.schedules:,} schedules")
    assert tally.schedules > 1


def test_it_breaks_if_a_new_reader_gets_no_event_of_its_own(monkeypatch):
    observe = Index.observe

    def only_remember_workloads(index, found, **options):
        hints = observe(index, found, **options)
        return None if found.ref.kind.group == "apps" else hints

    monkeypatch.setattr(Index, "observe", only_remember_workloads)
    with pytest.raises(Broken, match="stale"):
        explore("rollout", "remove restore sweep B")


@pytest.mark.parametrize("name", SETTINGS)
def test_random_schedules(name):
    setting = SETTINGS[name]
    schedules = SourceSchedules(setting, batches=True, late_creates=True, reduce=False)
    for seed in range((200 if LONG else 6) // (5 if "queue" in name else 1)):
        chance = random.Random(seed)
        # Each edit comes once. By design, a write that is undone again and again is given up.
        script = chance.sample(sorted(setting.edits), min(5, len(setting.edits)))
        schedules.at_random(schedules.start(script, faults=seed % 3), chance)
