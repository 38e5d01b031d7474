"""Lists records, newest first, reading only those that are asked for."""

import functools
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .. import paths
from ..errors import ConsoleLogError
from ..outputs import page_reports
from ..runs import index, liveness, renames
from ..runs.failures import is_failure
from ..runs.index import Indexed
from ..runs.records import Record, Status
from ..runs.titles import title

_NEIGHBOURS = 40
_LEAST_OF_ID = 4  # A shorter name would be found in random ids by chance.

FinishedRecordCache = dict[
    str, tuple[int, Record]
]  # Records with an outcome, and their files' versions.


@dataclass(frozen=True)
class Filters:
    """A record must pass all that are set, but with both `failed` and `running`, either will do."""

    failed: bool = False  # See `failures.is_failure`.
    running: bool = False  # Pending ones too.
    since: float | None = None  # It was running at this time, or later. See `times.parse_since`.
    folder: str | None = None  # It ran there, or below.
    name: str | None = None  # Its title, name or id holds this text, in any case.
    notebook: str | None = None  # Its own kernels, and any on which a page has run its cells.


ALL = Filters()


def newest_first(
    filters: Filters = ALL,
    after: str | None = None,
    settled: FinishedRecordCache | None = None,
    entries: list[Indexed] | None = None,
) -> Iterator[Record]:
    """Those that pass, from the first or after a `place_of`. A damaged one is `LOST`, and says why.

    A caller that asks again and again keeps one `settled`, and is spared reading those again.
    """
    place = None if after is None else parse_place(after)
    passes = sieve(filters)
    for entry in entries or index.scan():
        if (place is None or entry[:2] < place) and _may_pass(entry, filters):
            record = load(entry, settled)
            if record and passes(record):
                yield record


def around(records: list[Record], entries: list[Indexed]) -> list[Record]:
    """The runs just before and after these. A few alone would not show what varies between runs."""
    reach, shown = _NEIGHBOURS // (2 * len(records) or 1), {each.id for each in records}
    places = (at for at, each in enumerate(entries) if each.id in shown)
    near = {each for at in places for each in entries[max(0, at - reach) : at + reach + 1]}
    return [record for each in near if each.id not in shown and (record := load(each))]


def orphans() -> list[Record]:
    if not os.path.isdir(paths.slurm_folder()):  # Most users are spared reading every lost record.
        return []
    unsettled = (load(each) for each in index.scan() if not each.outcome)
    return [each for each in unsettled if each and each.is_orphan]


def load_all(settled: FinishedRecordCache | None = None) -> list[Record]:
    records = list(newest_first(settled=settled))
    if settled:
        for deleted in settled.keys() - {each.id for each in records}:
            settled.pop(deleted, None)
    return records


def place_of(record: Record) -> str:
    """Where it stands in the list. That still holds once it has been deleted."""
    return f"{record.created!r}:{record.id}"


def parse_place(place: str) -> tuple[float, str]:
    created, _, log_id = place.partition(":")
    try:
        return float(created), paths.check_id(log_id)
    except (ValueError, ConsoleLogError):
        raise ConsoleLogError(
            f"{place!r:.80} is not a place in the list. Pass one that listing gave you."
        ) from None


def load(entry: Indexed, settled: FinishedRecordCache | None = None) -> Record | None:
    """None if it has been deleted since."""
    if settled and (known := settled.get(entry.id)) and known[0] == entry.version:
        return known[1]
    try:
        record = liveness.load(entry.id)
    except ConsoleLogError as error:
        damaged = Record(entry.id, type="unknown", status=Status.LOST, message=str(error), host="")
        damaged.created = damaged.heartbeat = entry.created
        return damaged
    if settled is not None and record and entry.outcome:
        settled[entry.id] = entry.version, record
    return record


def _may_pass(entry: Indexed, filters: Filters) -> bool:
    return not entry.outcome or _state_passes(filters, entry.is_failure, False, entry.ended)


def _state_passes(filters: Filters, is_failed: bool, is_running: bool, last_alive: float) -> bool:
    if filters.since is not None and last_alive < filters.since:
        return False
    if filters.failed or filters.running:
        return (filters.failed and is_failed) or (filters.running and is_running)
    return True


def sieve(filters: Filters) -> Callable[[Record], bool]:
    """Whether a record passes. It remembers what it has seen on disk, so use it for one pass."""
    notebook_of = renames.finder()
    notebook = filters.notebook and os.path.realpath(filters.notebook)
    kernels = page_reports.load(notebook).kernels if notebook else []
    ran_in_folder = _folder_test(filters.folder) if filters.folder else None

    def passes(record: Record) -> bool:
        is_failed, is_running = is_failure(record), not record.finished
        last_alive = time.time() if is_running else record.last_alive
        return (
            _state_passes(filters, is_failed, is_running, last_alive)
            and (not filters.name or _is_named(record, notebook_of(record), filters.name))
            and (not notebook or record.kernel_id in kernels or notebook_of(record) == notebook)
            and (not ran_in_folder or ran_in_folder(record))
        )

    return passes


def _is_named(record: Record, notebook: str | None, text: str) -> bool:
    log_id = record.id if len(text) >= _LEAST_OF_ID or text == record.id else ""
    return text.casefold() in f"{record.name}\n{title(record, notebook)}\n{log_id}".casefold()


def _folder_test(wanted: str) -> Callable[[Record], bool]:
    top, exists = os.path.join(os.path.realpath(wanted), ""), functools.cache(os.path.isdir)

    @functools.cache
    def is_within(folder: str) -> bool:
        return bool(folder) and os.path.join(os.path.realpath(folder), "").startswith(top)

    def ran_there(record: Record) -> bool:
        if record.cwd and (is_within(record.cwd) or exists(record.cwd)):
            return is_within(record.cwd)
        # An older record has no folder, and a folder may have been renamed. A session's log tells.
        is_beside = record.type == "session" and not record.path.startswith(paths.state_home())
        return is_beside and is_within(os.path.dirname(record.path))

    return ran_there
