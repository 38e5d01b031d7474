"""What this system has. Without what only Linux has, we take the portable path, as on macOS."""

import os
import sys

# The tests set this variable, which every process inherits, to take the portable path on Linux.
PORTABLE_VARIABLE = "_IPY_CONSOLELOG_PORTABLE"
IS_LINUX = sys.platform == "linux" and not os.environ.get(PORTABLE_VARIABLE)
CAN_GUARD = sys.platform != "win32"  # It takes a shell, and a way to lend descriptors.
HAS_SIGNALS = sys.platform != "win32"  # Otherwise whoever kills a process picks its exit code.
