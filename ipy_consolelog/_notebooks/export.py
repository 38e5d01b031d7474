"""Builds a notebook from a kernel's session."""

import contextlib
import json
import os
import re

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager

from .._store.errors import ConsoleLogError
from .._store.outputs import layout
from .._store.outputs.building import Json
from .._store.outputs.reading import Execution
from .._store.status import Record
from .._ui.cli.console import Console
from .comparing import Comparison
from .ipynb import fill, to_bytes
from .kept import catch_up, open_session, outputs_for, remarks_on
from .remarks import Remarks
from .safe_write import present_content, save

_CELL_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_NO_SOURCE = "# This cell's source was not recorded."


def export_session(console: Console, record: Record, output: str | None) -> None:
    target = f"session-{record.id}.ipynb" if output is None else os.path.expanduser(output)
    replaces = None if output is None else present_content(target)
    catch_up(console)
    kept = open_session(console, record)
    ran = [each for each in kept.executions if each.state != "skipped"]
    skipped = len(kept.executions) - len(ran)
    ran = [each for each in ran if each.request != console.request]
    if not ran:
        raise ConsoleLogError(f"No cells are kept for session {record.id}. Name another.")
    if all(each.source is None for each in ran):
        raise ConsoleLogError(
            f"Session {record.id} has no source to export, since record_input was off. "
            f"Put its outputs into its notebook with `restore NOTEBOOK --from {record.id}`."
        )
    remarks = Remarks()
    latest = {each.cell: each for each in ran}
    cells = [
        _cell(each, number, remarks, is_latest=latest[each.cell] is each)
        for number, each in enumerate(ran, 1)
    ]
    if replaces and not _sources_in(replaces) <= {"".join(each["source"]) for each in cells}:
        raise ConsoleLogError(
            f"{target} has cells that this would lose. Name another file with -o, or use `restore`."
        )
    metadata = json.loads(
        json.dumps(kept.kernel | {"kernelspec": _kernelspec(record)}, sort_keys=True)
    )
    content = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    save(target, to_bytes(content), replaces=replaces)
    remarks.say(console)
    if skipped:
        console.say(f"Left out {skipped} that the kernel skipped after an error.")
    console.write(f"{target}\n")


def _kernelspec(record: Record) -> Json:
    """The installed kernel that runs the session's Python, or else Jupyter's default one.

    A kernel is not told its own name, and papermill and nbconvert need one.
    """
    specs = {name: each["spec"] for name, each in KernelSpecManager().get_all_specs().items()}
    # Links are not followed, since every virtual environment links to the same Python.
    folder = os.path.dirname(record.python or "")
    fitting = (
        name
        for name in sorted(specs, key=lambda name: (name != NATIVE_KERNEL_NAME, name))
        if folder and [os.path.dirname(each) for each in specs[name]["argv"][:1]] == [folder]
        if specs[name]["language"] == "python"
    )
    name = next(fitting, NATIVE_KERNEL_NAME)
    display_name = specs[name]["display_name"] if name in specs else "Python 3"
    return {"display_name": display_name, "language": "python", "name": name}


def _cell(execution: Execution, number: int, remarks: Remarks, *, is_latest: bool) -> Json:
    """A cell's last run keeps its id. Others get one that is the same in each export."""
    source = execution.source
    if source is None:
        source = _NO_SOURCE
        remarks.add("the source was not recorded.", number)
    elif layout.hash_source(source) != execution.hash:
        remarks.add("a secret in the source is masked as ***. Put it back before running.", number)
    keeps_id = is_latest and _CELL_ID.fullmatch(execution.cell or "")
    made_id = layout.checksum(f"{execution.log_id} {execution.number}")[:16]
    cell: Json = {
        "cell_type": "code",
        "execution_count": None,
        "id": execution.cell if keeps_id else made_id,
        "metadata": {},
        "outputs": [],
        "source": source.splitlines(keepends=True),
    }
    held = Comparison(execution, [], None)
    fill(cell, outputs_for(held), execution.count)
    for remark in remarks_on(held):
        remarks.add(remark, number)
    return cell


def _sources_in(data: bytes) -> set[str]:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return {"".join(each["source"]) for each in json.loads(data)["cells"]}
    return set()
