"""One X.509 certificate, kept byte for byte.

`cryptography` refuses many real CAs that OpenSSL, Go and Java all use: a serial of zero, `O=AT&T` in the wrong string
type, JDK 11's ECDSA parameters, a default that is spelled out, a time without seconds. So `asn1crypto` reads the
outline, and `cryptography` checks only the public key.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from asn1crypto import x509

from unstale.formats.der import BMP_STRING, BOOLEAN, EXPLICIT, OCTET_STRING, OID, SEQUENCE, elements, encode
from unstale.model.errors import BadValue

MAX_CERTIFICATE_BYTES = 128 * 1024
MAX_SUBJECT_LENGTH = 256

_NAME_LABELS = {"3": "CN", "6": "C", "7": "L", "8": "ST", "10": "O", "11": "OU"}  # Under 2.5.4.
_STRING_ENCODINGS = {0x0C: "utf-8", 0x1C: "utf-32-be", BMP_STRING: "utf-16-be"}
_EXTENSION_TAGS = [OID, OCTET_STRING], [OID, BOOLEAN, OCTET_STRING]
_VERSIONS = {"v1": 1, "v2": 2, "v3": 3}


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
    except Exception:  # The errors of the two libraries for bad input share no base class.
        raise BadValue("the certificate is damaged") from None


def _read(der: bytes) -> Certificate:
    certificate = x509.Certificate.load(der, strict=True)
    signed = certificate["tbs_certificate"]
    _check_outline(der, certificate)
    _check_key(encode(SEQUENCE, signed["subject_public_key_info"].contents))
    version = _VERSIONS[signed["version"].native]
    issuer, subject = signed["issuer"].chosen, signed["subject"].chosen
    _describe(issuer)
    not_before, not_after = signed["validity"].native.values()
    if not all(isinstance(each, datetime) and each.tzinfo for each in (not_before, not_after)):
        raise BadValue("a time has no zone")
    # Version 1 has no extensions. OpenSSL and Java take such a certificate for a CA if it issued itself.
    is_ca = issuer.contents == subject.contents if version == 1 else _says_ca(signed["extensions"])
    return Certificate(
        der, hashlib.sha256(der).hexdigest(), _describe(subject), not_before, not_after, is_ca, version
    )


def _check_outline(der: bytes, certificate: x509.Certificate) -> None:
    """The library reads a field only when it is asked for, and lets pass long lengths and fields that are left over."""
    signed = certificate["tbs_certificate"]
    if any(b"".join(encode(*each) for each in elements(raw)) != raw for raw in (der, signed.contents)):
        raise BadValue("a length is not in its shortest form")
    if any(len(elements(content)) != 1 for tag, content in elements(signed.contents) if tag >= EXPLICIT):
        raise BadValue("the version or the extensions are followed by more")
    algorithms = certificate["signature_algorithm"]["algorithm"], signed["signature"]["algorithm"]
    needed = certificate["signature_value"], signed["version"], signed["serial_number"], *algorithms
    if (len(certificate), len(signed)) != (3, 10) or not all(each.contents for each in needed):
        raise BadValue("not the fields of a certificate")
    for extension in signed["extensions"]:
        if [tag for tag, _ in elements(extension.contents)] not in _EXTENSION_TAGS:
            raise BadValue("not an extension")


def _check_key(key: bytes) -> None:
    """One broken key makes Java refuse a whole store."""
    # Imported late, since it takes 9 MB that `watch` never needs.
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_der_public_key

    with suppress(UnsupportedAlgorithm):
        load_der_public_key(key)


def _says_ca(extensions: x509.Extensions) -> bool:
    by_name = {each["extn_id"].native: each for each in extensions}
    with suppress(KeyError, ValueError):
        return bool(by_name["basic_constraints"]["extn_value"].parsed["ca"])
    return False


def _describe(name: x509.RDNSequence) -> str:
    """One short line, such as `CN=Root,O=Example`. The library would refuse a value in an unusual string type."""
    parts = []
    for attribute in (each for group in reversed(name) for each in group):
        _, value = elements(attribute.contents)
        if label := _NAME_LABELS.get(attribute["type"].dotted.removeprefix("2.5.4.")):
            parts.append(f"{label}={value.content.decode(_STRING_ENCODINGS.get(value.tag, 'latin-1'))}")
    return "".join(c if c.isprintable() else "?" for c in ",".join(parts)[:MAX_SUBJECT_LENGTH])
