"""Chooses what a session gives up when its kept outputs pass `max_output_bytes`. No I/O.

The largest cell gives first, so that a flood never costs another cell its result. A cell is all of
its runs together, and gives up the earlier runs before the middle of its latest.
"""

from collections.abc import Iterable, Iterator, Mapping

from .execution_files import ExecutionFiles


def shrink(
    executions: Iterable[ExecutionFiles], latest_by_cell: Mapping[str, ExecutionFiles], excess: int
) -> Iterator[ExecutionFiles]:
    """Drop outputs until `excess` bytes are freed. Yields each execution as it loses some."""
    runs_by_cell: dict[str, list[ExecutionFiles]] = {}
    for execution in sorted(executions, key=lambda each: each.number):
        if execution.files.size:
            runs_by_cell.setdefault(execution.cell, []).append(execution)
    sizes = {cell: sum(each.files.size for each in runs) for cell, runs in runs_by_cell.items()}

    def readiness_to_give(cell: str) -> tuple[bool, bool, int]:
        oldest = runs_by_cell[cell][0]
        keeps_its_result = oldest.has_a_middle or oldest is not latest_by_cell[cell]
        # When no cell can give and keep its result, what is left of a flood goes before the rest.
        return keeps_its_result, not keeps_its_result and oldest.has_lost_its_middle, sizes[cell]

    while excess > 0 and runs_by_cell:
        cell = max(runs_by_cell, key=readiness_to_give)
        oldest = runs_by_cell[cell][0]
        size_before = oldest.files.size
        if oldest.has_a_middle:
            oldest.drop_from_the_middle()
        else:
            oldest.drop_all()
            del runs_by_cell[cell][0]
            if not runs_by_cell[cell]:
                del runs_by_cell[cell]
        freed = size_before - oldest.files.size
        sizes[cell] -= freed
        excess -= freed
        yield oldest
