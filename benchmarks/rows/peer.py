"""Unstale beside the program of another controller, which follows Reloader's annotation."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial

from benchmarks.contenders import Contender, peer, product
from benchmarks.lab import Lab, Site
from benchmarks.machine import MB, pss
from benchmarks.results import Figure, Row
from benchmarks.rounds import Lane, take_turns, times, where_time_goes
from benchmarks.workloads import (
    SECRET_BYTES,
    AnnotatedDeployments,
    Deployments,
    Workload,
    add_unrelated_secrets,
)

Starter = Callable[[Site], AbstractContextManager[Contender]]


def one_deployment(lab: Lab) -> Row:
    return _race(lab, "One ConfigMap edit, one Deployment", count=1, rounds=101)


def many_deployments(lab: Lab) -> Row:
    """Few rounds, since a Go client that is left as it comes makes five requests a second."""
    return _race(lab, f"One edit, {lab.sizes.targets} Deployments", lab.sizes.targets, rounds=3)


def memory(lab: Lab) -> Row:
    """Each round starts the programs anew, one after the other."""
    sizes, figures = lab.sizes, []
    with lab.site() as site:
        players = {
            name: partial(_memory_after_an_edit, start, make(site, sizes.few_targets))
            for name, (start, make) in _line_up(lab).items()
        }
        for secrets in (0, sizes.secrets):
            add_unrelated_secrets(site, secrets)
            used = take_turns(players, lab.rounds or 3, warm_up=False)
            figures += _with_ratio([Figure(f"{name}, {secrets} Secrets", "MB", used[name]) for name in used])
    title = f"PSS after an edit for {sizes.few_targets} Deployments, beside unrelated {SECRET_BYTES // 1000} kB Secrets"
    return Row(title, figures)


def _line_up(lab: Lab) -> Mapping[str, tuple[Starter, Callable[[Site, int], Workload]]]:
    assert lab.peer
    return {"unstale": (product, Deployments), "peer": (partial(peer, lab.peer), AnnotatedDeployments)}


def _race(lab: Lab, title: str, count: int, rounds: int) -> Row:
    with ExitStack() as stack:
        players = {}
        for name, (start, make) in _line_up(lab).items():
            site = stack.enter_context(lab.site())
            players[name] = Lane(make(site, count), stack.enter_context(start(site))).play
        played = take_turns(players, lab.rounds or rounds)
    return Row(
        title,
        _with_ratio([times(*each) for each in played.items()]),
        requests={"unstale": [each.requests for each in played["unstale"]]},
        notes=[where_time_goes(*each) for each in played.items()],
    )


def _memory_after_an_edit(start: Starter, workload: Workload) -> float:
    with start(workload.site) as contender:
        Lane(workload, contender).play()
        return sum(map(pss, contender.programs().values())) / MB


def _with_ratio(figures: Sequence[Figure]) -> list[Figure]:
    ours, theirs = figures
    ratios = [other / own for own, other in zip(ours.samples, theirs.samples, strict=True)]
    return [ours, theirs, Figure("  peer / unstale, round by round", "x", ratios)]
