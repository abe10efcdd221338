"""Workloads whose rollouts a test finishes by hand, since no kubelet runs."""

from tests.support import marks
from unstale.local import samples
from unstale.local.waiting import wait_for
from unstale.model.kinds import ARGO_ROLLOUT, CONFIG_MAP, DEPLOYMENT


def consumer(namespace, name="app", *, kind=DEPLOYMENT, reads="settings", labels=None, **parts):
    """Opted in, and loading the ConfigMap `reads` unless it is given other inputs."""
    if not parts.keys() & {"env", "env_from", "volumes", "pod"}:
        parts["env_from"] = [samples.env_from(CONFIG_MAP, reads)]
    return samples.workload(
        kind, namespace, name, labels={marks.ROLLOUT: "true"} if labels is None else labels, **parts
    )


def unmanaged(namespace, name="app", **parts):
    """An Argo Rollout: no controller runs for it here, so its status is the test's alone."""
    return consumer(namespace, name, kind=ARGO_ROLLOUT, **parts)


def finish(admin, ref):
    generation = admin.get(ref).at("metadata", "generation")
    admin.set_status(
        ref,
        {"observedGeneration": str(generation), "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1},
    )


def observed(admin, ref):
    def caught_up():
        found = admin.get(ref)
        return found.at("status", "observedGeneration") == found.at("metadata", "generation")

    wait_for(caught_up, f"the controller to see {ref}")
