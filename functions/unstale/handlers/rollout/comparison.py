"""Compares a workload's record with its present inputs and template, allowing for what others did to the record."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from msgspec.structs import replace

from unstale.contract.dating import last_data_write
from unstale.contract.view import View
from unstale.formats.pod_templates import canonical
from unstale.formats.values import format_time, parse_time
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.edits import (
    Source,
    edited_after,
    is_edited_by_argos_command,
    rewritten_since_template,
)
from unstale.handlers.rollout.inputs import Inputs, content_digest, is_keyed, key_id, read_inputs
from unstale.handlers.rollout.kinds import Trigger, Workload, rollouts_of
from unstale.handlers.rollout.listed import WithPods
from unstale.handlers.rollout.pods import Pod
from unstale.handlers.rollout.record import Record, inputs_id, made_for, parse_record, restart_number
from unstale.handlers.rollout.request import RolloutRequest
from unstale.handlers.rollout.storage import Storage
from unstale.model.digests import digest
from unstale.model.errors import BadValue, Denied
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref

_encode = json.JSONEncoder(sort_keys=True).encode


def template_digest(template: Json, new_stamp: str | None = None) -> str:
    """Changes only with an edit that replaces pods, and not with our marker.

    A custom resource keeps the spelling of its last writer. A controller that saves one adds empty values and
    rewrites quantities, and the next apply takes that back, with no new pod.
    """
    labels, annotations, spec = _parts(template)
    stamp = annotations.pop(keys.RESTARTED_AT, None)
    stamp = new_stamp or stamp
    # A Knative Service may name its Revisions, and then a new name makes new pods.
    named = [*filter(None, [dig(template, "metadata", "name")])]
    body = digest(_encode(canonical([labels, annotations, spec, *named])), length=16)
    return f"{body}-{digest(str(stamp), length=8)}" if stamp else body


def same_but_for_a_restart(one: str, other: str) -> bool:
    """Whether two digests are of templates that differ at most in `restartedAt`."""
    return one.partition("-")[0] == other.partition("-")[0]


def version_1_digest(workload: KubeObject) -> str:
    """As records of version 1 have it: of the template as it is spelled."""
    return digest(_encode(_parts(workload.at("spec", "template"))), length=16)


def _parts(template: Json) -> tuple[Any, Json, Any]:
    metadata = template.get("metadata") or {}
    annotations = dict(metadata.get("annotations") or {})
    annotations.pop(keys.RESTARTED_FOR, None)
    return metadata.get("labels"), annotations, template["spec"]


MAX_CAUSES = 5
_UNKNOWN = "unknown"
DROP_OUR_KEYS = (
    f"remove {keys.INPUTS}, {keys.INPUTS_ID} and {keys.RESTARTED_FOR} from the workload's manifest"
)


@dataclass
class Comparison:
    """What a workload's pods have (`record`), what its inputs hold now (`digests`), and which of them `changed`."""

    view: View
    workload: Workload
    storage: Storage
    inputs: Inputs
    # The digest of the present template.
    template: str
    # The record as it was parsed, the same in the present version, and that with all corrections.
    parsed: Record | None
    stored: Record | None
    record: Record
    digests: dict[str, str] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    changed_refs: list[Ref] = field(default_factory=list)
    # The inputs that get their baseline now.
    newcomers: set[str] = field(default_factory=set)
    # Whether the record is as we left it, and whether anything but a person's rollback has undone our restart.
    intact: bool = True
    restart_undone: bool = False

    @classmethod
    def of(cls, view: View, workload: Workload, request: RolloutRequest) -> "Comparison":
        found, storage, damage = workload.found, Storage.read(view, workload), []
        try:
            stored = parse_record(found, storage.text)
        except BadValue as error:
            stored, damage = None, [Notice(found.ref, Reason.BAD_VALUE, f"{error}, and is written afresh")]
        record = stored or Record(found.uid, marker=Trigger.MARKER.on(found))
        inputs = read_inputs(view, workload, request, record)
        inputs.warnings += damage
        self = cls(
            view, workload, storage, inputs, template_digest(workload.template), stored, stored, record
        )
        if record.version == 1:
            record = self.stored = self._migrated(record)
        record = self._under_present_key(record)
        kept = {name: value for name, value in record.inputs.items() if name in inputs.undecided}
        self.digests = kept | inputs.digests
        record = record if workload.has_operator else self._despite_rewinds(record)
        self._compare(self._with_baselines(self._with_present_stamp(self._with_present_marker(record))))
        return self

    def _compare(self, record: Record) -> None:
        self.record, refs = record, self.inputs.refs
        self.changed = sorted(name for name, now in self.digests.items() if record.inputs[name] != now)
        self.changed_refs = sorted({refs[name] for name in self.changed if name in refs})

    @property
    def changed_sources(self) -> list[Source]:
        return [self.inputs.source(name) for name in self.changed]

    @property
    def versions(self) -> dict[str, str]:
        """Of the whole of each changed input, since workloads use different keys of it."""
        whole = {f"{ref.kind}/{ref.name}": ref for ref in self.changed_refs[:MAX_CAUSES]}
        versions = {name: content_digest(self.view, self.inputs.found[ref]) for name, ref in whole.items()}
        others = [name for name in self.changed if name not in self.inputs.refs][: MAX_CAUSES - len(versions)]
        return versions | {name: self.digests[name].rpartition("/")[2] for name in others}

    @property
    def seen(self) -> str:
        return inputs_id("", {name: self.digests[name] for name in self.changed})

    def wait_for_repairs(self) -> None:
        """Of inputs about to get their baseline. Otherwise the repair of damage that no pod saw would be a change."""
        known = self.stored.inputs if self.stored else {}
        new = filter(None, (self.inputs.source(name)[0] for name in self.inputs.digests if name not in known))
        born = self.workload.found.seniority[0]
        tampered = (
            each for each in new if each.data and each.last_written > born and not each.last_written_by_us
        )
        self.view.wait_for_upstream([each.ref for each in tampered], unless_stuck=True)

    def wait_for_upstream(self) -> None:
        self.view.wait_for_upstream(self.inputs.found, unless_stuck=True)
        self.view.wait_for_upstream(self.changed_refs)

    def user_restarted_since(self, settle: timedelta | None) -> bool:
        """Whether the template was edited after the inputs changed, so that its new pods read the new content."""
        if self.restart_undone or self.record.template in ("", self.template):
            return False
        found, sources = self.workload.found, self.changed_sources
        if self.record.seen == self.seen:
            # They were like this before the edit, but may have had other content in between.
            return not rewritten_since_template(found, sources)
        return edited_after(found, sources, settle)

    def note_starts_during_wait(self, pods: Sequence[Pod]) -> None:
        """The change that a restart waited for was taken back. A pod that started meanwhile still holds it."""
        since, held = self.record.since, dict[str, str]()
        for name in self.digests:
            found, key = self.inputs.source(name)
            taken_back = last_data_write(found, key).time if found else ""
            if any(pod.running and since <= pod.last_started <= taken_back for pod in pods):
                held[name] = _UNKNOWN
        self._compare(replace(self.record, inputs=self.record.inputs | held))

    def on_trust(self, record: Record, names: Iterable[str]) -> Record:
        """Notes that pods are only assumed to have these inputs as they are now, for `check` to verify."""
        unknown = format_time(self.view.now.replace(microsecond=0)) + "?"
        sources = {name: self.inputs.source(name) for name in names}
        times = {name: last_data_write(found, key).time for name, (found, key) in sources.items() if found}
        return replace(
            record, written=record.written | {name: time or unknown for name, time in times.items()}
        )

    @property
    def _marker(self) -> str:
        return Trigger.MARKER.on(self.workload.found)

    def _warn(self, reason: Reason, message: str) -> None:
        self.inputs.warnings.append(Notice(self.workload.ref, reason, message))

    def _migrated(self, record: Record) -> Record:
        """From version 1. The stored text stays as it is until the record has something new to say."""
        old = version_1_digest(self.workload.found)
        template, restarted, undone = (
            self.template if each == old else each
            for each in (record.template, record.restarted, record.undone)
        )
        record = replace(record, template=template, restarted=restarted, undone=undone)
        if record.restarted:
            return replace(
                record,
                revision=max(1, self.workload.revision - 1) if self.workload.keeps_old_revisions else 0,
            )
        return self.on_trust(record, record.inputs.keys() & self.inputs.refs.keys())

    def _with_baselines(self, record: Record) -> Record:
        """An input that is new to the record gets its baseline now, or the one that it had while it was idle."""
        self.newcomers = self.digests.keys() - record.inputs.keys()
        known = record.idle | record.inputs | {name: self.digests[name] for name in self.inputs.current}
        if self.stored and isinstance(self.workload, WithPods) and self.workload.reads_through_pods:
            # No event tells of a new pod, so an input may first be seen when it changes.
            missed = self.workload.missed
            known |= {name: _UNKNOWN for name in self.newcomers if missed(*self.inputs.source(name))}
        idle = {name: value for name, value in record.idle.items() if name in self.inputs.undecided}
        record = replace(
            record,
            inputs={name: known.get(name, now) for name, now in self.digests.items()},
            idle=idle | self.inputs.idle,
            written={name: time for name, time in record.written.items() if name in self.digests},
        )
        return self.on_trust(record, self.newcomers) if self.newcomers else record

    def _under_present_key(self, record: Record) -> Record:
        if not self.inputs.has_secrets or record.key == key_id(self.view):
            return record
        if not record.key:
            return replace(record, key=key_id(self.view))
        message = (
            "the key for digests of Secrets was replaced; a change to one of them since then is not noticed"
        )
        self._warn(Reason.DIGEST_KEY_LOST, message)
        inputs, idle = (
            {name: value for name, value in digests.items() if not is_keyed(name)}
            for digests in (record.inputs, record.idle)
        )
        return replace(record, key=key_id(self.view), inputs=inputs, idle=idle)

    def _despite_rewinds(self, record: Record) -> Record:
        label, uid = self.workload.found.labels.get(keys.INPUTS_ID, ""), self.workload.found.uid
        self.intact = False
        if self.stored and restart_number(self._marker) > restart_number(self.stored.marker):
            # An old record was put back, but the template still says what the last restart was for.
            self._warn(Reason.RECORD_REWOUND, f"an old record was applied; {DROP_OUR_KEYS}")
            inputs = self.digests if made_for(self._marker, self.digests) else self._all_changed()
            return Record(record.uid, inputs, record.key, marker=self._marker, restarted=self.template)
        self.intact = self.stored is not None and label == inputs_id(uid, self.stored.inputs)
        is_rewound = not self.intact and label.split("-")[0] == inputs_id(uid, {}).split("-")[0]
        return self._after_rewind(record, label) if is_rewound else record

    def _after_rewind(self, record: Record, label: str) -> Record:
        """A rollback put back an old annotation. It leaves the label, which still tells what we last recorded."""
        record = replace(record.not_waiting().not_rolling(), marker=self._marker, template="", repeated=False)
        present = inputs_id(self.workload.found.uid, self.digests)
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

    def _with_present_marker(self, record: Record) -> Record:
        if record.undone not in ("", self.template):
            record = replace(record, undone="")
        if record.marker == self._marker:
            return record
        same_template = record.restarted == self.template
        # Where a rollback rewinds the record too, this is none. On other kinds it looks just like this.
        if same_template and (self.workload.has_operator or self._undo_rewinds_record()):
            self.restart_undone = True
            return record
        is_rollback = same_template or self._marker or is_edited_by_argos_command(self.workload.found)
        undone = self.template if is_rollback else ""
        record = replace(record.not_rolling(), marker=self._marker, repeated=False, undone=undone)
        return self.on_trust(record, self.digests)

    def _undo_rewinds_record(self) -> bool:
        """Argo's `undo` puts back only the template of a Deployment that a Rollout refers to."""
        if not self.workload.undo_rewinds_annotations:
            return False
        with suppress(Denied):
            return not rollouts_of(self.view, self.workload.ref)
        return True

    def _with_present_stamp(self, record: Record) -> Record:
        if not record.stamp or (
            (present := self.workload.last_stamp) and present >= parse_time(record.stamp)
        ):
            return record
        if same_but_for_a_restart(record.restarted, self.template):
            self.restart_undone = True
            return record
        return self.on_trust(replace(record, stamp="", repeated=False), self.digests)
