"""Windows neither replaces nor deletes a file that is open, nor opens one that is being replaced.

Our readers hold a file only for a moment, as virus scanners do, so it is enough to try again.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ParamSpec, TypeVar

    _P = ParamSpec("_P")
    _T = TypeVar("_T")

_SHARING_TIMEOUT_SECONDS = 2.0 if sys.platform == "win32" else 0.0
_SHARING_RETRY_SECONDS = 0.005


def retry_on_sharing_violation(action: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Call `action`, and on Windows retry it for a short while if it raises PermissionError.

    Windows neither replaces nor deletes a file that is open, nor opens one that is being replaced.
    Our readers keep a file open only for a moment, as virus scanners do, so retrying is enough.
    """
    deadline = time.monotonic() + _SHARING_TIMEOUT_SECONDS
    while True:
        try:
            return action(*args, **kwargs)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_SHARING_RETRY_SECONDS)
