"""The entry point for IPython's startup files.

Do not move or rename this module. `jupyter consolelog enable` writes its name into users'
profiles, and those files are still there after an upgrade.
"""

from .ipython.extension import autoload

__all__ = ["autoload"]
