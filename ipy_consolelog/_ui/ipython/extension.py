"""Loads the extension into IPython, and unloads it.

While recording is switched off, loading only registers the magic and the settings. Every kernel
does that as it starts, so it must be quick: here and in `magic.py`, the code that records is
imported only by the functions that need it.
"""

import os
import sys
from contextlib import ExitStack
from traceback import walk_stack
from typing import Any

from ..._config import notices, switch
from ..._config.patching import patch
from ..._config.settings import ConsoleLog, settings_for
from ..._config.shell import find_shell, is_cell, is_kernel
from . import magic

_EXTENSION = "ipy_consolelog"
_installed: dict[Any, ExitStack] = {}  # For each shell, what undoes our changes to it.


def load(shell: Any) -> None:
    """Load for `%load_ext`, and say whether the session is recorded."""
    if _is_loading_from_config():
        autoload()
        return
    from ..._session.capture import api

    with notices.collect_warnings() as warnings:
        _install(shell)
        _start_if_switched_on(shell)
    for warning in warnings:
        notices.warn(warning)
    is_explained = warnings and not api.current()  # The warning has said why there is no log.
    if not is_explained and not magic.will_say_state(shell):
        magic.say_state(shell)


def autoload() -> None:
    """Load for a startup file or IPython's configuration, and print nothing but warnings."""
    shell = find_shell()
    if shell is None or shell in _installed:
        return
    with ExitStack() as collecting:
        warnings = collecting.enter_context(notices.collect_warnings())
        _install(shell)
        has_begun = _start_if_switched_on(shell, is_startup=True)
        # A kernel has no cell to show a warning in yet. Even if there is no warning so far, a
        # recorder that is still starting may fail.
        if is_kernel(shell) and (warnings or has_begun):
            _warn_at_first_cell(shell, collecting.pop_all(), warnings)
            return
    for warning in warnings:
        notices.warn(warning)


def unload(shell: Any) -> None:
    """Stop recording, and remove the magic and the settings."""
    from ..._session.capture import api

    api.stop()
    if undo := _installed.pop(shell, None):
        undo.close()


def _install(shell: Any) -> None:
    if shell not in _installed:
        undo = _installed[shell] = ExitStack()
        settings = ConsoleLog(parent=shell)
        shell.configurables.append(settings)  # `%config` finds the settings in this list.
        undo.callback(shell.configurables.remove, settings)
        settings.observe(lambda change: _on_enabled_changed(shell, change["new"]), "enabled")
        shell.register_magic_function(magic.consolelog, "line_cell", magic.NAME)
        for table in shell.magics_manager.magics.values():
            undo.callback(table.pop, magic.NAME, None)
        _allow_unloading(undo, shell.extension_manager)


def _start_if_switched_on(shell: Any, *, is_startup: bool = False) -> bool:
    """Start recording if the switch is on, and return whether a recording has begun."""
    enabled = settings_for(shell).enabled
    if switch.RUN_VARIABLE in os.environ and is_kernel(shell):
        from ..._session.capture.batch_kernels import is_wanted_by_job

        enabled = is_wanted_by_job(shell) or enabled
    if not switch.is_on(enabled):
        return False
    from ..._session.capture import api

    api.start_if_switched_on(shell, enabled, is_startup=is_startup)
    return api.has_begun()


def _on_enabled_changed(shell: Any, enabled: bool) -> None:
    """Start or stop recording after `%config ConsoleLog.enabled` has been changed."""
    from ..._session.capture import api

    if switch.is_on(enabled):
        api.start_if_switched_on(shell, enabled)
    elif not enabled:
        api.stop()


def _allow_unloading(undo: ExitStack, manager: Any) -> None:
    """Let `%unload_ext` undo an automatic load.

    IPython unloads only the extensions that it lists as loaded. If this one were listed from the
    start, `%load_ext` would answer "already loaded", when it should say where the log is.
    """
    unload_extension = manager.unload_extension

    def unload_even_if_automatic(name: str) -> Any:
        if name == _EXTENSION:
            manager.loaded.add(name)
        return unload_extension(name)

    patch(undo, manager, "unload_extension", unload_even_if_automatic)


def _is_loading_from_config() -> bool:
    """Whether IPython is working through `InteractiveShellApp.extensions`."""
    callers = walk_stack(sys._getframe())
    return any(frame.f_code.co_name == "init_extensions" for frame, _ in callers)


def _warn_at_first_cell(shell: Any, collecting: ExitStack, warnings: list[str]) -> None:
    """Keep collecting warnings, and show them when the user runs a first cell."""

    def show(info: object) -> None:
        # Nobody sees the output of `exec_lines`, `.ipy` startup files or a client's helpers.
        if not getattr(shell, "parent_header", True) or not is_cell(shell, info):
            return
        shell.events.unregister("pre_run_cell", show)
        collecting.close()
        for warning in warnings:
            notices.warn(warning)

    shell.events.register("pre_run_cell", show)
