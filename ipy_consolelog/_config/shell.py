"""The IPython shell that we run in, if there is one. Scripts never pay for importing IPython."""

import sys
from typing import Any


def find_shell() -> Any:
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_ipython() if get_ipython else None


def is_kernel(shell: Any) -> bool:
    return getattr(shell, "kernel", None) is not None


def is_cell_request(*, silent: bool, store_history: bool, cell_id: object) -> bool:
    """Whether an execute request is a cell of the user's.

    VS Code and variable inspectors run their own helpers with no history and no cell id. They are
    not `silent`, because they want the output.
    """
    return not silent and (store_history or bool(cell_id))


def is_cell(shell: Any, info: Any) -> bool:
    """The same, for the `ExecutionInfo` that IPython gives a hook."""
    if not is_kernel(shell):
        return not info.silent
    cell_id = getattr(info, "cell_id", None)
    return is_cell_request(silent=info.silent, store_history=info.store_history, cell_id=cell_id)
