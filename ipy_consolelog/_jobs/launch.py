"""Starts a detached process from `_recorder` and waits for its answer."""

from __future__ import annotations

import json
import subprocess
import sys
import threading
from collections.abc import Iterable, Mapping

from .._os.detach import python_command
from .._store import paths
from .._store.errors import ConsoleLogError


def launch(module: str, request: Mapping[str, object]) -> None:
    """Returns once the process has accepted `request`, and raises its error if it has not."""
    paths.state_home()  # Makes a relative one absolute, since recorders run in the root folder.
    payload = json.dumps(request).encode() + b"\n"
    try:
        starter = _start(python_command(f"{__package__}.{module}", stdlib_only=False))
    except OSError as error:
        raise ConsoleLogError(
            f"Cannot start a recorder with {sys.executable}: {error.strerror or error}."
        ) from None
    assert starter.stdin is not None
    assert starter.stdout is not None
    try:
        with starter.stdout:
            try:
                with starter.stdin:
                    starter.stdin.write(payload)
            except OSError:
                pass  # It has died, and its output says why.
            last_line = _read_answer(starter.stdout)
    finally:
        if sys.platform == "win32":  # With no fork, the starter is the recorder itself.
            threading.Thread(target=starter.wait, daemon=True).start()
        else:
            starter.wait()
    try:
        answer = dict(json.loads(last_line))
    except (ValueError, TypeError):
        answer = {"error": f"The job's recorder failed to start: {last_line or 'it was killed'}."}
    if "error" in answer:
        raise ConsoleLogError(answer["error"])


def _read_answer(output: Iterable[bytes]) -> str:
    """The reply, or failing that the last line of a traceback.

    It doesn't wait for the end: another thread's fork may have copied the pipe's other side.
    """
    last_line = ""
    for line in output:
        last_line = line.decode(errors="replace").strip() or last_line
        if last_line.startswith(("{}", '{"error"')):
            break
    return last_line


def _start(command: list[str]) -> subprocess.Popen[bytes]:
    def popen(flags: int) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            creationflags=flags,
        )

    if sys.platform == "win32":
        detached = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            return popen(detached | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        except PermissionError:  # Whoever started us forbids breaking away.
            return popen(detached)
    return popen(0)
