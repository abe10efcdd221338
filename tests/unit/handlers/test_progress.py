"""When each kind of workload counts as rolled out."""

import pytest

from tests.support.objects import stored
from unstale.handlers.rollout.kinds import adapt
from unstale.local.samples import workload
from unstale.model.kinds import DAEMON_SET, DEPLOYMENT, DEPLOYMENT_CONFIG, STATEFUL_SET

COUNTS = {DAEMON_SET: ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")}


@pytest.mark.parametrize("kind", [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, DEPLOYMENT_CONFIG], ids=str)
@pytest.mark.parametrize(
    ("observed", "counts", "finished"),
    [
        (5, (2, 2, 2), True),
        (4, (2, 2, 2), False),
        (5, (3, 2, 3), False),
        (5, (2, 2, 1), False),
        (5, (1, 1, 1), False),
    ],
    ids=["done", "not yet seen", "an old pod", "one unavailable", "one missing"],
)
def test_finished(kind, observed, counts, finished):
    names = COUNTS.get(kind, ("replicas", "updatedReplicas", "availableReplicas"))
    status = {
        "observedGeneration": observed,
        "desiredNumberScheduled": 2,
        **dict(zip(names, counts, strict=True)),
    }
    found = stored(workload(kind, "ns", "app", spec={"replicas": 2}) | {"status": status})
    assert adapt(found).progress().finished(generation=5) == finished


@pytest.mark.parametrize(("own", "seconds"), [(None, 600), (60, 60), (3600, 3600), (2**31 - 1, 600)])
def test_the_time_allowed_is_its_own_deadline_or_ten_minutes(own, seconds):
    found = stored(workload(DEPLOYMENT, "ns", "app", spec={"progressDeadlineSeconds": own}))
    assert adapt(found).time_allowed.total_seconds() == seconds


@pytest.mark.parametrize(
    ("kind", "spec", "stay"),
    [
        (STATEFUL_SET, {"updateStrategy": {"rollingUpdate": {"partition": 1}}}, True),
        (STATEFUL_SET, {"updateStrategy": {"rollingUpdate": {"partition": 0}}}, False),
        (DEPLOYMENT_CONFIG, {"triggers": [{"type": "ImageChange"}]}, True),
        (DEPLOYMENT_CONFIG, {"triggers": [{"type": "ConfigChange"}]}, False),
        (DEPLOYMENT_CONFIG, {}, False),
    ],
)
def test_whether_a_new_template_leaves_pods_alone(kind, spec, stay):
    assert bool(adapt(stored(workload(kind, "ns", "app", spec=spec))).why_pods_stay) == stay
