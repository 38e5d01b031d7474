"""The switch and the settings as another process, a kernel, would read them if it had the package.

They come from that kernel's environment and from the IPython configuration that it would load. A
configuration file is a program, so it is run in a Python of its own, and never in the server.
"""

import argparse
import contextlib
import os
import sys
from dataclasses import dataclass, replace
from typing import Any

from . import config_files, switch
from .definitions import variable_for
from .kernel_launch import KernelLaunch, PythonFailed
from .parsing import parse_flag
from .settings import ConsoleLog

_SECTION = "ConsoleLog"
# A restart would not do, since Jupyter reads a kernelspec only for a new kernel.
_EDIT_SPEC = "Turn it on there. Then shut the kernel down, and start a new one."
# The script's arguments are the files, and a later one overrides an earlier one.
_LOAD_FILES = """\
import json, os
from traitlets.config.loader import JSONFileConfigLoader, PyFileConfigLoader
answer = {}
for path in sys.argv[1:]:
    loader = JSONFileConfigLoader if path.endswith(".json") else PyFileConfigLoader
    try:
        answer[path] = dict(loader(*os.path.split(path)[::-1]).load_config().ConsoleLog)
    except Exception as error:
        answer[path] = type(error).__name__
"""


@dataclass(frozen=True)
class WhyUnrecorded:
    """Why a kernel is not recorded, and what to do. Both are sentences, with code in backticks."""

    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


NOT_ENABLED = WhyUnrecorded(
    "Recording is not switched on.",
    "Run `jupyter consolelog enable` in a terminal, and restart the kernel.",
)
STARTED_TOO_EARLY = WhyUnrecorded(
    "The kernel was started before recording was switched on.", "Restart the kernel."
)


def why_off_before_config(launch: KernelLaunch) -> WhyUnrecorded | None:
    """Why the switch is off, if that can be told without running a configuration file."""
    if variable := switch.switch_variable(launch.environ):
        return None if _means_on(launch.environ[variable]) else _off_by_variable(variable, launch)
    is_configured = _command_line_settings(launch) or any(map(_mentions_us, _config_files(launch)))
    return None if is_configured or switch.is_enabled_by_default() else NOT_ENABLED


def read_settings(launch: KernelLaunch, *, is_ipython: bool) -> ConsoleLog | WhyUnrecorded:
    """The settings with which to record the kernel, or why it must not be recorded."""
    if why := why_off_before_config(launch):
        return why
    values: dict[str, Any] = {"enabled": switch.is_enabled_by_default()}
    why = NOT_ENABLED
    sections = load_config_files(launch, is_ipython=is_ipython)
    for path, section in (*sections.items(), (launch.spec_file, _command_line_settings(launch))):
        if isinstance(section, dict):
            values |= section
            why = _off_by_setting(path, launch) if "enabled" in section else why
        elif _mentions_us(path):  # The file may be trying to turn recording or a setting off.
            return WhyUnrecorded(
                f"The settings in {path} could not be read ({section}).",
                "Mend that file, and restart the kernel.",
            )
    if not switch.switch_variable(launch.environ) and not _means_on(values["enabled"]):
        return why
    # Every setting is given, so that none is taken from this process's own environment.
    given = {
        name: launch.environ.get(variable_for(name)) or values.get(name, trait.default_value)
        for name, trait in ConsoleLog.class_traits(config=True).items()
    }
    return ConsoleLog(**given | {"enabled": True})


def _means_on(value: object) -> bool:
    with contextlib.suppress(ValueError):
        return parse_flag(value)
    return False


def _off_by_variable(variable: str, launch: KernelLaunch) -> WhyUnrecorded:
    setting = f"`{variable}={launch.environ[variable]:.40}`"
    if variable in launch.spec_variables:
        return WhyUnrecorded(
            f"Recording is turned off by {setting} in {launch.spec_file}.", _EDIT_SPEC
        )
    if os.environ.get(variable) == launch.environ[variable]:
        return WhyUnrecorded(
            f"Recording is turned off by {setting} in Jupyter's environment.",
            "Set it to 1 where you start Jupyter, and start Jupyter again.",
        )
    return WhyUnrecorded(
        f"Recording is turned off by {setting}, which the command in {launch.spec_file} sets.",
        _EDIT_SPEC,
    )


def _off_by_setting(path: str, launch: KernelLaunch) -> WhyUnrecorded:
    cause = f"Recording is turned off by `ConsoleLog.enabled` in {path}."
    if path == launch.spec_file:
        return WhyUnrecorded(cause, _EDIT_SPEC)
    return WhyUnrecorded(cause, "Set it to True there, and restart the kernel.")


def load_config_files(launch: KernelLaunch, *, is_ipython: bool) -> dict[str, Any]:
    """By file, the settings that it gives, or a string that says why it could not be loaded."""
    if not (files := _config_files(launch)):
        return {}
    # The files may import what only the kernel's Python has. Another kernel may lack traitlets.
    if not (is_ipython and launch.python):
        launch = replace(launch, argv=[sys.executable], environ=os.environ)
    try:
        return dict(launch.ask_python(_LOAD_FILES, *files))
    except PythonFailed as error:
        return dict.fromkeys(files, str(error))


def _config_files(launch: KernelLaunch) -> list[str]:
    """The configuration files that ipykernel would load, the weakest first."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--ipython-dir", "--profile", "--profile-dir", "--config"):
        parser.add_argument(option, nargs="?")
    options = parser.parse_known_args(launch.argv[1:])[0]
    home = options.ipython_dir or config_files.ipython_folder(launch.environ)
    profile = options.profile_dir or os.path.join(home, f"profile_{options.profile or 'default'}")
    folder = os.path.join(launch.cwd, os.path.expanduser(profile))
    paths = config_files.of_profile(folder, launch.python)
    if options.config:
        paths.append(os.path.join(launch.cwd, os.path.expanduser(options.config)))
    return list(filter(os.path.isfile, paths))


def _command_line_settings(launch: KernelLaunch) -> dict[str, str]:
    """The settings in the kernel's own arguments, such as `--ConsoleLog.enabled=False`."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in ConsoleLog.class_trait_names(config=True):
        parser.add_argument(f"--{_SECTION}.{name}", dest=name, nargs="?", default=argparse.SUPPRESS)
    return vars(parser.parse_known_args(launch.argv[1:])[0])


def _mentions_us(path: str) -> bool:
    return config_files.mentions(path, _SECTION)
