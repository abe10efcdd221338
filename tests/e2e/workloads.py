"""Workloads that really run. They use the product's image, the one image that every test cluster has."""

import json
import os
from pathlib import Path

from tests.e2e.cluster import eventually, is_leaving, ready_since
from unstale.local import samples
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT

OPTED_IN = {"unstale.dev/rollout": "true"}
MADE_BY_TESTS = {"e2e.unstale.example/test": "true"}
IDLE = "trap 'exit 0' TERM; sleep infinity & wait"


def workload(ns, name, *, kind=DEPLOYMENT, labels=OPTED_IN, container=None, **inputs):
    """`container` adds or replaces fields of the one container; `inputs` are those of `samples.workload`."""
    built = samples.workload(kind, ns, name, labels=labels, **inputs)
    (main,) = built["spec"]["template"]["spec"]["containers"]
    main |= {"image": os.environ["UNSTALE_E2E_IMAGE"], "command": ["sh", "-c", IDLE], **(container or {})}
    return built


def program(name, *arguments, port=8080):
    """Fields of a container that runs a script of programs/, and is Ready when it listens on `port`."""
    script = (Path(__file__).parent / "programs" / name).read_text()
    probe = {"readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1}} if port else {}
    return {"command": ["python", "-uc", script, *arguments], **probe}


def settings(ns, color="red"):
    return samples.config_map(ns, "settings", {"COLOR": color})


def reader(ns, name, name_of_input="settings", **options):
    """A workload that has a ConfigMap in its environment."""
    return workload(ns, name, env_from=[samples.env_from(CONFIG_MAP, name_of_input)], **options)


def service(ns, name, port):
    spec = {"selector": {"app": name}, "ports": [{"port": port}]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": ns, "name": name}, "spec": spec}


def await_baselines(cluster, ns, kinds="deployments,statefulsets,daemonsets"):
    def recorded():
        found = cluster.list(ns, kinds, "unstale.dev/rollout=true")
        return found and all(
            "unstale.dev/inputs" in each["metadata"].get("annotations", {}) for each in found
        )

    eventually(recorded, f"the baselines in {ns}")


def recolor(cluster, ns, color):
    cluster.patch(ns, "configmap/settings", {"data": {"COLOR": color}})


def await_color(cluster, ns, color, labels=""):
    """Waits until every pod is Ready and has this COLOR in its real environment, and returns the pods."""

    def colored():
        pods = cluster.list(ns, "pods", labels)
        if not all(ready_since(pod) and not is_leaving(pod) for pod in pods):
            return None
        seen = (cluster.inside(pod, "sh", "-c", "echo $COLOR", check=False).stdout.strip() for pod in pods)
        return all(each == color for each in seen) and pods

    return eventually(colored, f"every pod in {ns} to read COLOR={color}")


def identities(pods):
    """Equal only if no pod was replaced and no container restarted."""
    return {
        (pod["metadata"]["name"], status["containerID"])
        for pod in pods
        for status in pod["status"]["containerStatuses"]
    }


def revisions(cluster, ns):
    """How many pod templates each workload has had."""
    owners = [
        each["metadata"]["ownerReferences"][0]["name"]
        for each in cluster.list(ns, "replicasets,controllerrevisions")
    ]
    return {owner: owners.count(owner) for owner in owners}


def await_rollouts(cluster, ns):
    cluster.kubectl(ns, "rollout", "status", "deployments,statefulsets,daemonsets")
    eventually(lambda: not any(map(is_leaving, cluster.list(ns, "pods"))), f"the old pods in {ns} to go")


def checked(cluster, ns, *options):
    """The exit status of `unstale check`, and its rows by the names of their targets."""
    done = cluster.unstale("check", "--namespace", ns, "-o", "json", *options, check=False)
    return done.returncode, {each["target"]["name"]: each for each in json.loads(done.stdout)["targets"]}


def our_events(cluster, ns, fields):
    """The reason of each Event that Unstale has raised, as often as it did."""
    listed = cluster.kubectl(
        ns, "get", "events", "--field-selector", f"source=unstale,{fields}", "-o", "json"
    )
    return [
        each["reason"] for each in json.loads(listed.stdout)["items"] for _ in range(each.get("count", 1))
    ]
