"""Checks for the `notify` extra without importing it, which would take a third of a second."""

import importlib.util


def why_extra_is_missing() -> str | None:
    """The line to show if Apprise is not installed."""
    if importlib.util.find_spec("apprise"):
        return None
    # This package is not on PyPI, so the command names the extra's one requirement instead.
    return "Notifications need the extra `notify`. Install it: pip install apprise"
