"""One X.509 certificate, kept byte for byte.

`cryptography` refuses many real CAs that OpenSSL, Go and Java all use: a serial of zero, `O=AT&T` in the wrong string
type, JDK 11's ECDSA parameters, a default that is spelled out, a time without seconds. So the outline is read here,
and the library checks the public key.
"""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import starmap

from unstale.formats import der as asn1
from unstale.formats.der import (
    BIT_STRING,
    BOOLEAN,
    EXPLICIT,
    INTEGER,
    OCTET_STRING,
    OID,
    SEQUENCE,
    SET,
    Element,
)
from unstale.model.errors import BadValue

MAX_CERTIFICATE_BYTES = 128 * 1024
MAX_SUBJECT_LENGTH = 256

_NAME_LABELS = {
    bytes([0x55, 0x04, number]): label  # The object identifiers 2.5.4.n.
    for number, label in {3: "CN", 6: "C", 7: "L", 8: "ST", 10: "O", 11: "OU"}.items()
}
_STRING_ENCODINGS = {0x0C: "utf-8", 0x1C: "utf-32-be", asn1.BMP_STRING: "utf-16-be"}
_UTC_TIME, _GENERALIZED_TIME = 0x17, 0x18
_TIME = re.compile(r"([0-9]{8})([0-9]{4}(?:[0-9]{2})?)(Z|[+-][0-9]{4})")
# What may follow the public key, in this order: the issuer's ID, the subject's ID and the extensions.
_OPTIONAL_TAGS = (0x81, 0x82, 0xA3)
_BASIC_CONSTRAINTS = bytes.fromhex("551d13")  # 2.5.29.19


@dataclass(frozen=True)
class Certificate:
    """Equal when the fingerprints are. The subject is for people and never goes into output."""

    der: bytes = field(repr=False, compare=False)
    fingerprint: str
    subject: str = field(compare=False)
    not_before: datetime = field(compare=False)
    not_after: datetime = field(compare=False)
    is_ca: bool = field(compare=False)
    version: int = field(compare=False)


def certificate_from_der(der: bytes) -> Certificate:
    if len(der) > MAX_CERTIFICATE_BYTES:
        raise BadValue(f"the certificate is larger than {MAX_CERTIFICATE_BYTES} bytes")
    try:
        return _read(der)
    except ValueError:
        raise BadValue("the certificate is damaged") from None


def _read(der: bytes) -> Certificate:
    signed, outer_algorithm, _ = asn1.fields(asn1.unwrap(der, SEQUENCE), SEQUENCE, SEQUENCE, BIT_STRING)
    fields = asn1.elements(signed)
    if _encoded(asn1.elements(der)) != der or _encoded(fields) != signed:
        raise BadValue("a length is not in its shortest form")
    version = asn1.unwrap(fields.pop(0).content, INTEGER) if signed.startswith(bytes([EXPLICIT])) else b"\0"
    serial, algorithm, issuer, validity, subject, key = asn1.fields(
        _encoded(fields[:6]), INTEGER, *[SEQUENCE] * 5
    )
    optional = dict(fields[6:])
    in_order = [each.tag for each in fields[6:]] == [tag for tag in _OPTIONAL_TAGS if tag in optional]
    if version not in (b"\0", b"\1", b"\2") or not serial or not in_order:
        raise BadValue("not the fields of a certificate")
    for each in (algorithm, outer_algorithm):
        _typed(each)
    _check_key(asn1.encode(SEQUENCE, key))
    _describe(issuer)
    not_before, not_after = map(_time, asn1.elements(validity))
    extensions = _extensions(optional[0xA3]) if 0xA3 in optional else {}
    # Version 1 has no extensions. OpenSSL and Java take such a certificate for a CA if it issued itself.
    is_ca = issuer == subject if version == b"\0" else _says_ca(extensions.get(_BASIC_CONSTRAINTS, b""))
    return Certificate(
        der, hashlib.sha256(der).hexdigest(), _describe(subject), not_before, not_after, is_ca, version[0] + 1
    )


def _encoded(elements: list[Element]) -> bytes:
    return b"".join(starmap(asn1.encode, elements))


def _typed(content: bytes) -> tuple[bytes, list[Element]]:
    """The object identifier that a sequence starts with, and what follows it."""
    kind, *rest = asn1.elements(content)
    if kind.tag != OID:
        raise BadValue("an object identifier is missing")
    return kind.content, rest


def _check_key(key: bytes) -> None:
    """One broken key makes Java refuse a whole store."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_der_public_key

    try:
        with suppress(UnsupportedAlgorithm):
            load_der_public_key(key)
    except Exception:  # The library's errors for bad input share no base class.
        raise BadValue("the public key is damaged") from None


def _time(element: Element) -> datetime:
    text = element.content.decode("ascii")
    if element.tag == _UTC_TIME:
        text = ("19" if text >= "50" else "20") + text
    found = _TIME.fullmatch(text)
    if element.tag not in (_UTC_TIME, _GENERALIZED_TIME) or not found:
        raise BadValue("not a time")
    return datetime.fromisoformat(f"{found[1]}T{found[2]}{found[3]}")


def _extensions(content: bytes) -> dict[bytes, bytes]:
    values = {}
    for kind, rest in map(_typed, asn1.repeated(asn1.unwrap(content, SEQUENCE), SEQUENCE)):
        if [each.tag for each in rest] not in ([OCTET_STRING], [BOOLEAN, OCTET_STRING]):
            raise BadValue("not an extension")
        values[kind] = rest[-1].content
    return values


def _says_ca(constraints: bytes) -> bool:
    with suppress(BadValue):
        return any(
            tag == BOOLEAN and any(value) for tag, value in asn1.elements(asn1.unwrap(constraints, SEQUENCE))
        )
    return False


def _describe(name: bytes) -> str:
    """One short line, such as `CN=Root,O=Example`."""
    parts = []
    for group in reversed(asn1.repeated(name, SET)):
        for kind, (value,) in map(_typed, asn1.repeated(group, SEQUENCE)):
            if label := _NAME_LABELS.get(kind):
                parts.append(f"{label}={value.content.decode(_STRING_ENCODINGS.get(value.tag, 'latin-1'))}")
    return "".join(c if c.isprintable() else "?" for c in ",".join(parts)[:MAX_SUBJECT_LENGTH])
