"""Lists records, newest first. It loads only those that the caller gets as far as."""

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
from ..runs.index import IndexEntry
from ..runs.info import submitting_notebook
from ..runs.job_kernels import batch_notebook_of, is_shown_by_its_job
from ..runs.records import Record, Status
from ..runs.titles import title

_NEIGHBOURS = 40  # `nearby_runs` gives at most this many runs.
_MIN_ID_MATCH_LENGTH = 4  # A shorter text would be found in random ids by chance.

# By id, the version of a record's file and the record. It holds only records with an outcome.
FinishedRecordCache = dict[str, tuple[int, Record]]


@dataclass(frozen=True)
class Filters:
    """Which runs to list. A run must pass every filter that is set.

    The exception is `failed` together with `running`, where it must pass either one.
    """

    failed: bool = False  # See `failures.is_failure`.
    running: bool = False  # This includes pending runs.
    since: float | None = None  # The run was alive at this time or later. See `times.parse_since`.
    folder: str | None = None  # It ran in this folder, or below.
    folder_text: str | None = None  # With `folder`: or its folder's path contains this text.
    name: str | None = None  # Its title, name or id contains this text, ignoring case.
    notebook: str | None = None  # It is this notebook's kernel, or a page ran its cells there.
    with_submitted_jobs: bool = True  # `name` also finds the jobs that such a notebook submitted.
    # `notebook` also finds a run of its file by papermill or the like: the job, or else the kernel.
    with_batch_runs: bool = False
    with_kernels_of_jobs: bool = False  # Few callers want these, since a job's log has their lines.


ALL = Filters()


def newest_first(
    filters: Filters = ALL,
    after: str | None = None,
    cache: FinishedRecordCache | None = None,
    entries: list[IndexEntry] | None = None,
) -> Iterator[Record]:
    """The records that pass the filters, from the newest or from after a `place_of`.

    A damaged record is listed as `LOST`, with the reason as its message. A caller that lists again
    and again can keep one `cache`, so that finished records are read only once. One that has just
    called `index.scan` can pass the result as `entries`.
    """
    place = None if after is None else parse_place(after)
    passes = make_filter(filters)
    for entry in entries or index.scan():
        if (place is None or (entry.created, entry.id) < place) and _may_pass(entry, filters):
            record = load(entry, cache)
            if record and passes(record) and _is_listed(record, filters):
                yield record


def _is_listed(record: Record, filters: Filters) -> bool:
    return not record.job or filters.with_kernels_of_jobs or not is_shown_by_its_job(record)


def nearby_runs(records: list[Record], entries: list[IndexEntry]) -> list[Record]:
    """The runs just before and after these ones.

    Titles are shortened to what differs between runs, which a few runs alone would not show.
    """
    on_each_side = _NEIGHBOURS // (2 * len(records) or 1)
    given_ids = {each.id for each in records}
    near: set[IndexEntry] = set()
    for number, entry in enumerate(entries):
        if entry.id in given_ids:
            near.update(entries[max(0, number - on_each_side) : number + on_each_side + 1])
    return [record for each in near if each.id not in given_ids and (record := load(each))]


def load_all(cache: FinishedRecordCache | None = None) -> list[Record]:
    """Every record, newest first. This also drops deleted records from the cache."""
    records = list(newest_first(Filters(with_kernels_of_jobs=True), cache=cache))
    if cache:
        for deleted in cache.keys() - {each.id for each in records}:
            cache.pop(deleted, None)
    return records


def place_of(record: Record) -> str:
    """A run's place in the list, from which a listing can go on, even after the run is deleted."""
    return f"{record.created!r}:{record.id}"


def parse_place(place: str) -> tuple[float, str]:
    """The creation time and id in a `place_of`."""
    created, _, log_id = place.partition(":")
    try:
        return float(created), paths.check_id(log_id)
    except (ValueError, ConsoleLogError):
        raise ConsoleLogError(
            f"{place!r:.80} is not a place in the list. Pass one that listing gave you."
        ) from None


def load(entry: IndexEntry, cache: FinishedRecordCache | None = None) -> Record | None:
    """An index entry's record, or a placeholder if it is damaged. None if it has been deleted."""
    if cache and (cached := cache.get(entry.id)) and cached[0] == entry.version:
        return cached[1]
    try:
        record = liveness.load(entry.id)
    except ConsoleLogError as error:
        damaged = Record(entry.id, type="unknown", status=Status.LOST, message=str(error), host="")
        damaged.created = damaged.heartbeat = entry.created
        return damaged
    if cache is not None and record and entry.outcome:
        cache[entry.id] = entry.version, record
    return record


def _may_pass(entry: IndexEntry, filters: Filters) -> bool:
    """False if the index alone shows that the record fails the filters."""
    return not entry.outcome or _state_passes(filters, entry.is_failure, False, entry.ended)


def _state_passes(filters: Filters, is_failed: bool, is_running: bool, last_alive: float) -> bool:
    if filters.since is not None and last_alive < filters.since:
        return False
    if filters.failed or filters.running:
        return (filters.failed and is_failed) or (filters.running and is_running)
    return True


def make_filter(filters: Filters) -> Callable[[Record], bool]:
    """Make a function that tells whether a record passes the filters.

    The function caches what it has seen on disk, so use it for only one pass over the records.
    """
    notebook_of = renames.notebook_finder()
    notebook = filters.notebook and os.path.realpath(filters.notebook)
    kernels = page_reports.load(notebook).kernels if notebook else []
    realpath = functools.cache(os.path.realpath)
    ran_in_folder = filters.folder and _make_folder_filter(filters.folder, filters.folder_text)

    def has_name(record: Record, text: str) -> bool:
        submitter = submitting_notebook(record) if filters.with_submitted_jobs else None
        return _matches_name(record, notebook_of(record), text) or _contains(submitter, text)

    def ran_notebook(record: Record) -> bool:
        if record.kernel_id in kernels or notebook_of(record) == notebook:
            return True
        batch_runs = (batch_notebook_of(record), *record.kernels.values())
        return filters.with_batch_runs and notebook in map(realpath, filter(None, batch_runs))

    def passes(record: Record) -> bool:
        is_failed, is_running = is_failure(record), not record.finished
        last_alive = time.time() if is_running else record.last_alive
        return (
            _state_passes(filters, is_failed, is_running, last_alive)
            and (not filters.name or has_name(record, filters.name))
            and (not notebook or ran_notebook(record))
            and (not ran_in_folder or ran_in_folder(record))
        )

    return passes


def _matches_name(record: Record, notebook: str | None, text: str) -> bool:
    log_id = record.id if len(text) >= _MIN_ID_MATCH_LENGTH or text == record.id else ""
    return _contains(f"{record.name}\n{title(record, notebook)}\n{log_id}", text)


def _contains(whole: str | None, text: str) -> bool:
    return whole is not None and text.casefold() in whole.casefold()


def _make_folder_filter(wanted: str, text: str | None) -> Callable[[Record], bool]:
    """Make a function that tells whether a run ran in or below `wanted`, or a path with `text`."""
    wanted_prefix = os.path.join(os.path.realpath(wanted), "")
    exists = functools.cache(os.path.isdir)

    @functools.cache
    def is_within(folder: str) -> bool:
        if text and _contains(os.path.join(folder, ""), text):
            return True
        return bool(folder) and os.path.join(os.path.realpath(folder), "").startswith(wanted_prefix)

    def ran_there(record: Record) -> bool:
        if record.cwd and (is_within(record.cwd) or exists(record.cwd)):
            return is_within(record.cwd)
        # An older record has no `cwd`, and a folder may have been renamed. A session's log then
        # shows where it ran, unless the log is in the state folder.
        if record.type != "session" or record.path.startswith(paths.state_home()):
            return False
        return is_within(os.path.dirname(record.path))

    return ran_there
