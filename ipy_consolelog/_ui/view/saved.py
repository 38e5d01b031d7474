"""What a notebook's file keeps of a live view: the run's state and last lines, as text and HTML.

nbconvert and other machines can show nothing else. A state that may still change is therefore
saved with the time at which it was true.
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
from ..._store.runs.info import waiting_for
from ..._store.runs.records import Record
from .. import presenter
from .job_table import id_in, references_in
from .saved_table import refreshed_table
from .saved_text import dated, printable, saved_text_of
from .serializing import Json

# Our server extension sets this environment variable for its kernels, to the URL of our page.
PAGE_VARIABLE = "JPY_CONSOLELOG_PAGE"

_SAVED_LINES = 10
_MAX_LINE_CHARS = 300
_MAX_REMARK_CHARS = 900
# When Python 3.14 or later crashes, it prints its C stack after the Python stack. The C stack would
# fill all the saved lines, so it is left out, and more lines are read to make up for it.
_C_STACK = re.compile(
    r"^\n?Current thread's C stack trace.*\n(?:  .*\n)*(?:\nExtension modules: .*\n)?", re.MULTILINE
)
_LINES_TO_READ = _SAVED_LINES + 40


@dataclass(frozen=True)
class SavedView:
    """A log's state and last lines at one moment. The moment does not count in comparisons."""

    log: Log
    heading: str
    remarks: list[str]
    lines: list[str]
    is_final: bool  # Whether the run has an outcome, so that this view will stay true.
    taken_at: float = field(default_factory=time.time, compare=False)

    @classmethod
    def of(cls, log: Log) -> "SavedView":
        """Read a log's present state and last lines."""
        # The record is read before the lines. If it says that the run has ended, none is missing.
        record = log._record()
        if record:
            heading, remarks = _heading(record), presenter.saved_remarks(record)
        else:
            heading = log.path.name
            remarks = [] if os.path.exists(log.path) else [waiting_for(str(log.path))]
        remarks = [printable(remark[:_MAX_REMARK_CHARS]) for remark in remarks]
        try:
            lines = lines_to_save(log)
        except ConsoleLogError as error:
            lines, remarks = [], remarks or [str(error)]
        return cls(log, heading, remarks, lines, is_final=bool(record and record.has_outcome))

    def mimebundle(self, occasion: str) -> dict[str, str]:
        """Return the HTML and the text, by MIME type.

        `occasion` completes the heading of a run that has not ended: "RUNNING when saved".
        """
        heading = self.heading if self.is_final else dated(self.heading, occasion, self.taken_at)
        state = [heading, *self.remarks]
        text = "\n".join([*state, *self.lines, self._where_to_read()])
        return {"text/html": self._html(state), "text/plain": text}

    def without_lines(self) -> str:
        """Return only the state and where the log is, which is what a terminal shows."""
        return "\n".join([self.heading, *self.remarks, self._where_to_read()])

    @property
    def _follow_command(self) -> str:
        return f"jupyter consolelog logs -f {join_command([self.log.id or str(self.log.path)])}"

    def _where_to_read(self) -> str:
        return f"Log: {self.log.path}\nFollow it with: {self._follow_command}"

    def _html(self, state: list[str]) -> str:
        page = os.environ.get(PAGE_VARIABLE, "")
        link = f'<a href="{escape(page)}?log={self.log.id}" target="_blank">Open the live log</a>'
        follow = f"{link}, or follow" if page and self.log.id else "Follow"
        bold, lines = escape("\n".join(state)), escape("\n".join(self.lines))
        # Jupyter typesets text between dollar signs as maths, except inside `pre` and `code`.
        return (
            f"<div><pre><b>{bold}</b>\n{lines}</pre>"
            f"<div>{follow} it with <code>{escape(self._follow_command)}</code>. "
            f"The file is <code>{escape(str(self.log.path))}</code>.</div></div>"
        )


def refreshed_mimebundles(outputs: Iterable[Json]) -> Iterator[tuple[Json, dict[str, str]]]:
    """Yield each output that shows a log or jobs of this machine, with new HTML and text for it.

    The log's file is found through its record, so a notebook cannot make us read a file of its
    choosing. An output that already tells the outcome is left alone, since the log may have been
    deleted since.
    """
    for output in outputs:
        match live_view_in(output):
            case {"id": str(log_id), "path": str(path)} if paths.is_id(log_id):
                with suppress(ConsoleLogError):
                    record = liveness.load(log_id)
                    if record and _is_log_of(record, path) and not _tells_outcome(output, record):
                        yield output, SavedView.of(Log(record.path, log_id)).mimebundle("saved")
            case view if references := references_in(view):
                if forms := refreshed_table(output, references):
                    yield output, forms


def ids_shown_by(output: Json) -> list[str]:
    """The id of the log that an output shows live, or the ids of its table's jobs."""
    match live_view_in(output):
        case {"id": str(log_id)}:
            ids = [log_id]
        case view:
            ids = list(map(id_in, references_in(view) or ()))
    return list(filter(paths.is_id, ids))


def lines_to_save(log: Log) -> list[str]:
    # `Log.tail` is not used here, because its warnings would appear in one of the user's cells.
    entries = last_lines(log, _LINES_TO_READ, inputs=False)
    text = "".join(f"{plain_text(entry)[:_MAX_LINE_CHARS]}\n" for entry in entries)
    lines = _C_STACK.sub("", text).split("\n")[:-1]
    return lines[-_SAVED_LINES:]


def _is_log_of(record: Record, path: str) -> bool:
    """Compare file names, which contain the start time. Ids are reused, and folders renamed."""
    return os.path.basename(path) == os.path.basename(record.path)


def _tells_outcome(output: Json, record: Record) -> bool:
    return record.has_outcome and saved_text_of(output).startswith(_heading(record))


def _heading(record: Record) -> str:
    return presenter.saved_heading(record, printable(record.name[:_MAX_LINE_CHARS]))
