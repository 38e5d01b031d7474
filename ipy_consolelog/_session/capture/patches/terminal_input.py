"""Tells the recorder while terminal IPython, or a script, waits in `input` or `getpass`.

A script is patched only if it can notify. A kernel needs no such patch, since it asks its client
for input with a message.
"""

import builtins
import getpass
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from threading import current_thread, main_thread
from typing import Any

from ...._config.patching import patch
from ...events import InputWait
from ..transport.channel import Channel


class _LikeABuiltin(staticmethod):  # type: ignore[type-arg]
    """A function that, as `input` itself, does not become a method when a class holds it."""

    def __reduce__(self) -> str:
        return self.__func__.__qualname__


def report_input_waits(undo: ExitStack, channel: Channel) -> None:
    for module, name in ((builtins, "input"), (getpass, "getpass")):
        wrapped = reporting_its_wait(getattr(module, name), channel)
        # With the name under which it is installed, the wrapper can still be pickled by name.
        wrapped.__module__, wrapped.__qualname__ = module.__name__, name
        patch(undo, module, name, _LikeABuiltin(wrapped) if module is builtins else wrapped)


def reporting_its_wait(ask: Callable[..., Any], channel: Channel) -> Callable[..., Any]:
    """Wrap a function that waits for the user to type something."""

    @wraps(ask)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        # While another thread waits for a key, as in "press Enter to stop", the program works on.
        holds_up_the_run = current_thread() is main_thread()
        try:
            if holds_up_the_run:
                channel.event(InputWait(is_waiting=True))
            return ask(*args, **kwargs)
        except BaseException as error:
            # The traceback of Ctrl-C or Ctrl-D at the prompt must not show this wrapper.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            if holds_up_the_run:
                channel.event(InputWait(is_waiting=False))

    return wrapped
