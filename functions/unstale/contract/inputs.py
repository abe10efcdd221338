"""Ways of reading labels, annotations and data that several handlers share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from unstale.contract.plans import Refusal, data_fields
from unstale.contract.view import CONTEXT, METADATA, View
from unstale.formats.pem import (
    Certificate,
    in_file_order,
    parse_certificates,
    parse_certificates_afresh,
    without_other_blocks,
)
from unstale.formats.values import parse_bool
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import INFRASTRUCTURE, PROXY, SECRET, SERVICE
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref, namespace_ref

T = TypeVar("T")
D = TypeVar("D")


def annotation(found: KubeObject, key: str, parse: Callable[[str], T], default: D) -> T | D:
    if key not in found.annotations:
        return default
    try:
        return parse(found.annotations[key].strip())
    except BadValue as error:
        raise BadValue(f"annotation {key}: {error}") from None


def pause_on(found: KubeObject) -> str | None:
    """Why the object stops our writes, or None. A label counts too: a stop switch should err towards stopping."""
    for value in (found.annotations.get(marks.PAUSED), found.labels.get(marks.PAUSED)):
        if value is not None and value.strip().lower() != "false":
            reason = " ".join(value.split())[:200]
            return f"{found.ref} is paused" + ("" if reason.lower() in ("", "true") else f": {reason}")
    return None


def is_true(text: str | None) -> bool:
    return (text or "").strip().lower() == "true"


BUNDLE_KEY = "ca-bundle.crt"
ACCEPT_PROXY_CREDENTIALS = marks.PREFIX + "accept-proxy-credentials"
CLUSTER_PROXY = Ref(PROXY, "", "cluster")
CLUSTER_INFRASTRUCTURE = Ref(INFRASTRUCTURE, "", "cluster")
API_SERVICE = Ref(SERVICE, "default", "kubernetes")


@contextmanager
def refusing(about: Ref, where: str = "", reason: Reason = Reason.BAD_VALUE) -> Iterator[None]:
    """Turns a bad value into a refusal that names its object and its place in it."""
    try:
        yield
    except BadValue as error:
        raise Refusal(about, reason, f"{where}: {error}" if where else str(error)) from None


def or_none(read: Callable[[], T]) -> T | None:
    """For finding subjects, where one bad declaration must not stop the search. Deriving reports it."""
    try:
        return read()
    except (BadValue, Refusal):
        return None


def opted_in(found: KubeObject | None, label: str) -> bool:
    """A value that is neither true nor false is refused: it must not pass for opting out, which deletes."""
    if found is None or label not in found.labels:
        return False
    with refusing(found.ref, f"label {label}"):
        return parse_bool(found.labels[label])


def certificates_in(
    ref: Ref, found: KubeObject | None, key: str = BUNDLE_KEY, *, other_blocks: bool = False
) -> tuple[Certificate, ...]:
    if found is None:
        raise Refusal(ref, Reason.SOURCE_MISSING, "it does not exist")
    if key not in found.data:
        raise Refusal(ref, Reason.SOURCE_MISSING, f"key {key}: it does not exist")
    with refusing(ref, f"key {key}", Reason.BAD_CERTIFICATE):
        return parse_certificates(without_other_blocks(found.data[key]) if other_blocks else found.data[key])


def only_certificates(found: KubeObject) -> KubeObject:
    """With an empty value for each key that holds more than certificates, and without the text around those."""

    def certificates(raw: bytes) -> bytes:
        # Past the cache, since the value may be a password.
        return in_file_order(or_none(lambda: parse_certificates_afresh(raw)) or ())

    def filtered() -> KubeObject:
        data = {key: certificates(raw) for key, raw in found.data.items()}
        return replace(found, body=found.body | data_fields(found.ref.kind, data))

    return found.once("only certificates", filtered)


def require_consent_to_proxy_credentials(view: View, target: Ref) -> None:
    cause = "the proxy's URL holds credentials"
    if target.kind != SECRET:
        raise Refusal(target, Reason.PROXY_CREDENTIALS, f"{cause}, which go only into a Secret")
    namespace = view.get(namespace_ref(target.namespace), METADATA)
    with refusing(namespace_ref(target.namespace)):
        if namespace and annotation(namespace, ACCEPT_PROXY_CREDENTIALS, parse_bool, False):
            return
    raise Refusal(
        target,
        Reason.PROXY_CREDENTIALS,
        f'{cause}; annotate the Namespace {ACCEPT_PROXY_CREDENTIALS}: "true"',
    )


def api_addresses(view: View) -> list[str]:
    """The addresses at which pods reach the API server."""
    service = view.get(API_SERVICE, CONTEXT)
    if service is None or not service.at("spec", "clusterIP"):
        raise Refusal(
            API_SERVICE, Reason.SOURCE_MISSING, "it does not exist, so the API server's address is not known"
        )
    return list(service.at("spec", "clusterIPs") or [service.at("spec", "clusterIP")])
