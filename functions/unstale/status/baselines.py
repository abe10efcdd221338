"""What a workload's record leaves open: digests show each change after a baseline, and none before it."""

from unstale.contract.dating import DataWrite, last_data_write
from unstale.contract.inputs import or_none
from unstale.contract.view import Reader
from unstale.formats.pod_templates import Use
from unstale.handlers.rollout.record import read_record
from unstale.handlers.rollout.storage import stored_record
from unstale.model import marks
from unstale.model.errors import Denied
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref


class Baseline:
    """Making it may raise ClusterError."""

    def __init__(self, view: Reader, workload: KubeObject) -> None:
        try:
            record = stored_record(view, workload)
        except Denied:
            # The record of an operator's workload is in a ledger, but the workload usually has a copy.
            record = or_none(lambda: read_record(workload))
        self._born = workload.seniority[0]
        self.restarted = bool(record and record.restarted)
        self._written = record.written if record else {}
        ours = [each.get("time") for each in workload.writes if each.get("manager") == marks.FIELD_MANAGER]
        self._taken: str | None = max(filter(None, ours), default=None) if record else None

    def bar(self, use: Use, last: DataWrite) -> DataWrite | None:
        """The last write to this input that the digests cannot vouch for."""
        if recorded := self._written.get(use.name):
            time = recorded.removesuffix("?")
            if last.time and last.time <= time:
                return last
            return DataWrite(time, "" if time != recorded else last.manager)
        if self.restarted:
            return None
        if not self._taken:
            return last
        # An earlier release recorded no times, so that of our last write to the workload stands in.
        return DataWrite(self._taken) if not last.time else last if last.time <= self._taken else None

    def is_open(self, uses: tuple[Use, ...], inputs: dict[Ref, KubeObject]) -> bool:
        """Whether an input may have been written between the making of the workload and its baseline."""
        dated = ((use, inputs[use.input]) for use in uses if use.input in inputs)
        bars = (self.bar(use, last_data_write(found, use.key)) for use, found in dated)
        return any(bar and (not bar.time or bar.time > self._born) for bar in bars)
