"""What a displayed job or log shows: one output, from which each front end takes what it can.

Our Lab plugin takes `MIME_TYPE` and reads through the server. Other notebooks take the widget. A
saved notebook keeps only the HTML and the text, so those say where the log is.
"""

import os
import shlex
from html import escape

from ..._jobs.job import Job
from ..._store.errors import ConsoleLogError
from ..._store.log import Log
from ..._store.status import Record
from ..._user.shell import find_shell, is_kernel

MIME_TYPE = "application/vnd.ipy-consolelog.view+json"
PAGE_VARIABLE = "JPY_CONSOLELOG_PAGE"

_SAVED_LINES = 10
_SAVED_CHARS = 300


def mimebundle(source: Job | Log) -> dict[str, object]:
    try:
        return _views_of(source)
    except ConsoleLogError as error:  # Clearer than a traceback from inside IPython's formatter.
        return {"text/plain": f"{source!r}\n{error}"}


def _views_of(source: Job | Log) -> dict[str, object]:
    log = source.log if isinstance(source, Job) else source
    record = log._record()
    heading = _heading(log, record)
    command = f"jupyter consolelog logs -f {shlex.quote(record.id if record else str(log.path))}"
    if not is_kernel(find_shell()):
        return {"text/plain": f"{heading}\nLog: {log.path}\nFollow it with: {command}"}

    from .widget import shared_view

    lines = _last_lines(log)
    heading += " when displayed" if record and not record.finished else ""
    return {
        MIME_TYPE: {"id": record.id if record else None, "path": str(log.path)},
        **shared_view(source, log),
        "text/html": _html(heading, lines, log, command),
        "text/plain": "\n".join(
            [heading, *lines, f"Log: {log.path}", f"Follow it with: {command}"]
        ),
    }


def _heading(log: Log, record: Record | None) -> str:
    if record is None:
        return log.path.name
    name = "".join(char if char.isprintable() else " " for char in record.name[:_SAVED_CHARS])
    code = "" if record.exit_code is None else f", exit code {record.exit_code}"
    return f"{record.type.capitalize()} {record.id}{name and f' ({name})'}: {record.status}{code}"


def _last_lines(log: Log) -> list[str]:
    try:
        return [line.text[:_SAVED_CHARS] for line in log.tail(_SAVED_LINES)]
    except ConsoleLogError as error:
        return [str(error)]


def _html(heading: str, lines: list[str], log: Log, command: str) -> str:
    page = os.environ.get(PAGE_VARIABLE, "")
    link = f'<a href="{escape(page)}?log={log.id}" target="_blank">Open the live log</a>'
    follow = f"{link}, or follow" if page and log.id else "Follow"
    last_lines = escape("\n".join(lines))
    # Jupyter typesets text between dollar signs, except in these elements.
    return (
        f"<div><pre><b>{escape(heading)}</b>\n{last_lines}</pre>"
        f"<p>{follow} it with <code>{escape(command)}</code>. "
        f"The file is <code>{escape(str(log.path))}</code>.</p></div>"
    )
