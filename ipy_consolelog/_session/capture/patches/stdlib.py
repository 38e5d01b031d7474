"""Patches of the standard library: `os.putenv`, `termios.tcsetattr` and `subprocess.Popen`."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from ...._config.notices import never_raises
from ...._config.patching import patch
from ...._journal.mask import secrets_in
from ...events import Secrets
from ..transport.channel import Channel
from ..transport.child_output import ChildOutput


def call_before(
    undo: ExitStack,
    module: Any,
    name: str,
    listener: Callable[..., object],
    on_error: Callable[[], object] | None = None,
) -> None:
    """Patch a module's function so that `listener` is called first, with the same arguments.

    `on_error` is called if the function then raises.
    """
    function, tell = getattr(module, name), never_raises(listener)

    def wrapped(*args: Any, **kwargs: Any) -> Any:
        tell(*args, **kwargs)
        try:
            return function(*args, **kwargs)
        except Exception:
            if on_error:
                on_error()
            raise

    # With the function's own name and module, the wrapper can still be pickled by name.
    wrapped.__module__, wrapped.__doc__ = module.__name__, function.__doc__
    wrapped.__name__ = wrapped.__qualname__ = name
    patch(undo, module, name, wrapped)


def follow_secrets(undo: ExitStack, channel: Channel) -> None:
    """Tell the recorder of secrets that the program puts in its environment after it has started.

    `os.environ` sets each variable through `os.putenv`.
    """

    def report(*arguments: Any) -> None:
        if len(arguments) == 2 and all(isinstance(each, str | bytes) for each in arguments):
            name, value = map(os.fsdecode, arguments)
            if secrets := secrets_in({name: value}):
                channel.event(Secrets(values=list(secrets)))

    call_before(undo, os, "putenv", report)


def drain_before_mode_changes(undo: ExitStack, channel: Channel) -> None:
    """Text printed before `getpass` or raw mode must reach the terminal before its modes change."""
    import termios

    tty = sys.modules.get("tty")  # `tty` takes its own reference to the function.
    for module in filter(None, (termios, tty)):
        call_before(undo, module, "tcsetattr", lambda *_, **__: channel.barrier())


def redirect_child_output(undo: ExitStack, child_output: ChildOutput) -> None:
    """Give a kernel's child a pipe to the recorder, where it would get the server's terminal.

    `subprocess.run`, its relatives and asyncio all start their children through `Popen`.
    """
    if not child_output.for_recorder:
        return
    initialize = subprocess.Popen.__init__

    @functools.wraps(initialize)
    def initialize_with_our_pipes(*args: Any, **kwargs: Any) -> None:
        for name in {"stdout", "stderr"} & kwargs.keys():
            kwargs[name] = child_output.pipe_for(kwargs[name])
        initialize(*args, **kwargs)

    patch(undo, subprocess.Popen, "__init__", initialize_with_our_pipes)
