"""The switch and the settings, as the server reads them for a kernel that lacks the package."""

import os
import sys
from pathlib import Path

import pytest

from ipy_consolelog._config.kernel_launch import KernelLaunch
from ipy_consolelog._config.kernel_switch import WhyUnrecorded, read_settings

ON, OFF = "c.ConsoleLog.enabled = True", "c.ConsoleLog.enabled = False"
CONFIG = ".ipython/profile_default/ipython_config.py"
KERNEL_CONFIG = ".ipython/profile_default/ipython_kernel_config.py"
JSON_OFF = {CONFIG.replace(".py", ".json"): '{"ConsoleLog": {"enabled": false}}'}
INCLUDED_OFF = {CONFIG: "load_subconfig('more.py')", ".ipython/profile_default/more.py": OFF}
SWITCH = "IPY_CONSOLELOG_TO_FILE"


def settings_of(files, *arguments, is_ipython=True, **variables):
    for name, text in files.items():
        (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / name).write_text(text)
    argv = [sys.executable if is_ipython else "R", *arguments]
    environ = {**os.environ, **variables}
    launch = KernelLaunch(argv, environ, os.getcwd(), "kernel.json", frozenset(variables))
    return read_settings(launch, is_ipython=is_ipython)


@pytest.mark.parametrize(
    ("is_enabled", "files", "arguments", "variables", "cause"),
    [
        (False, {}, [], {}, "not switched on"),
        (True, {}, [], {}, None),
        (False, {}, [], {SWITCH: "yes"}, None),
        (True, {}, [], {SWITCH: "nonsense"}, f"`{SWITCH}=nonsense` in kernel.json"),
        (True, {}, [], {"RAY_DRIVER_CONSOLE_LOG_TO_FILE": "0"}, "RAY_DRIVER"),
        (False, {CONFIG: ON}, [], {}, None),
        (False, {CONFIG: f"# {ON}"}, [], {}, "not switched on"),
        (True, {CONFIG: OFF}, [], {SWITCH: "1"}, None),
        (True, {CONFIG: ON, KERNEL_CONFIG: OFF}, [], {}, "ipython_kernel_config.py"),
        (True, JSON_OFF, [], {}, "ipython_config.json"),
        (True, INCLUDED_OFF, [], {}, "ipython_config.py"),
        (True, {".ipython/profile_x/ipython_config.py": OFF}, ["--profile", "x"], {}, "profile_x"),
        (True, {"o/profile_default/ipython_config.py": OFF}, [], {"IPYTHONDIR": "~/o"}, "/o/"),
        (True, {}, ["--ConsoleLog.enabled=False"], {}, "`ConsoleLog.enabled` in kernel.json"),
        (True, {CONFIG: f"import missing\n{OFF}"}, [], {}, "could not be read (ModuleNotFound"),
        (True, {CONFIG: "import missing"}, [], {}, None),
    ],
)
def test_the_switch_is_read_as_the_kernel_would_read_it(
    state_home, is_enabled, files, arguments, variables, cause
):
    if is_enabled:
        state_home.mkdir()
        (state_home / "enabled").touch()
    settings = settings_of(files, *arguments, **variables)
    assert isinstance(settings, WhyUnrecorded) == bool(cause)
    assert not cause or cause in settings.cause


def test_settings_come_from_the_kernels_environment_and_then_from_the_configuration():
    files = {CONFIG: f"{ON}\nc.ConsoleLog.color = True\nc.ConsoleLog.max_bytes = '1 MB'"}
    settings = settings_of(files, is_ipython=False, IPY_CONSOLELOG_MAX_BYTES="2 MB")
    assert (settings.color, settings.max_bytes, settings.record_input) == (True, 2_000_000, True)
