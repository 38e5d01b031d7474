"""The `export` command: builds a new notebook from a kernel's session."""

import contextlib
import json
import os
import re

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager

from .._store.errors import ConsoleLogError
from .._store.outputs import layout
from .._store.outputs.building import Json
from .._store.outputs.values import Execution, ExecutionState
from .._store.runs.records import Record
from .cell_outputs import cell_outputs
from .command import Command, open_session
from .comparing import Comparison
from .ipynb import fill_cell, to_bytes
from .remarks import Remarks, caveats
from .targets import Target

_CELL_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_NO_SOURCE = "# This cell's source was not recorded."


def export_session(command: Command, record: Record, output: str | None) -> str:
    """Returns the path that it has written."""
    target = (
        Target.default(f"session-{record.id}.ipynb") if output is None else Target.named(output)
    )
    command.wait_for_own_session()
    index = open_session(command, record)
    started = [each for each in index.executions if each.state is not ExecutionState.SKIPPED]
    ran = [each for each in started if each.request != command.request]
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
        _make_cell(command, each, remarks, is_latest=latest[each.cell] is each) for each in ran
    ]
    sources = {"".join(each["source"]) for each in cells}
    if target.replaces and not _sources_in(target.replaces) <= sources:
        raise ConsoleLogError(
            f"{target.path} has cells that this would lose. "
            "Name another file with -o, or use `restore`."
        )
    metadata = index.kernel | {"kernelspec": _kernelspec(record)}
    metadata = json.loads(json.dumps(metadata, sort_keys=True))
    target.write(
        to_bytes({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5})
    )
    for line in remarks.lines():
        command.say(line)
    if skipped := len(index.executions) - len(started):
        command.say(f"Left out {skipped} that the kernel skipped after an error.")
    return target.path


def _kernelspec(record: Record) -> Json:
    """The installed kernel that runs the session's Python, or else Jupyter's default one.

    A kernel is not told its own name, and papermill and nbconvert need one. Only a server knows it.
    """
    specs = {name: each["spec"] for name, each in KernelSpecManager().get_all_specs().items()}
    if name := record.kernel_name:
        spec = specs.get(name, {"display_name": name})
        return {key: spec[key] for key in ("display_name", "language") if key in spec} | {
            "name": name
        }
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


def _make_cell(
    command: Command, execution: Execution, remarks: Remarks, *, is_latest: bool
) -> Json:
    """A cell's last run keeps its id. Each other run gets one that is the same in every export."""
    source = _NO_SOURCE if execution.source is None else execution.source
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
    comparison = Comparison(execution, [], None)
    outputs = cell_outputs(execution, comparison.merged())
    fill_cell(cell, command.refresh_views(outputs), execution.count)
    to_say = list(caveats(execution, comparison.kept))
    if execution.source is None:
        to_say.insert(0, "the source was not recorded.")
    elif layout.hash_source(source) != execution.hash:
        to_say.insert(0, "a secret in the source is masked as ***. Put it back before running.")
    for remark in to_say:
        remarks.add(remark, execution.count, execution.source)
    return cell


def _sources_in(data: bytes) -> set[str]:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return {"".join(each["source"]) for each in json.loads(data)["cells"]}
    return set()
