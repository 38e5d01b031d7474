"""In terminal IPython, keeps the prompt out of the log and tells results from tracebacks."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from threading import get_ident
from typing import Any

from ...._config.patching import patch
from .. import dual_writer
from ..unrecorded import Bypass
from .streams import StreamTaps, flush_streams


class TerminalTap:
    def __init__(self, undo: ExitStack, streams: StreamTaps, bypass: Bypass) -> None:
        self._undo = undo
        self._streams = streams
        self._bypass = bypass
        self._prompting_thread: int | None = None

    def tap_shell(self, shell: Any, has_run_a_cell: Callable[[], bool]) -> None:
        streams = self._streams
        self._around(shell.displayhook, "write_output_prompt", self._prompting)
        self._around(shell.displayhook, "write_format_data", lambda: streams.as_kind("res"))
        self._around(shell.display_pub, "publish", lambda: streams.as_kind("res"))
        self._around(shell, "_showtraceback", lambda: streams.as_kind("exc"))
        self._around(shell, "ask_yes_no", lambda: self._asking(has_run_a_cell()))
        if not self.hide_prompt(shell):
            self._around(shell, "prompt_for_code", self._prompting)

    def hide_prompt(self, owner: Any) -> bool:
        """That of a shell or a debugger. False if prompt_toolkit does not draw it."""
        if output := _prompt_output(owner):
            patch(self._undo, output, "stdout", _PromptStream(output.stdout, self._choose_stream))
            patch(self._undo, output, "_get_size", _sized_by(self._bypass, output._get_size))
        return bool(output)

    def _around(
        self, owner: Any, name: str, context: Callable[[], AbstractContextManager[None]]
    ) -> None:
        """A method that IPython has renamed costs only a label."""
        if (method := getattr(owner, name, None)) is None:
            return

        def wrapped(*args: Any, **kwargs: Any) -> Any:
            with context():
                return method(*args, **kwargs)

        patch(self._undo, owner, name, wrapped)

    @contextlib.contextmanager
    def _prompting(self) -> Iterator[None]:
        flush_streams()
        self._prompting_thread = get_ident()
        writer = self._streams.writers.get("stdout")
        try:
            with dual_writer.diverted(writer, self._bypass) if writer else contextlib.nullcontext():
                yield
        finally:
            self._prompting_thread = None

    def _asking(self, has_run_a_cell: bool) -> AbstractContextManager[None]:
        """Opening IPython and leaving it at once makes no log, although it asks before it exits."""
        return contextlib.nullcontext() if has_run_a_cell else self._streams.as_kind("")

    def _choose_stream(self, original: Any) -> Any:
        if self._prompting_thread == get_ident() or _is_drawing_a_prompt():
            return self._bypass
        writer = self._streams.writers.get("stdout")
        is_beneath = dual_writer.underlying(writer) is dual_writer.underlying(original)
        return writer if is_beneath else original


class _PromptStream:
    """prompt_toolkit writes both its prompt, and what threads print above it, to one stream."""

    def __init__(self, original: Any, choose: Callable[[Any], Any]) -> None:
        self._original = original
        self._choose = choose

    def write(self, text: str) -> None:
        stream = self._choose(self._original)
        encoding = self._original.encoding or "utf-8"
        text = text.encode(encoding, "replace").decode(encoding)
        type(stream).write(stream, text)  # Not IPython's wrapper, which keeps output history.
        stream.flush()

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # prompt_toolkit would write there instead.
            raise AttributeError(name)
        return getattr(self._original, name)


def _prompt_output(owner: Any) -> Any:
    """prompt_toolkit's output object, if it is the kind that writes to a stream."""
    output = getattr(getattr(owner, "pt_app", None), "output", None)
    output = getattr(output, "vt100_output", output)  # On Windows, it writes through that one.
    return output if hasattr(output, "stdout") and hasattr(output, "_get_size") else None


def _is_drawing_a_prompt() -> bool:
    app = sys.modules["prompt_toolkit"].application.get_app_or_none()
    return app is not None and not getattr(app, "_running_in_terminal", True)


def _sized_by(bypass: Bypass, get_size: Callable[[], Any]) -> Callable[[], Any]:
    """The prompt redraws at once on a resize, before our pty has the new size."""

    def get_real_size() -> Any:
        size = get_size()
        real = bypass.terminal_size()
        return type(size)(rows=real.lines, columns=real.columns) if real else size

    return get_real_size
