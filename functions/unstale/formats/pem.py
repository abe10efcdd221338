"""Certificates in PEM: read as people save them, written in one form."""

import base64
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache

from unstale.formats.certificates import Certificate as Certificate
from unstale.formats.certificates import certificate_from_der as certificate_from_der
from unstale.model.errors import BadValue

MAX_PEM_BYTES = 4 * 1024 * 1024
MAX_CERTIFICATES = 5000
BYTE_ORDER_MARKS = b"\xef\xbb\xbf\xfe\xff"

_MARKER = re.compile(rb"-----(BEGIN|END) ([A-Z0-9 #.]{1,40})-----")
_PRIVATE_KEY = re.compile(rb"(?:BEGIN|END) [A-Z0-9 ]{0,40}PRIVATE KEY|PuTTY-User-Key-File")
# A long line is no comment: it may be a whole file whose line breaks were folded away.
_COMMENT = re.compile(rb"^[ \t]*+#[^\n]{0,200}+$", re.MULTILINE)
# What is left of a block whose markers are broken: half a marker, or the first line of its base64.
_REMAINS = re.compile(rb"-----(?:BEGIN|END)|MI[GHI][A-Za-z0-9+/]{61}")
_ENCODED_MARKER = base64.b64encode(b"-----BEGI")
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


class NotACertificate(BadValue):
    """A block that is sound, but something else. The message continues "block 2 ..."."""


@lru_cache(maxsize=16)
def parse_certificates(raw: bytes) -> tuple[Certificate, ...]:
    """Every certificate of a PEM file, in file order. Anything that may hide a key or lose one refuses all.

    This is for a value that others read as it is. `ca_files` also takes the forms that only Unstale has to read.
    """
    certificates = []
    for position, (_, content) in enumerate(blocks(plain_text(raw), [b"CERTIFICATE"]), start=1):
        check_count(position)
        with damage_at(position):
            certificates.append(certificate_from_der(content))
    if not certificates:
        hint = "; it looks like DER, so convert it to PEM" if raw.startswith(b"\x30\x82") else ""
        raise BadValue(f"the value holds no PEM certificate{hint}")
    return tuple(certificates)


def plain_text(raw: bytes) -> bytes:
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


def check_count(certificates: int) -> None:
    if certificates > MAX_CERTIFICATES:
        raise BadValue(f"the value holds more than {MAX_CERTIFICATES} certificates")


@contextmanager
def damage_at(position: int) -> Iterator[None]:
    """Names the block in the error, and none of its content."""
    try:
        yield
    except NotACertificate as error:
        raise BadValue(f"block {position} {error}") from None
    except ValueError:
        raise BadValue(f"certificate {position} is damaged") from None


def decode_body(body: bytes) -> bytes:
    return base64.b64decode(body.translate(None, _SPACES), validate=True)


def is_plain(raw: bytes) -> bool:
    """Whether every certificate is laid out so that any program reads it. The final newline may be missing."""
    return b"\0" not in raw and len(_PLAIN_BLOCK.findall(raw)) == raw.count(b"-----BEGIN ") > 0


@lru_cache(maxsize=2)
def without_other_blocks(raw: bytes) -> bytes:
    """Drops the whole blocks that are harmless beside certificates, such as revocation lists."""
    return _HARMLESS_BLOCK.sub(b"", raw)


def blocks(text: bytes, labels: Collection[bytes]) -> Iterator[tuple[bytes, bytes]]:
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
        with damage_at(position):
            content = decode_body(text[begin.end() : end.start()])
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
    return _render(in_bundle_order(certificates))


def in_file_order(certificates: Iterable[Certificate]) -> bytes:
    """For a chain, whose order matters."""
    return _render(tuple(certificates))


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
