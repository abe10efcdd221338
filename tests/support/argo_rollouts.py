"""Plays Argo Rollouts with the statuses that the real one wrote."""

import json
import re
from pathlib import Path

import yaml

from unstale.formats.values import format_time, parse_time

STATUSES = yaml.safe_load((Path(__file__).parents[1] / "fixtures/argo_rollouts.yaml").read_text())
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}Z")


def report_as_argo(world, rollout, name, deployment=None):
    """As of now, and about the present generation of the Rollout, and of its Deployment if one is given."""
    text, found = json.dumps(STATUSES[name]), world.admin.get(rollout)
    age = world.now().replace(microsecond=0) - parse_time(max(_TIME.findall(text)))
    status = json.loads(_TIME.sub(lambda time: format_time(parse_time(time[0]) + age), text))
    status["observedGeneration"] = str(found.at("metadata", "generation"))
    if "restartedAt" in status:
        status["restartedAt"] = found.at("spec", "restartAt")
    seen = found.at("status", "workloadObservedGeneration")
    status["workloadObservedGeneration"] = (
        str(world.admin.get(deployment).at("metadata", "generation")) if deployment else seen
    )
    world.admin.set_status(rollout, dict.fromkeys(found.at("status") or ()) | status)
