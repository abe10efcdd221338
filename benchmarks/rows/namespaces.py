"""Many like namespaces: what an edit, a sweep, `check` and `plan` cost, and the memory of both processes."""

import json
import secrets
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple
from uuid import uuid4

from benchmarks.contenders import Product, product
from benchmarks.lab import Lab, Site
from benchmarks.machine import MB, peak_rss
from benchmarks.observer import Observer
from benchmarks.results import Figure, Goal, Row, ratio
from benchmarks.rounds import take_turns
from unstale.cluster.client import Query
from unstale.handlers.mirror import keys as mirror
from unstale.handlers.rollout import keys as rollout
from unstale.local import samples
from unstale.local.children import clean_environment
from unstale.local.waiting import LocalError
from unstale.model.kinds import DEPLOYMENT, SECRET
from unstale.model.marks import DEFAULT_HOME
from unstale.model.objects import Json
from unstale.model.refs import Ref

SMALL_SECRET_BYTES, LARGE_SECRET_BYTES = 32, 900_000
# More than an update of all reports takes.
REPORT_SECONDS_A_NAMESPACE = 0.005


class _Edit(NamedTuple):
    # Seconds to the last such write.
    copied: float
    restarted: float
    requests: Counter[str]


def many_namespaces(factor: int, lab: Lab) -> Row:
    """Each has a mirrored Secret, a Deployment that reads it, and a ConfigMap and a Secret that nothing uses."""
    count = lab.sizes.namespaces * factor
    with lab.site() as site:
        source = _populate(site, count, SMALL_SECRET_BYTES)
        with product(site) as unstale:
            rounds = range(lab.rounds or 3)
            edit = _editor(site, unstale, source, count, SMALL_SECRET_BYTES)
            edits = take_turns({"edit": edit}, len(rounds))["edit"]
            _end_rollouts(site)
            sweeps = []
            for _ in rounds:
                _wait_for_reports(unstale, count)
                sweeps.append(_timed(unstale, site, "replay", "--all", "--url", unstale.serve.url))
            _wait_for_reports(unstale, count)
            serve, watch = (peak_rss(each.pid) / MB for each in (unstale.serve, unstale.watch))
            draft = json.dumps(_source(source.name, SMALL_SECRET_BYTES))
            looks = {
                "check": lambda: _timed(unstale, site, "check")[0],
                "plan": lambda: _timed(unstale, site, "plan", "-f", "-", stdin=draft)[0],
            }
            if site.runs_other_release:
                # 0.1.0 has no such command.
                del looks["plan"]
            check, *plan = (Figure(name, "s", each) for name, each in take_turns(looks, len(rounds)).items())
    copied = Figure("edit to the last copy", "s", [each.copied for each in edits])
    restarted = Figure("edit to the last restart", "s", [each.restarted for each in edits])
    cost = Figure(
        "requests a namespace, echoes included", "", [each.requests.total() / count for each in edits]
    )
    return Row(
        f"{count} namespaces, each with a reader of one mirrored Secret",
        [
            copied,
            restarted,
            cost,
            Figure("sweep", "s", [seconds for seconds, _ in sweeps]),
            check,
            *plan,
            Figure("peak RSS of serve", "MB", [serve]),
        ],
        [
            ratio(restarted, copied, 4),
            *(ratio(each, check, 2) for each in plan),
            Goal(cost.name, "", cost.median, 18),
            Goal("peak RSS of watch", "MB", watch, 100),
        ],
        {"edit": [each.requests for each in edits], "sweep": [requests for _, requests in sweeps]},
    )


def large_secret(lab: Lab) -> Row:
    count = lab.sizes.large_copies
    with lab.site() as site:
        source = _populate(site, count, LARGE_SECRET_BYTES)
        with product(site) as unstale:
            _, restarted, requests = _editor(site, unstale, source, count, LARGE_SECRET_BYTES)()
            serve = peak_rss(unstale.serve.pid) / MB
    return Row(
        f"A {LARGE_SECRET_BYTES // 1000} kB Secret mirrored to {count} namespaces, each with a reader",
        [Figure("edit to the last restart", "s", [restarted])],
        [Goal("peak RSS of serve", "MB", serve, 200)],
        {"edit": [requests]},
    )


def _populate(site: Site, count: int, size: int) -> Ref:
    """Returns the source of the copies."""
    prefix = f"n{uuid4().hex[:4]}"
    names = {f"{prefix}-{number}" for number in range(count)}
    site.create_all(map(samples.namespace, names))
    source = site.admin.create(_source(prefix, size))
    site.create_all(each for name in names for each in _contents(name, source.name))
    return source


def _source(prefix: str, size: int) -> Json:
    offer = {"labels": {mirror.MIRROR: "true"}, "annotations": {mirror.TO: f"{prefix}-*"}}
    return samples.secret(DEFAULT_HOME, prefix, _new_data(size), **offer)


def _new_data(size: int) -> dict[str, str]:
    return {"password": secrets.token_hex(size // 2)}


def _contents(namespace: str, copy: str) -> Iterator[Json]:
    reads = [samples.env_from(SECRET, copy)]
    yield samples.config_map(namespace, "settings", {"mode": "fast"})
    yield samples.secret(namespace, "unused", {"release": "x" * 20_000})
    yield samples.workload(DEPLOYMENT, namespace, "web", env_from=reads, labels={rollout.ROLLOUT: "true"})


def _editor(site: Site, unstale: Product, source: Ref, count: int, size: int) -> Callable[[], _Edit]:
    is_copy = f"metadata.name={source.name},metadata.namespace!={source.namespace}"
    queries = Query(SECRET, fields=is_copy), Query(DEPLOYMENT)
    copies, restarts = observers = [Observer(site, query, count) for query in queries]

    def edit() -> _Edit:
        for observer in observers:
            observer.reset()
        before, started = unstale.api_requests(), time.perf_counter()
        site.admin.patch(source, {"data": samples.encoded(_new_data(size))})
        for observer in observers:
            observer.wait_for_every_target()
        seconds = copies.last_write - started, restarts.last_write - started
        unstale.wait_for_quiet()
        return _Edit(*seconds, unstale.api_requests() - before)

    return edit


def _end_rollouts(site: Site) -> None:
    """As the controller would, which does not run. Otherwise they would be polled while something else is timed."""
    done = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1)
    for each in site.admin.list(DEPLOYMENT):
        site.admin.set_status(each.ref, {"observedGeneration": each.at("metadata", "generation"), **done})


def _wait_for_reports(unstale: Product, count: int) -> None:
    """After an update they rest for as long as it took, which looks like quiet although another may be due."""
    before = None
    while before != (before := unstale.api_requests()):
        time.sleep(count * REPORT_SECONDS_A_NAMESPACE)
        unstale.wait_for_quiet()


def _timed(unstale: Product, site: Site, *arguments: str, stdin: str = "") -> tuple[float, Counter[str]]:
    """A command as a person runs it, from its start to its end."""
    command = [sys.executable, "-m", "unstale", *arguments, "--kubeconfig", str(site.plane.kubeconfig)]
    before, started = unstale.api_requests(), time.perf_counter()
    environment = {**clean_environment(), **site.settings}
    ended = subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if ended.returncode not in (0, 3):
        raise LocalError(
            f"unstale {arguments[0]} exited with {ended.returncode}: {(ended.stderr or ended.stdout)[-300:]}"
        )
    unstale.wait_for_quiet()
    return seconds, unstale.api_requests() - before
