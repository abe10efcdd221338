"""Digests that are stored in clusters. Changing one would restart pods."""

import hashlib
from collections.abc import Iterable, Iterator


def framed(parts: Iterable[str | bytes]) -> Iterator[bytes]:
    """Each part behind its length, so that no two sequences give the same bytes."""
    for part in parts:
        raw = part.encode() if isinstance(part, str) else part
        yield len(raw).to_bytes(8, "big")
        yield raw


def digest(*parts: str | bytes, length: int = 32) -> str:
    """Never for Secret data, since it would confirm a guess."""
    return hashlib.sha256(b"".join(framed(parts))).hexdigest()[:length]
