"""The outputs that a cell should hold. A page, `restore` and `export` all get them from here."""

import json
import re
from collections.abc import Callable, Iterable
from datetime import datetime, timezone

from .._store.outputs.building import Json
from .._store.outputs.values import Execution
from .stream_folding import fold_stream

DEATH_ENAME = "DeadKernelError"  # nbclient and papermill use the same name.
_JSON_MIME_TYPE = re.compile(r"application/(.*\+)?json")


def cell_outputs(
    execution: Execution,
    kept: Iterable[Json],
    *,
    adds_death: bool = True,
    fold: Callable[[str], str] = fold_stream,
) -> list[Json]:
    """Kept outputs as a page would hold them, and an error if the kernel ended in mid-cell."""
    outputs = [
        each | {"text": fold(each["text"])} if each["output_type"] == "stream" else _valid(each)
        for each in kept
    ]
    if execution.was_cut_short and adds_death:
        cause = cause_of_end(execution) or "The kernel died."
        death = {"ename": DEATH_ENAME, "evalue": cause, "traceback": [f"{DEATH_ENAME}: {cause}"]}
        outputs.append({"output_type": "error", **death})
    return outputs


def cell_times(execution: Execution) -> dict[str, str]:
    """The cell's `metadata.execution`, as JupyterLab writes it with `recordTiming` on."""
    started = ("iopub.status.busy", "iopub.execute_input")
    times = dict.fromkeys(started, execution.started)
    if execution.ended is not None and execution.ran_to_its_end:
        times["shell.execute_reply.started"] = execution.started
        times |= dict.fromkeys(("shell.execute_reply", "iopub.status.idle"), execution.ended)
    return {
        key: datetime.fromtimestamp(time, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        for key, time in times.items()
    }


def cause_of_end(execution: Execution) -> str | None:
    """Its message. One that an earlier release stored says "cell 2" where it means `In [2]`."""
    count = execution.count
    return execution.message and re.sub(rf"\bcell {count}\b", f"In [{count}]", execution.message)


def _valid(output: Json) -> Json:
    """A kernel sends whatever a program gives it, and a notebook's schema is stricter."""
    if output["output_type"] == "error":
        names = {key: str(output.get(key, "")) for key in ("ename", "evalue")}
        return output | names | {"traceback": list(map(str, output.get("traceback") or ()))}
    data = {
        mime_type: value if _JSON_MIME_TYPE.fullmatch(mime_type) else _as_text(value)
        for mime_type, value in output["data"].items()
    }
    return output | {"data": data}


def _as_text(value: object) -> str:
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "".join(value)
    return value if isinstance(value, str) else json.dumps(value)
