"""Picks blocks out of PEM text: by their label, or by their place in a chain of certificates."""

import base64
import re
from collections.abc import Sequence
from typing import NamedTuple

from unstale.formats import der
from unstale.formats.pem import certificate_from_der
from unstale.model.errors import BadValue

CERTIFICATE = "CERTIFICATE"
_OTHER_CERTIFICATES = ("TRUSTED CERTIFICATE", "X509 CERTIFICATE", "PKCS7")
_BLOCK = re.compile(rb"-----BEGIN ([A-Z0-9 #.]{1,40})-----([A-Za-z0-9+/=\s]*+)-----END \1-----")


class Block(NamedTuple):
    label: str
    content: bytes

    def __str__(self) -> str:
        body = base64.b64encode(self.content).decode()
        lines = "".join(body[start : start + 64] + "\n" for start in range(0, len(body), 64))
        return f"-----BEGIN {self.label}-----\n{lines}-----END {self.label}-----\n"


def blocks_in(raw: bytes) -> list[Block]:
    found = _BLOCK.findall(raw)
    try:
        if not len(found) == raw.count(b"-----BEGIN") == raw.count(b"-----END"):
            raise ValueError
        bodies = ((label.decode(), b"".join(body.split())) for label, body in found)
        return [Block(label, base64.b64decode(body, validate=True)) for label, body in bodies]
    except ValueError:
        raise BadValue("a PEM block is damaged, or is a key encrypted in the old way") from None


def pick(raw: bytes, part: str) -> list[Block]:
    """Only `intermediates` may be empty, since a missing key or certificate would break whoever reads the result."""
    blocks = blocks_in(raw)
    certificates = [block for block in blocks if block.label == CERTIFICATE]
    # Their labels name them, but they must not be left out unasked.
    has_others = any(block.label in _OTHER_CERTIFICATES for block in blocks)
    if has_others and part.lower() in ("certificates", "leaf", "intermediates", "root"):
        raise BadValue("a block holds certificates in another form than CERTIFICATE; convert it with openssl")
    match part.lower():
        case "certificates":
            picked = certificates
        case "key":
            picked = [block for block in blocks if block.label.endswith("PRIVATE KEY")]
            if len(set(picked)) > 1:
                raise BadValue("the value holds more than one private key")
            if picked and picked[0].label.startswith("ENCRYPTED"):
                raise BadValue("the key is encrypted; to have it so, ask for 'ENCRYPTED PRIVATE KEY'")
        case "leaf":
            picked = chain_of(certificates)[:1]
        case "intermediates":
            return [block for block in chain_of(certificates)[1:] if not _is_root(block)]
        case "root":
            picked = [block for block in dict.fromkeys(certificates) if _is_root(block)]
        case _:
            picked = [block for block in blocks if block.label == part.upper()]
    if not picked:
        parts = "certificates, key, leaf, intermediates, root or a block's label"
        raise BadValue(f"the value has no such part: {parts}")
    return picked


def chain_of(certificates: Sequence[Block]) -> list[Block]:
    """The leaf, then each issuer in turn, then the rest. Names decide; no signature is checked."""
    names = {block: _names(block) for block in certificates}
    issuers = {each.issuer for each in names.values() if each.issuer != each.subject}
    ends = [block for block, each in names.items() if each.subject not in issuers]
    chain = [block for block in ends if not _is_root(block)] or ends
    if len(chain) != 1:
        raise BadValue("the value does not hold exactly one chain of certificates")
    for block in chain:
        issuer = names[block].issuer
        chain += [other for other in names if names[other].subject == issuer and other not in chain]
    return list(dict.fromkeys([*chain, *names]))


def by_issuer(leaf: Block, others: Sequence[Block]) -> list[Block]:
    """Each certificate is followed by its issuer, as far as there is one. The rest keep their order."""
    chain, rest = [leaf], list(others)
    for block in chain:
        issuer = next((each for each in rest if _names(each).subject == _names(block).issuer), None)
        if issuer and not _is_root(block):
            chain.append(issuer)
            rest.remove(issuer)
    return chain + rest


class _Names(NamedTuple):
    issuer: bytes
    subject: bytes


def _names(certificate: Block) -> _Names:
    certificate_from_der(certificate.content)
    fields = der.elements(der.elements(der.unwrap(certificate.content, der.SEQUENCE))[0].content)
    serial = 1 if fields[0].tag == der.EXPLICIT else 0
    return _Names(fields[serial + 2].content, fields[serial + 4].content)


def _is_root(certificate: Block) -> bool:
    names = _names(certificate)
    return names.issuer == names.subject
