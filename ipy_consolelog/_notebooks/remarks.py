"""How `restore` and `export` name cells and sessions."""

import time

from .._store.status import Record
from .._store.titles import as_ranges
from .._ui.cli.console import Console


class Remarks:
    """One line for each thing that there is to say, with all the cells that it is true of."""

    def __init__(self) -> None:
        self._cells: dict[str, list[int]] = {}

    def add(self, remark: str, number: int) -> None:
        self._cells.setdefault(remark, []).append(number)

    def say(self, console: Console) -> None:
        for remark, numbers in self._cells.items():
            console.say(f"{'Cell' if len(numbers) == 1 else 'Cells'} {_spans(numbers)}: {remark}")


def name_session(record: Record) -> str:
    return f"{record.id} ({time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(record.created))})"


def name_counts(counts: list[int]) -> str:
    return f"In [{_spans(counts)}]"


def _spans(numbers: list[int]) -> str:
    return ", ".join(as_ranges(numbers))
