"""Java trust stores, PKCS#12 and JKS, with nothing random or dated: the same input gives the same bytes."""

import hashlib
import hmac
import io
import struct
from collections.abc import Iterable, Iterator

from unstale.formats import der
from unstale.formats.der import BMP_STRING, EXPLICIT, INTEGER, OCTET_STRING, OID, SEQUENCE, SET, encode, typed
from unstale.formats.pem import MAX_CERTIFICATES, Certificate, certificate_from_der, in_bundle_order
from unstale.formats.remembering import remembered
from unstale.model.errors import BadValue

MAX_STORE_BYTES = 4 * 1024 * 1024
JKS_PASSWORD = "changeit"
MAX_PASSWORD_LENGTH = 128

_JKS_HEADER = bytes.fromhex("feedfeed00000002")  # The magic number and version 2.
_JKS_TRUSTED_ENTRY = 2
_JKS_DIGEST_BYTES = 20

_PKCS12_VERSION = b"\x03"
_DATA = bytes.fromhex("2a864886f70d010701")  # 1.2.840.113549.1.7.1
_CERTIFICATE_BAG = bytes.fromhex("2a864886f70d010c0a0103")  # 1.2.840.113549.1.12.10.1.3
_X509_CERTIFICATE = bytes.fromhex("2a864886f70d01091601")  # 1.2.840.113549.1.9.22.1
_FRIENDLY_NAME = bytes.fromhex("2a864886f70d010914")  # 1.2.840.113549.1.9.20
# Java skips a certificate without this attribute.
_JAVA_TRUSTED_USAGE = bytes.fromhex("6086480186f966adca7b0101")  # 2.16.840.1.113894.746875.1.1
_ANY_USAGE = bytes.fromhex("551d2500")  # 2.5.29.37.0
_SHA256 = bytes.fromhex("608648016503040201")  # 2.16.840.1.101.3.4.2.1
_MAC_ITERATIONS = 2048

_Entry = tuple[str | None, bytes]  # The alias, if there is one, and the certificate.


def check_password(text: str) -> str:
    """The error never shows it. Older Java opens no PKCS#12 store whose password is not ASCII."""
    if not (0 < len(text) <= MAX_PASSWORD_LENGTH and text.isascii() and text.isprintable()):
        raise BadValue(f"a password is 1 to {MAX_PASSWORD_LENGTH} printable ASCII characters")
    return text


def pkcs12_store(certificates: Iterable[Certificate], password: str | None = None) -> bytes:
    """Not encrypted, since certificates are public. A password adds a checksum; without one, any password fits."""
    return _pkcs12(in_bundle_order(certificates), password)


def jks_store(certificates: Iterable[Certificate], password: str | None = None) -> bytes:
    """The default password is `changeit`."""
    return _jks(in_bundle_order(certificates), password)


def is_jks(raw: bytes) -> bool:
    return raw.startswith(_JKS_HEADER)


def read_store(raw: bytes, password: str | None = None) -> frozenset[Certificate] | None:
    """What a store holds, if it is one that `store_content` reads and has exactly this password."""
    certificates = store_content(raw)
    return certificates if certificates is not None and _has_password(raw, password) else None


@remembered(8)
def _has_password(raw: bytes, password: str | None) -> bool:
    if is_jks(raw):
        return raw[-_JKS_DIGEST_BYTES:] == _jks_digest(raw[:-_JKS_DIGEST_BYTES], password)
    return raw == envelope(_safes(raw), password)


# Many targets hold the same store.
@remembered(8)
def store_content(raw: bytes) -> frozenset[Certificate] | None:
    """What a store holds, whatever its password; None unless it is well formed, unencrypted and all trusted."""
    if len(raw) > MAX_STORE_BYTES:
        return None
    try:
        entries = list(_jks_entries(raw) if is_jks(raw) else _pkcs12_entries(raw))
        aliases = [alias.lower() for alias, _ in entries if alias is not None]
        # Of two entries with one alias, Java keeps only the last.
        if len(entries) > MAX_CERTIFICATES or len(set(aliases)) < len(aliases):
            return None
        return frozenset(certificate_from_der(encoded) for _, encoded in entries)
    except ValueError:
        return None


@remembered(4)
def _pkcs12(certificates: tuple[Certificate, ...], password: str | None) -> bytes:
    trust = attribute(_JAVA_TRUSTED_USAGE, encode(OID, _ANY_USAGE))
    bags = (certificate_bag(each.der, alias_attribute(each.fingerprint), trust) for each in certificates)
    return envelope(safes_of(bags), password)


def envelope(safes: bytes, password: str | None, salt: bytes = b"", rounds: int = _MAC_ITERATIONS) -> bytes:
    """A whole PKCS#12 store. The library would draw a random salt; by default ours comes from the content."""
    mac = _mac(safes, password, salt or hashlib.sha256(safes).digest()[:16], rounds) if password else b""
    return encode(SEQUENCE, encode(INTEGER, _PKCS12_VERSION), _typed_octets(_DATA, safes), mac)


def _mac(safes: bytes, password: str, salt: bytes, rounds: int) -> bytes:
    """RFC 7292, appendix B, for a key of one hash's length."""
    block = hashlib.sha256().block_size
    parts = (b"\3", salt, (password + "\0").encode("utf-16-be"))
    # Each part is repeated until it fills whole blocks.
    key = b"".join((part * block)[: -(-len(part) // block) * block] for part in parts)
    for _ in range(rounds):
        key = hashlib.sha256(key).digest()
    checksum = encode(OCTET_STRING, hmac.digest(key, safes, "sha256"))
    signed = encode(SEQUENCE, typed(_SHA256, encode(der.NULL)), checksum)
    return encode(SEQUENCE, signed, encode(OCTET_STRING, salt), encode(INTEGER, rounds.to_bytes(2)))


def safes_of(*groups: Iterable[bytes]) -> bytes:
    """One safe for each group of bags."""
    return encode(SEQUENCE, *(_typed_octets(_DATA, encode(SEQUENCE, *bags)) for bags in groups))


def bag(kind: bytes, value: bytes, *attributes: bytes) -> bytes:
    return typed(kind, encode(EXPLICIT, value), encode(SET, *sorted(attributes)) if attributes else b"")


def certificate_bag(certificate: bytes, *attributes: bytes) -> bytes:
    return bag(_CERTIFICATE_BAG, _typed_octets(_X509_CERTIFICATE, certificate), *attributes)


def attribute(kind: bytes, value: bytes) -> bytes:
    return typed(kind, encode(SET, value))


def alias_attribute(alias: str) -> bytes:
    return attribute(_FRIENDLY_NAME, encode(BMP_STRING, alias.encode("utf-16-be")))


def _typed_octets(kind: bytes, content: bytes) -> bytes:
    return typed(kind, encode(EXPLICIT, encode(OCTET_STRING, content)))


def _octets_of_type(kind: bytes, sequence_content: bytes) -> bytes:
    found, wrapped = der.fields(sequence_content, OID, EXPLICIT)
    if found != kind:
        raise BadValue("the store has encrypted or unknown content")
    return der.unwrap(wrapped, OCTET_STRING)


def _safes(raw: bytes) -> bytes:
    parts = der.elements(der.unwrap(raw, SEQUENCE))
    # The version, the content and, with a password, its checksum.
    if [part.tag for part in parts] not in ([INTEGER, SEQUENCE], [INTEGER, SEQUENCE, SEQUENCE]):
        raise BadValue("the store is not PKCS#12")
    return _octets_of_type(_DATA, parts[1].content)


def _pkcs12_entries(raw: bytes) -> Iterator[_Entry]:
    for safe in der.repeated(der.unwrap(_safes(raw), SEQUENCE), SEQUENCE):
        for each in der.repeated(der.unwrap(_octets_of_type(_DATA, safe), SEQUENCE), SEQUENCE):
            yield _bag_entry(each)


def _bag_entry(raw: bytes) -> _Entry:
    kind, value, attribute_set = der.fields(raw, OID, EXPLICIT, SET)
    attributes = dict(der.fields(each, OID, SET) for each in der.repeated(attribute_set, SEQUENCE))
    if kind != _CERTIFICATE_BAG or not der.repeated(attributes.get(_JAVA_TRUSTED_USAGE, b""), OID):
        raise BadValue("the store holds more than trusted certificates")
    name = attributes.get(_FRIENDLY_NAME)
    alias = None if name is None else der.unwrap(name, BMP_STRING).decode("utf-16-be", errors="replace")
    return alias, _octets_of_type(_X509_CERTIFICATE, der.unwrap(value, SEQUENCE))


@remembered(4)
def _jks(certificates: tuple[Certificate, ...], password: str | None) -> bytes:
    parts = [_JKS_HEADER, struct.pack(">I", len(certificates))]
    for certificate in certificates:
        alias = certificate.fingerprint.encode()
        parts += [
            struct.pack(">IH", _JKS_TRUSTED_ENTRY, len(alias)) + alias,
            struct.pack(">Q", 0),  # The entry's date.
            struct.pack(">H", 5) + b"X.509",
            struct.pack(">I", len(certificate.der)) + certificate.der,
        ]
    body = b"".join(parts)
    return body + _jks_digest(body, password)


def _jks_digest(body: bytes, password: str | None) -> bytes:
    """The format fixes both the hash and the phrase."""
    prefix = (password or JKS_PASSWORD).encode("utf-16-be") + b"Mighty Aphrodite"
    return hashlib.sha1(prefix + body, usedforsecurity=False).digest()


def _jks_entries(raw: bytes) -> Iterator[_Entry]:
    stream = io.BytesIO(raw[len(_JKS_HEADER) : -_JKS_DIGEST_BYTES])

    def take(size: int) -> bytes:
        data = stream.read(size)
        if len(data) < size:
            raise BadValue("the store is cut short")
        return data

    def number(width: int) -> int:
        return int.from_bytes(take(width))

    for _ in range(number(4)):
        if number(4) != _JKS_TRUSTED_ENTRY:
            raise BadValue("the store holds more than trusted certificates")
        alias = take(number(2)).decode(errors="replace")
        take(8)  # The entry's date.
        if take(number(2)) not in (b"X.509", b"X509"):  # trust-manager writes the second.
            raise BadValue("the store holds an unknown type of certificate")
        yield alias, take(number(4))
    if stream.read(1):
        raise BadValue("the store has data after its last entry")
