"""`make soak`."""

import sys
import time

import click

from tests.faults.soak.rig import Rig
from tests.faults.soak.rounds import Soak, deal


@click.command()
@click.option(
    "--seed", default=1, show_default=True, help="Chooses the edits and the faults, not the timing."
)
@click.option(
    "--edits", default=10_000, type=click.IntRange(min=1), show_default=True, help="At least so many."
)
def soak(seed, edits):
    """Edit sources under real faults. Fails on a stale target, backward write, needless restart or idle fault."""
    began = time.monotonic()
    with Rig(seed) as rig:
        result = Soak(rig, click.echo).run(deal(seed, edits))
        judged = f"{len(rig.estate.targets)} targets and {len(rig.estate.workloads)} workloads"
    verdict = result.verdict
    click.echo(f"\nSeed {seed}: {judged}, {result.rounds} rounds, {time.monotonic() - began:.0f} s")
    _table("Faults, departures and waits", result.fired)
    work = {
        "edits": result.edits,
        "writes to targets": verdict.writes,
        "of them node rolls": verdict.node_rolls,
        "of them re-creations with an older value": verdict.older_recreations,
        "workload restarts": verdict.pod_restarts,
    }
    _table("Judged", work)
    found = {
        "stale targets": len(verdict.stale),
        "backward writes": len(verdict.backward),
        "needless restarts": len(verdict.needless),
    }
    _table("Found", found)
    for problem in result.problems:
        click.echo(problem, err=True)
    sys.exit(1 if result.problems else 0)


def _table(title, counts):
    click.echo(f"\n{title}")
    for name, count in counts.items():
        click.echo(f"  {count:>7,}  {name}")


if __name__ == "__main__":
    soak()
