"""PKCS#12 key stores (RFC 7292). Libraries choose random salts, so the writer is our own.

It uses what OpenSSL 3 and Java 17 use by default: PBKDF2 with SHA-256, AES-256-CBC, and a SHA-256 MAC.
"""

import hashlib
import hmac
from collections.abc import Sequence

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import padding, serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.serialization.pkcs12 import load_key_and_certificates

from unstale.formats.der import BMP_STRING, EXPLICIT, INTEGER, OCTET_STRING, OID, SEQUENCE, SET, encode
from unstale.formats.keystores import pkcs12_store
from unstale.formats.pem import certificate_from_der
from unstale.formats.templates.chains import CERTIFICATE, Block, by_issuer, chain_of, pick
from unstale.model.digests import framed
from unstale.model.errors import BadValue

ITERATIONS = 10_000


def _oid(hexadecimal: str) -> bytes:
    return encode(OID, bytes.fromhex(hexadecimal))


_DATA = _oid("2a864886f70d010701")  # 1.2.840.113549.1.7.1
_SHROUDED_KEY_BAG = _oid("2a864886f70d010c0a0102")  # 1.2.840.113549.1.12.10.1.2
_CERTIFICATE_BAG = _oid("2a864886f70d010c0a0103")  # 1.2.840.113549.1.12.10.1.3
_X509_CERTIFICATE = _oid("2a864886f70d01091601")  # 1.2.840.113549.1.9.22.1
_FRIENDLY_NAME = _oid("2a864886f70d010914")  # 1.2.840.113549.1.9.20
_LOCAL_KEY_ID = _oid("2a864886f70d010915")  # 1.2.840.113549.1.9.21
_PBES2 = _oid("2a864886f70d01050d")  # 1.2.840.113549.1.5.13
_PBKDF2 = _oid("2a864886f70d01050c")  # 1.2.840.113549.1.5.12
_HMAC_SHA256 = _oid("2a864886f70d0209")  # 1.2.840.113549.2.9
_AES256_CBC = _oid("60864801650304012a")  # 2.16.840.1.101.3.4.1.42
_SHA256 = _oid("608648016503040201")  # 2.16.840.1.101.3.4.2.1
_NULL = b"\x05\x00"
_ITERATIONS = encode(INTEGER, ITERATIONS.to_bytes(2))


def trust_store(certificates: bytes) -> bytes:
    """The same store as a trust bundle's, which opens with any password."""
    return pkcs12_store(certificate_from_der(block.content) for block in pick(certificates, "certificates"))


def key_store(certificates: bytes, key: bytes, password: str, alias: str, identity: str) -> bytes:
    leaf, *issuers = (block.content for block in chain_of(pick(certificates, "certificates")))
    private_key = _private_key(key)
    if private_key.public_key() != x509.load_der_x509_certificate(leaf).public_key():
        raise BadValue("the key does not belong to the leaf certificate")

    def salt(purpose: str) -> bytes:
        # From public values only, and new with each certificate.
        return hashlib.sha256(framed([purpose, identity, leaf])).digest()[:16]

    attributes = [
        encode(SEQUENCE, _FRIENDLY_NAME, encode(SET, encode(BMP_STRING, alias.encode("utf-16-be")))),
        encode(SEQUENCE, _LOCAL_KEY_ID, encode(SET, encode(OCTET_STRING, salt("key id")))),
    ]
    encrypted = _encrypted(_pkcs8(private_key), password, salt("key"), salt("iv"))
    safes = [
        [_bag(_SHROUDED_KEY_BAG, encrypted, attributes)],
        [_certificate_bag(leaf, attributes), *(_certificate_bag(each, []) for each in issuers)],
    ]
    content = encode(SEQUENCE, *(_typed(_DATA, encode(SEQUENCE, *bags)) for bags in safes))
    return encode(
        SEQUENCE, encode(INTEGER, b"\x03"), _typed(_DATA, content), _mac(content, password, salt("mac"))
    )


def read_key_store(raw: bytes, password: bytes) -> list[Block]:
    """The key, if there is one, then its certificate, then each issuer in turn."""
    # The library would take one of them. A key's bag is encrypted by itself, so its kind can be seen.
    if raw.count(_SHROUDED_KEY_BAG) > 1:
        raise BadValue("the store holds more than one private key")
    try:
        key, leaf, others = load_key_and_certificates(raw, password or None)
    except (ValueError, UnsupportedAlgorithm):
        raise BadValue("the value is not a PKCS#12 store, or has another password") from None
    certificates = [each.public_bytes(serialization.Encoding.DER) for each in (leaf, *others) if each]
    blocks = [Block(CERTIFICATE, each) for each in certificates]
    keys = [Block("PRIVATE KEY", _pkcs8(key))] if key else []
    return keys + (by_issuer(blocks[0], blocks[1:]) if leaf else blocks)


def _private_key(pem: bytes) -> PrivateKeyTypes:
    first = pick(pem, "key")[0]
    try:
        return serialization.load_der_private_key(first.content, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise BadValue("the private key is damaged or encrypted") from None


def _pkcs8(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _typed(kind: bytes, content: bytes) -> bytes:
    return encode(SEQUENCE, kind, encode(EXPLICIT, encode(OCTET_STRING, content)))


def _bag(kind: bytes, value: bytes, attributes: Sequence[bytes]) -> bytes:
    return encode(
        SEQUENCE, kind, encode(EXPLICIT, value), encode(SET, *sorted(attributes)) if attributes else b""
    )


def _certificate_bag(certificate: bytes, attributes: Sequence[bytes]) -> bytes:
    return _bag(_CERTIFICATE_BAG, _typed(_X509_CERTIFICATE, certificate), attributes)


def _encrypted(plain: bytes, password: str, salt: bytes, iv: bytes) -> bytes:
    padder = padding.PKCS7(algorithms.AES.block_size).padder()
    key = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, ITERATIONS)
    cipher = Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor()
    hidden = cipher.update(padder.update(plain) + padder.finalize()) + cipher.finalize()
    parameters = encode(
        SEQUENCE, encode(OCTET_STRING, salt), _ITERATIONS, encode(SEQUENCE, _HMAC_SHA256, _NULL)
    )
    scheme = encode(
        SEQUENCE,
        encode(SEQUENCE, _PBKDF2, parameters),
        encode(SEQUENCE, _AES256_CBC, encode(OCTET_STRING, iv)),
    )
    return encode(SEQUENCE, encode(SEQUENCE, _PBES2, scheme), encode(OCTET_STRING, hidden))


def _mac(content: bytes, password: str, salt: bytes) -> bytes:
    """The key comes from RFC 7292, appendix B.2. One round of it is enough, since the key is as long as a hash."""
    key = b"\x03" * 64 + _whole_blocks(salt) + _whole_blocks((password + "\0").encode("utf-16-be"))
    for _ in range(ITERATIONS):
        key = hashlib.sha256(key).digest()
    digest = encode(OCTET_STRING, hmac.digest(key, content, "sha256"))
    return encode(
        SEQUENCE,
        encode(SEQUENCE, encode(SEQUENCE, _SHA256, _NULL), digest),
        encode(OCTET_STRING, salt),
        _ITERATIONS,
    )


def _whole_blocks(raw: bytes) -> bytes:
    """Repeated up to the next multiple of SHA-256's block size."""
    return (raw * 64)[: len(raw) + -len(raw) % 64]
