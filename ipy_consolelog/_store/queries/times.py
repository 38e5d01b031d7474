"""Parses ages and dates as people type them, for options such as `--since`. No I/O."""

import re
import time
from datetime import datetime, timedelta

from ..errors import ConsoleLogError

_DAY = 86400
# Each key is a pattern for the spellings of one unit.
_SECONDS_BY_UNIT = {
    "s|secs?|seconds?": 1,
    "(?-i:m)|mins?|minutes?": 60,  # A capital M is refused: it may mean months.
    "h|hrs?|hours?": 3600,
    "d|days?": _DAY,
    "w|wks?|weeks?": 7 * _DAY,
    "mo|months?": 30 * _DAY,
    "y|yrs?|years?": 365 * _DAY,
}
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]+)?|an?(?= )|last(?= )) ?([a-z]+)[ ,]*"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_CLOCK = r"\d\d?(?::\d\d){1,2}(?: ?[ap]m)?|\d\d? ?[ap]m"
_DAY_AND_CLOCK = re.compile(rf"(?:last )?([a-z]*),? ?(?:at )?({_CLOCK})?")
# dateutil would make a date of almost anything, such as 7 or 1.5, so a text must match this first.
_HAS_DATE = re.compile(
    r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|^\d+[-/]\d|^\d+\.\d+\.\d|^\d{8}", re.I
)


def parse_age(text: str) -> float | None:
    """The seconds in "30d", "1h30m" or "2 weeks ago". None for anything else."""
    text = " ".join(text.split()).removesuffix(" ago")
    if not re.fullmatch(f"(?:{_AMOUNT})+", text, re.I):
        return None
    seconds = 0.0
    for number, word in re.findall(_AMOUNT, text, re.I):
        unit = next((each for each in _SECONDS_BY_UNIT if re.fullmatch(each, word, re.I)), None)
        if unit is None:
            return None
        seconds += (1 if number.isalpha() else float(number)) * _SECONDS_BY_UNIT[unit]
    return seconds


def parse_since(text: str, now: float | None = None) -> float:
    """The timestamp that an age or a date names. A date without an offset is in local time."""
    now = time.time() if now is None else now
    if (age := parse_age(text)) is not None:
        return now - age
    typed, present = " ".join(text.split()), datetime.fromtimestamp(now)
    try:
        return (
            _parse_recent_time(typed.lower(), present) or _parse_date(typed, present)
        ).timestamp()
    except (ValueError, ArithmeticError, OSError):
        raise ConsoleLogError(
            f"{text!r:.80} is not an age or a date. Write 2h, 3d, yesterday or {present:%Y-%m-%d}."
        ) from None


def instants_of_clock_time(text: str, first: float, last: float) -> list[float]:
    """For a bare time of day, such as "03:00", each such instant from `first` to `last`.

    The list goes on for at least a day to each side. It is empty for any other text.
    """
    match = _DAY_AND_CLOCK.fullmatch(" ".join(text.lower().split()))
    if not match or match[1] or not match[2]:
        return []
    start = datetime.fromtimestamp(first) - timedelta(days=1)
    moment = _parse_recent_time(match[2], start)
    assert moment
    days = range(int(max(0, last - first) // _DAY) + 5)
    return [(moment + timedelta(days=day)).timestamp() for day in days]


def _parse_recent_time(text: str, now: datetime) -> datetime | None:
    """The latest time that fits a text such as "yesterday", "14:00" or "mon 9am", else None."""
    from dateutil.parser import parse  # type: ignore[import-untyped, unused-ignore]

    if not text or not (match := _DAY_AND_CLOCK.fullmatch(text)):
        return None
    day, clock = match.groups()
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    moment: datetime = parse(clock, default=midnight) if clock else midnight
    if day == "today":
        return moment
    if day == "yesterday":
        return moment - timedelta(days=1)
    if not day:
        return moment - timedelta(days=1) if moment > now else moment
    for number, name in enumerate(_WEEKDAYS):
        if len(day) >= 3 and name.startswith(day):
            days_back = (now.weekday() - number) % 7
            if days_back == 0 and (moment > now or text.startswith("last")):
                days_back = 7
            return moment - timedelta(days=days_back)
    return None


def _parse_date(text: str, now: datetime) -> datetime:
    """Parse a date, and refuse one whose day and month could be swapped."""
    if not _HAS_DATE.search(text):
        raise ValueError(text)
    date = _latest_such_date(text, now, day_first=False)
    if re.match(r"\d{4}", text):  # After a year, the month always comes first.
        return date
    if (other := _latest_such_date(text, now, day_first=True)) != date:
        raise ConsoleLogError(
            f"{text!r:.80} can be read in two ways. Write {date:%Y-%m-%d} or {other:%Y-%m-%d}."
        )
    return date


def _latest_such_date(text: str, now: datetime, *, day_first: bool) -> datetime:
    """Parse a date. One without a year is taken to be in the past twelve months."""
    from dateutil.parser import parse  # type: ignore[import-untyped, unused-ignore]

    for year in (now.year, now.year - 1):
        default = datetime(year, 1, 1)
        date: datetime = parse(text, default=default, dayfirst=day_first, tzinfos=_zone_offset)
        if date.timestamp() <= now.timestamp():
            break
    return date


def _zone_offset(zone: str | None, offset: int | None) -> int | None:
    """dateutil's `tzinfos` callback, which refuses a time zone that it cannot place."""
    if offset is None and zone and zone not in time.tzname:
        raise ValueError(zone)  # dateutil would only warn, and use local time.
    return offset
