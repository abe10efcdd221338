"""A namespace whose program an edit can break, what can happen to it, and the truth about its pods."""

import json

from tests.e2e.cluster import is_leaving, ready_since
from tests.e2e.installation import HOME
from tests.e2e.series.voices import tenant_of
from tests.e2e.workloads import IDLE, reader, settings

WELL, STALE, CRASHING, STARTING = "well", "stale", "crashing", "starting"
PAUSED = "unstale.dev/paused"
_PROGRAM = f"""
case $COLOR in
    at-once-*) exit 3;;
    later-*) trap 'exit 0' TERM; sleep 15 & wait; exit 3;;
    greedy-*) exec tail /dev/zero;;
esac
{IDLE}"""
_CONTAINER = {"command": ["sh", "-c", _PROGRAM], "resources": {"limits": {"memory": "32Mi"}}}
# Without a probe, a pod counts as ready as soon as it runs, so a bad one can take the place of a good one.
_PROBE = {"readinessProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": 2, "periodSeconds": 5}}


class Team:
    """With `at_home`, its ConfigMap is a copy of a source that its tenant cannot read."""

    def __init__(self, cluster, ns, at_home=None, has_probe=False):
        self._cluster, self.ns, self.is_paused = cluster, ns, False
        self._value, self._edits = "good-0", 0
        self._source = (HOME, f"configmap/{ns}") if at_home else (ns, "configmap/settings")
        if at_home:
            at_home(ns, {"COLOR": self._value}, {"unstale.dev/mirror": "true"}, {"unstale.dev/to": ns})
        app = reader(
            ns,
            "app",
            name_of_input=ns if at_home else "settings",
            container=_CONTAINER | (_PROBE if has_probe else {}),
            spec={"replicas": 2},
        )
        cluster.apply(*([] if at_home else [settings(ns, self._value)]), app, tenant_of(ns))

    def edit(self, effect="good"):
        self._edits += 1
        self._value = f"{effect}-{self._edits}"
        self._cluster.patch(*self._source, {"data": {"COLOR": self._value}})

    def crash(self):
        self.edit("at-once")

    def crash_later(self):
        self.edit("later")

    def exhaust_memory(self):
        self.edit("greedy")

    def evict(self):
        for pod in self._cluster.list(self.ns, "pods"):
            self._cluster.evict(pod)

    def undo(self):
        self._cluster.kubectl(self.ns, "rollout", "undo", "deployment/app")

    def pause(self):
        self._set_pause("a drill")

    def resume(self):
        self._set_pause(None)

    def truth(self):
        """From the pods and the last value written, and from nothing that Unstale says. Also a line for each pod."""
        pods = {
            each["metadata"]["name"]: self._state_of(each) for each in self._cluster.list(self.ns, "pods")
        }
        states = {*pods.values()} or {STARTING}
        return next(each for each in (CRASHING, STALE, STARTING, WELL) if each in states), json.dumps(pods)

    def _state_of(self, pod):
        color = self._cluster.inside(pod, "sh", "-c", "echo $COLOR", check=False).stdout.strip()
        if not color.startswith("good-") and any(map(crashes, pod["status"].get("containerStatuses", ()))):
            return CRASHING
        if color not in ("", self._value):
            return STALE
        return WELL if color.startswith("good-") and ready_since(pod) and not is_leaving(pod) else STARTING

    def _set_pause(self, why):
        self._cluster.patch("", f"namespace/{self.ns}", {"metadata": {"annotations": {PAUSED: why}}})
        self.is_paused = bool(why)


def crashes(container):
    """The crashes that a container's status still shows, by their number."""
    count, state = container["restartCount"], container["state"]
    ends = {
        count + ("waiting" in state): container["lastState"].get("terminated"),
        **({count + 1: state["terminated"]} if "terminated" in state else {}),
    }
    return {number: end for number, end in ends.items() if end and end["exitCode"]}
