"""Reads the outputs that a notebook's file or a page gives for a cell. No I/O.

This is laxer than nbformat's schema, because Jupyter opens and saves outputs that break it.
"""

from typing import TypeGuard

from .._store.outputs import layout
from .._store.outputs.building import Json, stream_output

_KEYS_BY_TYPE = {
    "display_data": ("data", "metadata"),
    "execute_result": ("data", "metadata", "execution_count"),
    "error": ("ename", "evalue", "traceback"),
}


def parse_outputs(outputs: object) -> list[Json]:
    """Copies in nbformat, with each text as one string and without keys that their type lacks.

    Raises ValueError, with the reason, for what no front end could show.
    """
    if not isinstance(outputs, list):
        raise ValueError("its outputs are not a list")
    return [_parse_output(each) for each in outputs]


def join_lines(text: object, what: str) -> str:
    """A notebook holds text as one string or as a list of lines."""
    if not _is_text(text):
        raise ValueError(f"{what} is not text")
    return "".join(text)


def _parse_output(output: object) -> Json:
    if not isinstance(output, dict) or not isinstance(output.get("output_type"), str):
        raise ValueError("an output has no output_type")
    if layout.is_nested_too_deeply(output):
        raise ValueError(layout.TOO_DEEP)
    for key in ("data", "metadata"):
        if not isinstance(output.get(key), dict | None):
            raise ValueError(f"an output's {key} is not an object")
    output_type = output["output_type"]
    if output_type == "stream":
        text = join_lines(output.get("text"), "a stream's text")
        # A front end shows any stream but stderr as it does stdout.
        return stream_output("stderr" if output.get("name") == "stderr" else "stdout", text)
    parsed = {key: output[key] for key in _KEYS_BY_TYPE.get(output_type, ()) if key in output}
    if "data" in parsed:
        parsed["data"] = {
            mime_type: value
            if mime_type.endswith("json") or not _is_text(value)
            else "".join(value)
            for mime_type, value in (parsed["data"] or {}).items()
        }
    return {"output_type": output_type, **parsed}


def _is_text(value: object) -> TypeGuard[str | list[str]]:
    is_list_of_lines = isinstance(value, list) and all(isinstance(each, str) for each in value)
    return isinstance(value, str) or is_list_of_lines
