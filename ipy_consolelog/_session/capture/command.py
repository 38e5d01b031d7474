"""Records another program in the foreground, for `jupyter consolelog run`.

This process is the session, and only waits. The program inherits descriptors that lead to the
recorder, in the same way as the child of a recorded script does.
"""

import codecs
import os
import threading
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

from ..._config import notices
from ..._config.definitions import values_from_variables
from ..._config.switch import RUN_VARIABLE
from ..._journal import messages
from ..._journal.mask import Masker, secrets_in
from ..._journal.mask_command import mask_command
from ..._os import devices, fds, programs, system
from ..._os.conventions import join_command
from ..._os.foreground import ForegroundChild
from ..._store.errors import ConsoleLogError
from ..._store.runs.titles import shorten_end
from ..events import Invoked, Leaving, NewLog, Setup, StopLogs
from . import parent_recorder
from .new_log import describe_log, working_folder
from .transport.channel import Channel
from .transport.recorder_process import RecorderProcess
from .transport.redirection import Redirection

_MAX_NAME_LENGTH = 1000


class CannotRun(ConsoleLogError):
    """The command could not be started. `exit_code` is what a shell would give for that."""

    def __init__(self, command: str | list[str], error: OSError) -> None:
        super().__init__(programs.why_cannot_run(command, working_folder() or "", error))
        self.exit_code = 127 if isinstance(error, FileNotFoundError) else 126


def run_recorded(command: str | list[str]) -> NoReturn:
    """Run the command, and end this process in the same way as the command ends.

    The command is run even if it cannot be recorded.
    """
    if any(os.isatty(fd) and devices.why_no_relay(fd) for fd in (1, 2)):
        # The command will get a pipe in place of its terminal, and Python would then buffer its
        # lines.
        os.environ.setdefault("PYTHONUNBUFFERED", "1")
    # `undo` runs only if the command does not start, since `program.end` never returns.
    with ExitStack() as undo:
        try:
            channel = _start_recorder(undo, programs.words_of(command))
        except (ConsoleLogError, OSError) as error:
            undo.close()
            notices.warn(f"not recording: {error}.")
            program = _spawn(command)
            program.wait(lambda: None)
            program.end(lambda: None)
        copiers: list[threading.Thread] = []
        if system.CAN_GUARD:
            program = _spawn(command)
        else:
            program, copiers = _spawn_on_pipes(command, channel)
        code = program.wait(channel.barrier)
        for copier in copiers:
            copier.join()
        channel.event(Leaving(how="reaped", code=code, memory_mb=program.watch.memory_mb))
        program.end(lambda: _catch_up(channel))


def _catch_up(channel: Channel) -> None:
    """Wait until the log is on disk, and show any warnings from the recorder."""
    channel.barrier(settle=True)
    channel.show_notices()


def _spawn(command: str | list[str], **options: Any) -> ForegroundChild:
    try:
        return ForegroundChild(command, **options)
    except OSError as error:
        raise CannotRun(command, error) from None


def _start_recorder(undo: ExitStack, words: list[str]) -> Channel:
    log = _describe_command_log(words)
    originals, temporary = fds.OwnedDescriptors(), fds.OwnedDescriptors()
    try:
        descriptors = Redirection(originals, temporary) if system.CAN_GUARD else None
        setup = Setup(
            log=log, ptys=descriptors.ptys if descriptors else {}, kernel_reads_descriptors=False
        )
        recorder_fds = descriptors.for_recorder | {"notices": 2} if descriptors else {}
        recorder = RecorderProcess(setup, recorder_fds, waits=True)
        recorder.watch(on_loss=lambda: None)
        undo.callback(recorder.channel.barrier, StopLogs(ids=[log.id]), settle=True)
        if descriptors:
            undo.callback(descriptors.restore)
            descriptors.redirect({name: temporary.add(fd) for name, fd in recorder.aliases.items()})
    finally:
        temporary.close()
    os.environ[RUN_VARIABLE] = log.id
    cwd = working_folder()
    python = programs.python_of(words[0], cwd or "", None)
    recorder.channel.event(Invoked(log_id=log.id, command=words, cwd=cwd, python=python))
    return recorder.channel


def _describe_command_log(words: list[str]) -> NewLog:
    settings = values_from_variables(mistakes={})
    masker = Masker(secrets_in(os.environ)) if settings["mask_secrets"] else None
    name = shorten_end(join_command(mask_command(words, masker)), _MAX_NAME_LENGTH)
    fields = {"command": name[:200], "capture": "descriptors"}
    log = describe_log(None, settings, None)
    return messages.replace(log, runner="command", name=name, start_fields=fields)


def _spawn_on_pipes(
    command: str | list[str], channel: Channel
) -> tuple[ForegroundChild, list[threading.Thread]]:
    """Start the command on two pipes, with a thread that copies each.

    On Windows a descriptor cannot be passed to the recorder, so these threads do the relays' work.
    """
    pipes = fds.OwnedDescriptors()
    (out, out_write_end), (err, err_write_end) = (
        fds.OwnedDescriptors().pipe(pipes),
        fds.OwnedDescriptors().pipe(pipes),
    )
    os.environ[parent_recorder.VARIABLE] = " ".join(
        map(devices.identify, (out_write_end, err_write_end))
    )
    program = _spawn(command, stdout=out_write_end, stderr=err_write_end)
    pipes.close()
    copiers = [
        threading.Thread(target=_copy, args=(*ends, channel))
        for ends in (("out", out, 1), ("err", err, 2))
    ]
    for copier in copiers:
        copier.start()
    return program, copiers


def _copy(kind: str, source: int, sink: int, channel: Channel) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    # If the reader of our own output has gone, closing `source` breaks the program's pipe too.
    with suppress(OSError):
        while data := os.read(source, 1 << 16):
            channel.text(kind, decoder.decode(data))
            while data:
                data = data[os.write(sink, data) :]
    os.close(source)
