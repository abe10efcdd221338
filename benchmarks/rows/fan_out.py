"""From the edit of a source to the last write to a target."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from benchmarks.contenders import floor, kopf, product
from benchmarks.lab import Lab
from benchmarks.results import MOST_SLOWDOWN, Figure, Goal, Row, ratio, slowdown
from benchmarks.rounds import (
    Round,
    Starters,
    play_in_turns,
    releases,
    times,
    where_time_goes,
)
from benchmarks.workloads import Bundles, Deployments, Derivations, Workload


def one_deployment(lab: Lab) -> Row:
    return _race(lab, "One ConfigMap edit, one Deployment", partial(Deployments, count=1), goal=2, rounds=101)


def many_deployments(lab: Lab) -> Row:
    count = lab.sizes.targets
    return _race(
        lab, f"One edit, {count} Deployments", partial(Deployments, count=count), goal=1.5, rounds=41
    )


def bundle(lab: Lab) -> Row:
    count, size = lab.sizes.targets, lab.sizes.bundle_bytes
    title = f"A {size // 1000} kB bundle into {count} namespaces"
    # A control plane keeps the old versions in memory. Three at once, or more rounds on one, would pass 8 GB.
    make = partial(Bundles, count=count, size=size)
    return _race(lab, title, make, goal=1.2, rounds=3, on_one_cluster=3, in_pairs=True)


def derivations(lab: Lab) -> Row:
    """The kopf operator knows no Derivations."""
    count = lab.sizes.targets
    title = f"One edit, {count} Derivations"
    return _race(replace(lab, kopf=False), title, partial(Derivations, count=count), goal=2, rounds=21)


def burst(lab: Lab) -> Row:
    """The edits follow one another with no pause. A fan-out is as many writes as there are targets."""
    count, edits = lab.sizes.targets, lab.sizes.edits
    turns = play_in_turns(lab, releases(lab), partial(Deployments, count=count), lab.rounds or 11, edits)
    played = turns["unstale"]
    took, *others = (times("first edit to last write", each) for each in turns.values())
    fan_outs = Figure("fan-outs", "", [sum(each.writes) / count for each in played])
    most = Figure("most restarts of one Deployment", "", [max(each.writes) for each in played])
    return Row(
        f"{edits} quick edits of one ConfigMap, {count} Deployments",
        [fan_outs, most, took],
        [
            Goal("fan-outs for each edit", "", fan_outs.median / edits, 0.1),
            *(slowdown(took, each) for each in others),
        ],
        {"unstale": [each.requests for each in played]},
    )


def _line_ups(lab: Lab, in_pairs: bool) -> list[Starters]:
    """Those that take turns with each other. Unstale is in each."""
    first: Starters = {"floor": floor, "unstale": product}
    rivals: Starters = {"kopf": kopf} if lab.kopf else {}
    if lab.against:
        rivals["other release"] = partial(product, release=lab.against)
    return [first, {"unstale": product} | rivals] if in_pairs and rivals else [first | rivals]


def _race(
    lab: Lab,
    title: str,
    make: Callable[..., Workload],
    *,
    goal: float,
    rounds: int,
    on_one_cluster: int = 200,
    in_pairs: bool = False,
) -> Row:
    played: dict[str, list[Round]] = defaultdict(list)
    # For each of the others, Unstale's rounds beside its own.
    beside: dict[str, list[Round]] = defaultdict(list)
    for left in range(lab.rounds or rounds, 0, -on_one_cluster):
        for starters in _line_ups(lab, in_pairs):
            turns = play_in_turns(lab, starters, make, min(left, on_one_cluster))
            for name, each in turns.items():
                played[name] += each
                beside[name] += turns["unstale"]
    figures = {name: times(name, each) for name, each in played.items()}
    notes = [where_time_goes(name, each) for name, each in played.items()]
    if lab.kopf:
        notes.append(f"kopf takes {figures['kopf'].median / figures['floor'].median:.2f}x the floor")
    limits = {"floor": goal, **({"other release": MOST_SLOWDOWN} if lab.against else {})}
    return Row(
        title,
        [*figures.values()],
        [ratio(times("unstale", beside[name]), figures[name], most) for name, most in limits.items()],
        {"unstale": [each.requests for each in played["unstale"]]},
        notes,
    )
