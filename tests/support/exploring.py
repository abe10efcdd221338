"""Fixtures for the tests that step through the engine."""

import os
from types import SimpleNamespace

import pytest

from unstale.engine import ledger, sweep

LONG = os.environ.get("UNSTALE_TEST_LONG") == "1"
long_only = pytest.mark.skipif(not LONG, reason="`make soak` runs it")


@pytest.fixture
def repeatable(monkeypatch):
    """No random pause after a conflict, and one name for all runners of sweeps.

    So a second runner joins in at once, as it would after a takeover, instead of waiting for a clock that stands still.
    """
    monkeypatch.setattr(ledger, "step_aside", lambda attempt: None)
    monkeypatch.setattr(sweep, "secrets", SimpleNamespace(token_hex=lambda length: "runner"))
