"""Reads a Derivation's inputs: only those that it declares, and only where it may."""

from collections.abc import Iterator
from functools import partial

from unstale.contract.inputs import or_none, require_consent_to_proxy_credentials
from unstale.contract.plans import Refusal
from unstale.contract.view import CONTEXT, METADATA, Role, View
from unstale.formats.templates.jobs import MAX_INPUT_BYTES
from unstale.handlers.derivation import keys
from unstale.handlers.derivation.rendering import Found, holds_proxy_credentials
from unstale.handlers.derivation.spec import Derivation, Input, Target, read_derivation
from unstale.model.kinds import DATA_KINDS, DERIVATION, NAMESPACE, SECRET, Kind
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

MAX_OBJECTS = 256


def read_inputs(view: View, derivation: Derivation) -> Found:
    refs = {each.alias: _refs(view, derivation, each) for each in derivation.inputs}
    distinct = list(dict.fromkeys(ref for group in refs.values() for ref in group))
    if len(distinct) > MAX_OBJECTS:
        raise Refusal(derivation.ref, Reason.TOO_LARGE, f"its inputs are more than {MAX_OBJECTS} objects")
    found: dict[Ref, KubeObject] = {}
    size = 0
    # One at a time, so that a selector cannot fill the server's memory.
    for ref in distinct:
        leaves_secrets = ref.kind == SECRET and derivation.target.ref.kind != SECRET
        if source := view.get(ref, Role.CERTIFICATES if leaves_secrets else Role.SOURCE):
            found[ref], size = source, size + source.size
            if holds_proxy_credentials(source):
                require_consent_to_proxy_credentials(view, derivation.target.ref)
        if size > MAX_INPUT_BYTES:
            raise Refusal(
                derivation.ref, Reason.TOO_LARGE, f"the inputs are larger than {MAX_INPUT_BYTES >> 20} MiB"
            )
    view.wait_for_upstream((ref for ref in distinct if ref.kind in DATA_KINDS), refuse_cycles=True)
    return {
        each.alias: [
            found[ref] for ref in refs[each.alias] if ref in found and each.takes(ref, found[ref].labels)
        ]
        for each in derivation.inputs
    }


def _refs(view: View, derivation: Derivation, wanted: Input) -> list[Ref]:
    """The objects that the input names or selects, and the targets that it will select once they are written."""
    if (kind := wanted.data_kind or _allowed_kind(view, derivation, wanted)) is None:
        return []
    namespace = derivation.ref.namespace if kind.namespaced else ""
    if not wanted.selector:
        return [Ref(kind, namespace, wanted.name)]
    selected = [each.ref for each in view.list(kind, namespace, str(wanted.selector), METADATA)]
    coming = (each.ref for each in _targets_in(view, namespace) if wanted.takes(each.ref, each.labels))
    return [*dict.fromkeys([*selected, *(coming if wanted.data_kind else ())])]


def _targets_in(view: View, namespace: str) -> Iterator[Target]:
    for found in view.list(DERIVATION, namespace, role=CONTEXT):
        if derivation := or_none(partial(read_derivation, found)):
            yield derivation.target


def _allowed_kind(view: View, derivation: Derivation, wanted: Input) -> Kind | None:
    """None if the input is optional and the cluster lacks its kind."""

    def refusal(reason: Reason, cause: str) -> Refusal:
        return Refusal(derivation.ref, reason, f"input {wanted.alias}: {cause}")

    kind = view.find_kind(wanted.group, wanted.kind, wanted.version)
    if kind is None or not wanted.is_of(kind):
        if wanted.optional:
            return None
        raise refusal(
            Reason.SOURCE_MISSING, f"the cluster does not serve {wanted.kind} in {wanted.api_version}"
        )
    if not any(each.names(kind) for each in view.policy[keys.INPUT_KINDS]):
        raise refusal(
            Reason.KIND_NOT_ALLOWED, f"the policy's {keys.INPUT_KINDS.key} does not list {kind.resource}"
        )
    if not kind.namespaced and view.policy.scope:
        raise refusal(
            Reason.KIND_NOT_ALLOWED, f"{kind.name} is cluster-scoped, and so outside only-namespaces"
        )
    if kind == NAMESPACE and wanted.name != derivation.ref.namespace:
        raise refusal(Reason.KIND_NOT_ALLOWED, "the only Namespace that a Derivation may read is its own")
    return kind
