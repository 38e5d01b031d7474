"""Recognises a kernel that a program such as papermill runs, and finds its notebook and its job.

Such a kernel has no kernel id, since no Jupyter server has started it. So no page ever restores its
outputs, and no server saves them into a notebook.
"""

import contextlib
import json
import os
import re
from typing import Any

from ..._config.switch import RUN_VARIABLE
from ..._journal import messages
from ..._os import process
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..._store.runs import records
from ..events import NewLog
from . import host

_CLIENT = re.compile(r"(papermill|nbconvert|jupyter-(?:execute|nbconvert))(?:\.exe)?")
# By option, how many of the following words are its values, which may look like notebooks.
_OPTION_VALUES = {
    **dict.fromkeys(("-p", "--parameters", "-r", "--parameters_raw"), 2),
    **dict.fromkeys(("--output", "-y", "--parameters_yaml"), 1),
}


def job_of(shell: Any) -> str | None:
    """The id of the job or `run` whose log is to have this kernel's lines, if there is one."""
    run_id = os.environ.get(RUN_VARIABLE)
    if not run_id or host.runner(shell) != "kernel":
        return None
    if host.kernel_id(shell):
        # The job is a Jupyter server. This kernel is a run of its own, as are any that it starts.
        del os.environ[RUN_VARIABLE]
        return None
    with contextlib.suppress(ConsoleLogError):
        # An array's task may not have a record yet. If the array has none either, this host does
        # not share the state folder.
        job = records.load_stored(run_id) or records.load_stored(run_id.rpartition("_")[0])
        if job and not job.has_outcome:
            return run_id
    return None


def is_wanted_by_job(shell: Any) -> bool:
    """Submitting a job asks for its log, so its kernel is recorded unless the user has said no."""
    is_configured = "ConsoleLog" in shell.config and "enabled" in shell.config.ConsoleLog
    return job_of(shell) is not None and not is_configured


def describe(log: NewLog, shell: Any, *, has_chosen_folder: bool) -> NewLog:
    """Such a kernel's log, with its notebook and its job as far as it has them."""
    if found := _find_notebook(host.connection_file_name(shell)):
        notebook, client = found
        fields = log.start_fields | {"notebook": notebook}
        log = messages.replace(log, name=notebook, start_fields=fields, client=client)
    if job := job_of(shell):
        # The job's recorder finds its kernels by the names of these folders.
        folder = os.path.join(paths.kernels_folder(job), log.id)
        with contextlib.suppress(OSError):
            paths.make_private_folder(folder)
            path = log.path if has_chosen_folder else paths.new_log_path(folder)
            options = messages.replace(log.options, color=True)
            return messages.replace(log, job=job, path=path, options=options)
    return log


def notebooks_in(command: list[str]) -> list[str]:
    """The notebooks that a known client's command line runs, in order, as they are written."""
    for place, word in enumerate(command):
        if client := _CLIENT.fullmatch(os.path.basename(word)):
            arguments = iter(command[place + 1 :])
            break
    else:
        return []
    notebooks = []
    for word in arguments:
        for _ in range(_OPTION_VALUES.get(word, 0)):
            next(arguments, None)
        if word == "-" or (word.endswith(".ipynb") and not word.startswith("-")):  # "-" is stdin.
            notebooks.append(word)
    return notebooks[:1] if client[1] == "papermill" else notebooks  # Its second is the output.


def _find_notebook(connection_file: str) -> tuple[str, str] | None:
    """The notebook's path, and a name for the client's process.

    No client tells a kernel what it runs, so this reads the client's command line.
    """
    import psutil

    with contextlib.suppress(psutil.Error, OSError, IndexError):
        client = psutil.Process(psutil.Process().ppid())  # Under Wine, `os.getppid` crashes.
        # A wrapper around the kernel, such as `conda run`, has the kernel's own arguments.
        while connection_file and connection_file in " ".join(client.cmdline()):
            client = psutil.Process(client.ppid())
        command, started = client.cmdline(), client.create_time()
        identity = f"{process.hostname()}/{client.pid}/{started:.0f}"
        folders = [client.cwd(), os.environ.get("PWD", "")]
        # With this option, papermill changes its folder after it has read the notebook.
        if any(word.partition("=")[0] == "--cwd" for word in command):
            folders.reverse()
        notebooks = [_locate(name, folders) for name in notebooks_in(command)]
        if len(notebooks) > 1:
            notebook = _next_notebook(notebooks, _earlier_notebooks(identity, started))
        else:
            notebook = notebooks[0]
        return (notebook, identity) if notebook else None
    return None


def _locate(name: str, folders: list[str]) -> str | None:
    """A notebook's URL, or its path in the first of these folders that has it."""
    if "://" in name:
        return name
    candidates = (os.path.abspath(os.path.join(folder, name)) for folder in folders)
    return next(filter(os.path.isfile, candidates), None)


def _earlier_notebooks(client: str, since: float) -> list[str]:
    """The notebooks of this client's earlier kernels that have run a cell, in order."""
    from ..._store.queries import listing

    found = listing.newest_first(listing.Filters(since=since - 2, with_kernels_of_jobs=True))
    by_kernel = {each.process: each.name for each in found if each.client == client and each.batch}
    by_kernel.pop(process.identify(os.getpid()), None)
    return list(reversed(by_kernel.values()))


def _next_notebook(notebooks: list[str | None], earlier: list[str]) -> str | None:
    """A client that is given several notebooks starts a kernel for each in turn.

    Only the kernels that have run some Python are known, so they cannot just be counted.
    """
    remaining = iter(notebooks)
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        # Each test of membership uses up the notebooks as far as the one that it finds.
        if all(name in remaining for name in earlier):
            return next((path for path in remaining if not path or _has_python(path)), None)
    return None


def _has_python(path: str) -> bool:
    with open(path, "rb") as file:
        notebook = json.load(file)
    language = notebook["metadata"].get("kernelspec", {}).get("language", "python")
    sources = (each["source"] for each in notebook["cells"] if each["cell_type"] == "code")
    return "python" in language.lower() and any("".join(each).strip() for each in sources)
