"""Parses and formats dates. Input that could mean two instants is rejected, never guessed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

from bigrade.models.errors import ConfigurationError, ValidationError

EXAMPLE_DATETIME = "2027-03-01 23:59"
MAX_LENGTH = 100
END_OF_DAY = time(23, 59, 59)

_OFFSET = re.compile(
    r"(?:(?<!/)(?:UTC|GMT) ?|(?<=:\d\d)|(?<=\.\d{3})|(?<=\.\d{6})|(?<=[AP]M)| )"
    r"([+-])(\d\d?)(?::?([0-5]\d))?$",
    re.IGNORECASE,
)
_TRAILING_WORD = re.compile(r"(?<![A-Za-z.])\(?([A-Za-z]+(?:/[A-Za-z][\w+-]*)*)\)?$")
_US_ZONES = {
    "eastern": "America/New_York",
    "central": "America/Chicago",
    "mountain": "America/Denver",
    "pacific": "America/Los_Angeles",
}
_ZONE_ALIASES = _US_ZONES | {f"{name[0]}t": key for name, key in _US_ZONES.items()}
_ZONE_ALIASES |= {"z": "UTC", "utc": "UTC", "gmt": "UTC", "aoe": "Etc/GMT+12"}
_NORMALISATIONS = (
    ("−", "-"),
    (r"\b(12(:00)?\s*)?noon\b", "12:00"),
    (r"(?<![\d.:])(\d\d?)\.(\d\d)(?= ?[ap]\.?m\b)", r"\1:\2"),  # dateutil drops the 59 of 11.59pm
    (r"\b(tue|thu)(s|rs?)\b", r"\1"),
    (r"\bby\b|@", " "),
)


def parse_datetime(text: str, zone: tzinfo, now: datetime | None = None) -> datetime:
    """Return the UTC instant of `text`. It defaults to `zone`, and to the end of the day.

    A relative date ("Friday 5pm") or one without a year is resolved from `now`. It is rejected
    if `now` is None.
    """
    try:
        if len(text) > MAX_LENGTH:
            raise ValueError("it is too long")
        normalised = text
        for pattern, replacement in _NORMALISATIONS:
            normalised = re.sub(pattern, replacement, normalised, flags=re.IGNORECASE)
        naive_text, explicit_zone = _split_zone(" ".join(normalised.split()))
        naive = _parse_naive_datetime(naive_text, now and now.astimezone(zone).date())
        if isinstance(explicit_zone, str):
            return _convert_from_abbreviation(naive, explicit_zone, zone)
        return _convert_to_utc(naive, explicit_zone or zone)
    except (ValueError, OverflowError) as error:
        raise ValidationError(f"{text[:MAX_LENGTH]!r} cannot be read as a date: {error}.") from None


def format_datetime(instant: datetime, zone: tzinfo) -> str:
    """Format `instant` in `zone` for display. `parse_datetime` accepts the result."""
    local = instant.astimezone(zone)
    return f"{local:%a %Y-%m-%d %H:%M}{f':{local:%S}' if local.second else ''} {local:%Z}"


def parse_due_dates(due: Mapping[str, str], zone: tzinfo) -> dict[str, datetime]:
    """Parse the `due` setting. A `ConfigurationError` names the invalid entry."""
    instants = {}
    for assignment, text in due.items():
        try:
            instants[assignment] = parse_datetime(text, zone)
        except ValidationError as error:
            raise ConfigurationError(f"course_config.py: due[{assignment!r}]: {error}") from None
    return instants


def parse_timestamp(data: bytes) -> datetime:
    """Parse the contents of a timestamp.txt. As in nbgrader, the default zone is UTC."""
    text = data[: 4 * MAX_LENGTH].decode("utf-8-sig", errors="replace").strip()
    if re.fullmatch(r"20\d\d-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)? UTC", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text.removesuffix(" UTC")).replace(tzinfo=UTC)
    if ":" not in text:
        raise ValidationError(f"{text[:MAX_LENGTH]!r} is not a date with a time of day.")
    return parse_datetime(text, UTC)


def format_timestamp(instant: datetime) -> bytes:
    """Return the contents of a timestamp.txt, as nbgrader's exchange writes it."""
    return f"{instant.astimezone(UTC):%Y-%m-%d %H:%M:%S.%f} UTC".encode()


def _split_zone(text: str) -> tuple[str, tzinfo | str | None]:
    """Return `text` without its zone, and the zone: a `tzinfo`, an abbreviation or None."""
    text = re.sub(r"(?<=:\d\d) ([A-Z]{3,4}) (\d{4})$", r" \2 \1", text)  # as `date` prints it
    if match := _OFFSET.search(text):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        if offset > timedelta(hours=14):
            raise ValueError(f"{match[0].strip()} is not a time zone")
        return text[: match.start()], timezone(-offset if match[1] == "-" else offset)
    if (match := _TRAILING_WORD.search(text)) and not _is_date_word(match[1]):
        if not text[: match.start()].strip():
            raise ValueError(f"write it like {EXAMPLE_DATETIME}")
        return text[: match.start()], _find_zone(match[1].lower()) or match[1]
    return text, None


def _is_date_word(word: str) -> bool:
    from dateutil.parser import parserinfo

    info = parserinfo()
    values = (info.ampm(word), info.month(word), info.weekday(word), info.hms(word))
    is_keyword = info.jump(word) or word.lower() in ("midnight", "today", "tomorrow")
    return is_keyword or any(value is not None for value in values)


def _parse_naive_datetime(text: str, today: date | None) -> datetime:
    from dateutil import parser

    text = text.lower()
    if "midnight" in text:
        raise ValueError("midnight may start or end that day, so write 23:59 or 00:00")
    text, extra_days = re.subn(r"(?<![\d:])24:00(:00)?", "00:00", text)
    if today:
        text = text.replace("today", f"{today}").replace("tomorrow", f"{today + timedelta(1)}")
    if re.search(r"(?<![\d:])\d\d?[/.-]\d\d?[/.-]\d\d\b", text):
        raise ValueError("give the year in full")

    def parse_with_default(default: datetime, dayfirst: bool = False) -> datetime:
        try:
            parsed = parser.parse(text, default=default, dayfirst=dayfirst, tzinfos=_reject_zone)
        except parser.ParserError:
            raise ValueError(f"write it like {EXAMPLE_DATETIME}") from None
        return parsed.replace(tzinfo=None)

    # A field that `text` omits comes from the default, so it differs between these two.
    naive = parse_with_default(datetime(2000, 1, 1))
    probe = parse_with_default(datetime(2004, 3, 15, 1))
    if naive.year == probe.year and str(naive.year) not in text:
        raise ValueError(
            f"a bare number may be a year or an hour, so write it like {EXAMPLE_DATETIME}"
        )
    if re.search(r"(?<![\d:/.-])\d\d?[/.-]\d\d?\b", text):
        swapped = parse_with_default(datetime(2000, 1, 1), dayfirst=True)
        if swapped != naive:
            raise ValueError(
                f"it is ambiguous, {naive:%B} {naive.day} or {swapped:%B} {swapped.day}, "
                f"so write it like {EXAMPLE_DATETIME}"
            )
    time_of_day = naive.time() if naive.hour == probe.hour else END_OF_DAY
    weekdays = (parser.parserinfo().weekday(word) for word in re.findall("[a-z]+", text))
    weekday = next((day for day in weekdays if day is not None), None)
    resolved_date = _resolve_date(naive, probe, weekday, today)
    return datetime.combine(resolved_date, time_of_day) + timedelta(extra_days)


def _reject_zone(name: str | None, offset: int | None) -> None:
    """A `tzinfos` callback. dateutil would drop an unknown zone, and reads UTC-5 as +0500."""
    if name is not None or offset is not None:
        raise ValueError(name)


def _resolve_date(
    naive: datetime, probe: datetime, weekday: int | None, today: date | None
) -> date:
    """Return the date of `naive`. Fields in which `probe` differs are inferred from `today`."""
    has_year, has_month = naive.year == probe.year, naive.month == probe.month
    has_day = naive.day == probe.day
    if today and weekday is not None and not (has_year or has_month or has_day):
        if weekday == today.weekday():
            raise ValueError("it is ambiguous, today or in a week, so give the date")
        return today + timedelta((weekday - today.weekday()) % 7)
    if not (has_month and has_day):
        raise ValueError(f"give the month and the day, as in {EXAMPLE_DATETIME}")
    if has_year:
        resolved = naive.date()
    elif today:
        candidates = (naive.date().replace(year=today.year + offset) for offset in (-1, 0, 1))
        likeliest = today + timedelta(90)  # most dates are deadlines, which are in the future
        resolved = min(candidates, key=lambda candidate: abs(candidate - likeliest))
    else:
        raise ValueError("give the year")
    if not 1970 < resolved.year < 2200:
        raise ValueError(f"the year {resolved.year} is out of range")
    if weekday not in (None, resolved.weekday()):
        raise ValueError(f"{resolved} is a {resolved:%A}")
    return resolved


def _convert_to_utc(naive: datetime, zone: tzinfo) -> datetime:
    first, second = (naive.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if first != second:
        change = "skip" if first > second else "repeat"
        raise ValueError(f"the clocks in {zone} {change} that time, so add an offset such as -0500")
    return first


@lru_cache(maxsize=64)
def _find_zone(name: str) -> tzinfo | None:
    if name in _ZONE_ALIASES:
        return ZoneInfo(_ZONE_ALIASES[name])
    keys = available_timezones() if "/" in name else ()
    return next((ZoneInfo(key) for key in keys if key.lower() == name), None)


def _convert_from_abbreviation(
    naive: datetime, abbreviation: str, default_zone: tzinfo
) -> datetime:
    """Convert to UTC from a zone such as EST, if it is in force that day. In July, EST is not."""
    keys = [*_US_ZONES.values(), "Europe/Paris", "Asia/Tokyo"]
    if not str(default_zone).startswith(("America/", "UTC")):
        keys.remove("America/Chicago")  # CST is China's too
    for zone in (default_zone, *map(ZoneInfo, keys)):
        for fold in (0, 1):
            if (local := naive.replace(tzinfo=zone, fold=fold)).tzname() == abbreviation.upper():
                return local.astimezone(UTC)
    raise ValueError(
        f"{abbreviation} is not a time zone known to be in force on that day; "
        "name one like America/New_York or -0500"
    )
