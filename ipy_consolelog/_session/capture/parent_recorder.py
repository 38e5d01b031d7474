"""Lets a child process tell that its output already leads to its parent's recorder.

An inherited flag would not do: a new tmux pane inherits the variable but not the descriptors.
"""

import os

from ..._os.devices import identify

VARIABLE = "IPY_CONSOLELOG_DESCRIPTORS"


def leads_to_recorder(fd: int) -> bool:
    known = os.environ.get(VARIABLE)
    return known is not None and identify(fd) in known.split()
