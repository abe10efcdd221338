"""More events than the server can take."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
import urllib3

from tests.support import marks
from tests.support.posting import HeldEvent, post
from tests.support.scraping import scrape
from unstale.local import processes
from unstale.local.samples import config_map
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP
from unstale.model.refs import Ref

THREADS = 4
HOME = "overload-home"
CHANGED = "dev.unstale.changed"
needs_proc = pytest.mark.skipif(
    not Path("/proc/thread-self/children").exists(), reason="reads memory from Linux's /proc"
)


@pytest.fixture(scope="module")
def server(plane, admin):
    home = admin.ensure_namespace(HOME)
    with processes.serve(plane.kubeconfig, home, env={"UNSTALE_THREADS": str(THREADS)}) as server:
        yield server


def unused(number):
    return Ref(CONFIG_MAP, "default", f"unused-{number}")


def health(server):
    return urllib3.request("GET", f"{server.url}/healthz", retries=False, timeout=30).status


def worker_and_its_peak_mib(server):
    [worker] = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
    return worker, int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{worker}/status").read_text())[1]) / 1024


def test_with_every_place_taken_events_are_refused_and_probes_answered(server):
    held = [HeldEvent(server.url, unused(number)) for number in range(THREADS)]
    wait_for(lambda: scrape(server.url)["unstale_events_in_flight"][()] == THREADS, "every place to be taken")
    assert (post(server.url, CHANGED, unused(9)).status, health(server)) == (503, 200)
    assert [each.finish() for each in held] == [204] * THREADS
    assert post(server.url, CHANGED, unused(9)).status == 204


@needs_proc
@pytest.mark.slow
def test_a_burst_is_answered_or_refused_in_bounded_memory(server):
    post(server.url, CHANGED, unused(0))
    worker, before = worker_and_its_peak_mib(server)
    pool = urllib3.PoolManager(maxsize=64)
    with ThreadPoolExecutor(64) as senders:
        burst = [senders.submit(post, server.url, CHANGED, unused(number), pool) for number in range(5000)]
        probes = set()
        while wait(burst[-1:], timeout=0.05).not_done:
            probes.add(health(server))
    pool.clear()
    assert Counter(each.result().status for each in burst).keys() == {204, 503}
    assert probes == {200}
    same_worker, after = worker_and_its_peak_mib(server)
    assert same_worker == worker
    assert after - before < 20
    assert scrape(server.url)["unstale_events_in_flight"][()] == 0


@needs_proc
@pytest.mark.slow
def test_refusals_do_not_pile_up_what_their_requests_read(server, admin, ns):
    """If the error about the source were kept, it would tie what each request read into a cycle."""
    admin.create(config_map(HOME, "bad", {"ca": "none"}, labels={marks.BUNDLE_SOURCE_PREFIX + "b": "true"}))
    target = admin.create(config_map(ns(), "large", {"k": "x" * 900_000}, labels={marks.INJECT_BUNDLE: "b"}))
    _, before = worker_and_its_peak_mib(server)
    # While this one is held, the worker is never idle.
    held = HeldEvent(server.url, unused(0))
    assert {post(server.url, CHANGED, target).status for _ in range(130)} == {204}
    held.finish()
    assert scrape(server.url)["unstale_targets_total"]["trust", "refused"] == 130
    assert worker_and_its_peak_mib(server)[1] - before < 80
