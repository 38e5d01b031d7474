"""The `enable`, `disable` and `doctor` commands. They never edit the user's own config files."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import click

from ..._config import notices, switch
from ..._jobs import backends
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.terminal.fold import fold_line

_STARTUP_NAME = "00-ipy-consolelog.py"
# This startup file loads the extension for installs whose shared files IPython does not read, such
# as `pip install --user`. `disable` recognises the file by this exact text.
_PROFILE_STARTUP = """\
# Written by `jupyter consolelog enable`, and removed by `jupyter consolelog disable`.
try:
    __import__("ipy_consolelog._ui.extension", fromlist=["autoload"]).autoload()
except Exception:
    pass  # This profile also serves environments without the package.
"""
_TRIAL_SECONDS = 120
_TRIAL_LINE = "ipy_consolelog trial"


@click.command()
def enable() -> None:
    """Record every kernel and IPython session from now on."""
    flag, startup = Path(paths.enabled_flag_path()), _profile_startup_file()
    try:
        paths.make_private_folder(str(flag.parent))
        flag.touch()
        if not os.path.lexists(startup):
            startup.parent.mkdir(parents=True, exist_ok=True)
            startup.write_text(_PROFILE_STARTUP)
    except OSError as error:
        raise _cannot_write(error, f"Set {switch.SWITCH_VARIABLE}=1 instead") from None
    _confirm_switch("New kernels and IPython sessions will be recorded.", wanted=True)
    for check in _check_kernels():
        click.echo(notices.printable(check.text, sys.stderr), err=True)


@click.command()
def disable() -> None:
    """Undo `enable`. Logs are kept."""
    startup = _profile_startup_file()
    try:
        Path(paths.enabled_flag_path()).unlink(missing_ok=True)
        if startup.is_file() and startup.read_text("utf-8", "replace") == _PROFILE_STARTUP:
            startup.unlink()
    except OSError as error:
        raise _cannot_write(error, f"Set {switch.SWITCH_VARIABLE}=0 instead") from None
    _confirm_switch(
        "New kernels and IPython sessions will not be recorded unless you ask.", wanted=False
    )


@click.command()
def doctor() -> None:
    """Check the set-up, and say how to fix what is wrong."""
    checks = [*_check_switch(), *_check_folders(), _check_recording()]
    checks += [*_check_kernels(), *_check_viewer(), *_check_backends()]
    for check in checks:
        click.echo(notices.printable(f"{check.level:<8}{check.text}", sys.stdout))
    if any(check.level == "problem" for check in checks):
        raise SystemExit(1)


class _CheckResult(NamedTuple):
    """One line of what `doctor` prints."""

    level: str  # "ok", "note" or "problem".
    text: str


def _profile_startup_file() -> Path:
    from IPython.paths import get_ipython_dir

    return Path(get_ipython_dir(), "profile_default", "startup", _STARTUP_NAME)


def _cannot_write(error: OSError, remedy: str) -> ConsoleLogError:
    return ConsoleLogError(f"Cannot change {error.filename} ({error.strerror}). {remedy}.")


def _confirm_switch(outcome: str, *, wanted: bool) -> None:
    """Say what `enable` or `disable` did, and whether a variable overrides that here."""
    click.echo(outcome, err=True)
    if switch.is_on(wanted) != wanted:
        click.echo(f"But {switch.switch_variable()} is set here, and overrides that.", err=True)


def _check_switch() -> Iterator[_CheckResult]:
    from ..._config.settings import ConsoleLog

    with notices.collect_warnings() as warnings:
        is_on = switch.is_on(ConsoleLog().enabled)
    yield from (_CheckResult("problem", warning) for warning in warnings)
    variable = switch.switch_variable()
    if is_on:
        yield _CheckResult(
            "ok", f"Recording is on, by {variable or '`jupyter consolelog enable`'}."
        )
    else:
        remedy = f"Set {variable}=1" if variable else "Run `jupyter consolelog enable`"
        yield _CheckResult("note", f"Recording is not switched on here. {remedy}.")


def _check_folders() -> Iterator[_CheckResult]:
    from ..._session.capture.new_log import why_unwritable

    try:
        logs = os.path.abspath(os.path.expanduser(os.environ.get("IPY_CONSOLELOG_DIRECTORY", "")))
    except FileNotFoundError:
        raise ConsoleLogError("The current folder no longer exists. Change to another.") from None
    with contextlib.suppress(OSError):  # If this fails, the check below says why.
        paths.make_private_folder(paths.state_home())
    for what, folder, variable in (
        ("Logs", logs, "IPY_CONSOLELOG_DIRECTORY"),
        ("Status records and job logs", paths.state_home(), "IPY_CONSOLELOG_HOME"),
    ):
        if problem := why_unwritable(folder):
            remedy = f"Set {variable} to a writable folder."
            yield _CheckResult("problem", f"{what} cannot go to {folder} ({problem}). {remedy}")
        else:
            yield _CheckResult("ok", f"{what} go to {folder}.")


def _check_recording() -> _CheckResult:
    """Record a real IPython, since the user's startup files and config can all prevent that."""
    with tempfile.TemporaryDirectory() as folder:
        trial = {
            switch.SWITCH_VARIABLE: "1",
            "IPY_CONSOLELOG_DIRECTORY": folder,
            "IPY_CONSOLELOG_HOME": folder,
        }
        code = f"print({_TRIAL_LINE!r}); __import__('ipy_consolelog').stop()"
        try:
            result = subprocess.run(
                [sys.executable, "-m", "IPython", "--HistoryManager.enabled=False", "-c", code],
                env={**os.environ, **trial},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TRIAL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return _CheckResult("problem", "IPython did not start. Check your startup files.")
        logs = b"".join(log.read_bytes() for log in Path(folder).glob("console_*.log"))
    if f"| {_TRIAL_LINE}\n".encode() in logs:
        return _CheckResult(
            "ok", "With the switch on, IPython loads the extension and is recorded."
        )
    output = (
        (result.stderr + result.stdout).decode(errors="replace").replace(_TRIAL_LINE, "").strip()
    )
    return _CheckResult(
        "problem",
        "With the switch on, IPython was not recorded. Run `jupyter consolelog enable`, and check "
        "that no config or startup file of yours raises or replaces sys.stdout."
        + (f" IPython said: {fold_line(output.splitlines()[-1], color=False)}" if output else ""),
    )


def _check_kernels() -> Iterator[_CheckResult]:
    from .kernels import check_kernels

    for check in check_kernels(has_server_extension=_has_server_extension()):
        yield _CheckResult(*check)


def _has_server_extension() -> bool:
    if find_spec("jupyter_server") is None:
        return False
    from jupyter_core.paths import jupyter_config_path
    from jupyter_server.extension.config import ExtensionConfigManager

    config = ExtensionConfigManager(read_config_path=jupyter_config_path())
    return bool(config.get_jpserver_extensions().get("ipy_consolelog"))


def _check_backends() -> Iterator[_CheckResult]:
    """A backend that cannot be used is no problem, since most users need none but the local one."""
    for check in backends.check_setup():
        yield _CheckResult("ok" if check.is_usable else "note", check.text)


def _check_viewer() -> Iterator[_CheckResult]:
    if find_spec("jupyter_server") is None:
        yield _CheckResult(
            "note", "No Jupyter server here. Install this package beside the server too."
        )
        return
    from jupyter_core.paths import jupyter_path

    if _has_server_extension():
        yield _CheckResult("ok", "The server extension is enabled.")
    else:
        remedy = "Run `jupyter server extension enable ipy_consolelog`."
        effect = "no notebook is restored, and views need the kernel"
        yield _CheckResult("note", f"The server extension is off, so {effect}. {remedy}")
    plugins = jupyter_path("labextensions", "ipy-consolelog", "package.json")
    if any(map(os.path.exists, plugins)):
        yield _CheckResult("ok", "The JupyterLab and Notebook plugin is installed.")
    else:
        yield _CheckResult("note", "The JupyterLab plugin is missing. Install the package again.")
