"""In terminal IPython, keeps the prompt out of the log, and labels results and tracebacks."""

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
    """The patches of the methods through which one shell or debugger prints."""

    def __init__(self, undo: ExitStack, streams: StreamTaps, bypass: Bypass) -> None:
        self._undo = undo
        self._streams = streams
        self._bypass = bypass
        self._prompting_thread: int | None = None

    def tap_shell(self, shell: Any, has_run_a_cell: Callable[[], bool]) -> None:
        streams = self._streams
        self._run_inside(shell.displayhook, "write_output_prompt", self._prompting)
        self._run_inside(shell.displayhook, "write_format_data", lambda: streams.as_kind("res"))
        self._run_inside(shell.display_pub, "publish", lambda: streams.as_kind("res"))
        self._run_inside(shell, "_showtraceback", lambda: streams.as_kind("exc"))
        self._run_inside(shell, "ask_yes_no", lambda: self._asking(has_run_a_cell()))
        if not self.hide_prompt(shell):
            self._run_inside(shell, "prompt_for_code", self._prompting)

    def hide_prompt(self, owner: Any) -> bool:
        """Keep a shell's or debugger's prompt out of the log.

        Returns False, and does nothing, if that prompt is not drawn by prompt_toolkit.
        """
        if output := _prompt_output(owner):
            patch(self._undo, output, "stdout", _PromptStream(output.stdout, self._choose_stream))
            patch(self._undo, output, "_get_size", _with_real_size(self._bypass, output._get_size))
        return bool(output)

    def _run_inside(
        self, owner: Any, name: str, context: Callable[[], AbstractContextManager[None]]
    ) -> None:
        """Patch a method so that it runs inside a context manager.

        If IPython has renamed the method, nothing is patched, and its text is logged as ordinary
        output.
        """
        if (method := getattr(owner, name, None)) is None:
            return

        def wrapped(*args: Any, **kwargs: Any) -> Any:
            with context():
                return method(*args, **kwargs)

        patch(self._undo, owner, name, wrapped)

    @contextlib.contextmanager
    def _prompting(self) -> Iterator[None]:
        """Show what this thread prints, without recording it."""
        flush_streams()
        self._prompting_thread = get_ident()
        writer = self._streams.writers.get("stdout")
        try:
            with dual_writer.diverted(writer, self._bypass) if writer else contextlib.nullcontext():
                yield
        finally:
            self._prompting_thread = None

    def _asking(self, has_run_a_cell: bool) -> AbstractContextManager[None]:
        """Don't log "Do you really want to exit?" before any cell has run.

        Opening IPython and leaving it at once then makes no log.
        """
        return contextlib.nullcontext() if has_run_a_cell else self._streams.as_kind("")

    def _choose_stream(self, original: Any) -> Any:
        """The stream for a write by prompt_toolkit. Only a prompt goes unrecorded."""
        if self._prompting_thread == get_ident() or _is_drawing_a_prompt():
            return self._bypass
        writer = self._streams.writers.get("stdout")
        is_beneath = dual_writer.underlying(writer) is dual_writer.underlying(original)
        return writer if is_beneath else original


class _PromptStream:
    """Stands in for the stream of prompt_toolkit's output, and chooses where each write goes.

    prompt_toolkit writes both its prompt, and what other threads print above the prompt, to that
    stream.
    """

    def __init__(self, original: Any, choose: Callable[[Any], Any]) -> None:
        self._original = original
        self._choose = choose

    def write(self, text: str) -> None:
        stream = self._choose(self._original)
        encoding = self._original.encoding or "utf-8"
        text = text.encode(encoding, "replace").decode(encoding)
        # Calling the class's method skips IPython's wrapper of `write`, which keeps the output
        # history.
        type(stream).write(stream, text)
        stream.flush()

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # prompt_toolkit would write to a buffer if there were one.
            raise AttributeError(name)
        return getattr(self._original, name)


def _prompt_output(owner: Any) -> Any:
    """prompt_toolkit's output object, if it is the kind that writes to a stream."""
    output = getattr(getattr(owner, "pt_app", None), "output", None)
    # On Windows, the output object writes through an inner one.
    output = getattr(output, "vt100_output", output)
    return output if hasattr(output, "stdout") and hasattr(output, "_get_size") else None


def _is_drawing_a_prompt() -> bool:
    app = sys.modules["prompt_toolkit"].application.get_app_or_none()
    return app is not None and not getattr(app, "_running_in_terminal", True)


def _with_real_size(bypass: Bypass, get_size: Callable[[], Any]) -> Callable[[], Any]:
    """Wrap `get_size` so that it gives the size of the real terminal.

    On a resize the prompt is redrawn at once, before the recorder has copied the new size to its
    pty.
    """

    def get_real_size() -> Any:
        size = get_size()
        real = bypass.terminal_size()
        return type(size)(rows=real.lines, columns=real.columns) if real else size

    return get_real_size
