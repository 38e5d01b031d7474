"""Chooses which outputs a session drops when they pass `max_output_bytes`. No I/O.

The largest cell loses outputs first, so that a flood never costs another cell its result. A cell's
size is that of all its executions together. It loses its earlier executions before the middle of
its latest.
"""

from collections.abc import Iterable, Iterator, Mapping

from .execution_files import ExecutionFiles


def shrink(
    executions: Iterable[ExecutionFiles], latest_by_cell: Mapping[str, ExecutionFiles], excess: int
) -> Iterator[ExecutionFiles]:
    """Drop outputs until `excess` bytes are freed. Yields each execution as it loses some."""
    executions_by_cell: dict[str, list[ExecutionFiles]] = {}
    for execution in sorted(executions, key=lambda each: each.number):
        if execution.files.size:
            executions_by_cell.setdefault(execution.cell, []).append(execution)
    sizes = {
        cell: sum(each.files.size for each in of_cell)
        for cell, of_cell in executions_by_cell.items()
    }

    def drop_priority(cell: str) -> tuple[bool, bool, int]:
        oldest = executions_by_cell[cell][0]
        keeps_its_result = oldest.has_a_middle or oldest is not latest_by_cell[cell]
        # If every cell would lose its result, what is left of a flood is dropped before the others.
        return keeps_its_result, not keeps_its_result and oldest.has_lost_its_middle, sizes[cell]

    while excess > 0 and executions_by_cell:
        cell = max(executions_by_cell, key=drop_priority)
        oldest = executions_by_cell[cell][0]
        size_before = oldest.files.size
        if oldest.has_a_middle:
            oldest.drop_from_the_middle()
        else:
            oldest.drop_all()
            del executions_by_cell[cell][0]
            if not executions_by_cell[cell]:
                del executions_by_cell[cell]
        freed = size_before - oldest.files.size
        sizes[cell] -= freed
        excess -= freed
        yield oldest
