"""PKCS#12 key stores (RFC 7292). Libraries choose random salts, so the writer is our own.

It uses what OpenSSL 3 and Java 17 use by default: PBKDF2 with SHA-256, AES-256-CBC, and a SHA-256 MAC.
"""

import hashlib

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import padding, serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.serialization.pkcs12 import load_key_and_certificates

from unstale.formats import der, keystores
from unstale.formats.der import INTEGER, OCTET_STRING, OID, SEQUENCE, encode, typed
from unstale.formats.pem import certificate_from_der
from unstale.formats.templates.chains import CERTIFICATE, Block, by_issuer, chain_of, pick
from unstale.model.digests import framed
from unstale.model.errors import BadValue

ITERATIONS = 10_000

_SHROUDED_KEY_BAG = bytes.fromhex("2a864886f70d010c0a0102")  # 1.2.840.113549.1.12.10.1.2
_LOCAL_KEY_ID = bytes.fromhex("2a864886f70d010915")  # 1.2.840.113549.1.9.21
_PBES2 = bytes.fromhex("2a864886f70d01050d")  # 1.2.840.113549.1.5.13
_PBKDF2 = bytes.fromhex("2a864886f70d01050c")  # 1.2.840.113549.1.5.12
_HMAC_SHA256 = bytes.fromhex("2a864886f70d0209")  # 1.2.840.113549.2.9
_AES256_CBC = bytes.fromhex("60864801650304012a")  # 2.16.840.1.101.3.4.1.42


def trust_store(certificates: bytes) -> bytes:
    """The same store as a trust bundle's, which opens with any password."""
    blocks = pick(certificates, "certificates")
    return keystores.pkcs12_store(certificate_from_der(block.content) for block in blocks)


def key_store(certificates: bytes, key: bytes, password: str, alias: str, identity: str) -> bytes:
    leaf, *issuers = (block.content for block in chain_of(pick(certificates, "certificates")))
    private_key = _private_key(key)
    if private_key.public_key() != x509.load_der_x509_certificate(leaf).public_key():
        raise BadValue("the key does not belong to the leaf certificate")

    def salt(purpose: str) -> bytes:
        # From public values only, and new with each certificate.
        return hashlib.sha256(framed([purpose, identity, leaf])).digest()[:16]

    key_id = keystores.attribute(_LOCAL_KEY_ID, encode(OCTET_STRING, salt("key id")))
    attributes = (keystores.alias_attribute(alias), key_id)
    encrypted = _encrypted(_pkcs8(private_key), password, salt("key"), salt("iv"))
    keys = [keystores.bag(_SHROUDED_KEY_BAG, encrypted, *attributes)]
    chain = [keystores.certificate_bag(leaf, *attributes), *map(keystores.certificate_bag, issuers)]
    return keystores.envelope(keystores.safes_of(keys, chain), password, salt("mac"), ITERATIONS)


def read_key_store(raw: bytes, password: bytes) -> list[Block]:
    """The key, if there is one, then its certificate, then each issuer in turn."""
    # The library would take one of them. A key's bag is encrypted by itself, so its kind can be seen.
    if raw.count(encode(OID, _SHROUDED_KEY_BAG)) > 1:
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
    unencrypted = serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, unencrypted)


def _encrypted(plain: bytes, password: str, salt: bytes, iv: bytes) -> bytes:
    padder = padding.PKCS7(algorithms.AES.block_size).padder()
    key = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, ITERATIONS)
    cipher = Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor()
    hidden = cipher.update(padder.update(plain) + padder.finalize()) + cipher.finalize()
    rounds = encode(INTEGER, ITERATIONS.to_bytes(2))
    parameters = encode(SEQUENCE, encode(OCTET_STRING, salt), rounds, typed(_HMAC_SHA256, encode(der.NULL)))
    scheme = encode(SEQUENCE, typed(_PBKDF2, parameters), typed(_AES256_CBC, encode(OCTET_STRING, iv)))
    return encode(SEQUENCE, typed(_PBES2, scheme), encode(OCTET_STRING, hidden))
