"""X.509 certificates and their files: read as people save them, and written in one form of PEM."""

import base64
import hashlib
import re
import ssl
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING

import certifi
from asn1crypto import parser
from msgspec import Struct

from unstale.formats import der
from unstale.formats.der import EXPLICIT, INTEGER, OCTET_STRING, OID, SEQUENCE
from unstale.formats.remembering import remembered
from unstale.model.errors import BadValue

if TYPE_CHECKING:
    from asn1crypto import x509

MAX_CERTIFICATE_BYTES = 128 * 1024
MAX_SUBJECT_LENGTH = 256

_NAME_LABELS = {"3": "CN", "6": "C", "7": "L", "8": "ST", "10": "O", "11": "OU"}  # Under 2.5.4.
_STRING_ENCODINGS = {0x0C: "utf-8", 0x1C: "utf-32-be", der.BMP_STRING: "utf-16-be"}
_EXTENSION_TAGS = [OID, OCTET_STRING], [OID, der.BOOLEAN, OCTET_STRING]
_VERSIONS = {"v1": 1, "v2": 2, "v3": 3}

MAX_PEM_BYTES = 4 * 1024 * 1024
MAX_CERTIFICATES = 5000
_BYTE_ORDER_MARKS = b"\xef\xbb\xbf\xfe\xff"
_MARKER = re.compile(rb"-----(BEGIN|END) ([A-Z0-9 #.]{1,40})-----")
_PRIVATE_KEY = re.compile(rb"(?:BEGIN|END) [A-Z0-9 ]{0,40}PRIVATE KEY|PuTTY-User-Key-File")
# A long line is no comment: it may be a whole file whose line breaks were folded away.
_COMMENT = re.compile(rb"^[ \t]*+#[^\n]{0,200}+$", re.MULTILINE)
# What is left of a block whose markers are broken: half a marker, or the first line of its base64.
_REMAINS = re.compile(rb"-----(?:BEGIN|END)|MI[GHI][A-Za-z0-9+/]{61}")
_ENCODED_MARKER = base64.b64encode(b"-----BEGI")
_SPACES = b" \t\n\v\f" + "\N{NO-BREAK SPACE}".encode()
_REQUESTS = (b"CERTIFICATE REQUEST", b"NEW CERTIFICATE REQUEST")
_PUBLIC_VALUES = (b"PUBLIC KEY", b"RSA PUBLIC KEY", b"EC PARAMETERS", b"DH PARAMETERS")
# Only these are named in a message, because any other label is the user's text.
_KNOWN_BLOCKS = (*_REQUESTS, b"TRUSTED CERTIFICATE", b"X509 CRL", b"PKCS7", *_PUBLIC_VALUES)
_HARMLESS_BLOCK = re.compile(
    rb"-----BEGIN (%s)-----[A-Za-z0-9+/=\s]*+-----END \1-----" % b"|".join(_KNOWN_BLOCKS)
)
_PLAIN_BLOCK = re.compile(
    rb"^-----BEGIN CERTIFICATE-----\r?\n(?:[A-Za-z0-9+/=]{1,76}+\r?\n)++-----END CERTIFICATE-----\r?$",
    re.MULTILINE,
)
_TRUSTED = b"TRUSTED CERTIFICATE"
# Windows puts PKCS#7 between CERTIFICATE markers, so the content decides and not the label.
_LABELS = (b"CERTIFICATE", b"X509 CERTIFICATE", b"PKCS7", b"PKCS #7 SIGNED DATA", b"CMS", _TRUSTED)
# A sequence with a long or open length. No text starts like this.
_BINARY = re.compile(rb"\x30[\x80-\x84]")
_BARE_BASE64 = re.compile(rb"\s*+MI[A-Za-z0-9+/=\s]{100,}+")
_SIGNED_DATA = bytes.fromhex("2a864886f70d010702")  # 1.2.840.113549.1.7.2
_SERVER_USES = {
    bytes.fromhex("2b06010505070301"),  # serverAuth
    bytes.fromhex("551d2500"),  # anyExtendedKeyUsage
}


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


def certificate_from_der(raw: bytes) -> Certificate:
    """Keeps it byte for byte.

    `cryptography` refuses many real CAs that OpenSSL, Go and Java all use: a serial of zero, `O=AT&T` in the wrong
    string type, JDK 11's ECDSA parameters, a default that is spelled out, a time without seconds. So `asn1crypto`
    reads the outline, and `cryptography` checks only the public key.
    """
    if len(raw) > MAX_CERTIFICATE_BYTES:
        raise BadValue(f"the certificate is larger than {MAX_CERTIFICATE_BYTES} bytes")
    try:
        return _read_certificate(raw)
    except Exception:  # The errors of the two libraries for bad input share no base class.
        raise BadValue("the certificate is damaged") from None


def _read_certificate(raw: bytes) -> Certificate:
    # Imported late, like `cryptography` below.
    from asn1crypto import x509

    certificate = x509.Certificate.load(raw, strict=True)
    signed = certificate["tbs_certificate"]
    _check_outline(raw, certificate)
    _check_key(der.encode(SEQUENCE, signed["subject_public_key_info"].contents))
    version = _VERSIONS[signed["version"].native]
    issuer, subject = signed["issuer"].chosen, signed["subject"].chosen
    _describe(issuer)
    not_before, not_after = signed["validity"].native.values()
    if not all(isinstance(each, datetime) and each.tzinfo for each in (not_before, not_after)):
        raise BadValue("a time has no zone")
    # Version 1 has no extensions. OpenSSL and Java take such a certificate for a CA if it issued itself.
    is_ca = issuer.contents == subject.contents if version == 1 else _says_ca(signed["extensions"])
    fingerprint = hashlib.sha256(raw).hexdigest()
    return Certificate(raw, fingerprint, _describe(subject), not_before, not_after, is_ca, version)


def _check_outline(raw: bytes, certificate: "x509.Certificate") -> None:
    """The library reads a field only when it is asked for, and lets pass long lengths and fields that are left over."""
    signed = certificate["tbs_certificate"]
    parts = (raw, signed.contents)
    if any(b"".join(der.encode(*each) for each in der.elements(part)) != part for part in parts):
        raise BadValue("a length is not in its shortest form")
    tagged = (content for tag, content in der.elements(signed.contents) if tag >= EXPLICIT)
    if any(len(der.elements(content)) != 1 for content in tagged):
        raise BadValue("the version or the extensions are followed by more")
    algorithms = certificate["signature_algorithm"]["algorithm"], signed["signature"]["algorithm"]
    needed = certificate["signature_value"], signed["version"], signed["serial_number"], *algorithms
    if (len(certificate), len(signed)) != (3, 10) or not all(each.contents for each in needed):
        raise BadValue("not the fields of a certificate")
    for extension in signed["extensions"]:
        if [tag for tag, _ in der.elements(extension.contents)] not in _EXTENSION_TAGS:
            raise BadValue("not an extension")


def _check_key(key: bytes) -> None:
    """One broken key makes Java refuse a whole store."""
    # Imported late, since it takes 9 MB that `watch` never needs.
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_der_public_key

    with suppress(UnsupportedAlgorithm):
        load_der_public_key(key)


def _says_ca(extensions: "x509.Extensions") -> bool:
    by_name = {each["extn_id"].native: each for each in extensions}
    with suppress(KeyError, ValueError):
        return bool(by_name["basic_constraints"]["extn_value"].parsed["ca"])
    return False


def _describe(name: "x509.RDNSequence") -> str:
    """One short line, such as `CN=Root,O=Example`. The library would refuse a value in an unusual string type."""
    parts = []
    for attribute in (each for group in reversed(name) for each in group):
        _, value = der.elements(attribute.contents)
        if label := _NAME_LABELS.get(attribute["type"].dotted.removeprefix("2.5.4.")):
            parts.append(f"{label}={value.content.decode(_STRING_ENCODINGS.get(value.tag, 'latin-1'))}")
    return "".join(c if c.isprintable() else "?" for c in ",".join(parts)[:MAX_SUBJECT_LENGTH])


_Entry = tuple[Certificate, bool]  # A certificate, and whether it may vouch for servers.


class CaFile(Struct, frozen=True):
    """Both are in file order, and no certificate is in both."""

    trusted: tuple[Certificate, ...]
    # Those that the file itself rules out for server authentication. A bundle cannot carry that limit.
    rejected: tuple[Certificate, ...] = ()


class _NotACertificate(BadValue):
    """A block that is sound, but something else. The message continues "block 2 ..."."""


def parse_certificates_afresh(raw: bytes) -> tuple[Certificate, ...]:
    """Every certificate of a PEM file, in file order. Anything that may hide a key or lose one refuses all.

    This is for a value that others read as it is. `read_ca_file` also takes the forms that only we read.
    """
    certificates = []
    for position, (_, content) in enumerate(_blocks(_plain_text(raw), [b"CERTIFICATE"]), start=1):
        _check_count(position)
        with _damage_at(position):
            certificates.append(certificate_from_der(content))
    if not certificates:
        hint = "; it looks like DER, so convert it to PEM" if raw.startswith(b"\x30\x82") else ""
        raise BadValue(f"the value holds no PEM certificate{hint}")
    return tuple(certificates)


parse_certificates = remembered(16)(parse_certificates_afresh)


@remembered(16)
def read_ca_file(raw: bytes) -> CaFile:
    """CAs in any form that an administrator is handed: PEM, DER, PKCS#7 or OpenSSL's trusted certificates.

    `cryptography` reads PKCS#7 too, but refuses the whole file for one certificate that is not in strict DER.
    """
    entries: list[_Entry] = []
    for position, (label, content) in enumerate(_blocks_of_any_form(raw), start=1):
        with _damage_at(position):
            found = [_with_trust_settings(content)] if label == _TRUSTED else list(_plain_entries(content))
        entries += found
        _check_count(len(entries))
    if not entries:
        raise BadValue("the value holds no certificate in PEM, DER or PKCS#7")
    rejected = dict.fromkeys(certificate for certificate, usable in entries if not usable)
    return CaFile(tuple(each for each, _ in entries if each not in rejected), tuple(rejected))


def _blocks_of_any_form(raw: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each block's label and bytes. A file without markers is one block without a label."""
    text = _plain_text(raw)
    if _BINARY.match(raw):
        yield b"", raw
    elif _BARE_BASE64.fullmatch(bare := text.lstrip(_BYTE_ORDER_MARKS)):
        with _damage_at(1):
            content = _decode_body(bare)
        yield b"", content
    else:
        yield from _blocks(text, _LABELS)


def _plain_entries(content: bytes) -> Iterator[_Entry]:
    while True:
        end = parser.peek(content)
        encoded, content = content[:end], content[end:]
        (outer,) = der.elements(encoded)
        if outer.tag == SEQUENCE and outer.content.startswith(bytes([INTEGER])):
            raise _NotACertificate("holds a private key or a PKCS#12 store; export the certificates alone")
        found = _in_pkcs7(outer.content) if outer.content.startswith(bytes([OID])) else [encoded]
        yield from ((certificate_from_der(each), True) for each in found)
        # An editor or `echo` may have added a line end to a binary file.
        if content in (b"", b"\n", b"\r\n"):
            return


def _in_pkcs7(content_info: bytes) -> list[bytes]:
    kind, wrapped = der.elements(content_info)
    if kind.content != _SIGNED_DATA:
        raise _NotACertificate("is PKCS#7, but not the kind that carries certificates")
    (signed_data,) = der.elements(wrapped.content)
    lists = [each.content for each in der.elements(signed_data.content) if each.tag == EXPLICIT]
    if not any(lists):
        raise _NotACertificate("is PKCS#7 without a certificate")
    return [der.encode(*each) for each in der.elements(b"".join(lists))]


def _with_trust_settings(content: bytes) -> _Entry:
    """OpenSSL's rule: a rejected use wins, and a list of trusted uses rules out all others."""
    end = parser.peek(content)
    settings = der.elements(der.unwrap(content[end:], SEQUENCE)) if content[end:] else []
    uses = {tag: set(der.repeated(listed, OID)) for tag, listed in settings if tag in (SEQUENCE, EXPLICIT)}
    # The tags of the trusted uses, the rejected uses, an alias, a key's ID and further settings.
    tags = [each.tag for each in settings]
    if tags != [tag for tag in (SEQUENCE, EXPLICIT, 0x0C, OCTET_STRING, 0xA1) if tag in tags]:
        raise BadValue("the trust settings are damaged")
    usable = uses.get(SEQUENCE, _SERVER_USES) & _SERVER_USES and not uses.get(EXPLICIT, set()) & _SERVER_USES
    return certificate_from_der(content[:end]), bool(usable)


def _plain_text(raw: bytes) -> bytes:
    """The file with one kind of line end and without comments, unless it holds a private key."""
    if len(raw) > MAX_PEM_BYTES:
        raise BadValue(f"the value is larger than {MAX_PEM_BYTES} bytes")
    # All that matters is ASCII, so without zero bytes UTF-16 reads the same, even appended to UTF-8.
    text = raw.replace(b"\0", b"").replace(b"\r", b"\n")
    if _PRIVATE_KEY.search(text):
        raise BadValue("the value holds a private key")
    if text.lstrip().startswith(_ENCODED_MARKER):
        raise BadValue("the value is PEM that was encoded in base64 once too often")
    return _COMMENT.sub(b"", text)


def _check_count(certificates: int) -> None:
    if certificates > MAX_CERTIFICATES:
        raise BadValue(f"the value holds more than {MAX_CERTIFICATES} certificates")


@contextmanager
def _damage_at(position: int) -> Iterator[None]:
    """Names the block in the error, and none of its content."""
    try:
        yield
    except _NotACertificate as error:
        raise BadValue(f"block {position} {error}") from None
    except ValueError:
        raise BadValue(f"certificate {position} is damaged") from None


def _decode_body(body: bytes) -> bytes:
    return base64.b64decode(body.translate(None, _SPACES), validate=True)


def is_plain(raw: bytes) -> bool:
    """Whether every certificate is laid out so that any program reads it. The final newline may be missing."""
    return b"\0" not in raw and len(_PLAIN_BLOCK.findall(raw)) == raw.count(b"-----BEGIN ") > 0


@remembered(2)
def without_other_blocks(raw: bytes) -> bytes:
    """Drops the whole blocks that are harmless beside certificates, such as revocation lists."""
    return _HARMLESS_BLOCK.sub(b"", raw)


def _blocks(text: bytes, labels: Collection[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """The label and the decoded content of each block. A block with any other label refuses all."""
    markers = _MARKER.finditer(text)
    position, after_last = 1, 0
    for begin in markers:
        if begin[2] not in labels:
            kind = begin[2].decode() if begin[2] in _KNOWN_BLOCKS else "another type"
            raise BadValue(f"block {position} is {kind}, not CERTIFICATE")
        if begin[1] != b"BEGIN" or _REMAINS.search(text, after_last, begin.start()):
            raise BadValue(f"certificate {position} is truncated: its BEGIN line is missing or damaged")
        end = next(markers, None)
        if end is None or end.groups() != (b"END", begin[2]):
            raise BadValue(f"certificate {position} is truncated: its END line is missing or damaged")
        with _damage_at(position):
            content = _decode_body(text[begin.end() : end.start()])
        yield begin[2], content
        position, after_last = position + 1, end.end()
    if _REMAINS.search(text, after_last):
        raise BadValue(f"certificate {position} is truncated: its BEGIN line is missing or damaged")


def in_bundle_order(certificates: Iterable[Certificate]) -> tuple[Certificate, ...]:
    """Each once, sorted by fingerprint."""
    unique = {certificate.fingerprint: certificate for certificate in certificates}
    return tuple(unique[fingerprint] for fingerprint in sorted(unique))


def render_bundle(certificates: Iterable[Certificate]) -> bytes:
    """The same bytes for the same certificates, whatever their order."""
    return in_file_order(in_bundle_order(certificates))


@remembered(8)
def in_file_order(certificates: tuple[Certificate, ...]) -> bytes:
    """For a chain, whose order matters."""
    return "".join(ssl.DER_cert_to_PEM_cert(each.der) for each in certificates).encode()


@cache
def public_roots() -> tuple[Certificate, ...]:
    """Mozilla's roots, as the installed `certifi` has them."""
    return parse_certificates(certifi.contents().encode())
