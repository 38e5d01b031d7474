"""The outputs that a cell should hold. A page, `restore` and `export` all get them from here."""

import json
import re
from collections.abc import Callable, Iterable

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
