"""What `check --compat` says that a move from Reloader or Wave would lose."""

import pytest

from tests.support import marks
from tests.support.objects import stored
from unstale.handlers.rollout.compat import of_reloader, of_wave
from unstale.local.samples import build
from unstale.model.kinds import ARGO_ROLLOUT, CRON_JOB, DEPLOYMENT, JOB

R, WAVE = "reloader.stakater.com", "wave.pusher.com/"
AUTO, WAVED = {f"{R}/auto": "true"}, {f"{WAVE}update-on-config-change": "true"}
OURS, RUNS = {marks.ROLLOUT: "true"}, {"unstale.dev/run-on-change": "true"}
IN_JOBS = {"jobTemplate": {"spec": {"template": {"metadata": {"annotations": AUTO}}}}}


@pytest.mark.parametrize(
    ("kind", "labels", "annotations", "spec", "says"),
    [
        (
            DEPLOYMENT,
            {},
            AUTO | {f"deployment.{R}/pause-period": "1m", f"secret.{R}/reload": "a.*"},
            {},
            None,
        ),
        (DEPLOYMENT, {}, {f"{R}/autos": "true"}, {}, "does not know"),
        (DEPLOYMENT, {}, {f"secret.{R}/reload": "("}, {}, "is skipped"),
        (DEPLOYMENT, OURS, AUTO, {}, None),
        (DEPLOYMENT, OURS, {f"secret.{R}/reload": "a"}, {}, marks.ALSO),
        (ARGO_ROLLOUT, {}, AUTO | {f"{R}/rollout-strategy": "restart"}, {}, None),
        (
            ARGO_ROLLOUT,
            {},
            {f"{R}/rollout-strategy": "restart"},
            {"workloadRef": {"name": "a"}},
            "every step",
        ),
        (CRON_JOB, {}, AUTO, {}, "run-on-change=true"),
        (CRON_JOB, {}, {}, IN_JOBS, "run-on-change=true"),
        (CRON_JOB, {}, {f"{R}/auto": "false"}, {}, None),
        (CRON_JOB, RUNS, AUTO, {}, None),
        (JOB, {}, AUTO, {}, "never run again"),
        (DEPLOYMENT, {}, WAVED | {f"{WAVE}extra-secrets": "a, ns/b"}, {}, None),
        (DEPLOYMENT, {}, WAVED | {f"{WAVE}extra-secrets": "far/b"}, {}, "another namespace"),
        (DEPLOYMENT, OURS, WAVED | {f"{WAVE}extra-secrets": "a"}, {}, marks.ALSO),
    ],
)
def test_one_row_for_each_loss(kind, labels, annotations, spec, says):
    found = stored(build(kind, "ns", "app", labels=labels, annotations=annotations, spec=spec))
    rows = [*of_reloader(found), *of_wave(found)]
    assert [says in why for _, why in rows] == ([True] if says else [])
