"""A new namespace beside many mirror sources: how long its `default` account lacks the pull secret."""

import time
from collections import Counter
from functools import partial
from uuid import uuid4

from benchmarks.contenders import api_requests
from benchmarks.lab import Lab, Site
from benchmarks.results import Figure, Goal, Row
from benchmarks.rounds import take_turns
from benchmarks.wire import Connections, event_about, wire_to
from unstale.cluster.client import Query
from unstale.handlers.mirror import keys
from unstale.local import processes, samples
from unstale.local.waiting import LocalError, wait_for
from unstale.model.kinds import SECRET, SERVICE_ACCOUNT
from unstale.model.marks import DEFAULT_HOME
from unstale.model.objects import Json
from unstale.model.refs import Ref, namespace_ref

PATIENCE_SECONDS = 60


def pull_secret_window(lab: Lab) -> Row:
    """No controller runs, so this creates the account, directly after the namespace as the controller does."""
    with lab.site() as site:
        site.admin.create(_registry())
        with (
            processes.serve(site.accounts.functions, DEFAULT_HOME, env=site.settings) as serve,
            processes.watch(site.accounts.watch, DEFAULT_HOME, serve.url, env=site.settings),
        ):
            seconds = take_turns({"window": partial(_window, site)}, lab.rounds or 21)["window"]
    figure = Figure("from the account's creation to its entry", "ms", [each * 1000 for each in seconds])
    return Row("The time in which a new namespace's first pod misses its pull secret", [figure])


def beside_many_sources(lab: Lab) -> Row:
    count = 4 * lab.sizes.targets
    with (
        lab.site() as site,
        processes.serve(site.accounts.functions, DEFAULT_HOME, env=site.settings) as serve,
    ):
        elsewhere = site.admin.ensure_namespace("elsewhere")
        said = {"labels": {keys.MIRROR: "true"}, "annotations": {keys.TO: elsewhere}}
        site.create_all(
            [_registry(), *(samples.secret(DEFAULT_HOME, f"s-{n}", **said) for n in range(count))]
        )
        played = take_turns({"event": partial(_event, site, serve.url)}, lab.rounds or 5)["event"]
    figure = Figure("its event", "s", [seconds for seconds, _ in played])
    return Row(
        f"One new namespace that gets one copy, beside {count} other sources",
        [figure],
        [Goal("its event", "s", figure.median, 1)],
        {"unstale": [requests for _, requests in played]},
    )


def _registry() -> Json:
    return samples.secret(
        DEFAULT_HOME,
        "registry",
        {".dockerconfigjson": "{}"},
        type="kubernetes.io/dockerconfigjson",
        labels={keys.MIRROR: "true"},
        annotations={keys.TO: "new-*", keys.PULL_SECRET_FOR: "default"},
    )


def _window(site: Site) -> float:
    cluster, name = site.plane.cluster, f"new-{uuid4().hex[:8]}"
    query = Query(SERVICE_ACCOUNT, name, metadata_only=True)
    version = next(cluster.pages(query)).version
    site.admin.ensure_namespace(name)
    started = time.perf_counter()
    account = site.admin.create(samples.service_account(name, "default"))
    next(
        (event for event in cluster.watch(query, version, PATIENCE_SECONDS) if event.type == "MODIFIED"), None
    )
    seconds = time.perf_counter() - started
    found = site.admin.get(account)
    if not found or found.at("imagePullSecrets") != [{"name": "registry"}]:
        raise LocalError(f"{account} did not get its pull secret")
    wait_for(lambda: site.admin.get(Ref(SECRET, name, "registry")), "the copy")
    return seconds


def _event(site: Site, url: str) -> tuple[float, Counter[str]]:
    name, before = site.admin.ensure_namespace(f"new-{uuid4().hex[:8]}"), api_requests(url)
    with Connections(wire_to(url)) as connections:
        started = time.perf_counter()
        connections.send_all([event_about(namespace_ref(name))])
        seconds = time.perf_counter() - started
    if not site.admin.get(Ref(SECRET, name, "registry")):
        raise LocalError(f"the namespace {name} did not get its copy")
    return seconds, api_requests(url) - before
