"""The `%consolelog` magic, and the line that says whether this session is recorded.

Every kernel imports this module as it starts, so the functions import what they need when they run.
"""

import os
import re
import sys
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand

from ..._config import notices
from ..._config.settings import settings_for
from ..._config.shell import find_shell, running_source

NAME = "consolelog"
# This matches a cell that loads the extension and then runs `%consolelog`, alone or with on or off.
_LOAD_THEN_MAGIC = r"(?ms)load_ext\s+ipy_consolelog\b.*^%consolelog([ \t]+(on|off))?[ \t\r]*$"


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
    %consolelog notify [ID]          Notify me when these cells have run, or that job ends.
    %consolelog search TEXT          Search every log.
    %consolelog list | status ID | wait ID | stop ID | clean --older-than 30d

    Every command but `on` and `off` has a --help.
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
    elif word == "" or api.start():  # If starting fails, it prints the reason itself.
        say_state(shell)
        if word == "" and (death := _previous_death(shell)):
            _say(death)
    return None


def say_state(shell: Any) -> None:
    """Print where this session is recorded, or why it is not."""
    from ..._session.capture import api

    if log := api.current():
        _say(f"Recording to {log.path}")
    else:
        reason = api.why_not_recording(shell, settings_for(shell).enabled)
        _say(f"Not recording: {reason}. Run `%consolelog on` to record this session.")


def will_say_state(shell: Any) -> bool:
    """Whether the cell that is loading the extension will print the state in a later line."""
    return re.search(_LOAD_THEN_MAGIC, running_source(shell)) is not None


def _say(line: str) -> None:
    if sys.stdout is not None:
        print(notices.printable(line, sys.stdout))


def _previous_death(shell: Any) -> str | None:
    """Return a sentence about this notebook's previous kernel, if that one died.

    The previous kernel has the same kernel id after a restart. If the notebook was closed and
    opened again, it has only the same notebook.
    """
    from ..._os import process
    from ..._session.capture import host
    from ..._store import paths
    from ..._store.queries import listing
    from ..._store.runs import records, renames
    from .. import presenter

    kernel_id = host.kernel_id(shell)
    if not kernel_id:
        return None
    # This kernel may not be recorded, so a stand-in record is used to look up its notebook.
    stand_in = records.Record(
        "", kernel_id=kernel_id, name=host.session_name(shell), path=paths.new_log_path(os.curdir)
    )
    notebook_of = renames.notebook_finder()
    notebook = notebook_of(stand_in)
    pid = os.getpid()
    for record in listing.newest_first():
        is_this_kernel = record.pid == pid and record.process == process.identify(pid)
        is_related = record.kernel_id == kernel_id or (notebook and notebook_of(record) == notebook)
        if is_related and record.runner == "kernel" and not is_this_kernel:
            return presenter.previous_kernel_died(record) if record.death else None
    return None
