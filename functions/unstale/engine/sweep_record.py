"""What the ledger holds about sweeps. It can be read while no function is running."""

from collections import Counter
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Struct

from unstale.cluster.client import Cluster
from unstale.contract.ledger import Ledger
from unstale.engine.ledger import Ledgers
from unstale.model.objects import Json
from unstale.model.outcomes import Report, State

_Count = Annotated[int, msgspec.Meta(ge=0)]
_Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class _Summary(Struct, kw_only=True):
    """What a sweep has found."""

    counts: dict[str, dict[State, _Count]] = {}
    retry: str = ""
    expiry: dict[str, _Moment] = {}
    # The function and subject of each failure that a retry can mend, and when they were met.
    failures: list[tuple[str, str]] = []
    at: float = 0
    # Whether a search failed.
    blind: bool = False


class _Running(_Summary):
    """The sweep that is under way: who runs it, when that was last heard of, and its cursor."""

    runner: str
    beat: Annotated[float, msgspec.Meta(ge=0)]
    after: tuple[str, str, bool] = ("", "", False)
    tokens: dict[str, str] = {}


class _Entries(Struct):
    """Sweeps are numbered. Each asker waits for the sweep of that number."""

    started: _Count = 0
    finished: _Count = 0
    askers: list[tuple[str, _Count]] = []
    running: _Running | msgspec.UnsetType = msgspec.UNSET
    last: _Summary | msgspec.UnsetType = msgspec.UNSET
    succeeded: _Moment | msgspec.UnsetType = msgspec.UNSET
    # The same for the sweeps that an event source asked for, which shows `doctor` that its events arrive.
    heard: _Moment | msgspec.UnsetType = msgspec.UNSET

    def __post_init__(self) -> None:
        if self.started != self.finished + bool(self.running) or (self.finished and not self.last):
            raise ValueError("the numbers disagree")


# Forgetting it costs one sweep, while failing on it would end all of them.
SWEEPS = Ledger("sweep", _Entries, disposable=True)


class SweepRecord(Struct, frozen=True):
    """The result of the last sweep."""

    # When a sweep last ended having found every target.
    succeeded: datetime | None
    counts: dict[str, dict[str, int]]
    expiry: dict[str, datetime]
    # The numbers of the last sweeps that started and that finished.
    started: int = 0
    finished: int = 0
    # Whether one ever succeeded for an event source.
    heard: bool = False


def read_sweep_record(cluster: Cluster, home: str) -> SweepRecord:
    entries = Ledgers(cluster, home).read(SWEEPS)
    last = entries.get("last", {})
    succeeded = datetime.fromisoformat(entries["succeeded"]) if "succeeded" in entries else None
    numbers = entries.get("started", 0), entries.get("finished", 0)
    return SweepRecord(succeeded, last.get("counts", {}), expiry_of(last), *numbers, "heard" in entries)


def report_of(summary: Json) -> Report:
    table = summary.get("counts", {})
    counts = {(name, State(state)): count for name in table for state, count in table[name].items()}
    return Report(Counter(counts), summary.get("retry", ""))


def expiry_of(summary: Json) -> dict[str, datetime]:
    return {bundle: datetime.fromisoformat(moment) for bundle, moment in summary.get("expiry", {}).items()}
