"""Workloads whose rollouts a test finishes by hand, since no kubelet runs."""

import json

from tests.support import marks
from unstale.local import samples
from unstale.local.waiting import wait_for
from unstale.model.kinds import ARGO_ROLLOUT, CONFIG_MAP, DEPLOYMENT, SECRET

PINNED = {"traffic": [{"revisionName": "app-1", "percent": 100}]}


def env_key(kind, name, key, **options):
    """An entry of `env`: one key of a ConfigMap or Secret."""
    field = "secretKeyRef" if kind == SECRET else "configMapKeyRef"
    return {"name": key.upper(), "valueFrom": {field: {"name": name, "key": key, **options}}}


def volume(kind, name, *keys, **options):
    """An entry of `volumes`: these keys of a ConfigMap or Secret, or all of them."""
    if keys:
        options["items"] = [{"key": key, "path": key} for key in keys]
    source = (
        {"secret": {"secretName": name, **options}}
        if kind == SECRET
        else {"configMap": {"name": name, **options}}
    )
    return {"name": f"{kind}-{name}".replace(".", "-"), **source}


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


def owned_by(owner, manifest):
    """Any object that exists can play the operator's resource."""
    kind = owner.ref.kind
    reference = {"apiVersion": kind.api_version, "kind": kind.name, "name": owner.ref.name, "uid": owner.uid}
    manifest["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    return manifest


def fleet(world, namespace, count, **parts):
    """One ConfigMap and its readers, each with its baseline."""
    source = world.admin.create(samples.config_map(namespace, "settings", {"a": "1"}))
    apps = [world.admin.create(unmanaged(namespace, f"app-{n:02}", **parts)) for n in range(count)]
    world.event(source)
    return source, apps


def finish(admin, ref, **status):
    generation = admin.get(ref).at("metadata", "generation")
    pods = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), 1)
    admin.set_status(ref, {"observedGeneration": str(generation), **pods, **status})


def record_of(world, ref):
    return json.loads(world.admin.get(ref).annotations[marks.INPUTS])


def observed(admin, ref):
    def caught_up():
        found = admin.get(ref)
        return found.at("status", "observedGeneration") == found.at("metadata", "generation")

    wait_for(caught_up, f"the controller to see {ref}")


def finish_pinned(admin, service):
    """The Knative Service's second Revision is ready, and its traffic stays on the first."""
    status = {
        "observedGeneration": admin.get(service).at("metadata", "generation"),
        "latestCreatedRevisionName": "app-2",
        "latestReadyRevisionName": "app-2",
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    admin.set_status(service, status | PINNED)
