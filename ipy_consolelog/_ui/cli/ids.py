"""Finds the log that a command's arguments name."""

import os

import click

from ..._jobs import backends
from ..._notebooks.unrecorded import was_unrecorded, why_no_session
from ..._os.conventions import join_command
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.queries import listing
from ..._store.queries.log import open_log
from ..._store.runs import index, liveness
from ..._store.runs.records import Record
from .console import Console
from .table import table
from .urls import looks_like_url, parse_url

_MAX_CANDIDATES = 10


def resolve(console: Console, source: str | None, notebook: str | None = None) -> str:
    """The id or path that the arguments mean.

    An exact id or an existing file is returned as it is, and the start of an id is completed. Any
    other text is returned unchanged, since it may be an alias or a file that is yet to appear.
    """
    check_arguments(console, source, notebook)
    if source is None:
        return latest_of(console, notebook or "")
    return source if _is_file(source) else complete(console, source)


def check_arguments(console: Console, source: str | None, notebook: str | None) -> None:
    """Raise unless the arguments name one run, in one way."""
    if source is not None and notebook is not None:
        raise click.UsageError("Give an id or --notebook, not both.")
    if source is None and notebook is None:
        raise click.UsageError("Give an id, or --notebook PATH.")
    if source is not None and looks_like_url(source) and not _is_file(source):
        url = parse_url(source)  # The message has only the parts that cannot be a secret.
        context = click.get_current_context()
        has_option = any(each.name == "server" for each in context.command.params)
        command = context.command.name if has_option else "logs"
        arguments = join_command(["--server", url.likeliest, url.log_id or "ID"])
        raise ConsoleLogError(
            "That is a URL, not an id or a file. For a run of that Jupyter server, write "
            f"`{console.program} {command} {arguments}`."
        )


def complete(console: Console, source: str) -> str:
    """The one id that begins with this text. Any other text is returned unchanged."""
    if not paths.is_id(source) or _has_record(source):
        return source
    matching = [each for each in index.scan() if each.id.startswith(source)]
    if len(matching) > 1:
        shown = [listing.load(each) for each in matching[:_MAX_CANDIDATES]]
        for row in table([each for each in shown if each], console.width()).splitlines():
            console.say(row)
        raise ConsoleLogError(f"{len(matching)} ids begin with {source!r}. Give more of one.")
    if not matching and backends.suggest_alias(source):
        raise _no_such_run(console, source)
    return matching[0].id if matching else source


def record_of(console: Console, name: str) -> Record:
    """The record for an id or a path that `resolve` has returned."""
    if _has_record(name) or not _is_file(name):
        return load_record(console, name)
    if record := open_log(name)._record():
        return record
    raise ConsoleLogError(
        f"No job or session has {name} as its log. `{console.program} list` shows the ids."
        + (" For a notebook's latest, use --notebook." if name.endswith(".ipynb") else "")
    )


def load_record(console: Console, log_id: str) -> Record:
    """The record for a whole id or an alias. Raises if there is none."""
    if _is_file(log_id) and not paths.is_id(log_id):  # A file comes before an alias.
        raise _no_such_run(console, log_id)
    return load_by_id_or_alias(console, log_id)


def load_by_id_or_alias(console: Console, log_id: str) -> Record:
    """As `load_record`, but with no look at whether a file has that name."""
    if backend := backends.of_alias(log_id):
        record = backend.client.record_of_alias(log_id)
    else:
        record = liveness.load(log_id)
    if record is None:
        raise _no_such_run(console, log_id)
    return record


def _no_such_run(console: Console, log_id: str) -> ConsoleLogError:
    remedy = f"`{console.command('list')}` shows the ids."
    if whole := next((each.id for each in index.scan() if each.id.startswith(log_id)), None):
        remedy = f"This command needs a whole id, such as {whole}."
    if suggestion := backends.suggest_alias(log_id):
        remedy += f" {suggestion}"
    return ConsoleLogError(f"There is no job or session {log_id!r}. {remedy}")


def is_alias(text: str) -> bool:
    """Whether the text is a cluster's name for a job. A file of that name comes first."""
    return backends.of_alias(text) is not None and not _is_file(text)


def has_printed(record: Record) -> bool:
    """Whether the run has a log worth showing by default. A silent session has no file."""
    return record.type == "job" or bool(paths.existing_parts(record.path))


def latest_of(console: Console, notebook: str) -> str:
    """The id of the notebook's latest session, preferring one that has printed something.

    A run by papermill or the like counts too, unless the notebook is open on a running kernel.
    """
    silent = None
    path = os.path.abspath(os.path.expanduser(notebook))
    is_open = any(listing.newest_first(listing.Filters(notebook=path, running=True)))
    for record in listing.newest_first(listing.Filters(notebook=path, with_batch_runs=not is_open)):
        if record.last_output or has_printed(record):
            break
        silent = silent or record
    else:
        if silent is None:
            raise _never_recorded(console, path)
        record = silent
    if was_unrecorded(path, since=(silent or record).created):
        console.say(f"This is the log of an earlier kernel. {why_no_session(path)}")
    return record.id


def _never_recorded(console: Console, path: str) -> ConsoleLogError:
    if os.path.exists(path):
        cause = f"No recorded kernel is known to have run {path}. {why_no_session(path)}"
    else:
        cause = f"There is no such file as {path}, and no recorded kernel is known to have run it."
    return ConsoleLogError(f"{cause} `{console.command('list')}` shows the runs that there are.")


def _has_record(text: str) -> bool:
    return paths.is_id(text) and os.path.exists(paths.record_path(text))


def _is_file(path: str) -> bool:
    path = os.path.expanduser(path)
    return os.path.exists(path) and not os.path.isdir(path)
