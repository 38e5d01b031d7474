"""The user's settings. A bad value gives one warning, and the setting keeps its previous value."""

from __future__ import annotations

import os
from typing import Any

from traitlets import TraitType, default
from traitlets.config import Config, Configurable

from .._journal.options import LogOptions
from . import notices, switch
from .definitions import DEFINITIONS, log_options_from, variable_for, variables_set


class Setting(TraitType[Any, Any]):
    """One setting: a trait that parses a config file's value, a keyword or a variable alike."""

    def __init__(self, name: str):
        self.definition = DEFINITIONS[name]
        super().__init__(self.definition.default, help=self.definition.help, config=True)

    def validate(self, settings: Any, value: object) -> object:
        return self.parse(settings, str(self.name), value)

    def parse(self, settings: ConsoleLog, label: str, value: object) -> object:
        """The parsed value or, after a warning that names `label`, the setting's previous value."""
        previous = settings._trait_values.get(str(self.name), self.default_value)
        return self.definition.parse(label, value, previous, settings._mistakes)


class ConsoleLog(Configurable):
    """Settings for recording. Each also has an environment variable, `IPY_CONSOLELOG_<NAME>`."""

    enabled = Setting("enabled")
    directory = Setting("directory")
    max_bytes = Setting("max_bytes")
    max_parts = Setting("max_parts")
    capture_fd = Setting("capture_fd")
    record_input = Setting("record_input")
    record_outputs = Setting("record_outputs")
    max_output_bytes = Setting("max_output_bytes")
    color = Setting("color")
    mask_secrets = Setting("mask_secrets")
    notify = Setting("notify")
    notify_after = Setting("notify_after")
    max_local_jobs = Setting("max_local_jobs")

    def __init__(self, **kwargs: Any) -> None:
        # These are the messages about bad values, by the name of the setting or variable.
        self._mistakes: dict[str, str] = {}
        self._set_by_magic: set[str] = set()
        super().__init__(**kwargs)
        for name, text in variables_set().items():
            if name not in kwargs:
                trait: Setting = getattr(ConsoleLog, name)
                setattr(self, name, trait.parse(self, variable_for(name), text))

    def update_config(self, config: Config) -> None:
        """Note which settings `%config` has changed. That magic calls this method."""
        self._set_by_magic |= config.ConsoleLog.keys()
        super().update_config(config)
        if "max_local_jobs" in config.ConsoleLog:
            # The limit must also hold for `!jupyter consolelog submit`, which is another process.
            os.environ[variable_for("max_local_jobs")] = str(config.ConsoleLog.max_local_jobs)

    @default("enabled")
    def _enabled_by_default(self) -> bool:
        return switch.is_enabled_by_default()


def values_of(settings: ConsoleLog) -> dict[str, Any]:
    """Every setting's value, by its name."""
    return {name: getattr(settings, name) for name in settings.trait_names(config=True)}


def log_options(settings: ConsoleLog) -> LogOptions:
    """The settings that a recorder needs, as a message."""
    return log_options_from(values_of(settings))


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
