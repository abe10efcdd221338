"""Hears each of Unstale's voices, and reads it as its manual says."""

import json
import re
from typing import NamedTuple

from tests.e2e.installation import HOME, WATCH

# A voice that is neither green nor red says that it waits, is paused or cannot tell.
GREEN, RED, NEITHER = "green", "red", "neither"
ADMIN, TENANT, REPORT, METRIC, MESSAGE, DOCTOR = (
    "the admin's check",
    "a tenant's check",
    "the report",
    "the metric",
    "the last message",
    "doctor",
)
TENANT_USER = "e2e-tenant"
_SCRAPE = (
    "from urllib.request import urlopen; print(urlopen('http://127.0.0.1:8080/metrics').read().decode())"
)
_UNDECIDED_STATES = ("waiting", "paused", "unknown")


class Heard(NamedTuple):
    color: str
    words: str


def tenant_of(ns):
    """The RoleBinding by which the tenant may view this namespace."""
    rbac = "rbac.authorization.k8s.io"
    return {
        "apiVersion": f"{rbac}/v1",
        "kind": "RoleBinding",
        "metadata": {"namespace": ns, "name": "tenant"},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"},
        "subjects": [{"apiGroup": rbac, "kind": "User", "name": TENANT_USER}],
    }


class Voices:
    def __init__(self, cluster, receiver):
        self._cluster, self._receiver = cluster, receiver

    def at_once(self, namespaces):
        """The voices that take no time to hear, by namespace."""
        metrics, messages = self._metrics(), self.messages()
        listed = self._cluster.kubectl("", "get", "freshnessreports", "--all-namespaces", "-o", "json").stdout
        reports = {each["metadata"]["namespace"]: each["status"] for each in json.loads(listed)["items"]}
        return {
            ns: {
                REPORT: _report(reports.get(ns)),
                METRIC: _metric(metrics, ns),
                MESSAGE: _last_message(messages, ns),
            }
            for ns in namespaces
        }

    def checks(self, ns):
        return {ADMIN: self.check(ns), TENANT: self.check(ns, "--as", TENANT_USER)}

    def check(self, ns, *options):
        done = self._cluster.unstale("check", "-n", ns, *options, check=False)
        assert done.stdout, done.stderr
        return Heard({0: GREEN, 1: RED}.get(done.returncode, NEITHER), done.stdout)

    def doctor(self):
        """It is green only if the installation is sound and nothing holds its writes."""
        said = json.loads(self._cluster.unstale("doctor", "--wait", "0", "-o", "json", check=False).stdout)
        color = {"sound": NEITHER if said["held"] else GREEN, "broken": RED}.get(said["result"], NEITHER)
        return Heard(color, str([each["message"] for each in said["findings"] if each["verdict"] != "ok"]))

    def messages(self):
        return [
            *map(
                json.loads,
                self._cluster.kubectl(self._receiver, "logs", "deployment/receiver").stdout.splitlines(),
            )
        ]

    def _metrics(self):
        """Empty if `watch` does not answer."""
        pods = self._cluster.list(HOME, "pods", WATCH)
        return self._cluster.inside(pods[0], "python", "-Sc", _SCRAPE, check=False).stdout if pods else ""


def _report(status):
    if not status:
        return Heard(NEITHER, "there is none")
    return Heard({"fresh": GREEN, "stale": RED}.get(status["result"], NEITHER), json.dumps(status))


def _metric(text, ns):
    values = dict(line.rsplit(" ", 1) for line in text.splitlines() if line.startswith("unstale_"))
    if values.get("unstale_sweep_record_readable") != "1.0" or float(values["unstale_paused"]):
        return Heard(NEITHER, "it is absent, or unstale_paused is 1")
    if (age := float(values["unstale_watch_oldest_event_seconds"])) > 30:
        return Heard(NEITHER, f"an event has been undelivered for {age} s")
    series = [
        each
        for each in values
        if each.startswith("unstale_target_not_fresh{") and f'namespace="{ns}"' in each
    ]
    states = {re.search(r'state="(.*?)"', each)[1] for each in series}
    return Heard(RED if states.difference(_UNDECIDED_STATES) else NEITHER if states else GREEN, str(series))


def _last_message(messages, ns):
    """Only changes are told: a target is broken until it has recovered, and paused until it has resumed."""
    own = [each for each in messages if not each["target"] or each["target"].get("namespace") == ns]

    def is_open(opening, closing):
        last = {str(each["target"]): each["topic"] for each in own if each["topic"] in (opening, closing)}
        return opening in last.values()

    color = NEITHER if is_open("paused", "resumed") else RED if is_open("broken", "recovered") else GREEN
    return Heard(color, str([(each["topic"], each["cause"]) for each in own[-4:]]))
