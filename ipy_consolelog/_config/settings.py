"""The user's settings. A bad value gives one warning, and the setting keeps its previous value."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from traitlets import TraitType, default
from traitlets.config import Config, Configurable

from .._journal.options import LogOptions
from .._notifications.extra import why_extra_is_missing
from .._store.errors import ConsoleLogError
from . import notices, switch
from .parsing import (
    parse_duration,
    parse_flag,
    parse_flag_or_auto,
    parse_folder,
    parse_part_count,
    parse_size,
    parse_urls,
)
from .shell import find_shell

LOG_OPTIONS = [name for name in LogOptions.__annotations__ if name != "lacks_apprise"]
_shown_warnings: set[str] = set()


class Setting(TraitType[Any, Any]):
    """One setting: a trait that parses a config file's value, a keyword or a variable alike."""

    def __init__(self, default_value: object, parser: Callable[[object], object], help: str):
        super().__init__(default_value, help=help, config=True)
        self.parser = parser

    def validate(self, settings: Any, value: object) -> object:
        return self.parse(settings, str(self.name), value)

    def parse(self, settings: ConsoleLog, label: str, value: object) -> object:
        """The parsed value or, after a warning that names `label`, the setting's previous value."""
        try:
            return self.parser(value)
        except ValueError as allowed:
            mistake = f"{label} cannot be {self.quote(value)}. Use {allowed}."
        settings._mistakes[label] = mistake
        kept = settings._trait_values.get(str(self.name), self.default_value)
        _warn_once(f"{mistake} Using {kept!r}.")
        return kept

    def quote(self, value: object) -> str:
        """A bad value, as a warning shows it."""
        return repr(value)


class SecretSetting(Setting):
    """A setting whose value is a credential, even when it is mistyped."""

    def quote(self, value: object) -> str:
        return "the value given"


class ConsoleLog(Configurable):
    """Settings for recording. Each also has an environment variable, `IPY_CONSOLELOG_<NAME>`."""

    enabled = Setting(
        False, parse_flag, "Record every session. IPY_CONSOLELOG_TO_FILE overrides this if set."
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
    notify = SecretSetting([], parse_urls, "Apprise URLs to tell when long work ends or dies.")
    notify_after = Setting(
        LogOptions.notify_after, parse_duration, 'How long work must take: seconds, or "5 min".'
    )

    def __init__(self, **kwargs: Any) -> None:
        # These are the messages about bad values, by the name of the setting or variable.
        self._mistakes: dict[str, str] = {}
        self._set_by_magic: set[str] = set()
        super().__init__(**kwargs)
        for name, trait in self.traits(config=True).items():
            variable = variable_for(name)
            if name not in ("enabled", *kwargs) and os.environ.get(variable):
                assert isinstance(trait, Setting)
                setattr(self, name, trait.parse(self, variable, os.environ[variable]))

    def update_config(self, config: Config) -> None:
        """Note which settings `%config` has changed. That magic calls this method."""
        self._set_by_magic |= config.ConsoleLog.keys()
        super().update_config(config)

    @default("enabled")
    def _enabled_by_default(self) -> bool:
        return switch.is_enabled_by_default()


def _warn_once(message: str) -> None:
    if message not in _shown_warnings:
        _shown_warnings.add(message)
        notices.warn(message)


def variable_for(name: str) -> str:
    """The name of a setting's environment variable."""
    return f"IPY_CONSOLELOG_{name.upper()}"


def values_of(settings: ConsoleLog) -> dict[str, Any]:
    """Every setting's value, by its name."""
    return {name: getattr(settings, name) for name in settings.trait_names(config=True)}


def log_options(settings: ConsoleLog) -> LogOptions:
    """The settings that a recorder needs, as a message."""
    problem = why_extra_is_missing() if settings.notify else None
    if problem:
        _warn_once(problem)
    values = {name: getattr(settings, name) for name in LOG_OPTIONS}
    return LogOptions(**values, lacks_apprise=bool(problem))


def settings_for(shell: Any, **overrides: object) -> ConsoleLog:
    """The shell's own settings, which `%config` changes, or a copy with some overridden."""
    valid_names = ConsoleLog.class_trait_names(config=True)
    for name in overrides.keys() - valid_names:
        notices.warn(
            f"there is no setting {name!r}. The settings are {', '.join(sorted(valid_names))}."
        )
    overrides = {name: value for name, value in overrides.items() if name in valid_names}
    registered = (each for each in getattr(shell, "configurables", ()) if type(each) is ConsoleLog)
    settings = next(registered, None) or ConsoleLog(parent=shell)
    if overrides:
        settings = ConsoleLog(**values_of(settings))
        for name, value in overrides.items():
            setattr(settings, name, value)
    return settings


def job_log_options(*, is_new: bool) -> LogOptions:
    """The settings for a job's log. Variables are read again for each job, and `%config` wins.

    A bad variable is reported only if the job `is_new`. It must not keep anyone from following or
    stopping a job that is running already.
    """
    shell = find_shell()
    with notices.collect_warnings():
        shell_settings = settings_for(shell)
        set_by_magic = {
            name: value
            for name, value in values_of(shell_settings).items()
            if name in shell_settings._set_by_magic
        }
        settings = ConsoleLog(parent=shell, **set_by_magic | {"color": True})
    for name in ("max_bytes", "max_parts", "mask_secrets") if is_new else ():
        if mistake := settings._mistakes.get(variable_for(name)):
            raise ConsoleLogError(mistake)
    for name in ("notify", "notify_after") if is_new else ():
        if mistake := settings._mistakes.get(variable_for(name)):
            notices.warn(mistake)  # A notification is not worth failing the job for.
    return log_options(settings)
