from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.formats.support import outcome, quick, refusal, text_from
from unstale.formats.windows import MAX_WINDOWS, parse_windows


def utc(text):
    return datetime.fromisoformat(f"2025-{text}Z")


# 2025-01-06 is a Monday. Berlin skips 02:00-03:00 on 03-30 and repeats it on 10-26.
@pytest.mark.parametrize(
    ("text", "now", "opens"),
    [
        ("Mon-Fri 02:00-04:00 Europe/Berlin", "01-06T00:59:59", "01-06T01:00"),
        ("Mon-Fri 02:00-04:00 Europe/Berlin", "01-06T02:59:59", "01-06T02:59:59"),
        ("Mon-Fri 02:00-04:00 Europe/Berlin", "01-10T03:00", "01-13T01:00"),
        (" MON - friday  2:00 - 4:00 europe/berlin;\n", "07-07T12:00", "07-08T00:00"),
        ("Tue, Thu 02:07-02:08 UTC", "01-07T02:08", "01-09T02:07"),
        ("Sat-Mon 02:00-04:00 UTC", "01-05T05:00", "01-06T02:00"),
        ("Sun 22:00-02:00 UTC", "01-06T01:00", "01-06T01:00"),
        ("Sun 22:00-02:00 UTC", "01-05T01:00", "01-05T22:00"),
        ("Sun 00:00-24:00 UTC", "01-05T23:59:59", "01-05T23:59:59"),
        ("02:00-04:00 Asia/Kathmandu", "01-06T12:00", "01-06T20:15"),
        ("Fri 02:00-03:00 UTC; Wed 02:00-03:00 UTC", "01-06T00:00", "01-08T02:00"),
        ("Sun 02:30-04:00 Europe/Berlin", "03-30T00:00", "03-30T01:00"),
        ("Sun 02:00-03:00 Europe/Berlin", "03-30T00:00", "04-06T00:00"),
        ("Sun 02:00-02:30 Europe/Berlin", "10-26T00:40", "10-26T01:00"),
    ],
)
def test_next_open(text, now, opens):
    assert parse_windows(text).next_open(utc(now)) == utc(opens)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" ; ", "no window"),
        ("Mon 02:00-04:00", "needs a time zone"),
        ("Mon 02:00-04:00 Mars/Olympus", "not a time zone"),
        ("Mon 02:00-04:00 ../zones", "not a time zone"),
        ("Mon 2am-4am UTC", "not a window"),
        ("Mo 02:00-04:00 UTC", "not a day"),
        (", 02:00-04:00 UTC", "not a day"),
        ("Mon-Tue-Wed 02:00-04:00 UTC", "not a day"),
        ("Mon 02:60-04:00 UTC", "not a time of day"),
        ("Mon 02:00-24:01 UTC", "not a time of day"),
        ("Mon 24:00-02:00 UTC", "cannot start at 24:00"),
        ("Mon 02:00-02:00 UTC", "cannot end when it starts"),
        pytest.param("02:00-03:00 UTC;" * (MAX_WINDOWS + 1), "more than", id="too many"),
        pytest.param("a" * 10_000, "longer", id="too long"),
    ],
)
def test_bad_windows_name_the_cause(text, cause):
    assert cause in refusal(parse_windows, text)


@quick
@given(
    text_from("Mon", "-", "Sun", ",", ";") | st.sampled_from(["", "Sun", "Fri-Mon"]),
    st.sampled_from(["02:00-02:30", "23:59-00:01", "00:00-24:00", "9:99-1:00"]),
    st.sampled_from(["UTC", "Europe/Berlin", "Australia/Lord_Howe", "Europe", "\0"]),
    st.integers(0, 365 * 86400),
)
def test_any_text_is_refused_or_opens_within_two_weeks(days, span, zone, seconds):
    now = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    if windows := outcome(parse_windows, f"{days} {span} {zone}"):
        opens = windows.next_open(now)
        assert now <= opens <= now + timedelta(days=14)
        assert windows.next_open(opens) == opens
        assert windows.next_open(max(now, opens - timedelta(seconds=1))) == opens
