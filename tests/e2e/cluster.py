"""The cluster as a user meets it: through kubectl, helm and the unstale command."""

import json
import os
import subprocess
import sys
import time
from datetime import datetime

import pytest

from tests.support.programs import HELM
from unstale.local.programs import find_programs

# Generous, because only a failure waits this long.
PATIENCE = 300


def eventually(condition, what, seconds=PATIENCE):
    """The first true value of `condition`. Each look starts a program, so they are a second apart."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s of waiting for {what}"
        time.sleep(1)
    return result


def ready_since(obj):
    """When its condition Ready became true, or None."""
    for condition in obj.get("status", {}).get("conditions", ()):
        if (condition["type"], condition["status"]) == ("Ready", "True"):
            return datetime.fromisoformat(condition["lastTransitionTime"])
    return None


def is_leaving(obj):
    return "deletionTimestamp" in obj["metadata"]


class Cluster:
    """A `ns` of "" is for what has no namespace. `name` is kubectl's KIND/NAME."""

    def __init__(self, kubeconfig, scratch):
        self._kubectl = find_programs() / "kubectl"
        caches = {"KUBECACHEDIR": str(scratch / "kubectl"), "HELM_CACHE_HOME": str(scratch / "helm")}
        ours = {name: value for name, value in os.environ.items() if not name.startswith("UNSTALE_")}
        self._environment = ours | caches | {"KUBECONFIG": str(kubeconfig)}

    def _run(self, command, check, given=None):
        done = subprocess.run(
            command,
            env=self._environment,
            input=given or "",
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE,
        )
        assert not (check and done.returncode), (
            f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        )
        return done

    def kubectl(self, ns, *arguments, given=None, check=True):
        return self._run([self._kubectl, *(["--namespace", ns] if ns else []), *arguments], check, given)

    def helm(self, *arguments):
        return self._run([find_programs(HELM) / "helm", *arguments], check=True)

    def unstale(self, *arguments, check=True):
        return self._run([sys.executable, "-m", "unstale", *arguments], check)

    def apply(self, *objects):
        whole = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("", "apply", "--filename", "-", given=json.dumps(whole))

    def patch(self, ns, name, merge_patch):
        self.kubectl(ns, "patch", name, "--type", "merge", "--patch", json.dumps(merge_patch))

    def get(self, ns, name):
        return json.loads(self.kubectl(ns, "get", name, "--ignore-not-found", "-o", "json").stdout or "null")

    def list(self, ns, kinds, labels=""):
        return json.loads(self.kubectl(ns, "get", kinds, "--selector", labels, "-o", "json").stdout)["items"]

    def warnings(self, ns, reason, name=None):
        """The Events with this reason, if a name is given only about that object."""
        fields = f"type=Warning,reason={reason}" + (f",involvedObject.name={name}" if name else "")
        return json.loads(self.kubectl(ns, "get", "events", "--field-selector", fields, "-o", "json").stdout)[
            "items"
        ]

    def evict(self, pod):
        """As `kubectl drain` does. One that has gone meanwhile needs none."""
        ns, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
        path = f"/api/v1/namespaces/{ns}/pods/{name}/eviction"
        done = self.kubectl("", "create", "--raw", path, "--filename", "-", given=eviction, check=False)
        assert not done.returncode or f'pods "{name}" not found' in done.stderr, done.stderr

    def serves(self, *groups):
        served = self.kubectl("", "api-versions").stdout.split()
        return all(group in served for group in groups)

    def require(self, *crds):
        """Skips the test on a cluster that lacks another project's CRDs."""
        if self.kubectl("", "get", "crds", *crds, check=False).returncode:
            pytest.skip(f"the cluster does not serve {' and '.join(crds)}")

    def inside(self, pod, *command, check=True):
        """Runs a command in the pod's first container."""
        ns, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        container = pod["spec"]["containers"][0]["name"]
        return self.kubectl(ns, "exec", name, "--container", container, "--", *command, check=check)

    def steady_pods(self, ns, count, labels=""):
        """Waits until there are this many pods, all Ready and none leaving."""

        def steady():
            pods = self.list(ns, "pods", labels)
            return (
                len(pods) == count and all(ready_since(pod) and not is_leaving(pod) for pod in pods) and pods
            )

        return eventually(steady, f"{count} Ready pods in {ns}")

    def describe(self, ns):
        """For the report of a failure."""
        overview = self.kubectl(ns, "get", "pods,events", check=False)
        logs = self.kubectl(
            ns, "logs", "-l", "app.kubernetes.io/name=unstale", "--tail=30", "--prefix", check=False
        )
        return overview.stdout + logs.stdout
