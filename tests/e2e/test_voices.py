"""After a minute's grace, no voice is green while a pod is stale or crashing, and none is red once all is well."""

import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.e2e.cluster import eventually
from tests.e2e.installation import FUNCTIONS, HOME, WATCH
from tests.e2e.series.teams import CRASHING, PAUSED, STALE, STARTING, WELL, Team
from tests.e2e.series.voices import DOCTOR, GREEN, MESSAGE, NEITHER, RED, REPORT, Voices
from tests.e2e.workloads import await_baselines

GRACE = 60
# A row is a round: what happens to Unstale, and then to each namespace. The last three read a mirrored copy.
SERIES = """
-       crash        crash_later  edit         edit         evict        pause,crash  crash
kill    undo         undo         crash        undo         crash_later  resume       edit,evict
-       edit         evict        evict        pause,edit   edit         crash_later  edit
pause   -            edit         -            -            crash        -            evict
-       crash_later  -            edit         evict        -            edit         crash
down    -            edit         crash        -            -            -            -
-       undo         -            -            resume       edit         evict        undo
deaf    edit         crash_later  edit         edit         undo         -            edit
"""
ROUNDS = [line.split() for line in SERIES.strip().splitlines()]
# While Unstale is paused or down, nothing writes a report. While it is down, a message comes only for an overdue sweep.
SILENT = {"pause": {REPORT}, "down": {REPORT, MESSAGE}}


class Verdicts:
    def __init__(self):
        self.counts, self.wrong = defaultdict(Counter), []

    def judge(self, where, voice, heard, truth, is_held):
        """Only a pause or an outage excuses a voice that does not decide."""
        right = {GREEN if truth == WELL else RED, *([NEITHER] if is_held else [])}
        self.counts[voice]["well" if truth == WELL else "not well", heard.color] += 1
        if heard.color not in right:
            self.wrong.append(f"{where}: {truth}, but {voice} is {heard.color}: {heard.words}")
            print("WRONG", self.wrong[-1])

    def print(self):
        columns = [(truth, color) for truth in ("well", "not well") for color in (GREEN, NEITHER, RED)]
        print("| Voice |", " | ".join(", ".join(each) for each in columns), "|")
        for voice, counts in self.counts.items():
            print(f"| {voice} |", " | ".join(str(counts[each]) for each in columns), "|")


class Series:
    def __init__(self, cluster, installation, voices, teams):
        self._cluster, self._installation, self._voices, self._teams = cluster, installation, voices, teams
        self.verdicts, self.truths = Verdicts(), Counter()

    def play(self, number, mishap, steps):
        self._before(number, mishap)
        with ThreadPoolExecutor(len(steps)) as pool:
            [*pool.map(_take, self._teams, steps)]
            self._meanwhile(mishap)
            time.sleep(GRACE)
            heard = self._voices.at_once([team.ns for team in self._teams])
            truths = [*pool.map(Team.truth, self._teams)]
        with ThreadPoolExecutor(3) as pool:
            checks = [*pool.map(self._voices.checks, heard)]
        for team, step, (truth, pods), checked in zip(self._teams, steps, truths, checks, strict=True):
            where, voices = f"round {number} ({mishap}), {team.ns} ({step})", checked | heard[team.ns]
            print(f"{where}: {truth};", *(each.color for each in voices.values()), pods)
            self.truths[truth] += 1
            for voice in voices if truth != STARTING else ():
                if voice not in SILENT.get(mishap, ()):
                    self.verdicts.judge(
                        where, voice, voices[voice], truth, team.is_paused or mishap in SILENT
                    )
        self._judge_doctor(
            number, mishap in SILENT or any(team.is_paused for team in self._teams), mishap == "down"
        )
        self.mend()

    def mend(self):
        self._pause(None)
        for name in ("unstale", "unstale-watch"):
            self._installation.scale(name, 1)

    def _before(self, number, mishap):
        if mishap == "pause":
            self._pause("a drill")
        elif mishap in ("down", "deaf"):
            self._installation.scale("unstale" if mishap == "down" else "unstale-watch", 0)
            gone = FUNCTIONS if mishap == "down" else WATCH
            eventually(lambda: not self._cluster.list(HOME, "pods", gone), "its pod to go")
        if mishap == "deaf":
            self._judge_doctor(number, is_held=False, is_down=True)

    def _meanwhile(self, mishap):
        if mishap == "deaf":
            # The events of this round's steps are lost.
            self.mend()
        elif mishap == "kill":
            # When the first failure is on record, its message is still waiting to be sent.
            [pod] = self._cluster.list(HOME, "pods", FUNCTIONS)
            known = self._failures()
            eventually(lambda: self._failures() - known, "a new failure", GRACE)
            self._cluster.inside(pod, "sh", "-c", "kill -KILL -1", check=False)
            self._cluster.kubectl(
                HOME, "delete", "pod", pod["metadata"]["name"], "--force", "--grace-period=0"
            )

    def _failures(self):
        listed = self._cluster.kubectl("", "get", "freshnessreports", "--all-namespaces").stdout.splitlines()
        return {line.split()[0] for line in listed if "PodsFailing" in line}

    def _judge_doctor(self, number, is_held, is_down):
        heard = self._voices.doctor()
        truth = "down" if is_down else "paused" if is_held else WELL
        self.verdicts.judge(f"round {number}", DOCTOR, heard, truth, is_held=truth == "paused")

    def _pause(self, why):
        self._cluster.patch("", f"namespace/{HOME}", {"metadata": {"annotations": {PAUSED: why}}})


def _take(team, steps):
    for step in steps.split(",") if steps != "-" else ():
        getattr(team, step)()


def test_every_voice_tells_the_truth(cluster, reporting, receiver, namespaces, at_home):
    names = namespaces(len(ROUNDS[0]) - 1)
    teams = [
        Team(cluster, name, at_home if name in names[-3:] else None, has_probe=number % 2 == 0)
        for number, name in enumerate(names)
    ]
    for team in teams:
        await_baselines(cluster, team.ns)
        cluster.steady_pods(team.ns, 2)
    series = Series(cluster, reporting, Voices(cluster, receiver), teams)
    try:
        for number, (mishap, *steps) in enumerate(ROUNDS, 1):
            series.play(number, mishap, steps)
    finally:
        series.mend()
        print(f"Truths: {dict(series.truths)}")
        series.verdicts.print()
    assert series.verdicts.wrong == []
    # The series did what it is for, and the judge could decide nearly always.
    assert min(series.truths[each] for each in (WELL, STALE, CRASHING)) >= 5
    assert series.truths[STARTING] <= 3
