"""Those that bring targets up to date: a bare client, Unstale, a kopf operator, and another controller."""

import base64
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import orjson
import urllib3
import yaml
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from benchmarks.lab import REPOSITORY, Site
from benchmarks.machine import ProcessorClock
from benchmarks.observer import PATIENCE_SECONDS
from benchmarks.patches import PATCH_TYPE
from benchmarks.wire import TIMEOUT_SECONDS, Connections, Request, wire_to
from benchmarks.workloads import AnnotatedDeployments, Data, Workload
from unstale.cluster.client import object_path
from unstale.local import processes
from unstale.local.children import Child, clean_environment
from unstale.local.samples import config_map
from unstale.local.waiting import LocalError
from unstale.model.marks import DEFAULT_HOME, POLICY_NAME
from unstale.server import worker

# Nothing may happen for this long, which is many times what an event takes to cross a watch.
QUIET_SECONDS = 0.15
GLANCE_SECONDS = 0.04


class Contender:
    def prepare(self, workload: Workload, data: Data) -> Callable[[], None]:
        """Runs before the clock starts. What it returns is called as soon as the source is edited."""
        return lambda: None

    def wait_for_quiet(self) -> None:
        """Returns when nothing is left to do, the events about its own writes included."""
        # Even with nothing to wait for, every round starts from a machine that has rested equally.
        time.sleep(QUIET_SECONDS)

    def api_requests(self) -> Counter[str]:
        """So far, by method, if it counts them."""
        return Counter()

    def programs(self) -> dict[str, int]:
        """The process ids of those that it runs, by name."""
        return {}


@dataclass
class Floor(Contender):
    """Knows the answer, has encoded it beforehand, and reads nothing."""

    connections: Connections
    token: str

    def prepare(self, workload: Workload, data: Data) -> Callable[[], None]:
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": PATCH_TYPE,
            "Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
        }
        requests = [
            Request("PATCH", f"{object_path(target)}?fieldManager=floor", headers, orjson.dumps(patch), 200)
            for target, patch in workload.patches(data).items()
        ]
        return partial(self.connections.send_all, requests)


@dataclass
class Product(Contender):
    serve: Child
    watch: Child
    control_plane: list[ProcessorClock]

    def wait_for_quiet(self) -> None:
        _wait_until_still("unstale", self._delivered)
        # The reports follow a moment later. They belong to this round, and must not slow the next.
        time.sleep(worker.QUIET_SECONDS)
        _wait_until_still("unstale", self._answered)

    def api_requests(self) -> Counter[str]:
        return api_requests(self.serve.url)

    def programs(self) -> dict[str, int]:
        return {"serve": self.serve.pid, "watch": self.watch.pid}

    def _answered(self) -> float | None:
        """None while the control plane is busy. A request counts when it ends, and a list can take a second."""
        before = sum(each.seconds() for each in self.control_plane)
        time.sleep(GLANCE_SECONDS)
        is_busy = sum(each.seconds() for each in self.control_plane) - before > GLANCE_SECONDS / 2
        return None if is_busy else self.api_requests().total()

    def _delivered(self) -> float | None:
        """None while an event is waiting or in flight."""
        found = _scrape(self.watch.url)
        [depth] = [each.value for each in found if each.name == "unstale_watch_queue_depth"]
        deliveries = [each.value for each in found if each.name == "unstale_watch_deliveries_total"]
        return None if depth else sum(deliveries)


@dataclass
class Rival(Contender):
    child: Child

    def wait_for_quiet(self) -> None:
        # It shows no queue, but with events in it it would use the processor.
        clock = ProcessorClock(self.child.pid)
        _wait_until_still(self.child.name, lambda: round(clock.seconds(), 2))

    def programs(self) -> dict[str, int]:
        return {self.child.name: self.child.pid}


@contextmanager
def floor(site: Site) -> Iterator[Floor]:
    """Under the account of the functions, so that the API server does the same to admit each write."""
    config = yaml.safe_load(site.accounts.functions.read_text())
    authority = base64.b64decode(config["clusters"][0]["cluster"]["certificate-authority-data"]).decode()
    with Connections(wire_to(site.plane.url, authority)) as connections:
        yield Floor(connections, config["users"][0]["user"]["token"])


@contextmanager
def product(site: Site, release: Path | None = None) -> Iterator[Product]:
    """It has finished its first sweep. `release` is a folder with another version and what that needs."""
    site = replace(site, settings={**site.settings, "PYTHONPATH": str(release)}) if release else site
    # Round after round of edits looks like a restart loop. Earlier releases refuse this key.
    policy = {} if site.runs_other_release else {"loop-limit": "none"}
    site.admin.apply(config_map(DEFAULT_HOME, POLICY_NAME, policy))
    with (
        processes.serve(site.accounts.functions, DEFAULT_HOME, env=site.settings) as serve,
        processes.watch(site.accounts.watch, DEFAULT_HOME, serve.url, env=site.settings) as watch,
    ):
        running = Product(serve, watch, [ProcessorClock(each.pid) for each in site.plane.children.values()])
        running.wait_for_quiet()
        yield running


@contextmanager
def kopf(site: Site) -> Iterator[Rival]:
    """As admin, which spares it the cost of RBAC. It has caught up with the source that it found."""
    command = [
        sys.executable,
        "-m",
        "kopf",
        "run",
        "--all-namespaces",
        "-q",
        "-m",
        "benchmarks.kopf_operator",
    ]
    settings = {"KUBECONFIG": str(site.plane.kubeconfig), "PYTHONPATH": str(REPOSITORY)}
    child = Child("kopf", command, site.plane.folder / "kopf.log", clean_environment() | settings)
    try:
        child.wait_until(lambda: "targets updated" in child.log.read_text())
        running = Rival(child)
        running.wait_for_quiet()
        yield running
    finally:
        child.kill()


@contextmanager
def peer(program: Path, site: Site) -> Iterator[Rival]:
    """As admin, and with no arguments. It has restarted a Deployment, since it may miss what comes before its watch."""
    probe = AnnotatedDeployments(site, 1)

    def has_reacted() -> bool:
        probe.edit(probe.new_data())
        time.sleep(QUIET_SECONDS)
        return any(each.at("metadata", "generation") > 1 for each in site.plane.cluster.list(probe.query))

    environment = clean_environment() | {"KUBECONFIG": str(site.plane.kubeconfig)}
    child = Child(program.name, [program], site.plane.folder / "peer.log", environment, has_reacted)
    try:
        running = Rival(child)
        running.wait_for_quiet()
        yield running
    finally:
        child.kill()


def api_requests(serve_url: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for sample in _scrape(serve_url):
        if sample.name == "unstale_api_requests_total":
            counts[sample.labels["method"]] += int(sample.value)
    return counts


def _scrape(url: str) -> list[Sample]:
    text = urllib3.request("GET", f"{url}/metrics", retries=False, timeout=TIMEOUT_SECONDS).data.decode()
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def _wait_until_still(name: str, progress: Callable[[], float | None]) -> None:
    """`progress` is None while there is known to be work."""
    deadline, before = time.monotonic() + PATIENCE_SECONDS, None
    while (now := progress()) is None or now != before:
        if time.monotonic() > deadline:
            raise LocalError(f"{name} was still busy after {PATIENCE_SECONDS} s")
        before = now
        time.sleep(QUIET_SECONDS)
