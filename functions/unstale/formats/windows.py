"""Weekly time windows, such as `Mon-Fri 02:00-04:00 Europe/Berlin`.

A window is open while the wall clock of its zone reads a time inside it. So an hour that the clocks skip
is lost, and one that they repeat counts twice.
"""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, lru_cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from msgspec import Struct

from unstale.formats.values import shown, trim
from unstale.model.errors import BadValue

MAX_WINDOWS = 32
MAX_WINDOW_LENGTH = 256

_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = {spelling: day for day, name in enumerate(_DAY_NAMES) for spelling in (name, name[:3])}
_MINUTES_A_DAY = 24 * 60
_WINDOW = re.compile(
    r"(?:(?P<days>[^0-9]+) )?(?P<start>[0-9]{1,2}:[0-9]{2})-(?P<end>[0-9]{1,2}:[0-9]{2})(?: (?P<zone>\S+))?"
)


class Window(Struct, frozen=True):
    days: frozenset[int]  # The days on which it opens; Monday is 0.
    start: int  # Minutes after midnight.
    length: int  # Minutes.
    zone: tzinfo

    def next_open(self, now: datetime) -> datetime:
        moment = now
        while True:
            local = moment.astimezone(self.zone)
            days_back, since_start = divmod(local.hour * 60 + local.minute - self.start, _MINUTES_A_DAY)
            if since_start < self.length and (local.weekday() + days_back) % 7 in self.days:
                return moment
            # Clocks change on a quarter hour, so look again at each one and at each start time.
            step = min(15 - local.minute % 15, _MINUTES_A_DAY - since_start)
            moment = moment.astimezone(UTC).replace(second=0, microsecond=0) + timedelta(minutes=step)


class Windows(Struct, frozen=True):
    windows: tuple[Window, ...]

    def next_open(self, now: datetime) -> datetime:
        """`now` while a window is open, else the moment when the next one opens."""
        return min((window.next_open(now) for window in self.windows), key=datetime.timestamp)


@lru_cache(maxsize=64)
def parse_windows(text: str) -> Windows:
    """Windows joined by `;` or on lines of their own. One without days opens every day."""
    if len(text) > MAX_WINDOWS * MAX_WINDOW_LENGTH:
        raise BadValue(f"the windows are longer than {MAX_WINDOWS * MAX_WINDOW_LENGTH} characters")
    parts = [part for part in re.split(r"[;\r\n]", trim(text)) if part.strip()]
    if not parts:
        raise BadValue("no window is given")
    if len(parts) > MAX_WINDOWS:
        raise BadValue(f"there are more than {MAX_WINDOWS} windows")
    return Windows(tuple(map(_window, parts)))


def _window(text: str) -> Window:
    tidy = re.sub(" ?[-\N{EN DASH}] ?", "-", " ".join(text.split()))
    found = _WINDOW.fullmatch(tidy) if len(tidy) <= MAX_WINDOW_LENGTH else None
    if not found:
        raise BadValue(f"{shown(tidy)} is not a window such as Mon-Fri 02:00-04:00 Europe/Berlin")
    if not found["zone"]:
        raise BadValue(f"{shown(tidy)} needs a time zone, such as UTC or Europe/Berlin")
    start, end = _minutes(found["start"]), _minutes(found["end"])
    if start == _MINUTES_A_DAY:
        raise BadValue("a window cannot start at 24:00; write 00:00 of the next day")
    if start == end:
        raise BadValue("a window cannot end when it starts; a whole day is 00:00-24:00")
    length = end - start if end > start else end - start + _MINUTES_A_DAY
    return Window(_days(found["days"] or "mon-sun"), start, length, _zone(found["zone"].lower()))


def _minutes(text: str) -> int:
    hour, minute = map(int, text.split(":"))
    if minute > 59 or hour * 60 + minute > _MINUTES_A_DAY:
        raise BadValue(f"{text} is not a time of day")
    return hour * 60 + minute


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for item in text.replace(",", " ").split() or [text]:
        ends = item.lower().split("-")
        if len(ends) > 2 or not all(end in _DAYS for end in ends):
            raise BadValue(f"{shown(item)} is not a day such as Mon, or a range such as Mon-Fri")
        first, last = _DAYS[ends[0]], _DAYS[ends[-1]]
        days.update((first + offset) % 7 for offset in range((last - first) % 7 + 1))
    return frozenset(days)


@cache
def _zone(lower_name: str) -> tzinfo:
    """From the `tzdata` package and not the system, so that a server and a laptop agree."""
    for name in files("tzdata").joinpath("zones").read_text(encoding="ascii").split():
        if name.lower() == lower_name:
            with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
                return ZoneInfo.from_file(file, key=name)
    raise BadValue(f"{shown(lower_name)} is not a time zone such as UTC or Europe/Berlin")
