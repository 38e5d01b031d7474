"""The `list`, `search` and `clean` commands, which share their filters."""

import contextlib
import sys
import time
from typing import Any

import click

from ..._jobs import backends
from ..._os.conventions import join_command
from ..._store.logs.matching import Matcher
from ..._store.queries import clean as cleaning
from ..._store.queries import listing, search
from ..._store.runs.records import Status
from . import backend_options, options, server_option
from .console import Console, one_line
from .ids import load_record
from .local_runs import NO_CLUSTER, catch_up_orphans
from .matches import MatchPrinter
from .summary import format_size


@click.command("list")
@options.filters
@click.option("-n", "limit", metavar="N", type=options.count, help="Only the newest N.")
@options.as_json
@backend_options.cluster
@server_option.server
@click.pass_obj
def list_(
    console: Console, /, limit: int | None, as_json: bool, server: str | None, **chosen: Any
) -> int:
    """List sessions and jobs, with work in progress first.

    With an address, list the jobs on that cluster, whoever submitted them.
    """
    cluster = {name: chosen.pop(name) for name in NO_CLUSTER}
    filters = listing.Filters(**chosen)
    if filters.folder and server is not None:
        raise click.UsageError("--here means a folder of this machine. With --server, use --name.")
    runs = server_option.open_runs(console, server, cluster)
    if text := runs.listing(filters, limit, as_json=as_json):
        console.write(text)
    elif filters != listing.ALL:
        console.say("No session or job passes these filters.")
    elif limit != 0:
        what = "jobs there" if cluster["address"] else "sessions or jobs"
        console.say(f"There are no {what} yet.")
    return 0


@click.command("search")
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@options.filters
@click.option(
    "-C",
    "--context",
    type=click.IntRange(0, 10**6),
    metavar="N",
    help="Also print N lines before and after each match.",
)
@click.option("-l", "only_ids", is_flag=True, help="Print only the id of each log that has it.")
@options.as_json
@click.pass_obj
def search_(
    console: Console,
    /,
    words: tuple[str, ...],
    context: int | None,
    only_ids: bool,
    as_json: bool,
    **chosen: Any,
) -> int:
    """Search every log for a text, newest log first.

    The text is taken literally, in any case. If it begins with a dash, put -- before it.
    """
    text = " ".join(words)
    if words[1:]:
        raise click.UsageError(f"Give one text, in quotes: search {join_command([text])}")
    filters, limit = listing.Filters(**chosen), 1 if only_ids else sys.maxsize
    catch_up_orphans()
    context = None if only_ids else context
    printer = MatchPrinter(
        console, text, only_ids=only_ids, as_json=as_json, has_context=context is not None
    )
    steps = search.in_all_logs(filters, Matcher(text), max_per_log=limit, context=context)
    with contextlib.closing(steps):
        for step in steps:
            printer.take(step)
    printer.finish()
    if not printer.has_found:
        which = "" if filters == listing.ALL else " that passes these filters"
        console.say(f"Found {text!r} in no log{which}.")
    return int(not printer.has_found)


@click.command()
@click.argument("log_ids", nargs=-1, metavar="[ID]...")
@click.option(
    "--older-than",
    metavar="AGE",
    type=options.age,
    help="How long ago a log must have ended, such as 30d or 12h. Needed without ids.",
)
@click.option("--failed", is_flag=True, help="Only those whose status is FAILED.")
@options.folder_and_name_filters
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@click.pass_obj
def clean(
    console: Console,
    /,
    log_ids: tuple[str, ...],
    older_than: float | None,
    failed: bool,
    dry_run: bool,
    **chosen: Any,
) -> int:
    """Delete finished logs. No other file is deleted.

    Ids must be given whole. Filters narrow them down.
    """
    if older_than is None and not log_ids:
        raise click.UsageError("Give ids, or an age such as --older-than 30d. 0s means any age.")
    # A job must not be deleted merely for the name of the notebook that submitted it.
    filters = listing.Filters(**chosen, with_submitted_jobs=False)
    before = float("inf") if older_than is None else time.time() - older_than
    named = [load_record(console, each) for each in dict.fromkeys(log_ids)]
    passes = listing.make_filter(filters)
    deleted, size, failures = [], 0, 0
    for record in named or reversed(list(listing.newest_first(filters))):
        # This is narrower than `list --failed`, since a notebook whose last cell failed, or a lost
        # run, may hold hours of good work.
        if failed and record.status is not Status.FAILED:
            continue
        try:
            old = cleaning.old_log(record, before) if passes(record) else None
            if old and not dry_run:
                old.delete(backends.delete_files)
        except cleaning.InUse as error:
            if named:
                console.say(str(error))
                failures += 1
            continue
        except OSError as error:
            console.say(f"Cannot delete {error.filename} ({error.strerror}). Check its access.")
            failures += 1
            continue
        if old:
            console.write("".join(f"{one_line(path)}\n" for path in old.files))
            deleted.append(record)
            size += old.size
    if not dry_run:
        cleaning.forget_kernels(deleted)
    verb, count = "Would delete" if dry_run else "Deleted", len(deleted)
    console.say(f"{verb} {count} log{'' if count == 1 else 's'} ({format_size(size)}).")
    return int(failures > 0)
