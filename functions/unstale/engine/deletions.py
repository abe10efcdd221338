"""Deleting is the last resort. These checks hold whatever a function asks for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from unstale.cluster.client import Cluster
from unstale.contract.inputs import or_none
from unstale.contract.ownership import mark_metadata, read_mark
from unstale.contract.plans import Delete, Patch, Plan, orphaned
from unstale.contract.view import CONTEXT, METADATA
from unstale.engine.view import Context, RecordingView
from unstale.formats.pod_templates import Absence, template_uses
from unstale.model.errors import Denied
from unstale.model.kinds import CRON_JOB, DATA_KINDS, POD, WORKLOAD_KINDS
from unstale.model.marks import FIELD_MANAGER
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref, namespace_ref

# The note in our mark that the declaration went with its whole kind. Taking the object up again removes it.
AWAITED = "awaited"


def instead_of(context: Context, view: RecordingView, target: KubeObject, delete: Delete) -> Plan | None:
    """The plan that keeps the target, or None if it may go."""
    mark = read_mark(target)
    if mark is None or target.terminating:
        return None
    if missing := delete.missing:
        kept = orphaned(
            f"{missing} is missing and may be on its way back, so this is kept until you delete it"
        )
        if AWAITED in mark.notes or _predates_us(view, target):
            return kept
        if _is_uninstalled(context.reads.cluster, missing):
            metadata = mark_metadata(
                mark.function, target.ref, mark.declared_by, {**mark.notes, AWAITED: True}
            )
            return replace(kept, change=Patch("Kept", kept.message, {"metadata": metadata}))
    try:
        user = next(_requiring(view, target.ref), None)
    except Denied as error:
        return orphaned(f"{delete.message}; it is kept, since it is not known what requires it: {error}")
    return orphaned(f"{delete.message}; it is kept while {user} requires it") if user else None


def _predates_us(view: RecordingView, target: KubeObject) -> bool:
    """Whether it was restored, or Unstale installed anew, since our last write to it."""
    home = view.get(namespace_ref(view.policy.home), METADATA)
    since = max(each.seniority[0] for each in (target, home) if each)
    ours = (entry.get("time") or "" for entry in target.writes if entry.get("manager") == FIELD_MANAGER)
    return bool(target.writes) and max(ours, default="") < since


def _is_uninstalled(cluster: Cluster, declaration: Ref) -> bool:
    return declaration.kind.optional and not cluster.accepts_new(declaration.kind)


def _requiring(view: RecordingView, ref: Ref) -> Iterator[Ref]:
    """The workloads and pods that could not start without it."""
    for kind in (*WORKLOAD_KINDS, CRON_JOB, POD) if ref.kind in DATA_KINDS else ():
        try:
            yield from (
                each.ref for each in view.list(kind, ref.namespace, role=CONTEXT) if _requires(each, ref)
            )
        except Denied:
            # An installation has rights on these only with their components. Their pods speak for them.
            if kind == CRON_JOB or not kind.optional:
                raise


def _requires(found: KubeObject, ref: Ref) -> bool:
    if found.terminating or (
        found.ref.kind == POD and found.at("status", "phase") in ("Succeeded", "Failed")
    ):
        return False
    uses = or_none(partial(template_uses, found)) or ()
    return any(use.input == ref and use.absence == Absence.BLOCKS for use in uses)
