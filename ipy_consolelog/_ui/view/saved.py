"""What a notebook's file keeps of a view: its log's state and last lines, as text and as HTML.

This is all that nbconvert and other machines can show, so whatever may yet change says its time.
"""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape

from ..._os.conventions import join_command
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.logs.entries import plain_text
from ..._store.outputs.layout import live_view_in
from ..._store.queries.log import Log
from ..._store.queries.tail import last_lines
from ..._store.runs import liveness
from ..._store.runs.info import view_info
from ..._store.runs.records import Record, Status
from .shapes import Json

PAGE_VARIABLE = "JPY_CONSOLELOG_PAGE"

_SAVED_LINES = 10
_SAVED_CHARS = 300
# What follows the Python stack of a crash from Python 3.14, and would fill the saved lines.
_AFTER_A_STACK = re.compile(
    r"^\n?Current thread's C stack trace.*\n(?:  .*\n)*(?:\nExtension modules: .*\n)?", re.MULTILINE
)
_READ_LINES = _SAVED_LINES + 40


@dataclass(frozen=True)
class SavedView:
    """Two are equal if they differ only in when they were taken."""

    log: Log
    heading: str
    remarks: list[str]
    lines: list[str]
    is_final: bool
    taken: float = field(default_factory=time.time, compare=False)

    @classmethod
    def of(cls, log: Log) -> "SavedView":
        record = log._record()  # Before the lines, so that an ended log has them all.
        heading = _heading(record) if record else log.path.name
        remarks = _remarks(view_info(record, str(log.path), []))
        try:
            lines = _last_words(log)
        except ConsoleLogError as error:
            lines, remarks = [], remarks or [str(error)]
        return cls(log, heading, remarks, lines, is_final=bool(record and record.has_outcome))

    def forms(self, moment: str) -> dict[str, str]:
        """`moment` is a word such as "saved", for a heading that says "RUNNING when saved"."""
        clock = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(self.taken))
        heading = self.heading if self.is_final else f"{self.heading} when {moment}, {clock}"
        top = [heading, *self.remarks]
        text = "\n".join([*top, *self.lines, self._whereabouts()])
        return {"text/html": self._html(top), "text/plain": text}

    def without_lines(self) -> str:
        return "\n".join([self.heading, *self.remarks, self._whereabouts()])

    @property
    def _command(self) -> str:
        return f"jupyter consolelog logs -f {join_command([self.log.id or str(self.log.path)])}"

    def _whereabouts(self) -> str:
        return f"Log: {self.log.path}\nFollow it with: {self._command}"

    def _html(self, top: list[str]) -> str:
        page = os.environ.get(PAGE_VARIABLE, "")
        link = f'<a href="{escape(page)}?log={self.log.id}" target="_blank">Open the live log</a>'
        follow = f"{link}, or follow" if page and self.log.id else "Follow"
        bold, lines = (escape("\n".join(each)) for each in (top, self.lines))
        # Jupyter typesets text between dollar signs, except in these elements.
        return (
            f"<div><pre><b>{bold}</b>\n{lines}</pre>"
            f"<p>{follow} it with <code>{escape(self._command)}</code>. "
            f"The file is <code>{escape(str(self.log.path))}</code>.</p></div>"
        )


def fresh_forms(outputs: Iterable[Json]) -> Iterator[tuple[Json, dict[str, str]]]:
    """Each output that shows a log of this machine, with what its data should now have.

    Only a record leads to a file, so a notebook cannot name one. A saved outcome is left alone,
    since it may have outlived its log.
    """
    for output in outputs:
        match live_view_in(output):
            case {"id": str(log_id), "path": str(path)} if paths.is_id(log_id):
                with suppress(ConsoleLogError):
                    record = liveness.load(log_id)
                    if record and _is_of(path, record) and not _tells_outcome(output, record):
                        yield output, SavedView.of(Log(record.path, log_id)).forms("saved")


def _last_words(log: Log) -> list[str]:
    last = last_lines(log, _READ_LINES, inputs=False)  # `tail` would warn in some cell.
    text = "".join(f"{plain_text(each)[:_SAVED_CHARS]}\n" for each in last)
    return _AFTER_A_STACK.sub("", text).split("\n")[:-1][-_SAVED_LINES:]


def _is_of(path: str, record: Record) -> bool:
    """An id can be used again and a folder renamed, but a file's name has its time."""
    return os.path.basename(path) == os.path.basename(record.path)


def _tells_outcome(output: Json, record: Record) -> bool:
    text = "".join(output["data"].get("text/plain", ""))  # A file holds it as a list of lines.
    return record.has_outcome and text.startswith(_heading(record))


def _heading(record: Record) -> str:
    name = _one_line(record.name)
    code = "" if record.exit_code is None else f", exit code {record.exit_code}"
    return f"{record.type.capitalize()} {record.id}{name and f' ({name})'}: {record.status}{code}"


def _remarks(info: Json) -> list[str]:
    """As static/summary.js has them under a live view."""
    error, incomplete = info["error"], info["incomplete"]
    has_cells = info["runner"] in ("kernel", "terminal")
    remarks = [
        info["status"] is not Status.SUCCEEDED and info["message"],
        error and (f"Its last cell failed: {error}" if has_cells else error),
        incomplete and f"This log is incomplete. {incomplete}",
    ]
    return [_one_line(each, 3 * _SAVED_CHARS) for each in remarks if each]


def _one_line(text: str, length: int = _SAVED_CHARS) -> str:
    return "".join(char if char.isprintable() else " " for char in text[:length])
