"""What a target of a named bundle asks for in its annotations."""

from dataclasses import dataclass
from datetime import timedelta

from unstale.contract.inputs import BUNDLE_KEY, annotation
from unstale.formats.certificates import Certificate
from unstale.formats.keystores import (
    check_password,
    is_jks,
    jks_store,
    pkcs12_store,
    read_store,
    store_content,
)
from unstale.formats.pem import is_plain, parse_certificates, render_bundle
from unstale.formats.values import parse_bool, parse_duration, parse_list
from unstale.handlers.trust import keys
from unstale.handlers.trust.overlap import MAX_OVERLAP
from unstale.model.errors import BadValue
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE
from unstale.model.objects import TRUST_BUNDLE_KEY, KubeObject
from unstale.model.refs import check_key

# For each format: its default key, and the annotations for its key and its password.
_FORMATS = {
    "pem": (BUNDLE_KEY, keys.BUNDLE_KEY, ""),
    "pkcs12": ("truststore.p12", keys.PKCS12_KEY, keys.PKCS12_PASSWORD),
    "jks": ("truststore.jks", keys.JKS_KEY, keys.JKS_PASSWORD),
}


@dataclass(frozen=True)
class Output:
    """One key of the target."""

    format: str
    key: str
    password: str | None = None

    def render(self, certificates: tuple[Certificate, ...]) -> bytes:
        if self.format == "pem":
            return render_bundle(certificates)
        return (jks_store if self.format == "jks" else pkcs12_store)(certificates, self.password)

    def content(self, raw: bytes) -> frozenset[Certificate]:
        """The certificates in a value of this format, whatever its layout or password. Empty if it is damaged."""
        if self.format != "pem":
            return store_content(raw) or frozenset()
        try:
            return frozenset(parse_certificates(raw))
        except BadValue:
            return frozenset()

    def is_usable(self, raw: bytes) -> bool:
        """Whether a program that expects this format and password can read it."""
        if self.format == "pem":
            return is_plain(raw)
        return is_jks(raw) == (self.format == "jks") and read_store(raw, self.password) is not None


@dataclass(frozen=True)
class Options:
    outputs: tuple[Output, ...]
    public_roots: bool
    drop_expired: bool
    drop_non_ca: bool
    overlap: timedelta
    # The annotations that it has for a format that it does not ask for.
    unread: tuple[str, ...]


def options_of(target: KubeObject) -> Options:
    if target.ref.kind == CLUSTER_TRUST_BUNDLE:
        outputs, formats = [Output("pem", TRUST_BUNDLE_KEY)], list(_FORMATS)
    else:
        formats = annotation(target, keys.FORMATS, _parse_formats, ["pem"])
        outputs = [_output(target, name) for name in formats]
    if len({each.key for each in outputs}) < len(outputs):
        raise BadValue(
            f"two formats have one key; change {keys.BUNDLE_KEY}, {keys.JKS_KEY} or {keys.PKCS12_KEY}"
        )
    overlap = annotation(target, keys.OVERLAP, parse_duration, timedelta())
    if overlap > MAX_OVERLAP:
        raise BadValue(f"annotation {keys.OVERLAP}: at most {MAX_OVERLAP.days}d")
    others = (key for name, (_, *settings) in _FORMATS.items() if name not in formats for key in settings)
    return Options(
        tuple(outputs),
        public_roots=annotation(target, keys.PUBLIC_ROOTS, parse_bool, False),
        drop_expired=annotation(target, keys.DROP_EXPIRED, parse_bool, False),
        drop_non_ca=annotation(target, keys.DROP_NON_CA, parse_bool, False),
        overlap=overlap,
        unread=tuple(key for key in others if key in target.annotations),
    )


def _output(target: KubeObject, name: str) -> Output:
    default, key, password = _FORMATS[name]
    return Output(
        name, annotation(target, key, check_key, default), annotation(target, password, check_password, None)
    )


def _parse_formats(text: str) -> list[str]:
    formats = parse_list(text.lower())
    if not formats or not set(formats) <= set(_FORMATS):
        raise BadValue(f"must list some of {', '.join(_FORMATS)}")
    return formats
