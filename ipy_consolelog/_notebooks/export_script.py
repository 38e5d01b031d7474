"""The `export` command for a .py file: writes what was typed in a kernel or terminal session."""

import os

from .._store.errors import ConsoleLogError
from .._store.outputs.index import ExecutionIndex, open_index
from .._store.runs.completeness import why_cut_short
from .._store.runs.records import Record
from . import safe_write
from .command import Command, wait_for_last_outputs
from .remarks import name_session
from .script import Script
from .targets import Target
from .typed_cells import typed_cells


def export_script(command: Command, record: Record, output: str, *, is_own_session: bool) -> str:
    """Returns the path that it has written. `is_own_session` leaves out the cell that runs this."""
    title = f"What was typed in session {record.id}"
    target = _target(os.path.expanduser(output), title)
    index = _index_of(command, record)
    _check_language(record, index)
    cells, ends_in_gap = typed_cells(record, index.executions)
    if is_own_session:
        cells = [each for each in cells if each.state != "running"]
    cut_short = why_cut_short(record)
    if not cells:
        remedy = cut_short or "Name a kernel or terminal session that has run some."
        raise ConsoleLogError(f"{record.id} has no cells to export. {remedy}")
    if all(each.source is None for each in cells):
        raise ConsoleLogError(
            f"Session {record.id} has no source to export, since record_input was off. "
            f"Its output is in `jupyter consolelog logs {record.id}`."
        )
    # Kept outputs have every cell, unless they were turned off for a while or are damaged.
    may_lack_cells = not index.executions or bool(index.trouble) or not record.keeps_outputs
    script, previous, has_gap = Script(), 0, ends_in_gap and may_lack_cells
    for cell in cells:
        if cell.follows_gap and cell.number != previous + 1:
            script.add_gap()
            has_gap = True
        script.add(cell)
        previous = cell.number or previous
    if ends_in_gap and may_lack_cells:
        script.add_gap()
    notes = [cut_short] if cut_short and may_lack_cells else []
    if (first := cells[0].number or 1) > 1:
        notes.append(f"The cells before In [{first}] were not recorded.")
    heading = [title + name_session(record).removeprefix(record.id) + ".", *notes]
    target.write(script.text(heading).encode(errors="backslashreplace"))
    if has_gap:
        notes.append("Part of the log is missing, and cells may be. The script says where.")
    for line in filter(None, [*script.remarks.lines(), *notes, script.how_to_run()]):
        command.say(line)
    return target.path


def _target(path: str, title: str) -> Target:
    """Only an empty file is replaced, or an untouched export of the same session."""
    content = safe_write.present_content(path)
    is_ours = Target.default(path).replaces is not None
    if content and not (is_ours and content.startswith(f"# {title} ".encode())):
        raise ConsoleLogError(
            f"{path} has code that this would lose. Delete it, or name another file with -o."
        )
    return Target(path, content, is_default=True)


def _index_of(command: Command, record: Record) -> ExecutionIndex:
    """The index is empty if no outputs are kept, since the log has the source too."""
    if record.runner == "kernel" and record.keeps_outputs:
        command.wait_for_own_session()
    wait_for_last_outputs(record)
    try:
        return open_index(record)
    except ConsoleLogError:
        return ExecutionIndex(record.id)


def _check_language(record: Record, index: ExecutionIndex) -> None:
    """A kernel that records itself is IPython's. One that the server records may be any."""
    if not record.is_recorded_by_server:
        return
    language = index.kernel.get("language_info", {}).get("name") or record.kernel_name or "python"
    if "python" not in language.lower():
        raise ConsoleLogError(
            f"Session {record.id} ran a {language} kernel, so it makes no Python script. Export it "
            "to an .ipynb file, and convert that with `jupyter nbconvert --to script`."
        )
