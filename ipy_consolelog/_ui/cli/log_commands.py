"""`logs`, `list`, `status` and `clean`."""

import json
import shutil
import time
from typing import Any

import click

from ..._store import listing, liveness, paths
from ..._store.clean import find_old_logs
from ..._store.errors import ConsoleLogError
from ..._store.info import info
from ..._store.log import Log, open_log
from ..._store.status import Status
from ..._store.tail import last_lines, lines_so_far, start_of_last
from . import options, summary
from .console import Console, one_line
from .job_commands import detach, load_record
from .printer import Printer


@click.command()
@click.argument("source", required=False, metavar="[ID|PATH]")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until it ends.")
@click.option("-n", "--lines", type=click.IntRange(0), metavar="N", help="Only the last N lines.")
@click.option("-t", "--timestamps", is_flag=True, help="Put its time before each line.")
@options.cluster
@click.pass_obj
def logs(
    console: Console,
    /,
    source: str | None,
    follow: bool,
    lines: int | None,
    timestamps: bool,
    **cluster: Any,
) -> object:
    """Print a log: ours, or any text file.

    The default is this session's log, else the newest.
    """
    log = _choose_log(console, source, cluster)
    if console.has_live_view and (follow or (lines is None and not timestamps)):
        return log
    if timestamps and log.id is None and log._reader().exists():
        console.say(f"{log.path} is another program's file, so we have no times for it.")
        timestamps = False
    printer = Printer(console, times=timestamps)
    if not follow:
        _print_so_far(console, printer, log, lines, merge=not timestamps)
        return 0
    if console.would_feed_on(log):
        raise ConsoleLogError(
            "This command's output goes to that very log, so following it would never stop. "
            "Use `%consolelog logs -f`, or another terminal."
        )
    try:
        record = printer.follow(log, None if lines is None else start_of_last(log, lines, True))
    except KeyboardInterrupt:
        return detach(console, log)
    console.say(summary.ending(record))
    return int(record.status is Status.LOST)


def _print_so_far(
    console: Console, printer: Printer, log: Log, lines: int | None, *, merge: bool
) -> None:
    if lines is None:
        for batch in lines_so_far(log, None, inputs=True, merge=merge):
            printer.print(batch)
    else:
        printer.print(last_lines(log, lines, inputs=True))
    record = log._record()
    if record is None:
        return
    if record.status is Status.LOST:
        console.say(summary.ending(record))
        return
    if record.message and not record.finished:
        console.say(record.message)
    if lack := summary.lack(record):
        console.say(lack)
    elif record.finished and not log._reader().exists():
        console.say(f"There is no file {log.path}: nothing was printed.")


def _choose_log(console: Console, source: str | None, cluster: dict[str, Any]) -> Log:
    if source is None:
        if cluster["address"]:
            raise click.UsageError("--address needs the id of a job on that cluster.")
        if log := console.session_log():
            return log
        source = _newest_id(console)
    return _attach(console, source, cluster) or open_log(source)


def _newest_id(console: Console) -> str:
    for record in listing.load_all():
        # A session that has printed nothing has no file, and is not what anyone is looking for.
        if record.type == "job" or paths.existing_parts(record.path):
            return record.id
    raise ConsoleLogError(f"There are no logs yet. Start a job with `{console.program} submit`.")


def _attach(console: Console, name: str, cluster: dict[str, Any]) -> Log | None:
    """The log of a job on a cluster. Asking for it restarts a mirror that has died."""
    record = liveness.load(name) if paths.is_id(name) else None
    if not cluster["address"] and not (record and record.runner == "ray"):
        return None
    from ..._jobs.api import get_job

    return get_job(name, **cluster).log


@click.command("list")
@options.as_json
@click.pass_obj
def list_(console: Console, /, as_json: bool) -> int:
    """List sessions and jobs, newest first."""
    records = listing.load_all()
    if as_json:
        console.write(json.dumps([info(each) for each in records], indent=2) + "\n")
    elif records:
        fits = console.has_live_view or console.out.isatty()
        width = shutil.get_terminal_size((110, 24)).columns if fits else None
        console.write(summary.table(records, width))
    else:
        console.say("There are no sessions or jobs yet.")
    return 0


@click.command("status")
@click.argument("log_id", metavar="ID")
@options.as_json
@options.cluster
@click.pass_obj
def status_(console: Console, /, log_id: str, as_json: bool, **cluster: Any) -> int:
    """Show the state of a job or session."""
    log = _attach(console, log_id, cluster)
    record = load_record(console, log.id if log and log.id else log_id)
    if as_json:
        console.write(json.dumps(info(record), indent=2) + "\n")
    else:
        console.write(summary.details(record))
    return 0


@click.command()
@click.option(
    "--older-than",
    required=True,
    metavar="AGE",
    callback=options.seconds,
    help="How long ago a log must have ended, such as 30d or 12h.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@click.pass_obj
def clean(console: Console, /, older_than: float, dry_run: bool) -> int:
    """Delete our finished logs, and no other file."""
    count = size = failures = 0
    for old in find_old_logs(time.time() - older_than):
        try:
            if not dry_run:
                old.delete()
        except OSError as error:
            console.say(f"Cannot delete {error.filename} ({error.strerror}). Check its access.")
            failures += 1
            continue
        console.write("".join(f"{one_line(path)}\n" for path in old.files))
        count, size = count + 1, size + old.size
    verb = "Would delete" if dry_run else "Deleted"
    console.say(f"{verb} {count} log{'' if count == 1 else 's'} ({summary.format_size(size)}).")
    return int(failures > 0)
