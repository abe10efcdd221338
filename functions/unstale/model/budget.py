"""The one bound on memory. Pages, batches and what is read or written at once all follow from it."""

# Of objects, as they are on the wire, that one request holds at a time. Parsed, they take a few times as much.
BYTES = 8 << 20


def at_once(size: int) -> int:
    """How many objects of this size may be read or written together."""
    return max(2, BYTES // 2 // max(size, 1))
