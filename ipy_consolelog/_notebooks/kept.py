"""What `restore` and `export` both take from a session's kept outputs."""

import contextlib
import json
import re
import time
from collections.abc import Iterator

from .._os import process
from .._store import liveness
from .._store.errors import ConsoleLogError
from .._store.outputs.building import Json
from .._store.outputs.reading import KeptOutputs, open_outputs
from .._store.status import Record
from .._ui.cli.console import Console
from .comparing import DEATH, Comparison

_JSON_TYPE = re.compile(r"application/(.*\+)?json")
_CATCH_UP_SECONDS = 3.0


def open_session(console: Console, record: Record) -> KeptOutputs:
    wait_for_last_outputs(record)
    kept = open_outputs(record)
    if kept.trouble and not kept.executions:
        raise ConsoleLogError(kept.trouble)
    if kept.trouble:
        console.say(kept.trouble)
    return kept


def wait_for_last_outputs(record: Record) -> None:
    """A recorder writes its last outputs just after its kernel has exited, and then exits too."""
    deadline = (record.ended or time.time()) + _CATCH_UP_SECONDS
    while time.time() < deadline and process.is_running(record.recorder):
        if process.is_running(record.process) is not False:
            return
        time.sleep(0.02)


def catch_up(console: Console) -> None:
    """In the magic, wait until this very cell's start is stored, and so all that came before."""
    log = console.session_log() if console.request else None
    record = liveness.load(log.id) if log and log.id else None
    if record is None:
        return
    kept, deadline = KeptOutputs(record.id), time.monotonic() + _CATCH_UP_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(FileNotFoundError):
            kept.refresh(record)
        if any(each.request == console.request for each in kept.executions):
            return
        time.sleep(0.02)


def outputs_for(held: Comparison) -> list[Json]:
    """All that the cell should hold."""
    outputs = list(map(_valid, held.merged()))
    if held.execution.was_cut_short:
        cause = held.execution.message or "The kernel died."
        death = {"ename": DEATH, "evalue": cause, "traceback": [f"{DEATH}: {cause}"]}
        outputs.append({"output_type": "error", **death})
    return outputs


def remarks_on(held: Comparison) -> Iterator[str]:
    """Whatever keeps these outputs from being those of a cell that ran to its end."""
    execution = held.execution
    # A cell's count is not its place in the notebook, by which remarks name it.
    cause = re.sub(rf"\bcell {execution.count}\b", "this cell", execution.message or "")
    if execution.state == "running":
        yield "still running, so there may be more to come."
    elif execution.state == "died":
        yield f"running when the kernel died. {cause}"
    elif execution.state not in ("ok", "error"):
        yield f"not seen to finish. {cause}"
    if held.built.has_gaps:
        why = ", since the files that kept them are damaged" if held.built.is_damaged else ""
        yield f"some or all outputs are gone{why}. `logs {execution.log_id}` may have their text."


def _valid(output: Json) -> Json:
    """A kernel sends whatever a program gives it, and a notebook's schema is stricter."""
    if output["output_type"] == "error":
        names = {key: str(output.get(key, "")) for key in ("ename", "evalue")}
        return output | names | {"traceback": list(map(str, output.get("traceback") or ()))}
    if "data" not in output:
        return output
    data = {
        key: value if _JSON_TYPE.fullmatch(key) else _as_text(value)
        for key, value in output["data"].items()
    }
    return output | {"data": data}


def _as_text(value: object) -> str:
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "".join(value)
    return value if isinstance(value, str) else json.dumps(value)
