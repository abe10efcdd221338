"""From a Derivation and the objects that are its inputs to the target's data. It reads no cluster."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from unstale.contract.inputs import only_certificates, refusing
from unstale.contract.plans import Refusal, Waiting
from unstale.formats.secret_types import check_fits_type
from unstale.formats.templates.jobs import WITHHELD, Job, OverQuota, TemplateFailure
from unstale.formats.templates.values import text_or_bytes
from unstale.handlers.derivation.spec import LAST_APPLIED, Derivation, Input
from unstale.model.kinds import DATA_KINDS, OWN_PROXY, PROXY, SECRET
from unstale.model.objects import TOKEN_TYPE, KubeObject
from unstale.model.outcomes import Reason

if TYPE_CHECKING:
    from unstale.formats.templates.sandbox import Sandbox

# By the alias of each input, the objects that exist for it.
Found = Mapping[str, Sequence[KubeObject]]

# These change with every write, whatever it changes.
_BOOKKEEPING = ("resourceVersion", "managedFields", LAST_APPLIED)


def job_of(derivation: Derivation, found: Found) -> Job:
    """Raises Refusal."""
    ref = derivation.ref
    inputs = {each.alias: _input_value(derivation, each, found[each.alias]) for each in derivation.inputs}
    inputs["derivation"] = {"name": ref.name, "namespace": ref.namespace}
    return Job(dict(derivation.data), derivation.data_from, inputs, ref.path)


def run(derivation: Derivation, job: Job) -> dict[str, bytes]:
    """Raises Refusal or Waiting, or Unavailable if trying again may help."""
    ref = derivation.ref
    try:
        data = _sandbox().render(job, ref.namespace)
    except TemplateFailure as failure:
        raise Refusal(ref, Reason.read(failure.fault), str(failure)) from None
    except OverQuota as error:
        raise Waiting(Reason.TEMPLATE_QUOTA, str(error), ref, retry=True) from None
    # Before the API server can say so: a Secret whose type changes is deleted first.
    with refusing(ref, "spec.target.type"):
        check_fits_type(derivation.target.type, data)
    return data


def is_costly(namespace: str) -> bool:
    return _sandbox().is_costly(namespace)


def holds_proxy_credentials(found: KubeObject) -> bool:
    urls = (found.at(part, field) for part in ("spec", "status") for field in ("httpProxy", "httpsProxy"))
    return found.ref.kind in (PROXY, OWN_PROXY) and any("@" in str(url) for url in urls)


@cache
def _sandbox() -> "Sandbox":
    from unstale.formats.templates.sandbox import Sandbox

    return Sandbox()


def _input_value(derivation: Derivation, declared: Input, objects: Sequence[KubeObject]) -> object:
    def refusal(reason: Reason, cause: str) -> Refusal:
        return Refusal(derivation.ref, reason, f"input {declared.alias}: {cause}")

    if not objects and not declared.optional:
        kind = declared.kind.lower()
        missing = (
            f"{kind} {declared.name} does not exist" if declared.name else f"no {kind} matches its selector"
        )
        raise refusal(Reason.SOURCE_MISSING, missing)
    into_secret = derivation.target.ref.kind == SECRET
    for each in objects:
        if each.ref.kind == SECRET and each.at("type") == TOKEN_TYPE:
            raise refusal(
                Reason.SERVICE_ACCOUNT_TOKEN,
                f"{each.ref} is a service-account token, which cannot be an input",
            )
        if holds_proxy_credentials(each) and not into_secret:
            raise refusal(
                Reason.PROXY_CREDENTIALS, "the proxy's URL holds credentials, which go only into a Secret"
            )
    values = [
        _data(each, into_secret) if each.ref.kind in DATA_KINDS else _whole(declared, each)
        for each in sorted(objects, key=lambda each: each.ref.name)
    ]
    return values if declared.selector else next(iter(values), {})


def _data(found: KubeObject, into_secret: bool) -> dict[str, object]:
    if into_secret or found.ref.kind != SECRET:
        return {key: text_or_bytes(raw) for key, raw in sorted(found.data.items())}
    # A template cannot disclose what it never sees.
    return {key: raw.decode() or WITHHELD for key, raw in sorted(only_certificates(found).data.items())}


def _whole(declared: Input, found: KubeObject) -> object:
    # The items of a list come without their kind.
    head = {"apiVersion": declared.api_version, "kind": found.ref.kind.name}
    metadata = {key: value for key, value in found.body["metadata"].items() if key not in _BOOKKEEPING}
    if "annotations" in metadata:
        metadata["annotations"] = {
            key: text for key, text in found.annotations.items() if key not in _BOOKKEEPING
        }
    return _sorted(found.body | head | {"metadata": metadata})


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value
