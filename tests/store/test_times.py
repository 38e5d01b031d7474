from datetime import datetime, timezone

import pytest

from ipy_consolelog import ConsoleLogError
from ipy_consolelog._store.queries.times import parse_age, parse_since

NOW = datetime(2026, 3, 18, 12, 30).timestamp()  # A Wednesday.


def test_ages():
    minutes = {"90s": 1.5, "5m": 5, "1h30m": 90, "1.5 H": 90, "2 hours ago": 120, "a day": 1440}
    assert {text: parse_age(text) / 60 for text in minutes} == minutes
    assert parse_since("last week", NOW) == NOW - 7 * 86400
    assert [parse_age(text) for text in ("1M", "30", "-1d", "2 Mar", "")] == [None] * 5


def test_dates_as_people_type_them():
    meant = {
        (2026, 3, 2): [
            *("2026-03-02", "2026-3-2", " 2026/03/02 ", "2026.03.02", "20260302"),
            *("2 Mar 2026", "March 2nd, 2026", "mar 2", "2-Mar-2026"),
        ],
        (2026, 3, 2, 14, 5): ["2026-03-02 14:05", "2026-03-02T14:05:00", "Mar 02 14:05"],
        (2026, 2, 25): ["25/02/2026", "2/25/2026", "25.02.2026", "2/25"],
        (2025, 12, 24): ["Dec 24"],
        (2026, 2, 1): ["February", "2026-02"],
        (2026, 3, 18): ["Today", "wed"],
        (2026, 3, 18, 9): ["9:00", "9am", "today at 9 AM"],
        (2026, 3, 17, 18): ["18:00", "yesterday 18:00", "Tuesday 6pm"],
        (2026, 3, 11): ["last Wednesday"],
    }
    for date, texts in meant.items():
        for text in texts:
            assert datetime.fromtimestamp(parse_since(text, NOW)) == datetime(*date), text
    for text in ("2026-03-02T10:00Z", "2026-03-02 10:00 UTC", "2026-03-02T11:00:00.000+01:00"):
        assert parse_since(text, NOW) == datetime(2026, 3, 2, 10, tzinfo=timezone.utc).timestamp()


def test_nothing_is_guessed():
    with pytest.raises(ConsoleLogError, match="Write 2026-01-02 or 2026-02-01"):
        parse_since("01/02/2026", NOW)
    for text in ("", "7", "1.5", "1M", "soon", "25:00", "2026-13-01", "Mar 2 9:00 XYZ", "9" * 30):
        with pytest.raises(ConsoleLogError, match="Write 2h, 3d, yesterday or 2026-03-18"):
            parse_since(text, NOW)
