"""Stands in for a kubelet, for the pods that ask for it. It runs nothing, and only writes their status."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from unstale.formats.pod_templates import template_uses
from unstale.formats.values import format_time
from unstale.local.admin import Admin
from unstale.model.errors import ClusterError
from unstale.model.kinds import POD
from unstale.model.objects import Json, KubeObject

# A pod with this label keeps crashing if it finds the label's value in an input at its start. Otherwise it is ready.
CRASHES_ON = "demo.unstale.example/crashes-on"
LOOK_SECONDS = 0.25
_CRASHING = {
    "restartCount": 2,
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}},
}


@contextmanager
def stand_in_kubelet(admin: Admin) -> Iterator[None]:
    stop = threading.Event()

    def run() -> None:
        while not stop.wait(LOOK_SECONDS):
            with suppress(ClusterError):
                for pod in admin.list(POD, labels=CRASHES_ON):
                    if pod.at("status", "phase") == "Pending" and (status := _started(admin, pod)):
                        admin.set_status(pod.ref, status)

    thread = threading.Thread(target=run, name="kubelet", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _started(admin: Admin, pod: KubeObject) -> Json | None:
    """None while one of its inputs is missing."""
    containers = pod.at("spec", "containers")
    inputs = [
        admin.get(use.input)
        for use in template_uses(KubeObject(pod.ref, {"spec": {"containers": containers}}))
    ]
    if not all(inputs):
        return None
    is_ready = all(pod.labels[CRASHES_ON].encode() not in each.data.values() for each in filter(None, inputs))
    now = format_time(datetime.now(UTC).replace(microsecond=0))
    state = {"restartCount": 0, "state": {"running": {"startedAt": now}}} if is_ready else _CRASHING
    return {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": str(is_ready), "lastTransitionTime": now}],
        "containerStatuses": [
            {"name": each["name"], "image": each["image"], "imageID": "", "ready": is_ready, **state}
            for each in containers
        ],
    }
