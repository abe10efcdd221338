"""ASN.1 element by element, for the files around certificates.

`asn1crypto` has schemas for these too, but they take any number of elements, and may encode a certificate anew.
"""

from typing import NamedTuple

from asn1crypto import parser

from unstale.model.errors import BadValue

BOOLEAN = 0x01
INTEGER = 0x02
OCTET_STRING = 0x04
NULL = 0x05
OID = 0x06
BMP_STRING = 0x1E
SEQUENCE = 0x30
SET = 0x31
EXPLICIT = 0xA0  # The context tag [0].

MAX_ELEMENTS = 10_000


class Element(NamedTuple):
    tag: int
    content: bytes


def encode(tag: int, *parts: bytes) -> bytes:
    return bytes(parser.emit(class_=tag >> 6, method=tag >> 5 & 1, tag=tag & 0x1F, contents=b"".join(parts)))


def typed(kind: bytes, *parts: bytes) -> bytes:
    """A sequence that starts with this object identifier."""
    return encode(SEQUENCE, encode(OID, kind), *parts)


def elements(raw: bytes) -> list[Element]:
    """The elements side by side. Their lengths may be left open, as Java's CAs do in PKCS#7. Raises ValueError."""
    found: list[Element] = []
    while raw:
        if len(found) == MAX_ELEMENTS:
            raise BadValue(f"the DER data has more than {MAX_ELEMENTS} elements")
        *_, header, content, trailer = parser.parse(raw)
        found.append(Element(header[0], content))
        raw = raw[len(header) + len(content) + len(trailer) :]
    return found


def fields(raw: bytes, *tags: int) -> list[bytes]:
    """The contents of the elements side by side, which must have exactly these tags."""
    found = elements(raw)
    if tuple(element.tag for element in found) != tags:
        raise BadValue("the DER data has another structure")
    return [element.content for element in found]


def unwrap(raw: bytes, tag: int) -> bytes:
    """The content of the only element, which must have this tag."""
    return fields(raw, tag)[0]


def repeated(raw: bytes, tag: int) -> list[bytes]:
    """The contents of any number of elements with this tag."""
    return fields(raw, *[tag] * len(elements(raw)))
