"""The settings. A bad value is one warning, and the setting keeps the value that it had."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from traitlets import TraitType, default
from traitlets.config import Config, Configurable

from .._journal.options import LogOptions
from .._store.errors import ConsoleLogError
from . import notices, switch
from .parsing import parse_flag, parse_flag_or_auto, parse_folder, parse_part_count, parse_size
from .shell import find_shell

LOG_OPTIONS = list(LogOptions.__annotations__)
_reported: set[str] = set()


class Setting(TraitType[Any, Any]):
    """Takes a value or its text, the same from a config file, a keyword or a variable."""

    def __init__(self, default_value: object, parser: Callable[[object], object], help: str):
        super().__init__(default_value, help=help, config=True)
        self.parser = parser

    def validate(self, settings: Any, value: object) -> object:
        return self.parse(settings, str(self.name), value)

    def parse(self, settings: ConsoleLog, label: str, value: object) -> object:
        try:
            return self.parser(value)
        except ValueError as allowed:
            mistake = f"{label} cannot be {value!r}. Use {allowed}."
        settings._mistakes[label] = mistake
        kept = settings._trait_values.get(str(self.name), self.default_value)
        if (message := f"{mistake} Using {kept!r}.") not in _reported:
            _reported.add(message)
            notices.warn(message)
        return kept


class ConsoleLog(Configurable):
    """Settings for recording. Each also has a variable, `IPY_CONSOLELOG_<NAME>`."""

    enabled = Setting(
        False, parse_flag, "Record unasked. IPY_CONSOLELOG_TO_FILE overrides this where it is set."
    )
    directory = Setting(
        "", parse_folder, "The log's folder. Empty means the working folder at the start."
    )
    max_bytes = Setting(
        LogOptions.max_bytes, parse_size, 'Open a new part at this size: bytes, or "50 MB".'
    )
    max_parts = Setting(
        LogOptions.max_parts,
        parse_part_count,
        "How many parts to keep. 0 keeps all; auto does too, unless the log would fill the disk.",
    )
    capture_fd = Setting(
        "auto", parse_flag_or_auto, "Also record C code and child processes: auto, True or False."
    )
    record_input = Setting(True, parse_flag, "Record each cell's source.")
    record_outputs = Setting(True, parse_flag, "Keep a kernel's outputs, to restore its notebook.")
    max_output_bytes = Setting(
        LogOptions.max_output_bytes, parse_size, "How much of one session's outputs to keep."
    )
    color = Setting(LogOptions.color, parse_flag, "Keep colour codes in the log.")
    mask_secrets = Setting(LogOptions.mask_secrets, parse_flag, "Hide what looks like a secret.")

    def __init__(self, **kwargs: Any) -> None:
        self._mistakes: dict[str, str] = {}  # By the name or variable that was given the value.
        self._set_by_magic: set[str] = set()
        super().__init__(**kwargs)
        for name, trait in self.traits(config=True).items():
            variable = _variable_for(name)
            if name not in ("enabled", *kwargs) and os.environ.get(variable):
                assert isinstance(trait, Setting)
                setattr(self, name, trait.parse(self, variable, os.environ[variable]))

    def update_config(self, config: Config) -> None:
        """What `%config` calls."""
        self._set_by_magic |= config.ConsoleLog.keys()
        super().update_config(config)

    @default("enabled")
    def _enabled_by_default(self) -> bool:
        return switch.is_enabled_by_default()


def _variable_for(name: str) -> str:
    return f"IPY_CONSOLELOG_{name.upper()}"


def values_of(settings: ConsoleLog) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in settings.trait_names(config=True)}


def log_options(settings: ConsoleLog) -> LogOptions:
    return LogOptions(**{name: getattr(settings, name) for name in LOG_OPTIONS})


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


def job_log_options(*, is_new: bool) -> LogOptions:
    """Variables are read again for each job. A bad one is an error only if nothing runs yet."""
    shell = find_shell()
    with notices.collect_warnings():
        own = settings_for(shell)
        chosen = {
            name: value for name, value in values_of(own).items() if name in own._set_by_magic
        }
        settings = ConsoleLog(parent=shell, **chosen | {"color": True})
    for name in ("max_bytes", "max_parts", "mask_secrets") if is_new else ():
        if mistake := settings._mistakes.get(_variable_for(name)):
            raise ConsoleLogError(mistake)
    return log_options(settings)
