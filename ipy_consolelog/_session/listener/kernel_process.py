"""A kernel that the server has started, and the process that really runs it."""

import contextlib
import os
import subprocess
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import psutil
from jupyter_client.connect import KernelConnectionInfo

from ..._config.kernel_launch import KernelLaunch

_SIGNAL_IN_A_SHELL = range(
    129, 160
)  # A shell exits with 128 plus the signal that killed its child.


@dataclass(frozen=True)
class StartedKernel:
    """One start of a kernel. A restart keeps the `id`, and is another of these."""

    id: str
    name: str  # The name of its kernelspec.
    language: str
    launch: KernelLaunch
    child: "subprocess.Popen[bytes]"  # This may be a wrapper, such as `conda run`.
    connection_file: str
    connection_info: KernelConnectionInfo = field(repr=False)
    session: Any = field(repr=False)  # A `Session` with the kernel's key, for one thread to use.

    @property
    def notebook(self) -> str | None:
        """The path that the kernel's notebook had when the kernel started."""
        return self.launch.environ.get("JPY_SESSION_NAME") or None


class KernelProcess(NamedTuple):
    """The process that runs a kernel, and the command and environment that reached it."""

    pid: int
    launch: KernelLaunch


def find_process(kernel: StartedKernel) -> KernelProcess:
    """Look past any wrappers, for the innermost process that was given the connection file.

    Call this once the kernel is up. For a kernel in a container or on another host, the result is
    the last wrapper on this one.
    """
    found = KernelProcess(kernel.child.pid, kernel.launch)
    file_name = os.path.basename(kernel.connection_file)
    arguments: list[str] = []
    for process in _with_descendants(kernel.child.pid):
        with contextlib.suppress(psutil.Error):
            argv = process.cmdline()
            # A fork has its parent's arguments, and so has the Python that a Windows venv starts.
            if any(file_name in word for word in argv) and argv[1:] != arguments:
                arguments = argv[1:]
                environ = {**kernel.launch.environ, **process.environ()}
                launch = replace(kernel.launch, argv=argv, environ=environ, cwd=process.cwd())
                found = KernelProcess(process.pid, launch)
    return found


def exit_code_of(kernel: StartedKernel, process: KernelProcess) -> int:
    """The exit code of a kernel that has ended. It is negative for a signal."""
    code: int = kernel.child.returncode
    is_wrapped = process.pid != kernel.child.pid
    return 128 - code if is_wrapped and code in _SIGNAL_IN_A_SHELL else code


def _with_descendants(pid: int) -> list[psutil.Process]:
    """A parent comes before its children."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    return []
