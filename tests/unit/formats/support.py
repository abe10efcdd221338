"""What the tests of all formats share."""

import shutil
import subprocess
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from unstale.model.errors import BadValue

quick = settings(
    max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

MARKER = "s3cr3t"


def refusal(function, *arguments, **keywords):
    """The message of the BadValue that the call must raise, which is short and holds no secret."""
    with pytest.raises(BadValue) as caught:
        function(*arguments, **keywords)
    message = str(caught.value)
    assert MARKER not in message
    assert len(message) < 200
    return message


def outcome(function, *arguments, **keywords):
    """The result, or None after a BadValue. Any other error fails the test."""
    with suppress(BadValue):
        return function(*arguments, **keywords)
    return None


def text_from(*pieces):
    """Text that comes close to a syntax: its own pieces in any order, and a few strange ones."""
    strange = ["\0", "\n", " ", "\ud800", "\ufeff", "\N{ARABIC-INDIC DIGIT ONE}", "\N{SUPERSCRIPT TWO}"]
    return st.lists(st.sampled_from([*pieces, *pieces, *strange]), max_size=8).map("".join)


@st.composite
def damaged(draw, sound):
    """These bytes with a short stretch replaced."""
    start = draw(st.integers(0, len(sound)))
    return sound[:start] + draw(st.binary(max_size=3)) + sound[start + draw(st.integers(0, 3)) :]


@st.composite
def misshapen(draw, sound):
    """This JSON value with one part replaced by a value of any type."""
    if isinstance(sound, dict | list) and sound and draw(st.integers(0, 9)) < 8:
        copy = sound.copy()
        key = draw(st.sampled_from(list(sound) if isinstance(sound, dict) else range(len(sound))))
        copy[key] = draw(misshapen(sound[key]))
        return copy
    return draw(st.sampled_from([None, True, 7, 1e300, "", "x\n", "\ud800", [], [[]], {}, {"a": {}}]))


def run(program, *arguments, **options):
    """The output of a program that must succeed. Skips the test where it is not installed."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.decode() + done.stderr.decode()
