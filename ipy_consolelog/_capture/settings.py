"""The settings. A bad value is one warning, and the setting keeps the value that it had."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from traitlets import TraitType, default
from traitlets.config import Configurable

from .._store import limits
from .._store.errors import ConsoleLogError
from .._store.limits import LogOptions, parse_flag, parse_part_count, parse_size
from . import notices, switch


def _parse_folder(value: object) -> str:
    if isinstance(value, str | os.PathLike) and "\0" not in (folder := os.fsdecode(value)):
        return folder
    raise ValueError("the path of a folder")


def _parse_capture_fd(value: object) -> object:
    if str(value).strip().lower() == "auto":
        return "auto"
    try:
        return parse_flag(value)
    except ValueError:
        raise ValueError("auto, true or false") from None


class Setting(TraitType[Any, Any]):
    """Takes a value or its text, the same from a config file, a keyword or a variable."""

    def __init__(self, default_value: object, parser: Callable[[object], object], help: str):
        super().__init__(default_value, help=help, config=True)
        self.parser = parser

    def validate(self, settings: Any, value: object) -> object:
        return self.parse(str(self.name), value, getattr(settings, "_trait_values", {}))

    def parse(self, label: str, value: object, current: dict[str, object]) -> object:
        try:
            return limits.parse_setting(label, value, self.parser)
        except ConsoleLogError as error:
            kept = current.get(str(self.name), self.default_value)
            if (message := f"{error} Using {kept!r}.") not in _reported:
                _reported.add(message)
                notices.warn(message)
            return kept


_reported: set[str] = set()


class ConsoleLog(Configurable):
    """Settings for recording. Each also has a variable, `IPY_CONSOLELOG_<NAME>`."""

    enabled = Setting(
        False, parse_flag, f"Record unasked. {switch.SWITCH} overrides this where it is set."
    )
    directory = Setting(
        "", _parse_folder, "The log's folder. Empty means the working folder at the start."
    )
    max_bytes = Setting(
        LogOptions.max_bytes, parse_size, 'Open a new part at this size: bytes, or "50 MB".'
    )
    max_parts = Setting(
        LogOptions.max_parts, parse_part_count, "How many parts to keep. 0 keeps them all."
    )
    capture_fd = Setting(
        "auto", _parse_capture_fd, "Also record C code and child processes: auto, True or False."
    )
    record_input = Setting(True, parse_flag, "Record each cell's source.")
    color = Setting(LogOptions.color, parse_flag, "Keep colour codes in the log.")
    mask_secrets = Setting(LogOptions.mask_secrets, parse_flag, "Hide what looks like a secret.")

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for name, trait in self.traits(config=True).items():
            variable = limits.variable_for(name)
            if name not in ("enabled", *kwargs) and os.environ.get(variable):
                assert isinstance(trait, Setting)
                current = {name: getattr(self, name)}
                setattr(self, name, trait.parse(variable, os.environ[variable], current))

    @default("enabled")
    def _enabled_by_default(self) -> bool:
        return switch.is_enabled_by_default()


def values_of(settings: ConsoleLog) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in settings.trait_names(config=True)}


def settings_for(shell: Any, **overrides: object) -> ConsoleLog:
    """The shell's own settings, which `%config` changes, or a copy with some overridden."""
    known = ConsoleLog.class_trait_names(config=True)
    for name in overrides.keys() - known:
        notices.warn(f"there is no setting {name!r}. The settings are {', '.join(sorted(known))}.")
    overrides = {name: value for name, value in overrides.items() if name in known}
    registered = (each for each in getattr(shell, "configurables", ()) if type(each) is ConsoleLog)
    settings = next(registered, None) or ConsoleLog(parent=shell)
    if overrides:
        settings = ConsoleLog(**values_of(settings))
        for name, value in overrides.items():
            setattr(settings, name, value)
    return settings
