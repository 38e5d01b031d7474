"""Gives each kernel that this server starts a `KernelListener`, which may then record it.

All of this runs on the event loop, and does no more than hand things to the listeners' threads.
"""

import atexit
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from jupyter_server.serverapp import ServerApp

from ..._config.kernel_launch import KernelLaunch
from ..._config.kernel_switch import WhyUnrecorded
from ..._session.listener.kernel_listener import KernelListener
from ..._session.listener.kernel_process import StartedKernel
from ..._store.outputs.building import Json
from .base import ServerState, full_path

LISTENERS_KEY = "consolelog_listeners"  # The web application's settings hold them under this key.

_KERNEL_ACTIONS = "https://events.jupyter.org/jupyter_server/kernel_actions/v1"
_EXIT_SECONDS = 5.0  # The server's exit waits this long for its kernels' last outputs.


class KernelListeners:
    """The listener of each kernel's latest start."""

    def __init__(self, server: ServerApp, state: ServerState) -> None:
        self._server = server
        self._state = state
        self._by_kernel: dict[str, KernelListener] = {}
        self._shut_down: list[KernelListener] = []  # These may still be handling last outputs.

    def start(self) -> None:
        assert self._server.event_logger
        self._server.event_logger.add_listener(schema_id=_KERNEL_ACTIONS, listener=self._on_event)
        atexit.register(self._wait_for_last_outputs)

    def get(self, kernel_id: str) -> KernelListener | None:
        """None for a kernel that is no child of this server, as behind a gateway."""
        return self._by_kernel.get(kernel_id)

    async def _on_event(self, logger: object, schema_id: str, data: Json) -> None:
        kernels, kernel_id = self._server.kernel_manager, data.get("kernel_id", "")
        is_start = data["action"] in ("start", "restart") and data["status"] == "success"
        if is_start and kernel_id in kernels:
            self._listen_to(kernels.get_kernel(kernel_id))
        gone = [self._by_kernel.pop(each) for each in list(self._by_kernel) if each not in kernels]
        self._shut_down = [each for each in (*self._shut_down, *gone) if each.is_listening]

    def _listen_to(self, manager: Any) -> None:
        child = getattr(manager.provisioner, "process", None)
        if not isinstance(child, subprocess.Popen):
            return
        cwd = getattr(manager.provisioner, "cwd", None) or _launch_arguments(manager).get("cwd")
        environ = _launch_arguments(manager).get("env") or os.environ
        kernel = StartedKernel(
            id=manager.kernel_id,
            name=manager.kernel_name,
            language=manager.kernel_spec.language,
            launch=KernelLaunch.of_spec(
                manager.kernel_spec, environ, str(cwd or self._server.root_dir)
            ),
            child=child,
            connection_file=manager.connection_file,
            connection_info=manager.get_connection_info(),
            session=manager.session.clone(),
        )
        # Clients keep their channels across a restart, which may be the first start to be recorded.
        if kernel.id not in self._by_kernel and not kernel.launch.is_own_ipykernel:
            _tap_channels(manager, partial(self._copy, kernel.id))
            _tap_shutdown(manager.provisioner, partial(self._note_shutdown, kernel.id))
        self._by_kernel[kernel.id] = KernelListener(kernel, partial(self._store_decision, kernel))

    def _copy(self, kernel_id: str, parts: list[bytes]) -> None:
        if listener := self.get(kernel_id):
            listener.copy(parts)

    def _note_shutdown(self, kernel_id: str) -> None:
        if listener := self.get(kernel_id):
            listener.note_shutdown_request()

    def _store_decision(self, kernel: StartedKernel, why: WhyUnrecorded | None) -> None:
        """Keep the reason for the command line, which cannot see the server's environment."""
        if not kernel.notebook or not kernel.notebook.endswith(".ipynb"):
            return
        path, reports = full_path_of(self._server, kernel.notebook), self._state.reports
        self._state.notebook_thread.submit(reports.note_unrecorded, path, str(why or ""))

    def _wait_for_last_outputs(self) -> None:
        deadline = time.monotonic() + _EXIT_SECONDS
        for listener in (*self._by_kernel.values(), *self._shut_down):
            if listener.has_kernel_ended():
                listener.join(max(0, deadline - time.monotonic()))


def full_path_of(server: ServerApp, notebook: str) -> str:
    """`JPY_SESSION_NAME` is absolute, unless the client gave its session no name."""
    return os.path.realpath(notebook) if os.path.isabs(notebook) else full_path(server, notebook)


def _launch_arguments(manager: Any) -> Mapping[str, Any]:
    """The `env` and `cwd` that the server gave a kernel. jupyter_client keeps them private."""
    return getattr(manager, "_launch_args", None) or {}


def _tap_channels(manager: Any, copy: Callable[[list[bytes]], None]) -> None:
    """Have `copy` called with each message on the shell and stdin channels of any client."""

    def connect_tapped(connect: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        stream = connect(*args, **kwargs)
        if hasattr(stream, "on_recv"):  # Only a `ZMQStream` has this.
            _tap_stream(stream, copy)
        return stream

    for name in ("connect_shell", "connect_stdin"):
        setattr(manager, name, partial(connect_tapped, getattr(manager, name)))


def _tap_stream(stream: Any, copy: Callable[[list[bytes]], None]) -> None:
    send, on_recv = stream.send_multipart, stream.on_recv

    def copy_and_call(function: Callable[..., Any], parts: Any, *args: Any, **kwargs: Any) -> Any:
        copy(list(parts))
        return function(parts, *args, **kwargs)

    def tapped_on_recv(callback: Callable[..., Any] | None, *args: Any, **kwargs: Any) -> Any:
        return on_recv(callback and partial(copy_and_call, callback), *args, **kwargs)

    stream.send_multipart = partial(copy_and_call, send)
    stream.on_recv = tapped_on_recv


def _tap_shutdown(provisioner: Any, note: Callable[[], None]) -> None:
    """Have `note` called when the kernel is asked to shut down, which a busy one may never hear."""
    shutdown_requested = provisioner.shutdown_requested

    async def tapped(*args: Any, **kwargs: Any) -> None:
        note()
        await shutdown_requested(*args, **kwargs)

    provisioner.shutdown_requested = tapped
