"""Finds the running IPython shell, and tells a user's cells from a frontend's own requests."""

import sys
from typing import Any


def find_shell() -> Any:
    """The running IPython shell, or None. This never imports IPython, which is slow."""
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_ipython() if get_ipython else None


def is_kernel(shell: Any) -> bool:
    return getattr(shell, "kernel", None) is not None


def running_source(shell: Any) -> str:
    """The source of the cell that is running."""
    request = getattr(shell, "parent_header", None) or {}
    return str(request.get("content", {}).get("code") or shell.history_manager.input_hist_raw[-1])


def is_cell_request(*, silent: bool, store_history: bool, cell_id: object) -> bool:
    """Whether an `execute_request` runs one of the user's cells.

    VS Code and variable inspectors run code of their own with no history and no cell id. Those
    requests are not `silent`, because they want the output.
    """
    return not silent and (store_history or bool(cell_id))


def is_cell(shell: Any, info: Any) -> bool:
    """Whether the `ExecutionInfo` that IPython gives a hook is for one of the user's cells."""
    if not is_kernel(shell):
        return not info.silent
    cell_id = getattr(info, "cell_id", None)
    return is_cell_request(silent=info.silent, store_history=info.store_history, cell_id=cell_id)
