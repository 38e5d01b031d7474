"""Remembers the last line that a run has shown, so that a list of runs need read no log. No I/O."""

from .._store.terminal.colors import strip_color

# A traceback is left out, since the record has its exception or its signal.
_SHOWN_KINDS = ("out", "err", "res")
_MAX_LENGTH = 300
_SEARCHED_LENGTH = 8000  # Only this much of a text's end is looked at.
# Stdout that a program had buffered arrives just after its last words on stderr.
_FLUSH_SECONDS = 1.0


class LastLine:
    """The latest masked text that is not blank: of any kind, and of stderr alone."""

    def __init__(self, line: str | None = None) -> None:
        self._text = line or ""
        self._stderr_text = ""
        self._time = self._stderr_time = 0.0

    def note(self, kind: str, text: str, time: float) -> None:
        """Every finished line comes through here, so finding the line is left until it is read."""
        if kind in _SHOWN_KINDS and text and not text.isspace():
            self._text, self._time = text, time
            if kind == "err":
                self._stderr_text, self._stderr_time = text, time

    def get(self, unfinished: str = "") -> str | None:
        """The last line of `unfinished`, or else the last finished line, without colours."""
        return _last_line_of(unfinished) or _last_line_of(self._text)

    def get_after_failure(self) -> str | None:
        """The line that most likely says why the run failed."""
        is_recent = self._time - self._stderr_time < _FLUSH_SECONDS
        return self.get(self._stderr_text if is_recent else "")


def _last_line_of(text: str) -> str | None:
    end = strip_color(text[-_SEARCHED_LENGTH:]).rstrip()
    line = end.rpartition("\n")[2].strip()
    if len(text) > _SEARCHED_LENGTH and "\n" not in end:  # The line's start has been cut off.
        return f"…{line[1 - _MAX_LENGTH :]}" if line else None
    return (line if len(line) <= _MAX_LENGTH else f"{line[: _MAX_LENGTH - 1]}…") or None
