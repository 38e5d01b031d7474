"""Points descriptors 1 and 2 at the recorder: a pty for a terminal, a pipe for anything else."""

import os
import stat

from ...._os import devices, fds
from .. import parent_recorder
from .child_output import ChildOutput

_NAMES = {1: "out", 2: "err"}


def why_not_capture(setting: object, *, in_kernel: bool) -> str | None:
    """Why descriptors 1 and 2 should be left alone, or None if they should be captured.

    `setting` is the value of `capture_fd`.
    """
    if obstacle := devices.why_no_relay(1) or devices.why_no_relay(2):
        return obstacle
    if setting is False:
        return "capture_fd is off"
    try:
        modes = [os.fstat(fd).st_mode for fd in _NAMES]
    except OSError:
        return "closed descriptor"
    if setting is True:
        return None
    if 1 in (os.getpid(), os.getppid()):
        # The container ends when this process exits. That would kill the recorder before it had
        # passed on the last lines.
        return "main process of a container"
    if in_kernel:
        return None
    if any(map(stat.S_ISSOCK, modes)):
        return "socket"
    if not all(os.isatty(fd) or stat.S_ISFIFO(os.fstat(fd).st_mode) for fd in _NAMES):
        return "file"
    return None


class Redirection:
    """The pipes or ptys that take the place of descriptors 1 and 2, and copies of the originals.

    This is created before the recorder starts. `redirect` is called only once the recorder has been
    started.
    """

    def __init__(self, owned: fds.OwnedDescriptors, temporary: fds.OwnedDescriptors) -> None:
        """`owned` stay open while recording. `temporary` are closed once the recorder has them."""
        self._owned = owned
        self._inheritable = {fd: os.get_inheritable(fd) for fd in _NAMES}
        self._identities: dict[int, str] = {}
        self._inherited_variable = os.environ.get(parent_recorder.VARIABLE)
        self._originals = {fd: self._owned.add(fds.duplicate(fd)) for fd in _NAMES}
        # If both descriptors lead to one terminal or pipe, they must share one relay, or their text
        # would lose its order.
        self.shared = devices.identify(1) == devices.identify(2)
        self.has_terminal = any(map(os.isatty, _NAMES))
        # For each relay, the recorder reads "NAME" and writes to "NAME sink", the original.
        self.for_recorder: dict[str, int] = {}
        self.ptys: dict[str, str] = {}
        self._writing_ends: dict[str, int] = {}
        for fd in (1,) if self.shared else (1, 2):
            self._create_relay_ends(fd, temporary)
        self.child_output = ChildOutput(owned, temporary)
        self.for_recorder |= self.child_output.for_recorder

    def _create_relay_ends(self, fd: int, temporary: fds.OwnedDescriptors) -> None:
        name = _NAMES[fd]
        if os.isatty(fd) and not devices.why_no_relay(fd):
            from ...._os.ptys import open_pty_like

            reading_end, writing_end = (
                temporary.add(fds.move_up(end)) for end in open_pty_like(fd)
            )
            if _is_controlling_terminal(fd):
                self.ptys[name] = os.ttyname(writing_end)
        else:
            reading_end, writing_end = temporary.pipe()
        self._writing_ends[name] = writing_end
        self.for_recorder[name] = reading_end
        self.for_recorder[f"{name} sink"] = self._originals[fd]

    def redirect(self, aliases: dict[str, int]) -> None:
        """Point descriptors 1 and 2 at the relays.

        `aliases` are the same ptys under the name /dev/tty, and are used where there are any. With
        them a program such as `less`, which reopens its stderr by name, finds the real keyboard.
        """
        ends = self._writing_ends | aliases
        for fd, name in _NAMES.items():
            os.dup2(ends["out" if self.shared else name], fd, self._inheritable[fd])
            self._identities[fd] = devices.identify(fd)
        identities = [*(self._inherited_variable or "").split(), *self._identities.values()]
        os.environ[parent_recorder.VARIABLE] = " ".join(dict.fromkeys(identities))

    def original(self, fd: int) -> int | None:
        """A copy of the descriptor as it was before, or None if that copy has been closed."""
        return self._originals[fd] if self._originals[fd] in self._owned else None

    def restore(self) -> None:
        for fd, identity in self._identities.items():
            # If the program has redirected the descriptor since, it is left as it is. The recorder
            # passes on whatever still reaches the relay.
            if devices.identify(fd) == identity and (original := self.original(fd)):
                os.dup2(original, fd, self._inheritable[fd])
        if self._inherited_variable is None:
            os.environ.pop(parent_recorder.VARIABLE, None)
        else:
            os.environ[parent_recorder.VARIABLE] = self._inherited_variable
        self.close_originals()

    def close_originals(self) -> None:
        """Close the copies, through which a forked daemon would keep the user's pipe open."""
        self._owned.close()


def _is_controlling_terminal(fd: int) -> bool:
    try:
        os.tcgetpgrp(fd)
    except OSError:
        # This is true of another recorder's pty, which stands in for the controlling terminal.
        return os.ttyname(fd) == "/dev/tty"
    return True
