"""How long to wait after a failure."""

import random

FIRST_SECONDS = 0.1


def backoff(failures: int, most: float) -> float:
    """Doubles with each failure in a row. The jitter keeps those that failed together from retrying together."""
    return min(most, FIRST_SECONDS * 2.0 ** min(failures - 1, 30)) * random.uniform(0.75, 1)
