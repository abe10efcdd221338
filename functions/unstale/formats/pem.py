"""Certificates in PEM: read as people save them, written in one form."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, lru_cache
from itertools import starmap

from unstale.formats import der as asn1
from unstale.model.errors import BadValue

MAX_PEM_BYTES = 4 * 1024 * 1024
MAX_CERTIFICATES = 5000
MAX_CERTIFICATE_BYTES = 128 * 1024
MAX_SUBJECT_LENGTH = 256

_NAME_LABELS = {
    bytes([0x55, 0x04, number]): label  # The object identifiers 2.5.4.n.
    for number, label in {3: "CN", 6: "C", 7: "L", 8: "ST", 10: "O", 11: "OU"}.items()
}
_STRING_ENCODINGS = {0x0C: "utf-8", 0x1C: "utf-32-be", asn1.BMP_STRING: "utf-16-be"}
_MARKER = re.compile(rb"-----(BEGIN|END) ([A-Z0-9 #.]{1,40})-----")
_PRIVATE_KEY = re.compile(rb"(?:BEGIN|END) [A-Z0-9 ]{0,40}PRIVATE KEY|PuTTY-User-Key-File")
# A long line is no comment: it may be a whole file whose line breaks were folded away.
_COMMENT = re.compile(rb"^[ \t]*+#[^\n]{0,200}+$", re.MULTILINE)
# What is left of a block whose markers are broken: half a marker, or the first line of its base64.
_REMAINS = re.compile(rb"-----(?:BEGIN|END)|MI[GHI][A-Za-z0-9+/]{61}")
_SPACES = b" \t\n\v\f" + "\N{NO-BREAK SPACE}".encode()
# Only these are named in a message, because any other label is the user's text.
_KNOWN_BLOCKS = (
    b"CERTIFICATE REQUEST",
    b"NEW CERTIFICATE REQUEST",
    b"TRUSTED CERTIFICATE",
    b"X509 CRL",
    b"PKCS7",
    b"PUBLIC KEY",
    b"RSA PUBLIC KEY",
    b"EC PARAMETERS",
    b"DH PARAMETERS",
)
_HARMLESS_BLOCK = re.compile(
    rb"-----BEGIN (%s)-----[A-Za-z0-9+/=\s]*+-----END \1-----" % b"|".join(_KNOWN_BLOCKS)
)
_PLAIN_BLOCK = re.compile(
    rb"^-----BEGIN CERTIFICATE-----\r?\n(?:[A-Za-z0-9+/=]{1,76}+\r?\n)++-----END CERTIFICATE-----\r?$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Certificate:
    """Equal when the fingerprints are. The subject is for people and never goes into output."""

    der: bytes = field(repr=False, compare=False)
    fingerprint: str
    subject: str = field(compare=False)
    not_before: datetime = field(compare=False)
    not_after: datetime = field(compare=False)


def certificate_from_der(der: bytes) -> Certificate:
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm

    if len(der) > MAX_CERTIFICATE_BYTES:
        raise BadValue(f"the certificate is larger than {MAX_CERTIFICATE_BYTES} bytes")
    try:
        subject, stand_in = _split_off_names(der)
        parsed = x509.load_der_x509_certificate(stand_in)
        with suppress(UnsupportedAlgorithm):
            parsed.public_key()  # One broken key makes Java refuse a whole store.
        not_before, not_after = parsed.not_valid_before_utc, parsed.not_valid_after_utc
    except Exception:  # The library's errors for bad input share no base class.
        raise BadValue("the certificate is damaged") from None
    return Certificate(der, hashlib.sha256(der).hexdigest(), subject, not_before, not_after)


def _split_off_names(der: bytes) -> tuple[str, bytes]:
    """The subject, and a stand-in for the library to check, with empty names and the serial 1.

    Real CAs have serials of zero and names such as `C=USA` or `O=AT&T` in the wrong string type.
    TLS clients accept those, while `cryptography` warns or fails.
    """
    signed, *signature = asn1.elements(asn1.unwrap(der, asn1.SEQUENCE))
    fields = asn1.elements(signed.content)

    def assemble() -> bytes:
        body = asn1.encode(signed.tag, *starmap(asn1.encode, fields))
        return asn1.encode(asn1.SEQUENCE, body, *starmap(asn1.encode, signature))

    serial = 1 if fields[0].tag == asn1.EXPLICIT else 0  # The version, which is optional, comes first.
    issuer, subject = serial + 2, serial + 4
    if assemble() != der or not fields[serial].content:
        raise BadValue("the certificate is not in DER")
    _, described = _describe(fields[issuer].content), _describe(fields[subject].content)
    for index, content in ((serial, b"\x01"), (issuer, b""), (subject, b"")):
        fields[index] = fields[index]._replace(content=content)
    return described, assemble()


def _describe(name: bytes) -> str:
    """One short line, such as `CN=Root,O=Example`."""
    parts = []
    for group in reversed(asn1.repeated(name, asn1.SET)):
        for attribute in asn1.repeated(group, asn1.SEQUENCE):
            kind, value = asn1.elements(attribute)
            if kind.tag != asn1.OID:
                raise BadValue("a name's attribute has no type")
            if label := _NAME_LABELS.get(kind.content):
                parts.append(f"{label}={value.content.decode(_STRING_ENCODINGS.get(value.tag, 'latin-1'))}")
    return "".join(c if c.isprintable() else "?" for c in ",".join(parts)[:MAX_SUBJECT_LENGTH])


@lru_cache(maxsize=16)
def parse_certificates(raw: bytes) -> tuple[Certificate, ...]:
    """Every certificate, in file order. Anything that may hide a key or lose a certificate refuses all."""
    if len(raw) > MAX_PEM_BYTES:
        raise BadValue(f"the value is larger than {MAX_PEM_BYTES} bytes")
    # All that matters is ASCII, so without zero bytes UTF-16 reads the same, even appended to UTF-8.
    text = raw.replace(b"\0", b"").replace(b"\r", b"\n")
    if _PRIVATE_KEY.search(text):
        raise BadValue("the value holds a private key")
    certificates = []
    for position, body in enumerate(_bodies(_COMMENT.sub(b"", text)), start=1):
        if position > MAX_CERTIFICATES:
            raise BadValue(f"the value holds more than {MAX_CERTIFICATES} certificates")
        try:
            der = base64.b64decode(body.translate(None, _SPACES), validate=True)
            certificates.append(certificate_from_der(der))
        except ValueError:
            raise BadValue(f"certificate {position} is damaged") from None
    if not certificates:
        hint = "; it looks like DER, so convert it to PEM" if raw.startswith(b"\x30\x82") else ""
        raise BadValue(f"the value holds no PEM certificate{hint}")
    return tuple(certificates)


def is_plain(raw: bytes) -> bool:
    """Whether every certificate is laid out so that any program reads it. The final newline may be missing."""
    return b"\0" not in raw and len(_PLAIN_BLOCK.findall(raw)) == raw.count(b"-----BEGIN ") > 0


@lru_cache(maxsize=2)
def without_other_blocks(raw: bytes) -> bytes:
    """Drops the whole blocks that are harmless beside certificates, such as revocation lists."""
    return _HARMLESS_BLOCK.sub(b"", raw)


def _bodies(text: bytes) -> Iterator[bytes]:
    """The text between each pair of certificate markers."""
    markers = _MARKER.finditer(text)
    position, after_last = 1, 0
    for begin in markers:
        if begin[2] != b"CERTIFICATE":
            kind = begin[2].decode() if begin[2] in _KNOWN_BLOCKS else "another type"
            raise BadValue(f"block {position} is {kind}, not CERTIFICATE")
        if begin[1] != b"BEGIN" or _REMAINS.search(text, after_last, begin.start()):
            raise BadValue(f"certificate {position} is truncated: its BEGIN line is missing or damaged")
        end = next(markers, None)
        if end is None or end.groups() != (b"END", b"CERTIFICATE"):
            raise BadValue(f"certificate {position} is truncated: its END line is missing or damaged")
        yield text[begin.end() : end.start()]
        position, after_last = position + 1, end.end()
    if _REMAINS.search(text, after_last):
        raise BadValue(f"certificate {position} is truncated: its BEGIN line is missing or damaged")


def in_bundle_order(certificates: Iterable[Certificate]) -> tuple[Certificate, ...]:
    """Each once, sorted by fingerprint."""
    unique = {certificate.fingerprint: certificate for certificate in certificates}
    return tuple(unique[fingerprint] for fingerprint in sorted(unique))


def render_bundle(certificates: Iterable[Certificate]) -> bytes:
    """The same bytes for the same certificates, whatever their order."""
    return _render(in_bundle_order(certificates))


@lru_cache(maxsize=8)
def _render(certificates: tuple[Certificate, ...]) -> bytes:
    lines = []
    for certificate in certificates:
        body = base64.b64encode(certificate.der)
        lines.append(b"-----BEGIN CERTIFICATE-----\n")
        lines.extend(body[start : start + 64] + b"\n" for start in range(0, len(body), 64))
        lines.append(b"-----END CERTIFICATE-----\n")
    return b"".join(lines)


@cache
def public_roots() -> tuple[Certificate, ...]:
    """Mozilla's roots, as the installed `certifi` has them."""
    import certifi

    return parse_certificates(certifi.contents().encode())
