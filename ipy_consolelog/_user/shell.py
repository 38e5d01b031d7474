"""The IPython shell that we run in, if there is one. Scripts never pay for importing IPython."""

import sys
from typing import Any


def find_shell() -> Any:
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_ipython() if get_ipython else None


def is_kernel(shell: Any) -> bool:
    return getattr(shell, "kernel", None) is not None
