"""Lets a child process tell that its output already leads to its parent's recorder.

An inherited flag would not do: a new tmux pane inherits the variable but not the descriptors.
"""

import os
import sys

from ..._os.devices import identify

VARIABLE = "IPY_CONSOLELOG_DESCRIPTORS"
# From the commands by which `multiprocessing` starts a worker, and a forkserver.
_WORKER_CODE = ("multiprocessing.spawn import spawn_main", "multiprocessing.forkserver import main")

LogName = tuple[str, str | None]  # A path and an id.
joined_log: LogName | None = None  # In a worker, the parent's log, which has its output.


def leads_to_recorder(fd: int) -> bool:
    known = os.environ.get(VARIABLE)
    return known is not None and identify(fd) in known.split()


def is_preparing_a_worker() -> bool:
    """Whether `multiprocessing` is importing the program again, and has yet to run its target."""
    multiprocessing = sys.modules.get("multiprocessing")
    is_its_child = any(code in word for word in sys.orig_argv for code in _WORKER_CODE)
    return bool(multiprocessing and is_its_child and not multiprocessing.parent_process())


def join_by_record() -> None:
    """For a forkserver, which gets no invitation."""
    global joined_log
    from ..._os.process import hostname
    from ..._store.queries import listing

    for record in listing.newest_first(listing.Filters(running=True)):
        if (record.type, record.host, record.pid) == ("session", hostname(), os.getppid()):
            joined_log = record.path, record.id
            return
