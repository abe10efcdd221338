"""Refuses a write that takes over an object, crosses a namespace or carries a Secret's data elsewhere.

A handler that means to do one of these names the permit that it rests on. These checks hold whatever it computed.
"""

from collections.abc import Mapping

from unstale.contract.handler import Handler
from unstale.contract.inputs import or_none
from unstale.contract.ownership import name_taken, read_mark
from unstale.contract.plans import Delete, Own, Patch, Permit, Put, Refusal
from unstale.contract.registry import Registry
from unstale.engine.writes import SHARED, Write, is_exclusive
from unstale.formats.keystores import store_content
from unstale.formats.pem import parse_certificates, render_bundle
from unstale.formats.values import trim
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, CONFIG_MAP, SECRET
from unstale.model.objects import DATA_FIELDS, Data, Json
from unstale.model.reasons import Reason
from unstale.model.refs import Ref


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
