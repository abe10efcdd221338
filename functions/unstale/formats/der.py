"""Just enough DER for certificates and trust stores, whose bytes no library version may decide."""

from typing import NamedTuple

from unstale.model.errors import BadValue

BOOLEAN = 0x01
INTEGER = 0x02
BIT_STRING = 0x03
OCTET_STRING = 0x04
NULL = 0x05
OID = 0x06
BMP_STRING = 0x1E
SEQUENCE = 0x30
SET = 0x31
EXPLICIT = 0xA0  # The context tag [0].

MAX_ELEMENTS = 10_000
_MAX_BER_FIELDS = 8
_OPEN_LENGTH = b"\x80"
_END_OF_CONTENT = b"\0\0"


class Element(NamedTuple):
    tag: int
    content: bytes


def encode(tag: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    size = len(content)
    if size < 0x80:
        return bytes([tag, size]) + content
    width = (size.bit_length() + 7) // 8
    return bytes([tag, 0x80 | width]) + size.to_bytes(width) + content


def header(raw: bytes, position: int) -> tuple[int, int, int]:
    """The tag of the element at this position, and where its content starts and ends."""
    start = position + 2
    if start > len(raw):
        raise BadValue("the DER data is cut short")
    tag, size = raw[position:start]
    if size >= 0x80:
        width = size - 0x80
        if not 1 <= width <= 4:
            raise BadValue("the DER data has an impossible length")
        size = int.from_bytes(raw[start : start + width])
        start += width
    if start + size > len(raw):
        raise BadValue("the DER data is cut short")
    return tag, start, start + size


def elements(raw: bytes) -> list[Element]:
    """The elements that lie side by side in these bytes."""
    found: list[Element] = []
    position = 0
    while position < len(raw):
        if len(found) == MAX_ELEMENTS:
            raise BadValue(f"the DER data has more than {MAX_ELEMENTS} elements")
        tag, start, position = header(raw, position)
        found.append(Element(tag, raw[start:position]))
    return found


def fields(raw: bytes, *tags: int) -> list[bytes]:
    """The contents of the elements side by side, which must have exactly these tags."""
    found = elements(raw)
    if tuple(element.tag for element in found) != tags:
        raise BadValue("the DER data has another structure")
    return [element.content for element in found]


def unwrap(raw: bytes, *tags: int) -> bytes:
    """The content inside these tags, each the only element of the one before."""
    for tag in tags:
        (raw,) = fields(raw, tag)
    return raw


def repeated(raw: bytes, tag: int) -> list[bytes]:
    """The contents of any number of elements with this tag."""
    return fields(raw, *[tag] * len(elements(raw)))


def ber_header(raw: bytes, position: int) -> tuple[int, int, int, int]:
    """As `header`, and where the next element starts. The length may be left open, as Java's CAs do in PKCS#7."""
    if raw[position + 1 : position + 2] != _OPEN_LENGTH:
        tag, start, end = header(raw, position)
        return tag, start, end, end
    depth, cursor = 1, position + 2
    for _ in range(MAX_ELEMENTS):
        if raw[cursor + 1 : cursor + 2] == _OPEN_LENGTH:
            depth, cursor = depth + 1, cursor + 2
            continue
        depth -= raw[cursor : cursor + 2] == _END_OF_CONTENT
        _, _, cursor = header(raw, cursor)
        if not depth:
            return raw[position], position + 2, cursor - 2, cursor
    raise BadValue(f"the DER data has more than {MAX_ELEMENTS} elements")


def ber_elements(raw: bytes) -> list[Element]:
    """As `elements`, for a structure of a few fields whose lengths may be left open."""
    found: list[Element] = []
    position = 0
    while position < len(raw):
        if len(found) == _MAX_BER_FIELDS:
            raise BadValue("the DER data has another structure")
        tag, start, end, position = ber_header(raw, position)
        found.append(Element(tag, raw[start:end]))
    return found
