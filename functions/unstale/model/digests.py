"""Digests that are stored in clusters. Changing one would restart pods."""

import hashlib
from collections.abc import Iterable


def framed(parts: Iterable[str | bytes]) -> bytes:
    """Each part behind its length, so that no two sequences give the same bytes."""
    pieces: list[bytes] = []
    for part in parts:
        raw = part.encode() if isinstance(part, str) else part
        pieces += len(raw).to_bytes(8, "big"), raw
    return b"".join(pieces)


def digest(*parts: str | bytes, length: int = 32) -> str:
    """Never for Secret data, since it would confirm a guess."""
    return hashlib.sha256(framed(parts)).hexdigest()[:length]
