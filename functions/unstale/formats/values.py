"""The small values that people type into annotations: lists, booleans, durations, times and text."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import durationpy

from unstale.model.errors import BadValue

MAX_LIST_LENGTH = 256 * 1024  # All that Kubernetes allows for an object's annotations.
MAX_LIST_ITEMS = 10_000
MAX_SCALAR_LENGTH = 64
MAX_DURATION = timedelta(days=3650)
MAX_TEXT_BYTES = 4 * 1024 * 1024

_LAST_SECOND = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
_NEARLY_A_SECOND = timedelta(microseconds=999_999)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
# No capital M: it could mean months.
_DURATION = re.compile(r"0|(?:[0-9]+ *[dDhHmsS] *)+")
_GO_DURATION = re.compile(r"\+?(?:0|(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[num\u00b5\u03bc]?s|m|h))+)")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:[0-5]\d)", re.ASCII)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_NOT_TEXT = re.compile("[\ud800-\udfff\ufdd0-\ufdef\ufeff]")


def trim(text: str) -> str:
    """Without the spaces around it, and without the byte order mark that a pasted file brings."""
    return text.replace("\ufeff", "").strip()


def shown(text: str) -> str:
    """A short, quoted form for a message. Only for input that cannot be secret."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def require_one_line(text: str, what: str) -> None:
    """Refuse what could end a line of a configuration file, or make its reader drop the value."""
    if _CONTROL.search(text):
        raise BadValue(f"{what} holds a line break or another control character")
    if not text.isascii() and (_NOT_TEXT.search(text) or any(ord(c) & 0xFFFE == 0xFFFE for c in text)):
        raise BadValue(f"{what} holds a character that is not valid in text")


def parse_list(text: str) -> list[str]:
    """Items between commas, spaces or newlines, in order and each once."""
    if len(text) > MAX_LIST_LENGTH:
        raise BadValue(f"the list is longer than {MAX_LIST_LENGTH} characters")
    items = list(dict.fromkeys(trim(text).replace(",", " ").split()))
    if len(items) > MAX_LIST_ITEMS:
        raise BadValue(f"the list has more than {MAX_LIST_ITEMS} items")
    return items


def parse_bool(text: str) -> bool:
    word = trim(text).lower()
    if word not in ("true", "false"):
        raise BadValue(f"{shown(text)} is neither true nor false")
    return word == "true"


def parse_duration(text: str) -> timedelta:
    """Whole days, hours, minutes and seconds, as in `90s`, `1h30m` or `30d`."""
    return _duration(trim(text), _DURATION, "a duration such as 90s, 1h30m or 30d")


def parse_go_duration(text: str) -> timedelta:
    """What Go's `time.ParseDuration` reads (fractions, but no days), unless it is negative."""
    return _duration(trim(text), _GO_DURATION, "a Go duration such as 90s or 1.5h")


def _duration(text: str, form: re.Pattern[str], expected: str) -> timedelta:
    """The library knows more units than either form allows."""
    if len(text) > MAX_SCALAR_LENGTH or not form.fullmatch(text):
        raise BadValue(f"{shown(text)} is not {expected}")
    with suppress(ValueError):
        if (duration := durationpy.from_str(text.lower().replace(" ", ""))) <= MAX_DURATION:
            return duration
    raise BadValue(f"the duration is longer than {format_duration(MAX_DURATION)}")


def format_duration(delta: timedelta) -> str:
    """The form that `parse_duration` reads, rounded up to whole seconds. A negative one is `0s`."""
    seconds = max(0, -(-delta // timedelta(seconds=1)))
    text = ""
    for unit, size in _SECONDS.items():
        count, seconds = divmod(seconds, size)
        if count:
            text += f"{count}{unit}"
    return text or "0s"


def parse_time(text: str) -> datetime:
    """An RFC 3339 time, given back in UTC."""
    if len(cleaned := trim(text)) <= MAX_SCALAR_LENGTH and (moment := _time(cleaned)):
        return moment
    raise BadValue(f"{shown(text)} is not an RFC 3339 time such as 2030-01-31T02:00:00Z")


# The records of a fan-out hold the same few times.
@lru_cache(maxsize=256)
def _time(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        if _TIME.fullmatch(text := text.upper()):
            return datetime.fromisoformat(text).astimezone(UTC)
    return None


def format_time(moment: datetime) -> str:
    """RFC 3339 in UTC. Rounded up, so that work due at this time is never woken too early."""
    exact = min(moment.astimezone(UTC), _LAST_SECOND)
    return (exact + _NEARLY_A_SECOND).isoformat()[:19] + "Z"


def decode_text(raw: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark."""
    if len(raw) > MAX_TEXT_BYTES:
        raise BadValue(f"the text is larger than {MAX_TEXT_BYTES} bytes")
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        raise BadValue("the text is neither UTF-8 nor UTF-16") from None
    if "\0" in text:
        raise BadValue("the value is binary data, not text")
    return text
