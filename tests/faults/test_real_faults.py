"""One round of the soak, and proof that its judge finds what it looks for. `make soak` plays every fault."""

import pytest

from tests.faults.soak import api_proxy, event_proxy, readers
from tests.faults.soak.faults import FAULTS, REPLICA_KILLED
from tests.faults.soak.judge import Absence, Judge, Source, Target, Verdict, Version, Workload
from tests.faults.soak.rig import Rig
from tests.faults.soak.rounds import Result, Soak, deal
from tests.support import marks
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, MACHINE_CONFIG
from unstale.model.refs import Ref

COPY, APP = Ref(CONFIG_MAP, "team", "copy"), Ref(DEPLOYMENT, "team", "app")
PLAYED = (event_proxy.DOUBLED, event_proxy.REORDERED, api_proxy.ANSWER_LOST, REPLICA_KILLED)


@pytest.fixture(scope="module")
def soaked():
    with Rig(seed=1) as rig:
        yield rig, Soak(rig, print).run([([fault for fault in FAULTS if fault.name in PLAYED], 300)])


@pytest.mark.slow
def test_the_faults_fire_and_nothing_goes_stale_goes_back_or_restarts_needlessly(soaked):
    _, result = soaked
    assert result.problems == []
    assert result.edits >= 300
    assert result.verdict.writes > result.verdict.node_rolls > 0
    assert result.verdict.pod_restarts > 0


@pytest.mark.slow
def test_faults_planted_in_the_cluster_are_found(soaked):
    rig, _ = soaked
    for process in (rig.watch, *rig.replicas):
        process.kill()
    wait_for(lambda: rig.api.idle, "the last requests")
    copy, workload = rig.estate.contested, rig.estate.workloads[0].ref
    config = Ref(MACHINE_CONFIG, "", "99-worker-unstale-proxy")

    rig.estate.contested_source.change()
    first, present = (copy.sources[0].edits[n][1].removeprefix("value=") for n in (0, -1))
    for value in (present, first, present):
        rig.admin.patch(copy.ref, {"data": {"value": value}})
    rig.estate.contested_source.change()
    rig.admin.patch(config, {"spec": {"fips": False}})
    # Twice, since from outside one more restart can pass for a late answer to the last edit.
    for marker in ("planted", "planted-again"):
        template = {"metadata": {"annotations": {marks.RESTARTED_FOR: marker}}}
        rig.admin.patch(workload, {"spec": {"template": template}})

    def named(findings):
        return {" ".join(each.split()[:2]) for each in findings}

    verdict = rig.verdict()
    assert named(verdict.stale) == named(verdict.backward) == {str(copy.ref)}
    assert named(verdict.needless) == {str(config), str(workload)}


def judged(story, chained=False, rolls_nodes=False):
    """All start with `a`. `=b` edits the source, `b` writes the copy, `-` deletes it, `R` restarts the workload.

    `=` deletes a source whose value then has to go, and `0` empties the copy. The workload opts out with `(` and in
    with `)`; `_` removes its record and `^` is a new baseline.
    A step that begins with `!` is the rival's. The workload reads the source, or if chained, the copy.
    """
    source = Source("source", [(0, "value=a")])
    target = Target(COPY, (source,), readers.pairs, rolls_nodes)
    versions = {COPY: [Version(0, "uid", {"value": "a"})], APP: [Version(0, "app", {"template": 0}, True)]}
    workload = Workload(APP, (target if chained else source,))
    judge = Judge([target], [workload], versions, since=0)
    for revision, step in enumerate(story.split(), 1):
        if step.startswith("!"):
            step = step[1:]
            judge.foreign.add("uid" if step == "-" else revision)
        if step.startswith("="):
            source.edits.append((revision, f"value{step}" if step[1:] else None))
        elif step == "R":
            versions[APP].append(Version(revision, "app", {"template": revision}, True))
        elif step in "_^":
            versions[APP].append(Version(revision, "app", versions[APP][-1].content, step == "^"))
        elif step == "(":
            workload.absences.append(Absence(revision))
        elif step == ")":
            workload.absences[-1].end = revision
        else:
            versions[COPY].append(Version(revision, "uid", {"-": None, "0": {}}.get(step, {"value": step})))
    verdict = judge.verdict()
    return len(verdict.stale), len(verdict.backward), len(verdict.needless)


@pytest.mark.parametrize(
    ("story", "options", "stale_backward_needless"),
    [
        ("=b b R", {}, (0, 0, 0)),
        ("=b =c c R", {}, (0, 0, 0)),
        ("=b =c b R c R", {}, (0, 0, 0)),
        ("=b b R =a a R", {}, (0, 0, 0)),
        ("=b =a", {}, (0, 0, 0)),
        ("=b R", {}, (1, 0, 0)),
        ("=b b", {}, (1, 0, 0)),
        ("=b b R =a a", {}, (1, 0, 0)),
        ("=b b R !a", {}, (1, 0, 0)),
        ("=b =c c b c R", {}, (0, 1, 0)),
        ("=b b =a a b a", {}, (0, 1, 0)),
        ("b =b R", {}, (0, 1, 0)),
        ("never-a-value a", {}, (0, 1, 0)),
        ("- a", {}, (0, 1, 0)),
        ("=b b R !a b", {}, (0, 0, 0)),
        ("=b b R !- a b", {}, (0, 0, 0)),
        ("=b b R !- never-a-value b", {}, (0, 1, 0)),
        ("=b b R !x a b", {}, (0, 1, 0)),
        ("R", {}, (0, 0, 1)),
        ("=b b R R", {}, (0, 0, 1)),
        ("=b R b R", {"chained": True}, (0, 0, 1)),
        ("!x R a R", {"chained": True}, (0, 0, 2)),
        ("= 0 R =b b R", {}, (0, 0, 0)),
        ("= R", {}, (1, 0, 0)),
        ("0 a", {}, (0, 1, 0)),
        ("= 0 =b b 0 b R", {}, (0, 1, 0)),
        ("( _ =b b ) ^", {}, (0, 0, 0)),
        ("( _ =b b ) ^ =c c", {}, (1, 0, 0)),
        ("( =b b )", {}, (1, 0, 0)),
        ("_ =b b ^", {}, (1, 0, 0)),
        ("( =b b R )", {}, (0, 0, 1)),
        ("( _ ) ^ R", {}, (0, 0, 1)),
        ("a", {"rolls_nodes": True}, (0, 0, 1)),
        ("!x a", {"rolls_nodes": True}, (0, 0, 0)),
    ],
)
def test_the_judge(story, options, stale_backward_needless):
    assert judged(story, **options) == stale_backward_needless


@pytest.mark.parametrize(
    ("verdict", "fired", "malfunctions", "problem"),
    [
        (Verdict(stale=["x"]), 1, [], "stale: x"),
        (Verdict(backward=["x"]), 1, [], "backward write: x"),
        (Verdict(needless=["x"]), 1, [], "needless restart: x"),
        (Verdict(), 1, ["x"], "malfunction: x"),
        (Verdict(), 0, [], "never fired: hang"),
    ],
)
def test_any_finding_and_any_idle_fault_fail_the_soak(verdict, fired, malfunctions, problem):
    assert Result(1, 1, verdict, {"hang": fired}, malfunctions).problems == [problem]


@pytest.mark.parametrize("edits", [1, 300, 3000, 10_000])
def test_a_soak_of_any_length_has_every_fault_and_enough_edits(edits):
    rounds = deal(7, edits)
    assert rounds == deal(7, edits)
    assert {fault for faults, _ in rounds for fault in faults} == set(FAULTS)
    assert sum(length for _, length in rounds) >= edits
    assert all(len({fault.needs_sweep for fault in faults}) == 1 for faults, _ in rounds)
