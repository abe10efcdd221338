"""A file of CAs in any form that an administrator is handed: PEM, DER, PKCS#7 or OpenSSL's trusted certificates.

`cryptography` reads PKCS#7 too, but refuses the whole file for one certificate that is not in strict DER.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from asn1crypto import parser

from unstale.formats import der, pem
from unstale.formats.certificates import Certificate, certificate_from_der
from unstale.formats.der import EXPLICIT, INTEGER, OID, SEQUENCE
from unstale.model.errors import BadValue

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

_Entry = tuple[Certificate, bool]  # A certificate, and whether it may vouch for servers.


@dataclass(frozen=True)
class CaFile:
    """Both are in file order, and no certificate is in both."""

    trusted: tuple[Certificate, ...]
    # Those that the file itself rules out for server authentication. A bundle cannot carry that limit.
    rejected: tuple[Certificate, ...] = ()


@lru_cache(maxsize=16)
def read_ca_file(raw: bytes) -> CaFile:
    """Anything that may hide a key or lose a certificate refuses the whole file."""
    entries: list[_Entry] = []
    for position, (label, content) in enumerate(_blocks(raw), start=1):
        with pem.damage_at(position):
            found = [_with_trust_settings(content)] if label == _TRUSTED else list(_plain_entries(content))
        entries += found
        pem.check_count(len(entries))
    if not entries:
        raise BadValue("the value holds no certificate in PEM, DER or PKCS#7")
    rejected = dict.fromkeys(certificate for certificate, usable in entries if not usable)
    return CaFile(tuple(each for each, _ in entries if each not in rejected), tuple(rejected))


def _blocks(raw: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each block's label and bytes. A file without markers is one block without a label."""
    text = pem.plain_text(raw)
    if _BINARY.match(raw):
        yield b"", raw
    elif _BARE_BASE64.fullmatch(bare := text.lstrip(pem.BYTE_ORDER_MARKS)):
        with pem.damage_at(1):
            content = pem.decode_body(bare)
        yield b"", content
    else:
        yield from pem.blocks(text, _LABELS)


def _plain_entries(content: bytes) -> Iterator[_Entry]:
    while True:
        end = parser.peek(content)
        encoded, content = content[:end], content[end:]
        (outer,) = der.elements(encoded)
        if outer.tag == SEQUENCE and outer.content.startswith(bytes([INTEGER])):
            raise pem.NotACertificate("holds a private key or a PKCS#12 store; export the certificates alone")
        found = _in_pkcs7(outer.content) if outer.content.startswith(bytes([OID])) else [encoded]
        yield from ((certificate_from_der(each), True) for each in found)
        # An editor or `echo` may have added a line end to a binary file.
        if content in (b"", b"\n", b"\r\n"):
            return


def _in_pkcs7(content_info: bytes) -> list[bytes]:
    kind, wrapped = der.elements(content_info)
    if kind.content != _SIGNED_DATA:
        raise pem.NotACertificate("is PKCS#7, but not the kind that carries certificates")
    (signed_data,) = der.elements(wrapped.content)
    lists = [each.content for each in der.elements(signed_data.content) if each.tag == EXPLICIT]
    if not any(lists):
        raise pem.NotACertificate("is PKCS#7 without a certificate")
    return [der.encode(*each) for each in der.elements(b"".join(lists))]


def _with_trust_settings(content: bytes) -> _Entry:
    """OpenSSL's rule: a rejected use wins, and a list of trusted uses rules out all others."""
    end = parser.peek(content)
    settings = der.elements(der.unwrap(content[end:], SEQUENCE)) if content[end:] else []
    uses = {tag: set(der.repeated(listed, OID)) for tag, listed in settings if tag in (SEQUENCE, EXPLICIT)}
    # The tags of the trusted uses, the rejected uses, an alias, a key's ID and further settings.
    tags = [each.tag for each in settings]
    if tags != [tag for tag in (SEQUENCE, EXPLICIT, 0x0C, der.OCTET_STRING, 0xA1) if tag in tags]:
        raise BadValue("the trust settings are damaged")
    usable = uses.get(SEQUENCE, _SERVER_USES) & _SERVER_USES and not uses.get(EXPLICIT, set()) & _SERVER_USES
    return certificate_from_der(content[:end]), bool(usable)
