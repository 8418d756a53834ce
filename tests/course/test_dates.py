from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bigrade.course.dates import (
    format_datetime,
    format_timestamp,
    parse_datetime,
    parse_due_dates,
    parse_timestamp,
)
from bigrade.models.errors import ConfigurationError, ValidationError

NEW_YORK = ZoneInfo("America/New_York")
NOW = datetime(2027, 1, 5, 15, tzinfo=UTC)  # a Tuesday


def parse_utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-01 23:59",
        "2027-03-01 23:59 -0500",
        "2027-03-01 23:59-05:00",
        "2027-03-01T23:59:00.000-05:00",
        "2027-03-01 23:59 −05:00",
        "2027-03-01 23:59 UTC-5",
        "2027-03-01 11:59 PM",
        "2027-03-01 11:59pm",
        "March 1 by 11.59pm",
        "2027-03-01 11:59 p.m.",
        "2027-03-01 11:59 PM -0500",
        "2027-03-01 23:59 America/New_York",
        "2027-03-01 11:59 PM america/new_york",
        "2027-03-01 23:59 EST",
        "2027-03-01 23:59 (ET)",
        "2027-03-01 20:59 PST",
        "2027-03-02 04:59 UTC",
        "2027-03-02T04:59:00Z",
        "2027-03-02 10:29 +0530",
        "2027-03-02 07:59 GMT+3",
        "2027-03-02 05:59 CET",
        "2027-03-01 23:59 Etc/GMT+5",
        "2027/03/01 23:59",
        "March 1, 2027 at 11:59 PM",
        "Monday 1st March 2027 23:59",
        "1-Mar-2027 23:59",
        "  2027-03-01\u00a011:59\u202fPM\n",
        "Mar 1 11:59pm",
    ],
)
def test_parses_equivalent_formats_to_same_instant(text):
    assert parse_datetime(text, NEW_YORK, NOW) == parse_utc("2027-03-02 04:59")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Thurs 5pm", "2027-01-07 22:00"),
        ("2027-07-01 23:59", "2027-07-02 03:59"),  # summer time, though it is January now
        ("2027-03-01", "2027-03-02 04:59:59"),
        ("2027-03-01 24:00", "2027-03-02 05:00"),
        ("2027-03-01 00:00", "2027-03-01 05:00"),
        ("2027-03-01 1am", "2027-03-01 06:00"),
        ("2027-03-01 noon", "2027-03-01 17:00"),
        ("2027-03-01 23:59 AoE", "2027-03-02 11:59"),
        ("3/15/2027 5pm", "2027-03-15 21:00"),
        ("15.03.2027 17:00", "2027-03-15 21:00"),
        ("15-03-2027 17:00", "2027-03-15 21:00"),
        ("3/3/2027 5pm", "2027-03-03 22:00"),
        ("tomorrow 9am", "2027-01-06 14:00"),
        ("friday 5pm", "2027-01-08 22:00"),
        ("Dec 20 5pm", "2026-12-20 22:00"),
        ("2027-11-07 01:30 EST", "2027-11-07 06:30"),
    ],
)
def test_parses_relative_partial_and_regional_dates(text, expected):
    assert parse_datetime(text, NEW_YORK, NOW) == parse_utc(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("March 1 5", "a year or an hour"),
        ("03/04/2027 23:59", "ambiguous, March 4 or April 3"),
        ("3/4", "ambiguous"),
        ("27-03-01", "year in full"),
        ("2027-03-01 23:59 Mars/Olympus", "Mars/Olympus is not a time zone"),
        ("2027-03-01 23:59 XYZ", "XYZ is not a time zone"),
        ("2027-03-01 23:59 IST", "IST is not a time zone"),
        ("2027-07-01 23:59 EST", "in force on that day"),
        ("2027-03-01 23:59 +2500", "not a time zone"),
        ("23:59 EST 2027-03-01", "write it like"),
        ("2027-03-14 02:30", "skip that time"),
        ("2027-11-07 01:30", "repeat that time"),
        ("2027-03-01 midnight", "23:59 or 00:00"),
        ("Friday 2027-03-01", "is a Monday"),
        ("tuesday 5pm", "today or in a week"),
        ("March 2027", "month and the day"),
        ("2027-02-30", "write it like"),
        ("2027-13-01 10:00", "write it like"),
        ("23:59", "month and the day"),
        ("soon", "write it like"),
        ("", "write it like"),
        ("9" * 5000, "too long"),
    ],
)
def test_rejects_ambiguous_or_invalid_date_with_cause(text, cause):
    with pytest.raises(ValidationError, match=cause):
        parse_datetime(text, NEW_YORK, NOW)


def test_due_setting_rejects_date_without_year():
    with pytest.raises(ConfigurationError, match=r"course_config.py: due\['ps1'\].*give the year"):
        parse_due_dates({"ps1": "March 1 23:59"}, NEW_YORK)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.datetimes(datetime(2020, 1, 1), datetime(2037, 1, 1), timezones=st.just(UTC)),
    st.sampled_from(["America/New_York", "Asia/Kolkata", "Europe/London", "America/Sao_Paulo"]),
)
def test_formatted_datetime_and_timestamp_round_trip(instant, key):
    zone = ZoneInfo(key)
    assert parse_datetime(format_datetime(instant, zone), zone) == instant.replace(microsecond=0)
    assert parse_timestamp(format_timestamp(instant)) == instant


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*"0123459:-/+. TZ", "2027", "pm", "Mar", "UTC", "1e9", "nan", "h"]))
)
def test_arbitrary_text_parses_or_raises_validation_error(parts):
    try:
        assert parse_datetime("".join(parts), NEW_YORK, NOW).tzinfo is UTC
    except ValidationError as error:
        assert "cannot be read as a date" in str(error)


@pytest.mark.parametrize(
    "data",
    [
        b"2027-03-01 23:59:00.000000 UTC",
        b"2027-03-01 23:59:00",
        b"\xef\xbb\xbf2027-03-01 23:59:00 UTC\r\n",
        b"2027-03-01 15:59:00.000000 America/Los_Angeles",
        b"2027-03-01T18:59:00-05:00",
        b"Mon Mar  1 23:59:00 UTC 2027",
    ],
)
def test_timestamp_zone_defaults_to_utc(data):
    assert parse_timestamp(data) == parse_utc("2027-03-01 23:59")
