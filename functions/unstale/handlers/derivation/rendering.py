"""From a Derivation to its target's data: its inputs are read, and its templates run on them."""

import marshal
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from unstale.contract.inputs import only_certificates, or_none, refusing, require_consent_to_proxy_credentials
from unstale.contract.plans import Refusal, Waiting
from unstale.contract.view import CONTEXT, METADATA, Role, View
from unstale.formats.secret_types import check_fits_type
from unstale.formats.templates import jobs
from unstale.formats.templates.jobs import MAX_INPUT_BYTES, Job
from unstale.formats.templates.values import text_or_bytes
from unstale.handlers.derivation import spec
from unstale.handlers.derivation.spec import LAST_APPLIED, Derivation, Input, Target, read_derivation
from unstale.model.digests import digest
from unstale.model.errors import Denied
from unstale.model.kinds import DATA_KINDS, DERIVATION, NAMESPACE, OWN_PROXY, PROXY, SECRET, Kind
from unstale.model.objects import TOKEN_TYPE, KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

if TYPE_CHECKING:
    from unstale.formats.templates.sandbox import Sandbox

MAX_OBJECTS = 256

# By the alias of each input, the objects that exist for it.
Found = Mapping[str, Sequence[KubeObject]]
# These change with every write, whatever it changes.
_BOOKKEEPING = ("resourceVersion", "managedFields", LAST_APPLIED)


def rendered(
    view: View, found: KubeObject, derivation: Derivation, existing: KubeObject | None
) -> tuple[Mapping[str, bytes], str | None]:
    """A template that exceeded a limit is not run again on the same inputs, by this replica or any other."""
    inputs = _read_inputs(view, derivation)
    # Made of versions, not of content, so it confirms no guess of a Secret.
    versions = sorted({f"{each.uid} {each.version}" for objects in inputs.values() for each in objects})
    status = {"refusedInputs": digest(found.uid, str(found.at("metadata", "generation")), *versions)}
    cause = found.condition("Ready").get("message", "")
    if found.at("status", "refusedInputs") != status["refusedInputs"]:
        try:
            return _data_and_receipt(view, derivation, inputs, existing)
        except Refusal as refusal:
            if refusal.reason != Reason.TEMPLATE_LIMIT:
                raise
            cause = refusal.cause
    raise Refusal(found.ref, Reason.TEMPLATE_LIMIT, cause, status=status)


def _read_inputs(view: View, derivation: Derivation) -> Found:
    """Only those that it declares, and only where it may."""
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
            if _holds_proxy_credentials(source):
                require_consent_to_proxy_credentials(view, derivation.target.ref)
        if size > MAX_INPUT_BYTES:
            cause = f"the inputs are larger than {MAX_INPUT_BYTES >> 20} MiB"
            raise Refusal(derivation.ref, Reason.TOO_LARGE, cause)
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


def _refusal(derivation: Derivation, wanted: Input, reason: Reason, cause: str) -> Refusal:
    return Refusal(derivation.ref, reason, f"input {wanted.alias}: {cause}")


def _allowed_kind(view: View, derivation: Derivation, wanted: Input) -> Kind | None:
    """None if the input is optional and the cluster lacks its kind."""
    refusal = partial(_refusal, derivation, wanted)
    kind = view.find_kind(wanted.kind.group, wanted.kind.name, wanted.kind.version)
    if kind is None or not wanted.is_of(kind):
        if wanted.optional:
            return None
        cause = f"the cluster does not serve {wanted.kind.name} in {wanted.kind.api_version}"
        raise refusal(Reason.SOURCE_MISSING, cause)
    if not any(each.names(kind) for each in view.policy[spec.INPUT_KINDS]):
        cause = f"the policy's {spec.INPUT_KINDS.key} does not list {kind.resource}"
        raise refusal(Reason.KIND_NOT_ALLOWED, cause)
    if not kind.namespaced and view.policy.scope:
        cause = f"{kind.name} is cluster-scoped, and so outside only-namespaces"
        raise refusal(Reason.KIND_NOT_ALLOWED, cause)
    if kind == NAMESPACE and wanted.name != derivation.ref.namespace:
        raise refusal(Reason.KIND_NOT_ALLOWED, "the only Namespace that a Derivation may read is its own")
    return kind


def _data_and_receipt(
    view: View, derivation: Derivation, found: Found, target: KubeObject | None
) -> tuple[Mapping[str, bytes], str | None]:
    """A receipt lets a new process see that a target is current without running its slow templates again.

    Otherwise each process would spend a namespace's quota on the same first Derivations, and never reach the others.
    A target gets its first receipt only when its namespace's templates become costly.
    """
    job, known = job_of(derivation, found), target.annotations.get(spec.RECEIPT) if target else None
    if target and known:
        listed = target.annotations.get(spec.DERIVED_KEYS)
        ours = target.data.keys() if listed is None else target.data.keys() & listed.split(",")
        held = {key: target.data[key] for key in ours}
        if _receipt(view, derivation, job, held) == known:
            return held, known
    data = run(derivation, job)
    if known or _sandbox().is_costly(derivation.ref.namespace):
        return data, _receipt(view, derivation, job, data) or known
    return data, None


def _receipt(view: View, derivation: Derivation, job: Job, data: Mapping[str, bytes]) -> str | None:
    """None for someone who cannot use the digest key, such as a tenant who runs `check`."""
    content = (part for key in sorted(data) for part in (key, data[key]))
    try:
        request = marshal.dumps(tuple(job), 2)
        return view.secret_digest(jobs.REVISION, derivation.target.type, request, *content)
    except (Denied, Refusal):
        return None


def job_of(derivation: Derivation, found: Found) -> Job:
    """Like `run`, it reads no cluster. Raises Refusal."""
    ref = derivation.ref
    inputs = {each.alias: _input_value(derivation, each, found[each.alias]) for each in derivation.inputs}
    inputs["derivation"] = {"name": ref.name, "namespace": ref.namespace}
    return Job(dict(derivation.data), derivation.data_from, inputs, ref.path)


def run(derivation: Derivation, job: Job) -> dict[str, bytes]:
    """Raises Refusal or Waiting, or Unavailable if trying again may help."""
    ref = derivation.ref
    try:
        data = _sandbox().render(job, ref.namespace)
    except jobs.TemplateFailure as failure:
        raise Refusal(ref, Reason.read(failure.fault), str(failure)) from None
    except jobs.OverQuota as error:
        raise Waiting(Reason.TEMPLATE_QUOTA, str(error), ref, retry=True) from None
    # Before the API server can say so: a Secret whose type changes is deleted first.
    with refusing(ref, "spec.target.type"):
        check_fits_type(derivation.target.type, data)
    return data


def _holds_proxy_credentials(found: KubeObject) -> bool:
    urls = (found.at(part, field) for part in ("spec", "status") for field in ("httpProxy", "httpsProxy"))
    return found.ref.kind in (PROXY, OWN_PROXY) and any("@" in str(url) for url in urls)


@cache
def _sandbox() -> "Sandbox":
    from unstale.formats.templates.sandbox import Sandbox

    return Sandbox()


def _input_value(derivation: Derivation, declared: Input, objects: Sequence[KubeObject]) -> object:
    refusal = partial(_refusal, derivation, declared)
    if not objects and not declared.optional:
        kind, name = declared.kind.name.lower(), declared.name
        missing = f"{kind} {name} does not exist" if name else f"no {kind} matches its selector"
        raise refusal(Reason.SOURCE_MISSING, missing)
    into_secret = derivation.target.ref.kind == SECRET
    for each in objects:
        if each.ref.kind == SECRET and each.at("type") == TOKEN_TYPE:
            cause = f"{each.ref} is a service-account token, which cannot be an input"
            raise refusal(Reason.SERVICE_ACCOUNT_TOKEN, cause)
        if _holds_proxy_credentials(each) and not into_secret:
            cause = "the proxy's URL holds credentials, which go only into a Secret"
            raise refusal(Reason.PROXY_CREDENTIALS, cause)
    values = [
        _data(each, into_secret) if each.ref.kind in DATA_KINDS else _whole(declared, each)
        for each in sorted(objects, key=lambda each: each.ref.name)
    ]
    return values if declared.selector else next(iter(values), {})


def _data(found: KubeObject, into_secret: bool) -> dict[str, object]:
    if into_secret or found.ref.kind != SECRET:
        return {key: text_or_bytes(raw) for key, raw in sorted(found.data.items())}
    # A template cannot disclose what it never sees.
    return {key: raw.decode() or jobs.WITHHELD for key, raw in sorted(only_certificates(found).data.items())}


def _whole(declared: Input, found: KubeObject) -> object:
    # The items of a list come without their kind.
    head = {"apiVersion": declared.kind.api_version, "kind": found.ref.kind.name}
    metadata = {key: value for key, value in found.body["metadata"].items() if key not in _BOOKKEEPING}
    if "annotations" in metadata:
        annotations = found.annotations.items()
        metadata["annotations"] = {key: text for key, text in annotations if key not in _BOOKKEEPING}
    return _sorted(found.body | head | {"metadata": metadata})


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value
