"""Compares a workload's record with its present inputs and template, allowing for what others did to the record."""

from unstale.model.reasons import Reason
from collections.abc import Iterable

from msgspec.structs import replace

from unstale.contract.dating import last_data_write
from unstale.contract.view import View
from unstale.formats.pod_templates import pod_template
from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.edits import Source, edited_after
from unstale.handlers.rollout.inputs import content_digest, is_keyed, key_id, read_inputs
from unstale.handlers.rollout.progress import revision_of
from unstale.handlers.rollout.record import VERSION, Record, inputs_id, made_for, parse_record, restart_number
from unstale.handlers.rollout.request import RolloutRequest
from unstale.handlers.rollout.storage import Storage
from unstale.handlers.rollout.templates import same_but_for_a_restart, template_digest, version_1_digest
from unstale.handlers.rollout.triggers import Trigger, last_stamp
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import DEPLOYMENT, KNATIVE_SERVICE
from unstale.model.objects import KubeObject, dig
from unstale.model.refs import Ref

MAX_CAUSES = 5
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
        self.template = template_digest(pod_template(workload))
        self._marker = Trigger.MARKER.on(workload)
        self.storage = Storage(view, workload)
        self.stored = self._read_stored()
        record = self.stored or Record(workload.uid, marker=self._marker)
        self.inputs = read_inputs(view, workload, request, record)
        if record.version < VERSION:
            record = self.stored = self._migrated(record)
        record = self._under_present_key(record)
        kept = {name: value for name, value in record.inputs.items() if name in self.inputs.undecided}
        self.digests = kept | self.inputs.digests

        record, self.intact = (record, True) if self.storage.in_ledger else self._despite_rewinds(record)
        record, marker_removed = self._with_present_marker(record)
        record, stamp_removed = self._with_present_stamp(record)
        # By something other than a person's rollback.
        self.restart_undone = marker_removed or stamp_removed
        self.newcomers = self.digests.keys() - record.inputs.keys()
        self.record = self._with_baselines(record)
        self.changed = sorted(name for name, now in self.digests.items() if self.record.inputs[name] != now)
        self.changed_refs = sorted(
            {self.inputs.refs[name] for name in self.changed if name in self.inputs.refs}
        )

    @property
    def changed_sources(self) -> list[Source]:
        return [self.inputs.source(name) for name in self.changed]

    @property
    def versions(self) -> dict[str, str]:
        """Of the whole of each changed input, since workloads use different keys of it."""
        whole = {f"{ref.kind}/{ref.name}": ref for ref in self.changed_refs[:MAX_CAUSES]}
        versions = {name: content_digest(self._view, self.inputs.found[ref]) for name, ref in whole.items()}
        others = [name for name in self.changed if name not in self.inputs.refs][: MAX_CAUSES - len(versions)]
        return versions | {name: self.digests[name].rpartition("/")[2] for name in others}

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
        new = filter(None, (self.inputs.source(name)[0] for name in self.inputs.digests if name not in known))
        born = self._workload.seniority[0]
        return [
            each.ref for each in new if each.data and each.last_written > born and not each.last_written_by_us
        ]

    def user_restarted_since(self) -> bool:
        """Whether the template was edited after the inputs changed, so that its new pods read the new content."""
        if self.restart_undone or self.record.template in ("", self.template):
            return False
        return self.record.seen == self.seen or edited_after(
            self._workload, self.changed_sources, self._settle
        )

    def on_trust(self, record: Record, names: Iterable[str]) -> Record:
        """Notes that pods are only assumed to have these inputs as they are now, for `check` to verify."""
        unknown = format_time(self._view.now.replace(microsecond=0)) + "?"
        sources = {name: self.inputs.source(name) for name in names}
        times = {name: last_data_write(found, key).time for name, (found, key) in sources.items() if found}
        return replace(
            record, written=record.written | {name: time or unknown for name, time in times.items()}
        )

    def _read_stored(self) -> Record | None:
        try:
            return parse_record(self._workload, self.storage.text)
        except BadValue as error:
            self._view.warn(self._workload.ref, Reason.BAD_VALUE, f"{error}, and is written afresh")
            return None

    def _migrated(self, record: Record) -> Record:
        """From version 1. The stored text stays as it is until the record has something new to say."""
        old = version_1_digest(self._workload)
        template, restarted, undone = (
            self.template if each == old else each
            for each in (record.template, record.restarted, record.undone)
        )
        record = replace(record, template=template, restarted=restarted, undone=undone)
        if record.restarted:
            on_knative = self._workload.ref.kind == KNATIVE_SERVICE
            return replace(record, revision=max(1, revision_of(self._workload) - 1) if on_knative else 0)
        return self.on_trust(record, record.inputs.keys() & self.inputs.refs.keys())

    def _with_baselines(self, record: Record) -> Record:
        """An input that is new to the record gets its baseline now, or the one that it had while it was idle."""
        known = record.idle | record.inputs | {name: self.digests[name] for name in self.inputs.current}
        idle = {name: value for name, value in record.idle.items() if name in self.inputs.undecided}
        record = replace(
            record,
            inputs={name: known.get(name, now) for name, now in self.digests.items()},
            idle=idle | self.inputs.idle,
            written={name: time for name, time in record.written.items() if name in self.digests},
        )
        return self.on_trust(record, self.newcomers) if self.newcomers else record

    def _despite_rewinds(self, record: Record) -> tuple[Record, bool]:
        """Also says whether the record is as we left it."""
        label, uid = self._workload.labels.get(keys.INPUTS_ID, ""), self._workload.uid
        if self.stored and restart_number(self._marker) > restart_number(self.stored.marker):
            return self._behind_the_template(record), False
        if self.stored and label == inputs_id(uid, self.stored.inputs):
            return record, True
        is_own = label.split("-")[0] == inputs_id(uid, {}).split("-")[0]
        return self._after_rewind(record, label) if is_own else record, False

    def _under_present_key(self, record: Record) -> Record:
        if not self.inputs.has_secrets or record.key == key_id(self._view):
            return record
        if not record.key:
            return replace(record, key=key_id(self._view))
        message = (
            "the key for digests of Secrets was replaced; a change to one of them since then is not noticed"
        )
        self._view.warn(self._workload.ref, Reason.DIGEST_KEY_LOST, message)
        inputs, idle = (
            {name: value for name, value in digests.items() if not is_keyed(name)}
            for digests in (record.inputs, record.idle)
        )
        return replace(record, key=key_id(self._view), inputs=inputs, idle=idle)

    def _behind_the_template(self, record: Record) -> Record:
        """An old record was put back, but the template still says what the last restart was for."""
        self._view.warn(self._workload.ref, Reason.RECORD_REWOUND, f"an old record was applied; {DROP_OUR_KEYS}")
        inputs = self.digests if made_for(self._marker, self.digests) else self._all_changed()
        return Record(record.uid, inputs, record.key, marker=self._marker, restarted=self.template)

    def _after_rewind(self, record: Record, label: str) -> Record:
        """A rollback put back an old annotation. It leaves the label, which still tells what we last recorded."""
        record = replace(record.not_waiting().not_rolling(), marker=self._marker, template="", repeated=False)
        present = inputs_id(self._workload.uid, self.digests)
        same_inputs = label.rpartition("-")[0] == present.rpartition("-")[0]
        same_key = self.stored is None or self.stored.key in ("", record.key)
        if same_inputs and same_key and label != present:
            return replace(record, inputs=self._all_changed())
        record = replace(record, inputs=self.digests, undone=self.template if self.stored else "")
        return self.on_trust(record, self.digests)

    def _all_changed(self) -> dict[str, str]:
        return {
            name: now if name in self.inputs.undecided else _UNKNOWN for name, now in self.digests.items()
        }

    def _with_present_marker(self, record: Record) -> tuple[Record, bool]:
        if record.undone not in ("", self.template):
            record = replace(record, undone="")
        if record.marker == self._marker:
            return record, False
        same_template = record.restarted == self.template
        # On a Deployment a rollback would have rewound the record too. On other kinds it looks just like this.
        if same_template and (self._workload.ref.kind == DEPLOYMENT or self.storage.in_ledger):
            return record, True
        rolled_back = same_template or bool(self._marker)
        record = replace(record.not_rolling(), marker=self._marker, repeated=False)
        return self.on_trust(
            replace(record, undone=self.template if rolled_back else ""), self.digests
        ), False

    def _with_present_stamp(self, record: Record) -> tuple[Record, bool]:
        if not record.stamp or (
            (present := last_stamp(self._workload)) and present >= parse_time(record.stamp)
        ):
            return record, False
        if same_but_for_a_restart(record.restarted, self.template):
            return record, True
        return self.on_trust(replace(record, stamp="", repeated=False), self.digests), False
