from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.formats.support import outcome, quick, refusal, text_from
from unstale.formats import values
from unstale.formats.values import (
    decode_text,
    format_duration,
    format_time,
    parse_bool,
    parse_duration,
    parse_go_duration,
    parse_list,
    parse_time,
)

NOON = datetime(2030, 1, 31, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("function", "given_value", "expected"),
    [
        (parse_list, "\ufeffb, a\r\nc\tb,,", ["b", "a", "c"]),
        (parse_list, " ", []),
        (parse_bool, " TRUE\n", True),
        (parse_bool, "False", False),
        (parse_duration, "90s", timedelta(seconds=90)),
        (parse_duration, " 1h 30m\n", timedelta(minutes=90)),
        (parse_duration, "30D", timedelta(days=30)),
        (parse_duration, "0", timedelta()),
        (parse_go_duration, "1.5h", timedelta(minutes=90)),
        (parse_go_duration, "+1m.5s300ms", timedelta(seconds=60.8)),
        (parse_go_duration, "2\N{MICRO SIGN}s1000ns", timedelta(microseconds=3)),
        (format_duration, timedelta(days=1, seconds=90), "1d1m30s"),
        (format_duration, timedelta(microseconds=1), "1s"),
        (format_duration, timedelta(seconds=-5), "0s"),
        (parse_time, "2030-01-31t12:00:00z\n", NOON),
        (parse_time, "2030-01-31T13:30:00.000000000+01:30", NOON),
        (format_time, NOON.astimezone(timezone(timedelta(hours=2))), "2030-01-31T12:00:00Z"),
        (format_time, NOON + timedelta(microseconds=1), "2030-01-31T12:00:01Z"),
        (format_time, datetime.max.replace(tzinfo=UTC), "9999-12-31T23:59:59Z"),
    ],
)
def test_values_are_read_and_written(function, given_value, expected):
    assert function(given_value) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_text_is_the_same_in_every_encoding(encoding):
    assert decode_text("größe: 1\n".encode(encoding)) == "größe: 1\n"


@pytest.mark.parametrize(
    ("function", "bad", "cause"),
    [
        (parse_bool, "yes", "neither true nor false"),
        (parse_bool, "", "neither true nor false"),
        *[(parse_duration, bad, "not a duration") for bad in ["", "5", "1M", "-1s", "1.5h", "1h30", "1ms"]],
        (parse_duration, "3651d", "longer than 3650d"),
        (parse_duration, "9" * 60 + "d", "longer than 3650d"),
        *[(parse_go_duration, bad, "not a Go duration") for bad in ["", "1d", "-1s", ".s", "1h 1m"]],
        (parse_time, "2030-01-31T12:00:00", "RFC 3339"),
        (parse_time, "2030-02-30T12:00:00Z", "RFC 3339"),
        (parse_time, "0001-01-01T00:00:00+01:00", "RFC 3339"),
        (decode_text, b"caf\xe9", "neither UTF-8 nor UTF-16"),
        (decode_text, b"abc\0", "binary"),
    ],
)
def test_bad_values_name_the_cause(function, bad, cause):
    assert cause in refusal(function, bad)


def test_limits():
    assert "longer" in refusal(parse_list, "a" * (values.MAX_LIST_LENGTH + 1))
    assert "items" in refusal(parse_list, ",".join(map(str, range(values.MAX_LIST_ITEMS + 1))))
    assert "larger" in refusal(decode_text, b"a" * (values.MAX_TEXT_BYTES + 1))
    assert "not a duration" in refusal(parse_duration, "9" * 5000 + "s")


@quick
@given(text_from("1", "99999999", ".", "s", "h", "d", "ms", ",", "true", "2030-01-31T", "12:00:00", "Z"))
def test_any_text_gives_a_result_or_a_refusal(text):
    items = parse_list(text)
    assert parse_list(",".join(items)) == items
    assert outcome(parse_bool, text) in (True, False, None)
    for parse in (parse_duration, parse_go_duration):
        assert timedelta() <= (outcome(parse, text) or timedelta()) <= values.MAX_DURATION
    assert (outcome(parse_time, text) or NOON).tzinfo is UTC


@quick
@given(st.binary(max_size=12))
def test_any_bytes_give_text_or_a_refusal(raw):
    assert "\0" not in (outcome(decode_text, raw) or "")


@quick
@given(
    st.timedeltas(timedelta(), values.MAX_DURATION),
    st.datetimes(max_value=NOON.replace(tzinfo=None), timezones=st.just(UTC)),
)
def test_what_is_written_reads_back_never_earlier(delta, moment):
    assert timedelta() <= parse_duration(format_duration(delta)) - delta < timedelta(seconds=1)
    assert timedelta() <= parse_time(format_time(moment)) - moment < timedelta(seconds=1)
