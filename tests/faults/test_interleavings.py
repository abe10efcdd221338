"""The promise, over every schedule of a small case and over random schedules of larger ones. `-s` shows the counts."""

from functools import cache

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.faults.clusters import SETTINGS, parts
from tests.support import marks
from tests.support.exploring import LONG, long_only, repeatable  # noqa: F401
from tests.support.schedules import FAULTS, LATE, Schedules
from tests.support.stepping import SWEEP
from unstale.model.kinds import KINDS

pytestmark = pytest.mark.usefixtures("repeatable")

# The setting, the edits in their order, how many requests run at once, and how many faults a schedule may have.
SMALL = [
    ("mirror", "B A", 2, 1),
    ("mirror", "B withdraw", 2, 1),
    ("mirror", "withdraw consent", 2, 1),
    ("mirror", "out in", 2, 1),
    ("mirror", "delete create", 2, 1),
    ("mirror", "sweep B A", 2, 0),
    ("bundle", "B A", 2, 1),
    ("bundle", "B leave", 2, 1),
    ("bundle", "B out C", 2, 1),
    ("bundle", "B remove restore", 2, 1),
    ("overlap", "B A", 2, 0),
    ("injected", "publish B", 2, 1),
    ("rollout", "B A B", 3, 0),
    ("rollout", "B A", 2, 2),
    ("rollout", "B out C in", 2, 0),
    ("rollout", "B delete create", 2, 1),
    ("rollout", "B remove restore", 2, 1),
    ("secret-rollout", "B A", 2, 1),
    ("settle", "B A", 2, 1),
    ("stateful", "B A", 2, 1),
    ("operator", "B", 1, 1),
    ("upgrade", "image B image", 2, 0),
    ("staged", "B", 1, 0),
    ("first-secret", "web api", 2, 1),
    ("chain", "B", 3, 1),
    ("chain", "damage touch", 2, 1),
    ("queue", "B", 1, 0),
    pytest.param("full-queue", "B web", 2, 0, marks=pytest.mark.slow),
    ("node-proxy", "B A", 2, 0),
    ("node-proxy", "out in", 2, 0),
    ("proxy-variables", "B A", 2, 1),
    ("hosted-trust", "B ca2", 2, 0),
    ("kubeconfig", "B A", 2, 1),
    ("kubeconfig", "garble", 2, 1),
    ("derivation", "B A", 2, 1),
    ("derivation", "B rewrite", 2, 0),
    ("derivation", "delete create", 2, 0),
    ("derivation", "out in", 2, 0),
    ("derived-chain", "B", 3, 1),
]
LARGER = [
    ("operator", "B A", 1, 1),
    ("upgrade", "image B image C", 1, 1),
    ("derivation", "delete create", 2, 1),
    ("derivation", "B out in", 2, 0),
    ("derived-chain", "B A", 2, 0),
    ("mirror", "B C A", 2, 0),
    ("mirror", "freeze B", 2, 1),
    ("mirror", "damage B", 2, 1),
    ("bundle", "B A B", 3, 1),
    ("overlap", "B A", 2, 1),
    ("injected", "Y publish B", 2, 1),
    ("rollout", "B A B", 3, 1),
    ("rollout", "B C A", 2, 1),
    ("settle", "B C A", 2, 1),
    ("chain", "B A", 2, 0),
    ("queue", "B", 1, 1),
    ("queue", "B A", 1, 0),
    ("queue", "B remove", 1, 0),
    ("long-queue", "B", 1, 0),
    ("node-proxy", "B A B", 2, 0),
    ("node-proxy", "B out C", 2, 0),
    ("node-proxy", "out in", 2, 1),
    ("proxy-variables", "B A B", 3, 1),
    ("hosted-trust", "B A", 2, 1),
    ("hosted-trust", "out in", 2, 0),
    ("kubeconfig", "B A B", 2, 1),
    ("kubeconfig", "remove B", 2, 1),
    ("kubeconfig", "delete create", 2, 0),
]
# For each setting. Those with a queue are slow, so they get fewer.
EXAMPLES = 1000 if LONG else 20


@pytest.mark.parametrize(
    ("setting", "edits", "replicas", "faults"),
    [*SMALL, *(pytest.param(*case, marks=long_only) for case in LARGER)],
)
def test_every_schedule(setting, edits, replicas, faults):
    script = [SWEEP if edit == "sweep" else edit for edit in edits.split()]
    tally = Schedules(SETTINGS[setting], replicas=replicas).explore(script, faults)
    print(f"\n{setting}: {edits}: {tally.states:,} states, {tally.schedules:,} schedules")
    assert tally.schedules > 1


@st.composite
def scripts(draw, name, objects):
    """Edits, among which may be a sweep, and a pause of any one object that is lifted later."""
    script = draw(st.lists(st.sampled_from(sorted(SETTINGS[name].edits)), min_size=2, max_size=8))
    if name == "node-proxy":
        # By design, a MachineConfig that is deleted twice is not made a third time.
        script = [edit for place, edit in enumerate(script) if edit != "remove" or edit not in script[:place]]
    places = st.integers(0, len(script))
    if draw(st.integers(0, 3)) == 3:
        script.insert(draw(places), SWEEP)
    if draw(st.integers(0, 2)) == 2:
        paused = draw(st.sampled_from(objects))
        begin, end = sorted([draw(places), draw(places)])
        script.insert(end, parts.annotate(paused, marks.PAUSED, None))
        script.insert(begin, parts.annotate(paused, marks.PAUSED, "true"))
    return script


@pytest.mark.parametrize("name", SETTINGS)
def test_random_schedules(name):
    @cache
    def schedules(replicas, echoes):
        faults = (*FAULTS, LATE) if echoes else FAULTS
        return Schedules(
            SETTINGS[name], replicas=replicas, faults=faults, echoes=echoes, late_creates=True, reduce=False
        )

    everything = schedules(2, False).start(()).store.objects.keys() - SETTINGS[name].relayed
    # Not the policy or the ledger, nor one link of a chain: what follows it then takes it as it stands.
    objects = sorted(
        ref
        for ref in everything
        if ref.kind in KINDS and not (ref.namespace == parts.HOME and ref.name.startswith("unstale"))
    )

    @settings(
        max_examples=EXAMPLES // (5 if "queue" in name else 1),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(
        scripts(name, objects),
        st.integers(2, 3),
        st.integers(0, 3),
        st.booleans(),
        st.randoms(use_true_random=True),
    )
    def holds(script, replicas, faults, echoes, random):
        chosen = schedules(replicas, echoes)
        chosen.at_random(chosen.start(script, faults), random)

    holds()
