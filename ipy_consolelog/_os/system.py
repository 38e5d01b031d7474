"""Flags for what this system can do. Where `IS_LINUX` is false, code takes the portable path."""

import os
import sys

# The tests set this variable, which every process inherits, to take the portable path on Linux.
PORTABLE_VARIABLE = "_IPY_CONSOLELOG_PORTABLE"
IS_LINUX = sys.platform == "linux" and not os.environ.get(PORTABLE_VARIABLE)
# A guard needs `sh`, and a way to send descriptors to another process.
CAN_GUARD = sys.platform != "win32"
# Without signals, whoever kills a process chooses its exit code.
HAS_SIGNALS = sys.platform != "win32"
