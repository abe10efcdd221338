"""Fixtures for the tests that step through the engine."""

import math
import os
from types import SimpleNamespace

import pytest

from unstale.engine import batch, ledger, sweep

LONG = os.environ.get("UNSTALE_TEST_LONG") == "1"
long_only = pytest.mark.skipif(not LONG, reason="`make soak` runs it")


@pytest.fixture
def repeatable(monkeypatch):
    """No random pause after a conflict, and one name for all runners of sweeps.

    So a second runner joins in at once, as it would after a takeover, instead of waiting for a clock that stands still.
    """
    # A replay has to make the same calls however busy the machine is.
    for module, limit in ((sweep, "BEAT_SECONDS"), (batch, "TAKING_SECONDS"), (batch, "BATCH_SECONDS")):
        monkeypatch.setattr(module, limit, math.inf)
    monkeypatch.setattr(ledger, "step_aside", lambda attempt: None)
    monkeypatch.setattr(sweep, "secrets", SimpleNamespace(token_hex=lambda length: "runner"))
