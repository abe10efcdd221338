"""Compares a workload's record with its present inputs and template, allowing for what others did to the record."""

from dataclasses import replace
from datetime import datetime, timedelta

from unstale.contract.view import View
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.inputs import key_id, read_inputs
from unstale.handlers.rollout.record import (
    Record,
    inputs_id,
    made_for,
    read_record,
    restart_number,
    template_digest,
)
from unstale.handlers.rollout.request import RolloutRequest
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import DEPLOYMENT, SECRET
from unstale.model.objects import KubeObject, dig
from unstale.model.refs import Ref

_UNKNOWN = "unknown"
DROP_OUR_KEYS = (
    f"remove {keys.INPUTS}, {keys.INPUTS_ID} and {keys.RESTARTED_FOR} from the workload's manifest"
)


class Comparison:
    """What a workload's pods have (`record`), what its inputs hold now (`digests`), and which of them `changed`."""

    def __init__(self, view: View, workload: KubeObject, request: RolloutRequest) -> None:
        self._view = view
        self._workload = workload
        self._settle = request.settle
        self.template = template_digest(workload)
        self._marker = str(
            workload.at("spec", "template", "metadata", "annotations", keys.RESTARTED_FOR) or ""
        )
        self.stored = self._read_stored()
        record = self.stored or Record(workload.uid, marker=self._marker)
        self.inputs = read_inputs(view, workload, request, record.inputs)
        record = self._under_present_key(record)
        kept = {name: value for name, value in record.inputs.items() if name in self.inputs.undecided}
        self.digests = kept | self.inputs.digests

        label = workload.labels.get(keys.INPUTS_ID, "")
        self.intact = self.stored is not None and label == inputs_id(workload.uid, self.stored.inputs)
        if self.stored and restart_number(self._marker) > restart_number(self.stored.marker):
            record, self.intact = self._behind_the_template(record), False
        elif not self.intact and label.split("-")[0] == inputs_id(workload.uid, {}).split("-")[0]:
            record = self._after_rewind(record, label)
        record, self.marker_removed = self._with_present_marker(record)
        # An input that is new to the record gets its baseline now.
        baseline = {name: record.inputs.get(name, now) for name, now in self.digests.items()}
        self.record = record if baseline == record.inputs else replace(record, inputs=baseline)
        self.changed = sorted(name for name, now in self.digests.items() if self.record.inputs[name] != now)
        self.changed_refs = sorted({self.inputs.refs[name] for name in self.changed})

    @property
    def seen(self) -> str:
        return inputs_id("", {name: self.digests[name] for name in self.changed})

    @property
    def record_is_in_a_manifest(self) -> bool:
        path = ("fieldsV1", "f:metadata", "f:annotations", f"f:{keys.INPUTS}")
        others = [entry for entry in self._workload.writes if entry.get("manager") != marks.FIELD_MANAGER]
        return any(dig(entry, *path) is not None for entry in others)

    def tampered_newcomers(self) -> list[Ref]:
        """Inputs about to get their baseline that were last written by another, after the pods could start."""
        known = self.stored.inputs if self.stored else {}
        new = filter(
            None,
            (self.inputs.found[self.inputs.refs[name]] for name in self.inputs.digests if name not in known),
        )
        born = self._workload.seniority[0]
        return [
            each.ref for each in new if each.data and each.last_written > born and not each.last_written_by_us
        ]

    def user_restarted_since(self) -> bool:
        """Whether the template was edited after the inputs changed, so that its new pods read the new content."""
        if self.record.template in ("", self.template):
            return False
        if self.record.seen == self.seen:
            return True
        # Both changed since we last looked, so only the times of the two writes tell their order.
        sources = [self.inputs.found[ref] for ref in self.changed_refs]
        edits = [
            entry["time"]
            for entry in self._workload.writes
            if entry.get("manager") != marks.FIELD_MANAGER
            and entry.get("time")
            and dig(entry, "fieldsV1", "f:spec", "f:template")
        ]
        if not self._settle or not edits or None in sources:
            return False
        edited = datetime.fromisoformat(max(edits))
        gaps = [edited - datetime.fromisoformat(source.last_written) for source in sources if source]
        return all(timedelta() <= gap <= self._settle for gap in gaps)

    def _read_stored(self) -> Record | None:
        try:
            return read_record(self._workload)
        except BadValue as error:
            self._view.warn(self._workload.ref, "BadValue", f"{error}, and is written afresh")
            return None

    def _under_present_key(self, record: Record) -> Record:
        if not self.inputs.has_secrets or record.key == key_id(self._view):
            return record
        if not record.key:
            return replace(record, key=key_id(self._view))
        message = (
            "the key for digests of Secrets was replaced; a change to one of them since then is not noticed"
        )
        self._view.warn(self._workload.ref, "DigestKeyLost", message)
        comparable = {
            name: value for name, value in record.inputs.items() if not name.startswith(f"{SECRET}/")
        }
        return replace(record, key=key_id(self._view), inputs=comparable)

    def _behind_the_template(self, record: Record) -> Record:
        """An old record was put back, but the template still says what the last restart was for."""
        self._view.warn(self._workload.ref, "RecordRewound", f"an old record was applied; {DROP_OUR_KEYS}")
        inputs = self.digests if made_for(self._marker, self.digests) else self._all_changed()
        return Record(record.uid, inputs, record.key, self._marker, restarted=self.template)

    def _after_rewind(self, record: Record, label: str) -> Record:
        """A rollback put back an old annotation. It leaves the label, which still tells what we last recorded."""
        record = replace(record.not_waiting().not_rolling(), marker=self._marker, template="", repeated=False)
        present = inputs_id(self._workload.uid, self.digests)
        same_inputs = label.rpartition("-")[0] == present.rpartition("-")[0]
        same_key = self.stored is None or self.stored.key in ("", record.key)
        if same_inputs and same_key and label != present:
            return replace(record, inputs=self._all_changed())
        return replace(record, inputs=self.digests, undone=self.template if self.stored else "")

    def _all_changed(self) -> dict[str, str]:
        return {
            name: now if name in self.inputs.undecided else _UNKNOWN for name, now in self.digests.items()
        }

    def _with_present_marker(self, record: Record) -> tuple[Record, bool]:
        """Also says whether our restart was undone by something other than a person's rollback."""
        if record.undone not in ("", self.template):
            record = replace(record, undone="")
        if record.marker == self._marker:
            return record, False
        same_template = record.restarted == self.template
        # On a Deployment a rollback would have rewound the record too. On other kinds it looks just like this.
        if same_template and self._workload.ref.kind == DEPLOYMENT:
            return record, True
        rolled_back = same_template or bool(self._marker)
        record = replace(record.not_rolling(), marker=self._marker, repeated=False)
        return replace(record, undone=self.template if rolled_back else ""), False
