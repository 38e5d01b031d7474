"""The paths in the state folder, and the names of a log's parts.

Paths are strings, since importing `pathlib` would slow the recorder's start.
"""

import os
import re
import time

from .._os.conventions import state_folder
from .errors import ConsoleLogError

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}")
_PART_END = re.compile(r"(?:_(\d{4,}))?\.log")
_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"

# The files and folders that a job's folder may contain beside its log.
JOB_SOURCE = "cell.py"
JOB_STOP_REQUEST = "stop"
JOB_LOCK = "lock"
JOB_EARLIER_COPY = "earlier"


def state_home() -> str:
    """The state folder: private to one user, with the records, job logs and kept outputs."""
    if home := os.environ.get("IPY_CONSOLELOG_HOME"):
        # The absolute path is put back, so that it stays right after a `chdir` and in recorders.
        if not os.path.isabs(home):
            home = os.environ["IPY_CONSOLELOG_HOME"] = os.path.abspath(os.path.expanduser(home))
        return os.path.normpath(home)
    return os.path.abspath(os.path.expanduser(os.path.join(state_folder(), "ipy_consolelog")))


def make_private_folder(folder: str) -> None:
    """Create a folder directly under the state folder, or deeper, closed to other users."""
    os.makedirs(state_home(), mode=0o700, exist_ok=True)
    os.makedirs(folder, mode=0o700, exist_ok=True)


def new_id() -> str:
    return "".join(_ID_LETTERS[byte % len(_ID_LETTERS)] for byte in os.urandom(8))


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def check_id(text: str) -> str:
    """Ids become file names, so every path that is built from one passes through here."""
    if not is_id(text):
        raise ConsoleLogError(
            f"{text!r} is not a valid id. Use up to 128 letters, digits, '_', '.' and '-', "
            "starting with a letter or digit."
        )
    return text


def records_folder() -> str:
    return os.path.join(state_home(), "records")


def record_path(log_id: str) -> str:
    return os.path.join(records_folder(), f"{check_id(log_id)}.json")


def index_path() -> str:
    """The file that caches the records' order. It can be deleted at any time."""
    return os.path.join(state_home(), "index")


def life_lock_path() -> str:
    """The file of which each live recorder locks one byte.

    It is used on systems that cannot tell a process from a later one with the same pid.
    """
    return os.path.join(state_home(), "alive")


def backend_folder(backend: str) -> str:
    """The folder for whatever a backend shares among its jobs."""
    return os.path.join(state_home(), backend)


def job_folder(job_id: str) -> str:
    """The folder for a job's log, and for whatever else its backend keeps."""
    return os.path.join(state_home(), "jobs", check_id(job_id))


def kernels_folder(job_id: str) -> str:
    """The folder that has a subfolder for each kernel that a job has started, named by its id."""
    return os.path.join(state_home(), "kernels", check_id(job_id))


def outputs_root() -> str:
    return os.path.join(state_home(), "outputs")


def output_sizes_path() -> str:
    """The file that caches the size of each finished session's outputs. It can be deleted."""
    return os.path.join(state_home(), "output-sizes")


def outputs_folder(log_id: str) -> str:
    return os.path.join(outputs_root(), check_id(log_id))


def notebooks_folder() -> str:
    """The folder for what pages have reported about each notebook."""
    return os.path.join(state_home(), "notebooks")


def notifications_folder(run_id: str) -> str:
    """The folder for the user's request to be notified of a run, and for each delivery."""
    return os.path.join(state_home(), "notifications", check_id(run_id))


def spare_log_folder() -> str:
    """Where a session's log goes when its own folder cannot be written."""
    return os.path.join(state_home(), "logs")


def enabled_flag_path() -> str:
    """The file that exists while recording is on by default."""
    return os.path.join(state_home(), "enabled")


def advised_flag_path(work_tree: str) -> str:
    """The file that exists once the user has been told that git does not ignore logs there."""
    from zlib import crc32

    return os.path.join(state_home(), "advised", f"{crc32(os.fsencode(work_tree)):08x}")


def new_log_path(folder: str) -> str:
    """A path in that folder for a new log, named after the local time."""
    now = time.time()
    clock = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(now))
    return os.path.join(folder, f"console_{clock}_{int(now % 1 * 1e6):06d}.log")


def is_log_name(path: str) -> bool:
    return re.fullmatch(r"console_[\d_-]+\.log", os.path.basename(path)) is not None


def part_path(log_path: str, part: int) -> str:
    """The path of one part of a log. Part 0 has the log's own path."""
    return f"{log_path.removesuffix('.log')}_{part:04d}.log" if part else log_path


def existing_parts(log_path: str) -> list[int]:
    """The numbers of the parts of a log that are on disk, in order. The first part is 0."""
    folder, name = os.path.split(log_path)
    stem = name.removesuffix(".log")
    try:
        ends = [each[len(stem) :] for each in os.listdir(folder) if each.startswith(stem)]
    except OSError:
        return []
    return sorted(int(match[1] or 0) for end in ends if (match := _PART_END.fullmatch(end)))
