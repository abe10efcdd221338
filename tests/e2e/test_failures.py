"""With nothing tuned, a failure is told within a minute of its evidence, and a loop of restarts ends."""

from datetime import datetime

import pytest

from tests.e2e.cluster import eventually
from tests.e2e.series.teams import Team, crashes
from tests.e2e.series.voices import RED, Voices
from tests.e2e.workloads import await_baselines, program, reader, settings


@pytest.mark.parametrize(
    ("step", "crashes_needed", "reason"),
    [
        pytest.param(Team.crash, 2, "exit code 3", marks=pytest.mark.short, id="at-once"),
        pytest.param(Team.crash_later, 2, "exit code 3", id="after-15s"),
        pytest.param(Team.exhaust_memory, 1, "OOMKilled", id="for-memory"),
    ],
)
def test_a_failure_is_told_within_a_minute(cluster, standalone, receiver, ns, step, crashes_needed, reason):
    def told():
        messages = voices.messages()
        for pod in cluster.list(ns, "pods"):
            for container in pod["status"].get("containerStatuses", ()):
                ends = (end for number, end in crashes(container).items() if number >= crashes_needed)
                evidence.update(_seconds(end["finishedAt"]) for end in ends)
        return [each for each in messages if each["topic"] == "broken" and each["target"]["namespace"] == ns]

    team, voices, evidence = Team(cluster, ns, has_probe=True), Voices(cluster, receiver), set()
    await_baselines(cluster, ns)
    cluster.steady_pods(ns, 2)
    step(team)
    [message] = eventually(told, "the message")
    warning = min(cluster.warnings(ns, "PodsFailing"), key=lambda each: each["firstTimestamp"])
    delays = _seconds(warning["firstTimestamp"]) - min(evidence), message["time"] - min(evidence)
    print("From the evidence to the Warning: {:.0f} s. To the message: {:.0f} s.".format(*delays))
    assert max(delays) <= 60
    checked = voices.check(ns)
    assert checked.color == RED
    assert [
        each
        for each in (warning["message"], message["cause"], " ".join(checked.words.split()))
        if reason not in each
    ] == []


def test_a_program_that_rewrites_its_settings_at_start_ends_in_a_warning(cluster, standalone, ns):
    cluster.apply(settings(ns))
    cluster.kubectl(ns, "create", "role", "writer", "--verb=patch", "--resource=configmaps")
    cluster.kubectl(ns, "create", "rolebinding", "writer", "--role=writer", f"--serviceaccount={ns}:default")
    cluster.apply(reader(ns, "app", container=program("rewriter.py", port=None)))
    await_baselines(cluster, ns)
    # In case its first write came before the baseline.
    cluster.patch(ns, "configmap/settings", {"data": {"COLOR": "blue"}})

    def restarts():
        return (
            int(
                cluster.get(ns, "deployment/app")["metadata"]["annotations"][
                    "deployment.kubernetes.io/revision"
                ]
            )
            - 1
        )

    [warning] = eventually(lambda: cluster.warnings(ns, "RestartLoop"), "the Warning")
    print(warning["message"])
    assert restarts() == 10
    assert "configmap/settings" in warning["message"]

    # The remedy that it names works.
    assert "unstale.dev/except" in warning["message"]
    cluster.kubectl(ns, "annotate", "deployment/app", "unstale.dev/except=configmap/settings")
    cluster.unstale("check", "-n", ns, "--wait", "1m")
    assert restarts() == 10


def _seconds(time):
    return datetime.fromisoformat(time).timestamp()
