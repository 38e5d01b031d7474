"""How `restore` and `export` name cells and sessions, and what they say about an execution."""

import os
import re
import time
from collections.abc import Iterator

from .._journal.mask import Masker, secrets_in
from .._store.outputs.building import CellOutputs
from .._store.outputs.values import Execution, ExecutionState
from .._store.runs.records import Record
from .._store.runs.titles import as_ranges, first_line, name_cell
from .cell_outputs import cause_of_end

_MAX_CELLS_NAMED = 6
_MASKED_LINE_CHARS = 5000


class Remarks:
    """One line for each thing that there is to say, with all the cells that it is true of."""

    def __init__(self) -> None:
        self._cells_by_remark: dict[str, list[str]] = {}
        self._masker = Masker(secrets_in(os.environ))

    def add(self, remark: str, count: int | None, source: str | None) -> None:
        # The line is masked before it is cut, since half a secret would not be recognised.
        line = self._masker.mask_source(first_line(source or "", _MASKED_LINE_CHARS))
        self._cells_by_remark.setdefault(remark, []).append(name_cell(count, line))

    def lines(self) -> Iterator[str]:
        for remark, cells in self._cells_by_remark.items():
            more = len(cells) - _MAX_CELLS_NAMED
            names = ", ".join(cells[:_MAX_CELLS_NAMED]) + (f" and {more} more" if more > 0 else "")
            yield f"{names}: {remark}"


def caveats(execution: Execution, kept: CellOutputs) -> Iterator[str]:
    """Whatever keeps these outputs from being all those of a cell that ran to its end."""
    # A remark starts with the cell's name, so the cause need not repeat it.
    own_name = rf'In \[{execution.count}\]( ".*"(?=[,.]))?'
    cause = re.sub(own_name, "this cell", cause_of_end(execution) or "")
    if execution.state is ExecutionState.RUNNING:
        yield "still running, so there may be more to come."
    elif execution.state is ExecutionState.DIED:
        yield f"running when the kernel died. {cause}"
    elif not execution.ran_to_its_end:
        yield f"not seen to finish. {cause}"
    if kept.has_gaps:
        why = ", since the files that kept them are damaged" if kept.is_damaged else ""
        yield f"some or all outputs are gone{why}. `logs {execution.log_id}` may have their text."


def name_session(record: Record) -> str:
    return f"{record.id} ({time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(record.created))})"


def name_counts(counts: list[int]) -> str:
    return f"In [{', '.join(as_ranges(counts))}]"
