"""Whether we may use what only Linux has. Without it we take the portable path, as on macOS."""

import os
import sys

# The tests set this variable, which every process inherits, to take the portable path on Linux.
PORTABLE_VARIABLE = "_IPY_CONSOLELOG_PORTABLE"
IS_LINUX = sys.platform == "linux" and not os.environ.get(PORTABLE_VARIABLE)
