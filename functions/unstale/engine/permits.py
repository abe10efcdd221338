"""The checks that hold whatever a function computed.

A write may not take over an object, cross a namespace or carry a Secret's data elsewhere, unless the plan names the
permit that it rests on. Deleting is the last resort.
"""

from collections.abc import Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from unstale.cluster.client import Cluster
from unstale.contract.handler import Handler
from unstale.contract.inputs import or_none
from unstale.contract.ownership import mark_metadata, name_taken, read_mark
from unstale.contract.plans import Delete, Own, Patch, Permit, Plan, Put, Refusal, orphaned
from unstale.contract.registry import Registry
from unstale.contract.view import CONTEXT, METADATA
from unstale.engine.view import Context, RecordingView
from unstale.engine.writes import SHARED, Write, is_exclusive
from unstale.formats.keystores import store_content
from unstale.formats.pem import parse_certificates, render_bundle
from unstale.formats.pod_templates import Absence, template_uses
from unstale.formats.values import trim
from unstale.model.errors import Denied
from unstale.model.kinds import (
    CLUSTER_TRUST_BUNDLE,
    CONFIG_MAP,
    CRON_JOB,
    DATA_KINDS,
    KNATIVE_SERVICE,
    POD,
    SECRET,
)
from unstale.model.objects import DATA_FIELDS, Data, Json, KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref, namespace_ref


def check_permits(handler: Handler, write: Write, seen: Mapping[Ref, bool]) -> None:
    """`seen` is what the handler read, and whether it got more than the certificates. Raises Refusal."""
    permits = write.change.permits if isinstance(write.change, Patch) else Permit.NONE
    _check_ownership(handler, write, permits)
    if write.patch is None:
        return
    ref = write.ref
    for source in seen:
        if source.namespace not in ("", ref.namespace) and not _may_cross(source, permits):
            raise _not_permitted(ref, handler, "content of another namespace")
    from_secret = ref.kind != SECRET and any(
        whole and source.kind == SECRET for source, whole in seen.items()
    )
    if from_secret and not _keeps_secrets(ref, write.patch, permits):
        raise _not_permitted(ref, handler, "a Secret's data")


def check_records(registry: Registry, handler: Handler, change: Patch | Delete, declared_by: Ref) -> None:
    """Labels and annotations that a user chose must not pass for the records of another function."""
    if isinstance(change, Put | Own):
        for metadata in (change.fields.get("metadata", {}), change.chosen if isinstance(change, Own) else {}):
            for key in (*metadata.get("labels", ()), *metadata.get("annotations", ())):
                if registry.is_record(key) and not handler.keys.is_record(key):
                    raise Refusal(declared_by, Reason.BAD_VALUE, f"{key} is a mark that only Unstale may set")


def _check_ownership(handler: Handler, write: Write, permits: Permit) -> None:
    if (target := write.base.object) is None:
        return
    mark = read_mark(target)
    if mark and mark.function == handler.name:
        return
    if write.patch is None or (isinstance(write.change, Own) and Permit.ADOPTION not in permits):
        raise name_taken(target.ref)
    by_key = mark and SHARED in mark.notes and not is_exclusive(write.change)
    if mark and not by_key and write.patch.keys() != {"metadata"}:
        raise Refusal(
            target.ref, Reason.OWNED_ELSEWHERE, f"its content belongs to the function {mark.function}"
        )
    asked = any(trim(target.labels.get(label, "false")).lower() != "false" for label in handler.keys.opt_in)
    tidies = write.bookkeeping and not any(any(keys.values()) for keys in write.patch["metadata"].values())
    if not (asked or tidies or Permit.ADOPTION in permits):
        raise Refusal(
            target.ref, Reason.NOT_PERMITTED, f"it has not opted in to {handler.name}, so it is left alone"
        )


def _may_cross(source: Ref, permits: Permit) -> bool:
    of_platform = source.namespace == "default" or source.namespace.startswith(("kube-", "openshift-"))
    return Permit.CONSENT in permits or (Permit.PLATFORM in permits and of_platform and source.kind != SECRET)


def _keeps_secrets(ref: Ref, patch: Json, permits: Permit) -> bool:
    if Permit.KEYED_DIGEST in permits and not patch.keys() & DATA_FIELDS:
        return True
    if Permit.CERTIFICATES_ONLY not in permits or ref.kind not in (CONFIG_MAP, CLUSTER_TRUST_BUNDLE):
        return False
    return all(map(_holds_only_certificates, Data(ref.kind, patch).values()))


def _holds_only_certificates(raw: bytes) -> bool:
    """A PEM file may have any text between its blocks, so it has to be in our own rendering."""
    certificates = or_none(lambda: parse_certificates(raw)) or ()
    return raw == render_bundle(certificates) or store_content(raw) is not None


def _not_permitted(ref: Ref, handler: Handler, what: str) -> Refusal:
    cause = f"the function {handler.name} would write {what} here without a permission, so nothing is written"
    return Refusal(ref, Reason.NOT_PERMITTED, cause)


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
    return bool(target.writes) and target.our_last_write < since


def _is_uninstalled(cluster: Cluster, declaration: Ref) -> bool:
    return declaration.kind.optional and not cluster.accepts_new(declaration.kind)


def _requiring(view: RecordingView, ref: Ref) -> Iterator[Ref]:
    """The workloads and pods that could not start without it."""
    for kind in (*view.policy.workload_kinds, CRON_JOB, POD) if ref.kind in DATA_KINDS else ():
        try:
            yield from (
                each.ref for each in view.list(kind, ref.namespace, role=CONTEXT) if _requires(each, ref)
            )
        except Denied:
            # Each of its Revisions has a Deployment with the same template, even while it is scaled to zero.
            if kind != KNATIVE_SERVICE:
                raise


def _requires(found: KubeObject, ref: Ref) -> bool:
    if found.terminating or (
        found.ref.kind == POD and found.at("status", "phase") in ("Succeeded", "Failed")
    ):
        return False
    uses = or_none(partial(template_uses, found)) or ()
    return any(use.input == ref and use.absence == Absence.BLOCKS for use in uses)
