"""Puts a length of time into words, for views and notifications alike. No I/O."""

_SECONDS_IN_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def format_span(seconds: float, units: int = 1) -> str:
    """Format a length of time as "3h", or with two units as "3h 20m"."""
    rest = max(0, round(seconds))
    parts: list[str] = []
    for unit, length in _SECONDS_IN_UNIT.items():
        number, rest = divmod(rest, length)
        if number or parts or unit == "s":
            parts.append(f"{number}{unit}")
    return " ".join(parts[:units])
