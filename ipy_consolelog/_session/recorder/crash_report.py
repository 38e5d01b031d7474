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
# These are seldom needed, so they are left for `re` to compile on first use.
_OTHER_THREAD = rb"(?m)^Thread 0x.*\n(?:  .*\n)*\n?"
_SHELL_FRAMES = rb'(?m)^  File ".*interactiveshell\.py", line \d+ in run_code\n(?:  .*\n)*'
_MODULE_LIST = rb"(?m)\n?^Extension modules: .*\n"


def find_signal(output: bytes) -> str | None:
    """The name of the signal, if this output has the heading of a crash report."""
    match = _FATAL_ERROR.search(output)
    return _SIGNALS[match[1].decode()] if match else None


def condense(report: bytes) -> bytes:
    """Keep only the user's stack frames. A kernel's hundred others would bury the last output."""
    # With no current thread, a native thread has crashed, and any of the stacks may matter.
    if b"\nCurrent thread 0x" in report:
        report = re.sub(_OTHER_THREAD, b"", report)
    return re.sub(_MODULE_LIST, b"", re.sub(_SHELL_FRAMES, b"", report))
