"""Whether pods may hold older values than their inputs have, going by when each was started and written."""

from unstale.model.reasons import Reason
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from cachetools import LRUCache

from unstale.cluster.client import Cluster
from unstale.contract.dating import DataWrite, data_writers, last_data_write
from unstale.formats.pod_templates import Absence, Use
from unstale.formats.words import counted, some
from unstale.handlers.rollout.edits import is_helms
from unstale.model.objects import KubeObject
from unstale.model.outcomes import State
from unstale.model.refs import Ref
from unstale.status import helm
from unstale.status.pods import Pod, Reading

# A kubelet refreshes a volume about once a minute, so a container that starts after a write can find the old file.
VOLUME_LAG = timedelta(minutes=2)
UNDATED = Reason.UNDATED
# Of the inputs that are kept for the next pod. Any one object fits.
KEPT_BYTES = 16 << 20

# Given a use and the last write to it: the write that pods must not be older than, or None if they need not be dated.
Bar = Callable[[Use, DataWrite], DataWrite | None]


@dataclass(frozen=True)
class Doubt:
    """Why some pods are not known to have the present values."""

    # PROBABLY_STALE, or FAILED where the times cannot tell.
    state: State
    cause: str
    inputs: tuple[Ref, ...]


class Ages:
    """For one namespace and one look. Each call may raise ClusterError."""

    def __init__(self, cluster: Cluster, *, strict: bool) -> None:
        """With `strict`, a pod must be shown to be younger. Otherwise it is enough that it does not seem older."""
        self._cluster = cluster
        self._strict = strict
        self._inputs = LRUCache[Ref, KubeObject | None](KEPT_BYTES, lambda found: found.size if found else 1)

    def lenient(self) -> "Ages":
        """It shares what has been read."""
        other = copy(self)
        other._strict = False
        return other

    def written(self, ref: Ref) -> DataWrite | None:
        """None if the object is absent."""
        found = self._input(ref)
        return last_data_write(found) if found else None

    def doubt(
        self, readings: Iterable[tuple[Pod, Reading]], bar: Bar = lambda use, write: write
    ) -> Doubt | None:
        older: list[tuple[Pod, Ref, str]] = []
        undated: list[tuple[Pod, Ref, str]] = []
        for pod, reading in readings:
            ref = reading.use.input
            if (found := self._input(ref)) is None:
                if self._strict and pod.running and reading.use.absence == Absence.BLOCKS:
                    older.append((pod, ref, ""))
            elif write := self._write_after(pod, reading, found, bar):
                is_older = write.manager and self._read_at(pod, reading) < write.time
                (older if is_older else undated).append((pod, ref, write.time))
        if not (cases := older or undated):
            return None
        inputs = tuple(sorted({ref for _, ref, _ in cases}))
        pods = counted(len({id(pod) for pod, _, _ in cases}), "pod")
        names = some(f"{ref.kind}/{ref.name}" for ref in inputs)
        if not older:
            cause = f"managed fields do not show whether {pods} started after the last write to {names}"
            return Doubt(State.FAILED, cause, inputs)
        time = max(time for _, _, time in older)
        event = f"the last write to {names} at {time}" if time else f"{names} was deleted"
        return Doubt(State.PROBABLY_STALE, f"{pods} started before {event}", inputs)

    def _write_after(self, pod: Pod, reading: Reading, found: KubeObject, bar: Bar) -> DataWrite | None:
        """The write that this pod may have missed. The dearer kinds of evidence come last."""
        key = reading.use.key
        write = bar(reading.use, last_data_write(found, key))
        if write is None or self._has(pod, reading, found, write):
            return None
        if pod.checksums and pod.checksums & found.once("checksums", lambda: helm.checksums(found)):
            return None
        if since := found.once(("helm", key), lambda: self._by_release_history(found, key)):
            write = replace(write, time=min(write.time, since))
        return None if self._has(pod, reading, found, write) else write

    def _has(self, pod: Pod, reading: Reading, found: KubeObject, write: DataWrite) -> bool:
        if not write.time:
            return False
        # Times are whole seconds. But a pod cannot start before an input that it requires has been made.
        as_made = write.time == found.seniority[0] and len(found.writes) <= 1
        if self._strict and as_made and reading.use.absence == Absence.BLOCKS:
            return reading.started >= write.time
        read_at = self._read_at(pod, reading)
        return read_at > write.time if self._strict else read_at >= write.time

    def _read_at(self, pod: Pod, reading: Reading) -> str:
        if not (self._strict and reading.mounted):
            return reading.started
        refreshed = f"{datetime.fromisoformat(reading.started) - VOLUME_LAG:%Y-%m-%dT%H:%M:%SZ}"
        return min(reading.started, max(pod.created, refreshed))

    def _by_release_history(self, found: KubeObject, key: str | None) -> str | None:
        writers = data_writers(found, key)
        others = [each.get("time") or "" for each in writers if not is_helms(each)]
        since = helm.unchanged_since(self._cluster, found, key) if len(others) < len(writers) else None
        return since and max([since, *others])

    def _input(self, ref: Ref) -> KubeObject | None:
        if ref not in self._inputs:
            self._inputs[ref] = self._cluster.get(ref)
        return self._inputs[ref]
