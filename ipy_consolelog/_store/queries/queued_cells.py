"""Counts the cells that wait in a kernel's queue.

A kernel sees a request only when it starts it, so only the pages that sent the requests know them.
The queue is first in, first out. So the cells that wait are those which pages sent after the latest
request that the kernel has started.
"""

from ..outputs import page_reports
from ..runs.activity import latest_batch
from ..runs.records import Record
from ..runs.renames import notebook_of


def count_queued_cells(record: Record) -> int | None:
    """How many cells wait behind the running one. None if no page reports on this kernel.

    A cell that has been queued twice counts once.
    """
    batch = latest_batch(record)
    if record.finished or not batch or not (path := notebook_of(record)):
        return None
    notebook = page_reports.load(path)
    if record.kernel_id not in notebook.kernels:
        return None
    # After a failure, the kernel skips its queue.
    if batch.ended or batch.outcome not in (None, "ok"):
        return 0
    sent = [each for each in notebook.cells.values() if each.kernel == record.kernel_id]
    # No report has the batch's requests if another client sent them, or if their cells have been
    # queued again.
    started = (each.sent for each in sent if each.request in batch.requests)
    latest_started = max(started, default=batch.started)
    return sum(each.sent >= latest_started and each.request not in batch.requests for each in sent)
