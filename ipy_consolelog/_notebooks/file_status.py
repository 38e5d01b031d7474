"""Says when a kernel's notebook was last brought up to date, or why it is not being."""

import time

from .._store.outputs import page_reports
from .._store.outputs.file_state import NotSaved
from .._store.runs.records import Record

_REMEDY = "`jupyter consolelog restore --in-place` adds any outputs that it lacks."
_WHY_NOT_SAVED = {
    NotSaved.TURNED_OFF: "ConsoleLogApp.save_notebooks or auto_restore is off.",
    NotSaved.OTHER_EXTENSION: "another server extension keeps the document.",
    NotSaved.AUTOSAVE_OFF: "autosave is off in its page, or no page has said that it is on.",
    NotSaved.DISCARDED: "it was closed with Discard.",
    NotSaved.READ_ONLY: "it is read-only.",
    NotSaved.GONE: "it has been moved or deleted, or is not on the server's disk.",
    NotSaved.TEXT_ONLY: "it is a text file, which cannot hold outputs.",
    NotSaved.CHANGED: "another program or page has changed it.",
    NotSaved.OUTPUTS_REMOVED: "a save hook removes its outputs.",
    NotSaved.WRITE_FAILED: "it could not be written ({detail}).",
    NotSaved.NEEDS_CONSENT: "cells that differ from those that ran were left alone.",
}


def describe_file(record: Record, notebook: str | None) -> str | None:
    """None if no page has reported on this kernel's notebook, whose path is given."""
    if not notebook or not record.kernel_id:
        return None
    saving = page_reports.load(notebook).file.by_kernel.get(record.kernel_id)
    if saving is None:
        return None
    if saving.not_saved:
        return f"Not being kept up to date: {why_not_saved(saving.not_saved, saving.detail)}"
    if saving.written_at and saving.written_at > saving.page_saved_at:
        return f"Brought up to date at {_clock(saving.written_at)}, with no page open."
    saved = f"Last saved at {_clock(saving.page_saved_at)}."
    if record.finished or not saving.autosave:
        return saved
    return f"{saved} While no page is open, the server adds new outputs."


def why_not_saved(why: NotSaved, detail: str) -> str:
    """The end of a sentence that gives the reason, and then one that gives the remedy."""
    return f"{_WHY_NOT_SAVED[why].format(detail=detail)} {_REMEDY}"


def _clock(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
