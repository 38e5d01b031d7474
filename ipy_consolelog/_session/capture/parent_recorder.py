"""Lets a child process find out whether its output already leads to its parent's recorder.

An environment variable lists the identities of the pipes and ptys that recorders read. A plain flag
would not do, since a new tmux pane inherits the environment but not the descriptors.
"""

import os
import sys

from ..._os.devices import identify

VARIABLE = "IPY_CONSOLELOG_DESCRIPTORS"
# These are parts of the commands by which `multiprocessing` starts a worker and a forkserver.
_WORKER_CODE = ("multiprocessing.spawn import spawn_main", "multiprocessing.forkserver import main")

LogName = tuple[str, str | None]  # A log's path and its id.
# In a worker, this is the parent's log, to which the worker's output goes.
joined_log: LogName | None = None


def leads_to_recorder(fd: int) -> bool:
    identities = os.environ.get(VARIABLE)
    return identities is not None and identify(fd) in identities.split()


def is_preparing_a_worker() -> bool:
    """Whether this is a new `multiprocessing` worker, which is still importing the main script."""
    multiprocessing = sys.modules.get("multiprocessing")
    is_its_child = any(code in word for word in sys.orig_argv for code in _WORKER_CODE)
    return bool(multiprocessing and is_its_child and not multiprocessing.parent_process())


def join_by_record() -> None:
    """Set `joined_log` from the parent's record, for a forkserver, which gets no invitation."""
    global joined_log
    from ..._os.process import hostname
    from ..._store.queries import listing

    for record in listing.newest_first(listing.Filters(running=True, with_kernels_of_jobs=True)):
        if (record.type, record.host, record.pid) == ("session", hostname(), os.getppid()):
            joined_log = record.path, record.id
            return
