"""Checks the options of a Ray job, and builds the request that the runner sends to Ray."""

import json
import os
import shlex
from base64 import b64encode
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ..._store.errors import ConsoleLogError
from ..client import ClusterAccess
from ..requests import BackendOptions, Submission

PATIENCE_SECONDS = 120.0  # How long a cluster may be out of reach before its job is LOST.

_SOURCE_VARIABLE = "IPY_CONSOLELOG_CELL"
_MAX_SOURCE_BYTES = 90_000  # Linux allows a variable 128 KiB, and base64 adds a third.
# The source travels as base64 because Ray expands `$NAME` in a variable's value.
_RUN_SOURCE = (
    """d=$(mktemp -d) && trap 'rm -r "$d"' EXIT && """
    f"""printf %s "${_SOURCE_VARIABLE}" | python -m base64 -d >"$d/cell.py" && """
    """PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" python "$d/cell.py\""""
)


class RayOptions(BackendOptions):
    """What the user's process tells the runner of a Ray job.

    A field that is None is taken from the job's record or from the environment.
    """

    module = "ray.backend"
    address: str | None
    token: str | None
    headers: dict[str, str] | None
    verify: bool | str | None
    body: dict[str, Any]  # What Ray's Jobs API is sent for a submission.
    patience_seconds: float


def make_options(access: ClusterAccess, body: dict[str, Any]) -> RayOptions:
    address, token, headers, verify = access
    if address is not None and not (isinstance(address, str) and address.strip()):
        raise ConsoleLogError("The address must be a URL such as http://127.0.0.1:8265.")
    if token is not None and not isinstance(token, str):
        raise ConsoleLogError(f"The token must be a string, not {type(token).__name__}.")
    if headers is not None and not (
        isinstance(headers, Mapping)
        and all(isinstance(text, str) for pair in headers.items() for text in pair)
    ):
        raise ConsoleLogError("headers must be a dict of strings.")
    if isinstance(verify, str | os.PathLike):
        verify = os.path.abspath(os.path.expanduser(verify))
    elif not isinstance(verify, bool | None):
        raise ConsoleLogError("verify must be true, false or the path of a CA bundle.")
    return RayOptions(
        address=address and address.strip(),
        token=token,
        headers=dict(headers) if headers else None,
        verify=verify,
        body=body,
        patience_seconds=PATIENCE_SECONDS,
    )


def make_body(submission: Submission, options: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON body that submits the job to Ray's Jobs API, less its id."""
    body = {
        name: _as_json_value(name, value) for name, value in options.items() if value is not None
    }
    _check_options(body)
    # An empty selector restricts nothing, and an older cluster would refuse the key.
    if not body.get("entrypoint_label_selector", True):
        del body["entrypoint_label_selector"]
    if "entrypoint_memory" in body:  # Ray refuses a float, such as 4e9.
        body["entrypoint_memory"] = round(body["entrypoint_memory"])
    runtime_env = body.setdefault("runtime_env", {})
    if submission.cwd is not None:
        if "working_dir" in runtime_env:
            raise ConsoleLogError("cwd and runtime_env's working_dir are one setting. Give one.")
        runtime_env["working_dir"] = submission.cwd
    runtime_env["env_vars"] = (runtime_env.get("env_vars") or {}) | submission.env
    if submission.source is not None:
        runtime_env["env_vars"][_SOURCE_VARIABLE] = _encode_source(submission.source)
        body["entrypoint"] = _RUN_SOURCE
    else:
        command = submission.command
        body["entrypoint"] = command if isinstance(command, str) else shlex.join(command)
    return body


def _as_json_value(name: str, value: object) -> Any:
    """A copy of an option's value, made only of what JSON can carry."""

    def convert(item: object) -> object:
        if isinstance(item, ModuleType) and item.__file__:  # Ray takes modules in `py_modules`.
            return next(iter(getattr(item, "__path__", ())), item.__file__)
        if isinstance(item, os.PathLike):
            return os.fspath(item)
        if isinstance(item, Mapping):
            return dict(item)
        raise TypeError(f"it holds a {type(item).__name__}")

    try:
        return json.loads(json.dumps(value, default=convert, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ConsoleLogError(f"{name} cannot be sent to Ray as JSON: {error}.") from None


def _check_options(body: dict[str, Any]) -> None:
    def is_amount(value: object) -> bool:
        return isinstance(value, int | float) and not isinstance(value, bool) and value >= 0

    def is_text_dict(value: object) -> bool:
        return isinstance(value, dict) and all(isinstance(each, str) for each in value.values())

    for name, value in body.items():
        if name == "runtime_env":
            expected = "a dict, whose env_vars are strings"
            valid = isinstance(value, dict) and is_text_dict(value.get("env_vars") or {})
        elif name in ("metadata", "entrypoint_label_selector"):
            expected, valid = "a dict of strings", is_text_dict(value)
        elif name == "entrypoint_resources":
            expected = "a dict of numbers from 0 up"
            valid = isinstance(value, dict) and all(map(is_amount, value.values()))
        else:
            expected, valid = "a number from 0 up", is_amount(value)
        if not valid:
            raise ConsoleLogError(f"{name} must be {expected}.")


def _encode_source(source: str) -> str:
    data = source.encode(errors="replace")
    if len(data) > _MAX_SOURCE_BYTES:
        raise ConsoleLogError(
            f"The code is over {_MAX_SOURCE_BYTES // 1000} KB, too long to send to Ray. "
            "Save it to a file and submit that, with its folder as the working directory."
        )
    return b64encode(data).decode()
