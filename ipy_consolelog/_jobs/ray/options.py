"""Jobs on a Ray cluster. Only the recorder talks to it: this side checks and forwards requests."""

from __future__ import annotations

import json
import os
import shlex
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from ..._store import status
from ..._store.errors import ConsoleLogError
from ..._store.status import Record, Status
from ..job_setup import request_stop
from ..launch import launch
from ..spec import JobSpec, StrPath, log_options

PATIENCE_SECONDS = 120.0  # How long a cluster may be out of reach before its job is LOST.

_SOURCE_VARIABLE = "IPY_CONSOLELOG_CELL"
_MAX_SOURCE_BYTES = 90_000  # Linux allows a variable 128 KiB, and base64 adds a third.
# The source travels as base64 because Ray expands `$NAME` in a variable's value.
_RUN_SOURCE = (
    """d=$(mktemp -d) && trap 'rm -r "$d"' EXIT && """
    f"""printf %s "${_SOURCE_VARIABLE}" | python -m base64 -d >"$d/cell.py" && """
    """PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" python "$d/cell.py\""""
)


@dataclass(frozen=True)
class Access:
    """How to reach a cluster. What is None comes from the job's record or the environment."""

    address: str | None = field(repr=False)
    token: str | None = field(repr=False)
    headers: dict[str, str] | None = field(repr=False)
    verify: bool | str | None

    def stop(self, record: Record) -> None:
        if record.status is Status.LOST:
            _launch(record.id, self, record, must_connect=True)
            record = status.load(record.id) or record
        if not record.finished:
            request_stop(record.id)


def make_access(
    address: str | None,
    token: str | None,
    headers: Mapping[str, str] | None,
    verify: bool | StrPath | None,
) -> Access:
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
    return Access(address and address.strip(), token, dict(headers) if headers else None, verify)


def submit(spec: JobSpec, access: Access, options: Mapping[str, Any]) -> None:
    body = {name: _plain(name, value) for name, value in options.items() if value is not None}
    _check_options(body)
    if "entrypoint_memory" in body:  # Ray refuses 4e9.
        body["entrypoint_memory"] = round(body["entrypoint_memory"])
    runtime_env = body.setdefault("runtime_env", {})
    if spec.cwd is not None:
        if "working_dir" in runtime_env:
            raise ConsoleLogError("cwd and runtime_env's working_dir are one setting. Give one.")
        runtime_env["working_dir"] = spec.cwd
    runtime_env["env_vars"] = (runtime_env.get("env_vars") or {}) | spec.env
    if spec.source is not None:
        runtime_env["env_vars"][_SOURCE_VARIABLE] = _encode_source(spec.source)
        body["entrypoint"] = _RUN_SOURCE
    else:
        command = spec.command
        body["entrypoint"] = command if isinstance(command, str) else shlex.join(command)
    _launch(spec.id, access, None, name=spec.name, submit=body)


def attach(job_id: str, record: Record | None, access: Access) -> None:
    """Make sure that a Ray job's log is here, or on its way."""
    if record is not None and record.runner != "ray":
        raise ConsoleLogError(f"{job_id!r} is not a Ray job. Leave the address out.")
    if access.address is not None:
        _launch(job_id, access, record, must_connect=False)
    elif record is not None and record.status is Status.LOST:
        try:
            _launch(job_id, access, record, must_connect=False)
        except ConsoleLogError:
            # The log outlives the cluster, and the job's message says why it is still LOST.
            if access.token or access.headers:
                raise


def _launch(job_id: str, access: Access, record: Record | None, **request: object) -> None:
    known = record.backend if record else {}
    address = access.address or known.get("address")
    verify = access.verify
    if verify is None:
        verify = known.get("verify", True) if address == known.get("address") else True
    request |= {
        "id": job_id,
        "access": vars(access) | {"address": address, "verify": verify},
        "options": log_options(),
        "patience_seconds": PATIENCE_SECONDS,
    }
    launch("ray.start", request)


def _plain(name: str, value: object) -> Any:
    """A copy made only of what JSON can carry."""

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
        elif name == "metadata":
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
