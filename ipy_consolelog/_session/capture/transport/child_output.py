"""Logs what a kernel's child prints when it is given `stdout=sys.stdout` or `stderr=sys.stderr`.

In a kernel, `sys.stdout.fileno()` is the Jupyter server's own stdout, so that text reaches neither
the notebook nor descriptor 1. Such a child gets a pipe to the recorder instead, and the recorder
passes the text on to the server's stdout. `fileno()` itself stays as it is, since libraries use it
to ask for the size of the server's terminal.
"""

from typing import Any

from ...._os import devices, fds
from ...._os.interruptions import ignoring
from .. import host

_KINDS = {"stdout": "out", "stderr": "err"}


class ChildOutput:
    """The pipes that stand in for the server's stdout and stderr. Outside a kernel it has none."""

    def __init__(self, owned: fds.OwnedDescriptors, temporary: fds.OwnedDescriptors) -> None:
        """`owned` stay open while recording. `temporary` are closed once the recorder has them."""
        self.for_recorder: dict[str, int] = {}
        self._owned = owned
        # For each of the server's descriptors: what it leads to, and the pipe that replaces it.
        self._pipes: dict[int, tuple[str, int]] = {}
        for name, kind in _KINDS.items():
            server_fd = _descriptor_of(host.kernel_stream(name))
            if server_fd and server_fd > 2 and (identity := devices.identify(server_fd)):
                reading_end, writing_end = temporary.pipe(writer=owned)
                self._pipes[server_fd] = identity, writing_end
                self.for_recorder[f"child {kind}"] = reading_end
                self.for_recorder[f"child {kind} sink"] = server_fd

    def pipe_for(self, target: object) -> object:
        """Our pipe if the target is one of the server's descriptors, and otherwise the target."""
        fd = _descriptor_of(target)
        if fd is None or fd not in self._pipes:
            return target
        identity, pipe = self._pipes[fd]
        # The program may have pointed that descriptor elsewhere, or closed our pipe.
        return pipe if devices.identify(fd) == identity and pipe in self._owned else target


def _descriptor_of(target: Any) -> int | None:
    if target is None or isinstance(target, int):
        return target
    with ignoring(Exception):
        return int(target.fileno())
    return None
