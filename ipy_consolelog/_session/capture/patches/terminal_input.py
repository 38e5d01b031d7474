"""Tells the recorder while terminal IPython, or a script, waits in `input` or `getpass`.

A script is patched only if it can notify. A kernel needs no such patch, since it asks its client
for input with a message.
"""

import builtins
import getpass
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any

from ...._config.patching import patch
from ...events import InputWait
from ..transport.channel import Channel


def report_input_waits(undo: ExitStack, channel: Channel) -> None:
    for module, name in ((builtins, "input"), (getpass, "getpass")):
        wrapped = reporting_its_wait(getattr(module, name), channel)
        # With the name under which it is installed, the wrapper can still be pickled by name.
        wrapped.__module__, wrapped.__qualname__ = module.__name__, name
        patch(undo, module, name, wrapped)


def reporting_its_wait(ask: Callable[..., Any], channel: Channel) -> Callable[..., Any]:
    """Wrap a function that waits for the user to type something."""

    @wraps(ask)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        try:
            channel.event(InputWait(is_waiting=True))
            return ask(*args, **kwargs)
        except BaseException as error:
            # The traceback of Ctrl-C or Ctrl-D at the prompt must not show this wrapper.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            channel.event(InputWait(is_waiting=False))

    return wrapped
