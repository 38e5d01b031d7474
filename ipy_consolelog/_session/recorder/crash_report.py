"""Reads the report that faulthandler prints when a process crashes. No I/O."""

import re

from ..._journal.journal import CRASH_HEADING

_SIGNALS = {
    "Segmentation fault": "SIGSEGV",
    "Aborted": "SIGABRT",
    "Bus error": "SIGBUS",
    "Illegal instruction": "SIGILL",
    "Floating point exception": "SIGFPE",
    "Floating-point exception": "SIGFPE",
}
_FATAL_ERROR = re.compile(CRASH_HEADING + f"({'|'.join(_SIGNALS)})".encode())
_OTHER_THREAD = re.compile(rb"^Thread 0x.*\n(?:  .*\n)*\n?", re.MULTILINE)
_SHELL_FRAMES = re.compile(
    rb'^  File ".*interactiveshell\.py", line \d+ in run_code\n(?:  .*\n)*', re.MULTILINE
)
_MODULE_LIST = re.compile(rb"\n?^Extension modules: .*\n", re.MULTILINE)


def find_signal(output: bytes) -> str | None:
    """The name of the signal, if this output has the heading of a crash report."""
    match = _FATAL_ERROR.search(output)
    return _SIGNALS[match[1].decode()] if match else None


def condense(report: bytes) -> bytes:
    """Keep only the user's stack frames. A kernel's hundred others would bury the last output."""
    # With no current thread, a native thread has crashed, and any of the stacks may matter.
    if b"\nCurrent thread 0x" in report:
        report = _OTHER_THREAD.sub(b"", report)
    return _MODULE_LIST.sub(b"", _SHELL_FRAMES.sub(b"", report))
