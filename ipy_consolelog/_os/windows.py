"""Windows' system calls, made through `_winapi` as `subprocess` makes them. Windows only."""

import os
import sys

assert sys.platform == "win32"

import _winapi  # noqa: E402
import msvcrt  # noqa: E402

# When a process crashes, the code of the unhandled Windows exception becomes its exit code.
CRASHES: dict[int | None, str] = {
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC0000094: "arithmetic fault",
    0xC00000FD: "stack overflow",
    0xC000013A: "its console was closed or interrupted",
    0xC0000374: "heap corruption",
    0xC0000409: "aborted",
}
_QUERY_LIMITED_INFORMATION = 0x1000
_PIPE_BYTES = 1 << 20


class ProcessHandle:
    """An open handle to a process. While it exists, Windows keeps the pid and the exit code."""

    def __init__(self, pid: int) -> None:
        self._handle: int | None = None
        self._is_access_denied = False
        try:
            access = _winapi.SYNCHRONIZE | _QUERY_LIMITED_INFORMATION
            self._handle = _winapi.OpenProcess(access, False, pid)
        except OSError as error:
            self._is_access_denied = isinstance(error, PermissionError)

    # `close` is bound here because, at exit, the module may be torn down before this object.
    def __del__(self, close=_winapi.CloseHandle) -> None:
        if self._handle is not None:
            close(self._handle)

    def is_alive(self) -> bool:
        return self._is_access_denied if self._handle is None else self.exit_code(0) is None

    def exit_code(self, timeout: float) -> int | None:
        if self._handle is None or _winapi.WaitForSingleObject(self._handle, int(timeout * 1000)):
            return None
        return _winapi.GetExitCodeProcess(self._handle)


def large_pipe() -> tuple[int, int]:
    """A pipe with a large buffer. With the usual 4 kB, its writer would wait for every poll."""
    reading_end, writing_end = _winapi.CreatePipe(None, _PIPE_BYTES)
    return (
        msvcrt.open_osfhandle(reading_end, os.O_RDONLY | os.O_NOINHERIT),
        msvcrt.open_osfhandle(writing_end, os.O_WRONLY | os.O_NOINHERIT),
    )


def has_input(pipe: int) -> bool:
    """Whether a read of the pipe would return at once."""
    try:
        return bool(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe))[0])
    except OSError:
        return True  # The pipe is closed, and the read will report that.
