"""One look at a kernel, for `wait`: whether it has work left, how that ended, and its file."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from ..._notebooks.file_status import why_not_saved
from ..._store.outputs.file_state import NotSaved
from ..._store.queries import listing
from ..._store.runs.activity import activity_of, latest_batch
from ..._store.runs.failures import has_failed_cell
from ..._store.runs.records import Record, Status
from ..._store.runs.renames import notebook_of
from .. import presenter
from .run_source import KernelWork

if TYPE_CHECKING:
    from ..._notebooks.file_check import FileCheck

_MAX_NAMED_CELLS = 3


def look_at_kernel(record: Record, notebook: str | None) -> KernelWork:
    """With a notebook's real path, this looks at whichever of its sessions has worked last."""
    if notebook and not listing.make_filter(listing.Filters(notebook=notebook))(record):
        notebook = notebook_of(record)  # It has been renamed during the wait.
    if notebook and not _is_working(record):
        record = _latest_at_work(notebook) or record
    notebook = notebook or notebook_of(record)
    activity = activity_of(record)
    work = KernelWork(
        log_id=record.id,
        kernel_id=record.kernel_id,
        notebook=notebook,
        is_working=_is_working(record),
        wants_input=activity is not None and activity.state == "input",
        has_failed=_has_failed(record),
        ending=_ending(record),
    )
    if work.is_working or notebook is None:
        return work
    from ..._notebooks.file_check import check_file  # It imports nbformat, which is slow.

    return _with_file(work, check_file(notebook, record))


def _is_working(record: Record) -> bool:
    """A batch stays open during the gap between two cells."""
    batch = latest_batch(record)
    return not record.finished and bool(record.cell or (batch and batch.ended is None))


def _latest_at_work(notebook: str) -> Record | None:
    """The kernel that Jupyter starts after a death has run nothing, so it is passed over."""
    running = listing.newest_first(listing.Filters(notebook=notebook, running=True))
    if working := next(filter(_is_working, running), None):
        return working
    sessions = listing.newest_first(listing.Filters(notebook=notebook))
    # An earlier release stores neither activity nor batches.
    candidates = (each for each in sessions if each.batch or not each.activity)
    # The newest session may be a `capture` block, or another server's kernel that is long idle.
    return max(candidates, key=_end_of_work, default=None)


def _end_of_work(record: Record) -> float:
    batch = latest_batch(record)
    return (batch.ended if batch else None) or record.last_output or record.created


def _has_failed(record: Record) -> bool:
    if record.status in (Status.FAILED, Status.LOST):
        return True
    batch = latest_batch(record)
    return (batch.outcome != "ok" or batch.failed_cells > 0) if batch else has_failed_cell(record)


def _ending(record: Record) -> str:
    """Say how the latest batch of cells ended, and the session too if that is over."""
    batch = latest_batch(record)
    if record.finished:
        was_cut_short = batch is not None and batch.outcome == "cut short" and not record.death
        return presenter.ending(record) + (" A cell was still running." if was_cut_short else "")
    fields = presenter.status_fields(record)
    cells = f": {fields['last batch']}" if fields.get("last batch") else ""
    error = f" Its last cell failed with {record.error}" if has_failed_cell(record) else ""
    return f"Session {record.id} is idle{cells}.{error}"


def _with_file(work: KernelWork, check: "FileCheck") -> KernelWork:
    saving, name = check.saving, os.path.basename(work.notebook or "")
    if check.unseen:
        ending = (
            f"{_join(check.unseen)} ran while the kernel was not recorded, with an unknown end."
        )
        work = replace(work, has_failed=True, ending=ending)
    elif check.dropped and not work.has_failed:
        ending = f"{_join(check.dropped)} never ran: the request was lost, or the kernel ended."
        work = replace(work, has_failed=True, ending=ending)

    lacks, reason = check.trouble, ""
    if check.missing:
        lacks = f"{name} lacks the outputs of {_join(check.missing)}."
        reason = _why_missing(check)
    elif check.unrecorded:
        lacks = f"{name} may lack the outputs of {_join(check.unrecorded)}."
        reason = "They were not kept, and no page has saved them. Run that again, with a page open."
    return replace(
        work,
        is_working=check.has_work_left,
        lacks=lacks,
        reason=reason,
        may_change=check.may_change,
        save_requests_taken=saving.save_requests_taken,
        save_attempts=saving.save_attempts,
        has_client=saving.has_client,
        has_autosave=saving.autosave,
    )


def _why_missing(check: "FileCheck") -> str:
    saving = check.saving
    if not saving.known_hash:
        return "No page has said that it saves the file. Save it, or use `restore --in-place`."
    if not saving.autosave:
        why = NotSaved.AUTOSAVE_OFF
    elif saving.not_saved or not check.is_known:
        why = saving.not_saved or NotSaved.CHANGED
    else:
        return ""
    return f"It is not being saved: {why_not_saved(why, saving.detail)}"


def _join(cells: list[str]) -> str:
    named, rest = ", ".join(cells[:_MAX_NAMED_CELLS]), len(cells) - _MAX_NAMED_CELLS
    return f"{named} and {rest} more" if rest > 0 else named
