"""Facts about the host of this session: a kernel, terminal IPython or a script."""

import gc
import os
import re
import sys
from typing import Any

from ..._config.shell import find_shell, is_kernel
from .dual_writer import underlying


def runner(shell: Any) -> str:
    """The kind of host, as the record's `runner` field names it."""
    if shell is None:
        return "script"
    return "kernel" if is_kernel(shell) else "terminal"


def is_kernel_stream(stream: object) -> bool:
    """Whether this is one of ipykernel's `OutStream`s."""
    out_stream = getattr(sys.modules.get("ipykernel.iostream"), "OutStream", None)
    return out_stream is not None and issubclass(type(stream), out_stream)


def kernel_stream(name: str) -> Any:
    """The kernel's own stdout or stderr, even while something else stands in its place."""
    if is_kernel_stream(stream := underlying(getattr(sys, name))):
        return stream
    if runner(find_shell()) != "kernel":
        return None
    # The kernel keeps no reference to its stream. But every object refers to its class, so the
    # garbage collector can find it.
    out_stream = sys.modules["ipykernel.iostream"].OutStream
    found = filter(is_kernel_stream, gc.get_referrers(out_stream))
    return next((each for each in found if each.name == name and not each.closed), None)


def is_own_stream(stream: object, name: str) -> bool:
    """Whether this is what the host itself put in `sys.stdout` or `sys.stderr`."""
    return stream is getattr(sys, f"__{name}__") or is_kernel_stream(stream)


def watcher_thread_id(kernel_stream: object) -> int | None:
    """The id of ipykernel's thread that copies a descriptor into this stream, if there is one."""
    return getattr(getattr(kernel_stream, "watch_fd_thread", None), "ident", None)


def kernel_id(shell: Any) -> str | None:
    """The id that a Jupyter server has given this kernel, which a restart does not change.

    Servers name the connection file after that id.
    """
    match = re.fullmatch(r"kernel-(.+)\.json", connection_file_name(shell))
    return match[1] if match else None


def connection_file_name(shell: Any) -> str:
    """The name of the kernel's connection file, without its folder. Empty outside a kernel."""
    app = getattr(getattr(shell, "kernel", None), "parent", None)
    return os.path.basename(getattr(app, "connection_file", ""))


def notebook(shell: Any) -> str | None:
    """The path that the kernel's notebook had when the kernel started."""
    if runner(shell) != "kernel":
        return None
    return os.environ.get("JPY_SESSION_NAME") or None


def session_name(shell: Any) -> str:
    """The name under which the session is listed: its notebook or script, if it has one."""
    if shell is not None:
        return notebook(shell) or ("kernel" if runner(shell) == "kernel" else "ipython")
    script = sys.argv[0] if sys.argv else ""
    return os.path.basename(script) if script not in ("", "-", "-c", "-m") else "python"
