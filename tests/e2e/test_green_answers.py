"""Whenever `check --discover --strict` exits 0, every pod holds the present values; and in the end it does."""

import os
import random
from collections import Counter

from tests.e2e.series.estate import Estate
from tests.e2e.series.judge import judge
from tests.e2e.series.steps import Steps
from tests.e2e.workloads import await_baselines, await_rollouts

SEED = int(os.environ.get("UNSTALE_E2E_SEED", "").strip() or 1)
# Steps come in pairs, so that one can land while Unstale is at work on another.
ROUNDS, PAIRS_IN_A_ROUND = 18, 3


class Answers:
    """Asks `check`, then the judge. Nothing is edited between the two, so a pod found stale was stale before."""

    def __init__(self, estate):
        self._estate = estate
        self.counts = Counter()
        self.false_greens = []

    def look(self, after, wait=""):
        """With `wait`, `check` answers at the first moment that it can, which is when it is most likely wrong."""
        arguments = ("check", "--discover", "--strict", *(("--wait", wait) if wait else ()))
        answer = self._estate.cluster.unstale(*arguments, "-n", self._estate.ns, check=False)
        pods, stale = judge(self._estate)
        green = answer.returncode == 0
        self.counts[f"{'green' if green else 'not green'}, {'a stale pod' if stale else 'no stale pod'}"] += 1
        print(f"{after}: exit {answer.returncode}, {pods} pods read, {len(stale)} old values")
        if green:
            assert pods, "the judge read no pod"
        if green and stale:
            self.false_greens.append((after, stale))
            print("FALSE GREEN", *stale, answer.stdout, sep="\n")
        return answer


def test_a_green_answer_is_true_and_one_comes_when_things_settle(cluster, standalone, ns, at_home):
    # So many edits in a row look like a restart loop, which would be spaced out by up to an hour.
    standalone.set_policy(**{"loop-limit": "none"})
    estate = Estate(cluster, ns, at_home)
    steps, answers = Steps(estate, standalone, random.Random(SEED)), Answers(estate)
    steps.calm_down()
    estate.start_workloads()
    await_baselines(cluster, ns)
    taken, never_green = Counter(), []
    try:
        for number in range(1, ROUNDS + 1):
            steps.begin_round()
            for _ in range(PAIRS_IN_A_ROUND):
                kinds, lines = zip(steps.take_one(), steps.take_one(), strict=True)
                taken.update(kinds)
                answers.look(f"round {number}, {', '.join(lines)}")
            steps.calm_down()
            # One at a time and after all else, so that a workload which is rightly reported hides no other.
            while steps.excused:
                await_rollouts(cluster, ns)
                if answers.look(f"round {number}, at rest").returncode == 0:
                    break
                print(steps.restart_one_excused())
            if (answer := answers.look(f"round {number}, settled", wait="2m")).returncode:
                never_green.append((number, answer.stdout + answer.stderr))
                print("NEVER GREEN", answer.stdout, answer.stderr, sep="\n")
    finally:
        steps.calm_down()
        standalone.set_policy()

    print(f"Seed {SEED}: {taken.total()} steps {dict(taken)}\nAnswers: {dict(answers.counts)}")
    print(
        f"False greens: {len(answers.false_greens)}. Rounds that ended green: {ROUNDS - len(never_green)} of {ROUNDS}"
    )
    assert answers.false_greens == []
    assert never_green == []
    # The series did make pods stale, and the judge saw it.
    assert answers.counts["not green, a stale pod"] >= ROUNDS
