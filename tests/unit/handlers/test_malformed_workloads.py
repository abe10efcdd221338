"""A custom resource's schema may let anything into a workload. Reading it gives a result or a refusal."""

import contextlib
import copy

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import marks
from tests.support.objects import stored
from tests.support.workloads import env_key
from unstale.contract.policy import Policy
from unstale.handlers import REGISTRY
from unstale.handlers.rollout.comparison import template_digest
from unstale.handlers.rollout.compat import rollout_request
from unstale.handlers.rollout.kinds import adapt
from unstale.local import samples
from unstale.model.errors import BadValue
from unstale.model.kinds import CONFIG_MAP, SECRET, WORKLOAD_KINDS

REFERENCE = {"name": "a", "optional": True, "items": [{"key": "k", "path": "p"}]}
CONTAINER = {
    "env": [env_key(SECRET, "a", "k")],
    "envFrom": [samples.env_from(CONFIG_MAP, "a")],
    "resources": {"limits": {"cpu": "1"}},
    "volumeMounts": [{"name": "v", "subPath": "p"}],
}
SOUND = {
    "spec": {
        "replicas": 1,
        "progressDeadlineSeconds": 5,
        "triggers": [{"type": "ConfigChange"}],
        "traffic": [{"revisionName": "a-1", "percent": 1}],
        "restartAt": "2030-01-01T00:00:00Z",
        "strategy": {"canary": {"steps": [{"pause": {}}]}},
        "template": {
            "metadata": {"labels": {"a": "b"}, "annotations": {"secret.reloader.stakater.com/reload": "a"}},
            "spec": {
                "containers": [CONTAINER],
                "volumes": [
                    {"name": "v", "configMap": REFERENCE},
                    {"projected": {"sources": [{"secret": REFERENCE}]}},
                ],
            },
        },
    },
    "status": {"observedGeneration": "1", "replicas": 1, "conditions": [{"type": "Ready", "status": "True"}]},
}
GONE = object()


def paths(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, each in inner:
        yield (*path, key)
        yield from paths(each, (*path, key))


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(
    st.sampled_from(WORKLOAD_KINDS),
    st.sampled_from(list(paths(SOUND))),
    st.sampled_from(
        [GONE, None, True, -1, 1.5, "", "text", "9" * 5000, [], [None], ["text"], [[]], {}, {"a": 1}]
    ),
    st.sampled_from([{}, {marks.ROLLOUT: "true"}]),
)
def test_any_one_field_may_be_wrong(kind, path, value, labels):
    holder = body = copy.deepcopy(SOUND)
    for key in path[:-1]:
        holder = holder[key]
    if value is GONE:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    workload = stored(samples.build(kind, "ns", "app", labels=labels) | body)
    assert adapt(workload).time_allowed.total_seconds() > 0
    adapt(workload).progress(), adapt(workload).why_pods_stay
    REGISTRY["rollout"].dependencies(workload.ref, workload, Policy("home", compat=REGISTRY.compat)).status()
    with contextlib.suppress(BadValue):
        request = rollout_request(workload, Policy("home", compat=REGISTRY.compat))
        if request and workload.at("spec", "template", "spec"):
            assert all(use.input.namespace == "ns" for use in request.uses)
            assert len(template_digest(workload.at("spec", "template"))) == 16
