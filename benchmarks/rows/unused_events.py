"""How many events one replica takes about objects that nothing uses, which is nearly all of a cluster's."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from benchmarks.contenders import api_requests
from benchmarks.lab import CONNECTIONS, Lab, Site
from benchmarks.results import Figure, Row, slowdown
from benchmarks.rounds import take_turns
from benchmarks.wire import Connections, event_about, wire_to
from benchmarks.workloads import Deployments
from unstale.handlers import REGISTRY
from unstale.local import processes, samples
from unstale.local.waiting import LocalError
from unstale.model.marks import DEFAULT_HOME, POLICY_NAME
from unstale.model.refs import Ref

_COMPAT = {"without compat": "none", "with compat": ",".join(REGISTRY.compat)}
_OTHER = ", other release"


def unused_events(lab: Lab) -> Row:
    """Each event is about another ConfigMap, so that none can be merged with its neighbour.

    These events cause only reads, so two releases can take turns on one cluster.
    """
    count, few = lab.sizes.events, lab.sizes.few_targets
    releases = {"": {}, **({_OTHER: {"PYTHONPATH": str(lab.against)}} if lab.against else {})}
    with lab.site() as site, ExitStack() as stack:
        namespace = Deployments(site, few, bystanders=few).name
        unused = site.create_all(
            samples.config_map(namespace, f"unused-{n}", {"a": "b"}) for n in range(count)
        )
        serve = partial(processes.serve, site.accounts.functions, DEFAULT_HOME)
        urls = {
            release: stack.enter_context(serve(env={**site.settings, **settings})).url
            for release, settings in releases.items()
        }
        players = {
            name + release: partial(_flood, site, url, unused, compat)
            for name, compat in _COMPAT.items()
            for release, url in urls.items()
        }
        played = take_turns(players, lab.rounds or 7)
    took = {name: Figure(name, "s", [seconds for seconds, _ in rounds]) for name, rounds in played.items()}
    costs = {name: [requests for _, requests in played[name]] for name in _COMPAT}
    return Row(
        "Events about ConfigMaps that nothing uses",
        [
            *(Figure(f"events {name}", "/s", [count / each for each in took[name].samples]) for name in took),
            *(
                Figure(f"API requests for each, {name}", "", [each.total() / count for each in costs[name]])
                for name in costs
            ),
        ],
        [slowdown(took[name], took[name + _OTHER]) for name in _COMPAT if lab.against],
        costs,
        [f"{count} a round, {CONNECTIONS} at once, beside {2 * few} Deployments of which {few} opted in"],
    )


def _flood(site: Site, url: str, unused: Sequence[Ref], compat: str) -> tuple[float, Counter[str]]:
    site.admin.apply(samples.config_map(DEFAULT_HOME, POLICY_NAME, {"compat": compat}))
    events = [event_about(ref) for ref in unused]
    with Connections(wire_to(url)) as connections:
        # The first event under a policy notes in the ledger that there is one.
        connections.send_all(events[:1])
        before, started = api_requests(url), time.perf_counter()
        connections.send_all(events)
        seconds = time.perf_counter() - started
    requests = api_requests(url) - before
    if set(requests) != {"GET"}:
        raise LocalError(f"events about unused objects should cause only reads, but caused {dict(requests)}")
    return seconds, requests
