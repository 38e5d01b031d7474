"""The `%consolelog` magic, and the line that says whether this session is recorded."""

import os
import re
import sys
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand

from ..._config import notices
from ..._config.settings import settings_for
from ..._config.shell import find_shell

NAME = "consolelog"
_LOADS_THEN_SAYS = r"(?ms)load_ext\s+ipy_consolelog\b.*^%consolelog([ \t]+(on|off))?[ \t\r]*$"


@no_var_expand
def consolelog(line: str, cell: str | None = None) -> object:
    """Record this session, and submit and follow jobs.

    %consolelog                      Say whether this session is recorded, and where.
    %consolelog on | off             Start or stop recording it.
    %consolelog submit -- CMD...     Start a job and show its log.
    %%consolelog submit              Run this cell's body as a Python job.
    %consolelog logs [ID or PATH]    Show a log; by default, this session's.
    %consolelog restore NOTEBOOK     Write a notebook with its missed outputs put back.
    %consolelog export ID            Build a notebook from a kernel's session.
    %consolelog search TEXT          Search every log.
    %consolelog list | status ID | stop ID | clean --older-than 30d

    Each command after `off` explains itself with --help.
    """
    from ..._session.capture import api

    shell = find_shell()
    word, *rest = line.split() or [""]
    if word not in ("", "on", "off"):
        from . import magic_commands

        return magic_commands.run(shell, line, cell)
    if cell is not None:
        raise UsageError("Only `%%consolelog submit` takes a cell's body. Use one % here.")
    if rest:
        raise UsageError(f"`%consolelog {word}` takes no arguments. Use `%config ConsoleLog`.")
    if word == "off":
        log = api.current()
        api.stop()
        _say(f"Stopped recording to {log.path}" if log else "Not recording.")
    elif word == "" or api.start():  # A start that fails has said why.
        say_state(shell)
        if word == "" and (death := _previous_death(shell)):
            _say(death)
    return None


def say_state(shell: Any) -> None:
    from ..._session.capture import api

    if log := api.current():
        _say(f"Recording to {log.path}")
    else:
        reason = api.why_not_recording(shell, settings_for(shell).enabled)
        _say(f"Not recording: {reason}. Run `%consolelog on` to record this session.")


def will_say_state(shell: Any) -> bool:
    """Whether the cell that is loading us goes on to a line that tells the state itself."""
    request = getattr(shell, "parent_header", None) or {}
    source = request.get("content", {}).get("code") or shell.history_manager.input_hist_raw[-1]
    return re.search(_LOADS_THEN_SAYS, source) is not None


def _say(line: str) -> None:
    if sys.stdout is not None:
        print(notices.printable(line, sys.stdout))


def _previous_death(shell: Any) -> str | None:
    """A restart keeps the kernel's id; reopening the notebook keeps only its path."""
    from ..._os import process
    from ..._session.capture import host
    from ..._store import paths
    from ..._store.queries import listing
    from ..._store.runs import records, renames
    from .. import presenter

    kernel_id, name, notebook_of = host.kernel_id(shell), host.session_name(shell), renames.finder()
    # What our record would be, since this kernel may not be recorded.
    ours = records.Record("", kernel_id=kernel_id, name=name, path=paths.new_log_path(os.curdir))
    notebook = notebook_of(ours)
    for record in listing.newest_first() if kernel_id else ():
        is_this_kernel = record.pid == os.getpid() and record.process == process.identify(
            record.pid
        )
        is_related = record.kernel_id == kernel_id or (notebook and notebook_of(record) == notebook)
        if is_related and record.runner == "kernel" and not is_this_kernel:
            return presenter.previous_kernel_died(record) if record.death else None
    return None
