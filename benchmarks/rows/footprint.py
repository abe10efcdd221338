"""How memory and time grow with the cluster."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from benchmarks.contenders import product
from benchmarks.lab import REPOSITORY, Lab, Site, Sizes
from benchmarks.machine import MB, own_share_of_shared_pages, peak_rss, pss
from benchmarks.results import Figure, Goal, Row, ratio, slowdown
from benchmarks.rounds import Lane, play_in_turns, releases, take_turns, times
from benchmarks.workloads import SECRET_BYTES, Bundles, Deployments, Workload, add_unrelated_secrets
from unstale.local.waiting import LocalError

# For each factor, the rounds in which two releases take turns. Short rounds vary more.
_TURNS = {1: 41, 10: 11}


@dataclass(frozen=True)
class _Usage:
    serve: float
    watch: float
    hidden: float
    requests: Counter[str]


def memory(lab: Lab) -> Row:
    """Each round starts the processes anew. Only one pair runs at a time, or they would share pages."""
    sizes = lab.sizes
    with ExitStack() as stack:
        players = {}
        for name, secrets in (("with none", 0), ("with Secrets", sizes.secrets)):
            site = stack.enter_context(lab.site())
            add_unrelated_secrets(site, secrets)
            workloads = (
                Deployments(site, sizes.few_targets),
                Bundles(site, sizes.few_targets, sizes.bundle_bytes),
            )
            players[name] = partial(_usage_after_work, site, workloads)
        used = take_turns(players, lab.rounds or 3, warm_up=False)
    alone, beside = (Figure(name, "MB", [each.serve + each.watch for each in used[name]]) for name in used)
    crowded = used[beside.name]
    return Row(
        f"PSS of serve and watch, beside {sizes.secrets} unrelated {SECRET_BYTES // 1000} kB Secrets",
        [
            alone,
            beside,
            Figure("  of which serve", "MB", [each.serve for each in crowded]),
            Figure("  of which watch", "MB", [each.watch for each in crowded]),
        ],
        [Goal(beside.name, "MB", beside.median, 145), ratio(beside, alone, 1.1)],
        {name: [each.requests for each in rounds] for name, rounds in used.items()},
        [
            f"After a sweep, an edit for {sizes.few_targets} Deployments and one for as many bundles",
            f"Libraries shared with the harness hide at most {max(each.hidden for each in crowded):.1f} MB",
        ],
    )


def _usage_after_work(site: Site, workloads: Sequence[Workload]) -> _Usage:
    with product(site) as unstale:
        for workload in workloads:
            Lane(workload, unstale).play()
        serve, watch = pss(unstale.serve.pid) / MB, pss(unstale.watch.pid) / MB
        return _Usage(serve, watch, own_share_of_shared_pages() / MB, unstale.api_requests())


def scale(lab: Lab) -> Row:
    """The unrelated objects are Secrets and, beside the targets, as many Deployments that have not opted in."""
    sizes = lab.sizes
    with ExitStack() as stack:
        players, running = {}, {}
        for factor in (1, 10):
            site = stack.enter_context(lab.site())
            deployments = _crowded_deployments(site, sizes, factor)
            bundles = Bundles(site, sizes.base_bundles * factor, sizes.bundle_bytes)
            running[factor] = unstale = stack.enter_context(product(site))
            for kind, workload in (("Deployments", deployments), ("bundles", bundles)):
                players[f"{len(workload.targets)} {kind}"] = Lane(workload, unstale).play
        played = take_turns(players, lab.rounds or 3)
        serve, watch = (
            {factor: peak_rss(each.serve.pid) / MB for factor, each in running.items()},
            {factor: peak_rss(each.watch.pid) / MB for factor, each in running.items()},
        )
    few_deployments, few_bundles, many_deployments, many_bundles = (times(*item) for item in played.items())
    return Row(
        f"Ten times the targets and the unrelated objects ({sizes.base_secrets} Secrets at the base size)",
        [few_deployments, many_deployments, few_bundles, many_bundles],
        [
            ratio(many_deployments, few_deployments, 12),
            ratio(many_bundles, few_bundles, 12),
            Goal("peak RSS of serve", "MB", serve[10], _shipped_limit("knative/service.yaml")),
            Goal("peak RSS of watch", "MB", watch[10], _shipped_limit("eventsources/watch/source.yaml")),
            *(_against_other_release(lab, factor) for factor in _TURNS if lab.against),
        ],
        {name: [each.requests for each in rounds] for name, rounds in played.items()},
        [f"Peak RSS at the base size: serve {serve[1]:.1f} MB, watch {watch[1]:.1f} MB"],
    )


def _crowded_deployments(site: Site, sizes: Sizes, factor: int, opted_in: bool = True) -> Deployments:
    add_unrelated_secrets(site, sizes.base_secrets * factor)
    count = sizes.base_deployments * factor
    return Deployments(site, count, opted_in=opted_in, bystanders=count)


def _against_other_release(lab: Lab, factor: int) -> Goal:
    """Without the bundles, two such clusters fit into memory, and so the releases can take turns."""
    make = partial(_crowded_deployments, sizes=lab.sizes, factor=factor)
    played = play_in_turns(lab, releases(lab), make, _TURNS[factor])
    name = f"{lab.sizes.base_deployments * factor} Deployments"
    return slowdown(*(times(name, each) for each in played.values()))


def _shipped_limit(manifest: str) -> float:
    found = re.search(r"limits:[^}]*?memory: (\d+)([MG])i", (REPOSITORY / manifest).read_text())
    if not found:
        raise LocalError(f"{manifest} has no memory limit in Mi or Gi")
    return int(found[1]) * {"M": 1 << 20, "G": 1 << 30}[found[2]] / MB
