"""The one bound on memory. Pages, batches and what is read or written at once all follow from it."""

# Of objects, as they are on the wire, that one request holds at a time. Parsed, they take a few times as much.
BYTES = 8 << 20
# A list that one decision needs whole may pass that, but not these.
LIST_BYTES_IN_A_NAMESPACE, LIST_BYTES = 8 * BYTES, 32 * BYTES


def at_once(size: int) -> int:
    """How many objects of this size may be read or written together."""
    return max(2, BYTES // 2 // max(size, 1))
