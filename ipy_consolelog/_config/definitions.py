"""Defines each setting, and reads the settings of a process that has only environment variables.

`settings.ConsoleLog` adds IPython's configuration to these. It needs traitlets, whose import would
be a fifth of the time that `run` takes, so nothing here uses that.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any

from .._journal.options import LogOptions
from .._notifications.extra import why_extra_is_missing
from . import notices
from .parsing import (
    parse_duration,
    parse_flag,
    parse_flag_or_auto,
    parse_folder,
    parse_job_limit,
    parse_part_count,
    parse_size,
    parse_urls,
)

LOG_OPTIONS = [name for name in LogOptions.__annotations__ if name != "lacks_apprise"]
_shown_warnings: set[str] = set()


class SettingDefinition:
    """One setting's default, parser and help text."""

    def __init__(
        self,
        default: object,
        parser: Callable[[object], object],
        help: str,
        *,
        is_secret: bool = False,
    ) -> None:
        self.default = default
        self.help = help
        self._parser = parser
        self._is_secret = is_secret  # The value is a credential, even when it is mistyped.

    def parse(self, label: str, value: object, previous: object, mistakes: dict[str, str]) -> Any:
        """The parsed value or, after a warning that names `label`, the `previous` one.

        What was wrong is also put in `mistakes`, under that label.
        """
        try:
            return self._parser(value)
        except ValueError as allowed:
            quoted = "the value given" if self._is_secret else repr(value)
            mistakes[label] = f"{label} cannot be {quoted}. Use {allowed}."
        _warn_once(f"{mistakes[label]} Using {previous!r}.")
        return previous


DEFINITIONS = {
    "enabled": SettingDefinition(
        False, parse_flag, "Record every session. IPY_CONSOLELOG_TO_FILE overrides this if set."
    ),
    "directory": SettingDefinition(
        "", parse_folder, "The log's folder. Empty means the working folder at the start."
    ),
    "max_bytes": SettingDefinition(
        LogOptions.max_bytes, parse_size, 'Open a new part at this size: bytes, or "50 MB".'
    ),
    "max_parts": SettingDefinition(
        LogOptions.max_parts,
        parse_part_count,
        "How many parts to keep. 0 keeps all; auto does too, unless the log would fill the disk.",
    ),
    "capture_fd": SettingDefinition(
        "auto", parse_flag_or_auto, "Also record C code and child processes: auto, True or False."
    ),
    "record_input": SettingDefinition(True, parse_flag, "Record each cell's source."),
    "record_outputs": SettingDefinition(
        True, parse_flag, "Keep a kernel's outputs, to restore its notebook."
    ),
    "max_output_bytes": SettingDefinition(
        LogOptions.max_output_bytes, parse_size, "How much of one session's outputs to keep."
    ),
    "color": SettingDefinition(LogOptions.color, parse_flag, "Keep colour codes in the log."),
    "mask_secrets": SettingDefinition(
        LogOptions.mask_secrets, parse_flag, "Hide what looks like a secret."
    ),
    "notify": SettingDefinition(
        [], parse_urls, "Apprise URLs to tell when long work ends or dies.", is_secret=True
    ),
    "notify_after": SettingDefinition(
        LogOptions.notify_after, parse_duration, 'How long work must take: seconds, or "5 min".'
    ),
    "max_local_jobs": SettingDefinition(
        0, parse_job_limit, "How many local jobs may run at once on this host. 0 means no limit."
    ),
}


def variable_for(name: str) -> str:
    """The name of a setting's environment variable."""
    return f"IPY_CONSOLELOG_{name.upper()}"


def variables_set() -> dict[str, str]:
    """The text of each setting's variable that is set, by the setting's name.

    `enabled` is left out, since `switch` reads its variables.
    """
    texts = {name: os.environ.get(variable_for(name)) for name in DEFINITIONS if name != "enabled"}
    return {name: text for name, text in texts.items() if text}


def values_from_variables(mistakes: dict[str, str]) -> dict[str, Any]:
    """Every setting's value, from its variable or else its default. Bad ones go in `mistakes`."""
    values = {name: each.default for name, each in DEFINITIONS.items()}
    for name, text in variables_set().items():
        values[name] = DEFINITIONS[name].parse(variable_for(name), text, values[name], mistakes)
    return values


def log_options_from(values: Mapping[str, Any]) -> LogOptions:
    """The settings that a recorder needs, as a message."""
    problem = why_extra_is_missing() if values["notify"] else None
    if problem:
        _warn_once(problem)
    return LogOptions(**{name: values[name] for name in LOG_OPTIONS}, lacks_apprise=bool(problem))


def _warn_once(message: str) -> None:
    if message not in _shown_warnings:
        _shown_warnings.add(message)
        notices.warn(message)
