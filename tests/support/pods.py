"""Plays the kubelet for the pods that the real controllers make."""

from datetime import timedelta

from tests.support import marks
from tests.support.workloads import consumer
from unstale.formats.values import format_time
from unstale.local import samples
from unstale.local.waiting import wait_for
from unstale.model.kinds import POD, SERVICE_ACCOUNT
from unstale.model.refs import Ref

CRASHING = {
    "restartCount": 2,
    "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 20s"}},
    "lastState": {"terminated": {"exitCode": 3, "reason": "Error", "message": "a line of the log"}},
}


class Kubelet:
    def __init__(self, world):
        self._world, self._admin = world, world.admin

    def pods(self, ref):
        """Waits for the controllers to make those of the present template."""

        def present():
            marker, wanted = self._world.marker(ref), self._admin.get(ref).at("spec", "replicas")
            pods = self._admin.list(POD, ref.namespace, f"app={ref.name}")
            pods = [each for each in pods if each.annotations.get(marks.RESTARTED_FOR) == marker]
            return pods if len(pods) == wanted else None

        return wait_for(present, f"the pods of {ref}")

    def run(self, ref):
        """Its pods start and are ready. Returns once the workload's status says that the rollout is over."""
        for pod in self.pods(ref):
            self.set(pod, True, state={"running": {"startedAt": self.time()}})
        self.await_status(ref, self._admin.get(ref).at("spec", "replicas"), is_over=True)

    def fail(self, ref, **container):
        for pod in self.pods(ref):
            self.set(pod, False, **(container or CRASHING))
        self.await_status(ref, 0)

    def set(self, pod, is_ready, **container):
        status = {
            "name": "main",
            "image": "app",
            "imageID": "",
            "ready": is_ready,
            "restartCount": 0,
        } | container
        conditions = [{"type": "Ready", "status": str(is_ready), "lastTransitionTime": self.time(-5)}]
        self._admin.set_status(
            pod.ref, {"phase": "Running", "conditions": conditions, "containerStatuses": [status]}
        )

    def time(self, seconds=1):
        """A second ahead by default, since a pod of a write's own second proves nothing."""
        return format_time(
            (self._world.now() - self._world.ahead + timedelta(seconds=seconds)).replace(microsecond=0)
        )

    def await_status(self, ref, available, is_over=False):
        def caught_up():
            found = self._admin.get(ref)
            status = found.at("status")
            is_seen = status.get("observedGeneration") == found.at("metadata", "generation")
            is_new = status.get("replicas") == status.get("updatedReplicas")
            return is_seen and status.get("availableReplicas", 0) == available and (is_new or not is_over)

        wait_for(caught_up, f"the status of {ref}")


def app(namespace, name="web", replicas=1, **parts):
    """Its old pods go at once, so that the test need not play them."""
    return consumer(namespace, name, spec={"replicas": replicas, "strategy": {"type": "Recreate"}}, **parts)


def add_pod(admin, namespace, name, spec, **metadata):
    wait_for(lambda: admin.get(Ref(SERVICE_ACCOUNT, namespace, "default")), "the default account")
    pod = samples.build(POD, namespace, name, spec=spec)
    pod["metadata"] |= metadata
    return admin.create(pod)
