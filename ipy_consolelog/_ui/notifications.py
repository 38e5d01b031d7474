"""What the command line, the magic and the bell say about a run's notifications, and ask of it."""

import time
from typing import Any

from .._notifications import files
from .._notifications.occasions import occasions_of, prompt_time_of
from .._notifications.sending import SECONDS_PER_URL
from .._notifications.wording import describe
from .._store import paths
from .._store.errors import ConsoleLogError
from .._store.runs import liveness
from .._store.runs.activity import runs_cells
from .._store.runs.durations import format_span
from .._store.runs.records import Record
from .._store.runs.renames import notebook_of
from . import presenter

# A delivery that has not finished after this long has lost its sender.
_UNSETTLED_SECONDS = 4 * SECONDS_PER_URL


def check_can_notify(record: Record) -> None:
    """Raise, with a remedy, unless the run's recorder is there and has a URL to send to."""
    if record.finished:
        raise ConsoleLogError(f"There is nothing to wait for. {presenter.ending(record)}")
    if not record.can_notify:
        remedy = "Set IPY_CONSOLELOG_NOTIFY before you start a run, or use `wait` for this one."
        if runs_cells(record):
            remedy = 'Run `%config ConsoleLog.notify = "URL"` in it, or set IPY_CONSOLELOG_NOTIFY '
            remedy += "before it starts."
        cause = "has no URL to notify, or started without Apprise"
        raise ConsoleLogError(f"{record.type.capitalize()} {record.id} {cause}. {remedy}")


def request(record: Record, *, is_whole_cell: bool = False) -> None:
    """Have the run's recorder notify the user when its present work ends, however short."""
    check_can_notify(record)
    try:
        files.save_request(record.id, is_whole_cell=is_whole_cell)
    except OSError as error:
        raise ConsoleLogError(
            f"Cannot write to {paths.state_home()} ({error.strerror or error}), so the run "
            "cannot be asked. Fix that, and try again."
        ) from None
    check_can_notify(liveness.load(record.id) or record)  # It may have ended in the meantime.


def status_fields(record: Record) -> dict[str, str | None]:
    """The lines of `status` that say what will be notified, and how the last delivery went."""
    if not paths.is_id(record.id):  # The record was made up from a file's first line.
        return {}
    return {"notify": _plan(record), "notification": _last_delivery(record)}


def _plan(record: Record) -> str | None:
    if record.finished:
        return None
    work = "a batch of cells" if runs_cells(record) else "it"
    if files.load_request(record.id):
        if not record.can_notify:
            return "NO: it was asked for, but the run's present recorder has no URL"
        return f"when {work} ends, as asked"
    if record.can_notify and record.notify_after is not None:
        return f"when {work} ends, if that took {format_span(record.notify_after, 2)} or more"
    return None


def _last_delivery(record: Record) -> str | None:
    if not (delivery := files.latest_delivery(record.id)):
        if record.finished and not record.can_notify and files.load_request(record.id):
            return "NOT SENT. It was asked for, but the run's last recorder had no URL."
        return None
    age = time.time() - delivery.time
    what = f'"{delivery.title}", {format_span(age)} ago'
    if delivery.failure:
        return f"FAILED TO SEND {what}. {delivery.failure}"
    if delivery.is_finished:
        return f"sent {what}"
    if age < _UNSETTLED_SECONDS:
        return f'sending "{delivery.title}"'
    return f"MAY NOT HAVE BEEN SENT: {what}. The process that was sending it never finished."


def set_bell(record: Record, *, is_on: bool) -> None:
    if is_on:
        request(record)
    else:
        files.delete_request(record.id)


def bell_state(record: Record) -> dict[str, Any]:
    """What a page's bell needs. Where the run has no URL, the page shows `occasions` itself."""
    occasions = []
    for occasion in occasions_of(record, prompt_time_of(record), time.time()):
        words = describe(record, occasion, notebook_of(record))
        shown = {"title": words.title, "body": words.body}
        occasions.append({"key": occasion.key, "is_end": occasion.kind != "input", **shown})
    is_requested = record.can_notify and not record.finished and files.load_request(record.id)
    return {
        "can_notify": record.can_notify,
        "is_requested": bool(is_requested),
        "has_ended": record.finished,
        "occasions": occasions,
    }
