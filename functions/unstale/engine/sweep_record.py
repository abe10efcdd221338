"""What the last sweep found, readable while no function is running."""

from dataclasses import dataclass
from datetime import datetime

from unstale.cluster.client import Cluster
from unstale.engine.ledger import Ledger

BOOK = "sweep"


@dataclass(frozen=True)
class SweepRecord:
    # When a sweep last ended having read everything that it needed.
    succeeded: datetime | None
    counts: dict[str, dict[str, int]]
    expiry: dict[str, datetime]


def read_sweep_record(cluster: Cluster, home: str) -> SweepRecord:
    entries = Ledger(cluster, home).read(BOOK)
    last = entries.get("last", {})
    return SweepRecord(
        datetime.fromisoformat(entries["succeeded"]) if entries.get("succeeded") else None,
        last.get("counts", {}),
        {bundle: datetime.fromisoformat(moment) for bundle, moment in last.get("expiry", {}).items()},
    )
