"""The few calls into the standard library that the recorder must hear of."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from ..._config.notices import never_raises
from ..._config.patching import patch
from ..._journal.mask import secrets_in
from ..events import Secrets
from .channel import Channel


def tell_first(
    undo: ExitStack,
    module: Any,
    name: str,
    listener: Callable[..., object],
    on_error: Callable[[], object] | None = None,
) -> None:
    """Have `listener` called with a function's arguments, just before the function is."""
    function, tell = getattr(module, name), never_raises(listener)

    def wrapped(*args: Any, **kwargs: Any) -> Any:
        tell(*args, **kwargs)
        try:
            return function(*args, **kwargs)
        except Exception:
            if on_error:
                on_error()
            raise

    # So that it is still pickled by name.
    wrapped.__module__, wrapped.__doc__ = module.__name__, function.__doc__
    wrapped.__name__ = wrapped.__qualname__ = name
    patch(undo, module, name, wrapped)


def follow_secrets(undo: ExitStack, channel: Channel) -> None:
    """Programs load secrets after they start, and `os.environ` sets each through `putenv`."""

    def report(*arguments: Any) -> None:
        if len(arguments) == 2 and all(isinstance(each, str | bytes) for each in arguments):
            name, value = map(os.fsdecode, arguments)
            if secrets := secrets_in({name: value}):
                channel.event(Secrets(values=list(secrets)))

    tell_first(undo, os, "putenv", report)


def drain_before_mode_changes(undo: ExitStack, channel: Channel) -> None:
    """Text printed before `getpass` or raw mode must reach the terminal before its modes change."""
    import termios

    tty = sys.modules.get("tty")  # It takes its own reference when it is imported.
    for module in filter(None, (termios, tty)):
        tell_first(undo, module, "tcsetattr", lambda *_, **__: channel.barrier())
