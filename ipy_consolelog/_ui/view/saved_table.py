"""What a notebook's file keeps of a table of jobs: each job's state, as text and HTML."""

import re
from dataclasses import dataclass, field
from html import escape
from typing import NamedTuple

from ..._store.runs.failures import is_failure
from ..._store.runs.records import Record
from ..._store.runs.titles import rank_tag, shorten_end
from .. import presenter
from .job_table import TableReader, TableSnapshot
from .saved_text import dated, printable, saved_text_of
from .serializing import Json

_MAX_ROWS = 500
_MAX_CELL_CHARS = 300
_HEADING = re.compile(r"[\d,]+ (?:job|task)s?\b.*")
_OUTCOME_COUNT = re.compile(r"[\d,]+ (?:failed|stopped|succeeded)")
_ROW_WITH_OUTCOME = re.compile(r"^(?:FAILED|STOPPED|SUCCEEDED)\b.*", re.MULTILINE)
# An export has none of our style sheets. The colours are legible on light and dark backgrounds.
_FAILED_STYLE = "color:#e53935;font-weight:bold"
_CELL_STYLE = "text-align:left;vertical-align:top;padding:2px 8px"
_CODE_STYLE = "background:none;color:inherit;padding:0;white-space:pre-wrap"


class SavedRow(NamedTuple):
    """One job's words, under the table's column headings."""

    status: str
    job: str
    id: str
    took: str
    details: str


@dataclass(frozen=True)
class SavedTable:
    """The states of some jobs at one moment. It is to a table what `SavedView` is to one log."""

    heading: str
    rows: list[tuple[SavedRow, bool]]  # Each row, and whether its job has failed.
    rows_left_out: int
    is_final: bool
    taken_at: float = field(compare=False)

    @classmethod
    def of(cls, snapshot: TableSnapshot) -> "SavedTable":
        counts = ", ".join(count.text for count in snapshot.tally)
        records = snapshot.rows(_MAX_ROWS)
        labelled = zip(records, snapshot.labels(records), strict=True)
        return cls(
            heading=": ".join(filter(None, (snapshot.title, counts))),
            rows=[(_row(record, *label), is_failure(record)) for record, label in labelled],
            rows_left_out=max(0, len(snapshot.jobs) - _MAX_ROWS),
            is_final=snapshot.is_final,
            taken_at=snapshot.taken_at,
        )

    def mimebundle(self, occasion: str) -> dict[str, str]:
        """Return the HTML and the text. `occasion` dates the heading until every job has ended."""
        heading = self.heading if self.is_final else dated(self.heading, occasion, self.taken_at)
        return {"text/html": self._html(heading), "text/plain": self._text(heading)}

    def _text(self, heading: str) -> str:
        rows = [row for row, _ in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join(filter(None, (heading, *lines, self._footer)))

    def _html(self, heading: str) -> str:
        if not self.rows:
            return f"<div><b>{escape(heading)}</b></div>"
        names = (name.capitalize() for name in SavedRow._fields)
        head = "".join(f'<th style="{_CELL_STYLE}">{name}</th>' for name in names)
        body = "\n".join(_row_html(row, has_failed) for row, has_failed in self.rows)
        return (
            f'<div><b>{escape(heading)}</b><div style="max-height:32em;overflow:auto">'
            f'<table style="margin:4px 0;table-layout:auto"><thead><tr>{head}</tr></thead>'
            f"<tbody>\n{body}\n</tbody></table></div>{escape(self._footer)}</div>"
        )

    @property
    def _footer(self) -> str:
        more = f"{self.rows_left_out:,} more are not listed. " if self.rows_left_out else ""
        return f"{more}Read a job's log with: jupyter consolelog logs ID" if self.rows else ""


def refreshed_table(output: Json, references: list[str]) -> dict[str, str] | None:
    """New HTML and text for a table's output, or None if it is to stay as it is.

    It stays if it is final, if its jobs are another machine's, or if it has the outcome of a job
    whose record has been deleted since.
    """
    heading = _saved_heading(output)
    if heading and " when " not in heading:
        return None
    snapshot = TableReader(references).read()
    if not snapshot.rows(1) or _has_outcome_of_any(output, snapshot.missing):
        return None
    return SavedTable.of(snapshot).mimebundle("saved")


def has_new_outcome(output: Json, refreshed: dict[str, str]) -> bool:
    """Whether a job has ended since a table's output was saved."""
    old, new = _saved_heading(output), _saved_heading({"data": refreshed})
    return " when " not in new or _OUTCOME_COUNT.findall(old) != _OUTCOME_COUNT.findall(new)


def _has_outcome_of_any(output: Json, job_ids: list[str]) -> bool:
    rows = _ROW_WITH_OUTCOME.findall(saved_text_of(output))
    return not {word for row in rows for word in row.split()}.isdisjoint(job_ids)


def _saved_heading(output: Json) -> str:
    """A heading has none of the user's text. It is empty for a widget that was never refreshed."""
    found = _HEADING.match(saved_text_of(output))
    return found[0] if found else ""


def _row(record: Record, label: str, folder: str) -> SavedRow:
    words = presenter.table_row(record)
    cells = (
        words.status,
        f"{label} in {folder}" if folder else label,
        rank_tag(record) or record.id,
        words.took if record.finished else "",  # A running job's time would change every second.
        " · ".join(presenter.saved_story(record)),
    )
    return SavedRow(*(printable(shorten_end(cell, _MAX_CELL_CHARS)) for cell in cells))


def _row_html(row: SavedRow, has_failed: bool) -> str:
    # Jupyter typesets text between dollar signs as maths, except inside `pre` and `code`.
    cells = "".join(
        f'<td style="{_CELL_STYLE}"><code style="{_CODE_STYLE}">{escape(cell)}</code></td>'
        for cell in row
    )
    return f'<tr style="{_FAILED_STYLE}">{cells}</tr>' if has_failed else f"<tr>{cells}</tr>"
