"""Stands in for the controllers of Knative, Argo Rollouts and OpenShift, so that a slot under the cap comes free."""

import threading
from contextlib import contextmanager, suppress

from unstale.model.errors import ClusterError
from unstale.model.kinds import ARGO_ROLLOUT, DEPLOYMENT_CONFIG, KNATIVE_SERVICE

_FINISHED = {
    ARGO_ROLLOUT: lambda generation: {"observedGeneration": str(generation)},
    DEPLOYMENT_CONFIG: lambda generation: {"observedGeneration": generation},
    KNATIVE_SERVICE: lambda generation: {
        "observedGeneration": generation,
        "conditions": [{"type": "Ready", "status": "True"}],
    },
}


@contextmanager
def finishing_rollouts(admin, history):
    stopped = threading.Event()

    def finish_all():
        while not stopped.wait(0.1):
            for ref, generation in history.unobserved.copy().items():
                # The API server is restarted now and then.
                with suppress(ClusterError):
                    if ref.kind in _FINISHED:
                        admin.set_status(ref, _FINISHED[ref.kind](generation))

    thread = threading.Thread(target=finish_all)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
