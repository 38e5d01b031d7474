"""Records another program in the foreground. This process is the session, and only waits.

The program inherits descriptors that lead to the recorder, as a recorded script's child does.
"""

import codecs
import os
import threading
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

from ..._config import notices
from ..._config.settings import settings_for
from ..._journal import messages
from ..._journal.mask import Masker, secrets_in
from ..._journal.mask_command import mask_command
from ..._os import devices, fds, programs, system
from ..._os.conventions import join_command
from ..._os.foreground import Foreground
from ..._store.errors import ConsoleLogError
from ..events import Invoked, Leaving, NewLog, Setup, StopLogs
from . import parent_recorder
from .new_log import describe_log, working_folder
from .transport.channel import Channel
from .transport.recorder_process import RecorderProcess
from .transport.redirection import Redirection

_MAX_NAME_LENGTH = 1000


class CannotRun(ConsoleLogError):
    def __init__(self, command: str | list[str], error: OSError) -> None:
        super().__init__(programs.why_cannot_run(command, working_folder() or "", error))
        self.exit_code = 127 if isinstance(error, FileNotFoundError) else 126  # As in a shell.


def run_recorded(command: str | list[str]) -> NoReturn:
    """Ends this process as the command ends. It runs even if it cannot be recorded."""
    if any(os.isatty(fd) and devices.why_no_relay(fd) for fd in (1, 2)):
        os.environ.setdefault("PYTHONUNBUFFERED", "1")  # It will see a pipe, and hold lines back.
    with ExitStack() as undo:  # Only for a command that does not start.
        try:
            channel = _start_recorder(undo, programs.words_of(command))
        except (ConsoleLogError, OSError) as error:
            undo.close()
            notices.warn(f"not recording: {error}.")
            program = _spawn(command)
            program.wait(lambda: None)
            program.end(lambda: None)
        program, copiers = (_spawn(command), []) if system.CAN_GUARD else _pipe(command, channel)
        code = program.wait(channel.barrier)
        for copier in copiers:
            copier.join()
        channel.event(Leaving(how="reaped", code=code, memory_mb=program.watch.memory_mb))
        program.end(lambda: _catch_up(channel))


def _catch_up(channel: Channel) -> None:
    channel.barrier(settle=True)
    channel.show_notices()


def _spawn(command: str | list[str], **options: Any) -> Foreground:
    try:
        return Foreground(command, **options)
    except OSError as error:
        raise CannotRun(command, error) from None


def _start_recorder(undo: ExitStack, words: list[str]) -> Channel:
    log, originals, temporary = _describe(words), fds.OwnedDescriptors(), fds.OwnedDescriptors()
    try:
        descriptors = Redirection(originals, temporary) if system.CAN_GUARD else None
        setup = Setup(
            log=log, ptys=descriptors.ptys if descriptors else {}, kernel_reads_descriptors=False
        )
        lent = descriptors.for_recorder | {"notices": 2} if descriptors else {}
        recorder = RecorderProcess(setup, lent, waits=True)
        recorder.watch(on_loss=lambda: None)
        undo.callback(recorder.channel.barrier, StopLogs(ids=[log.id]), settle=True)
        if descriptors:
            undo.callback(descriptors.restore)
            descriptors.redirect({name: temporary.add(fd) for name, fd in recorder.aliases.items()})
    finally:
        temporary.close()
    cwd = working_folder()
    python = programs.python_of(words[0], cwd or "", None)
    recorder.channel.event(Invoked(log_id=log.id, command=words, cwd=cwd, python=python))
    return recorder.channel


def _describe(words: list[str]) -> NewLog:
    settings = settings_for(None)
    masker = Masker(secrets_in(os.environ)) if settings.mask_secrets else None
    name = join_command(mask_command(words, masker))[:_MAX_NAME_LENGTH]
    fields = {"command": name[:200], "capture": "descriptors"}
    log = describe_log(None, settings, None)
    return messages.replace(log, runner="command", name=name, start_fields=fields)


def _pipe(command: str | list[str], channel: Channel) -> tuple[Foreground, list[threading.Thread]]:
    """Windows cannot lend the recorder a descriptor, so threads here do the relay's work."""
    pipes = fds.OwnedDescriptors()
    (out, out_inlet), (err, err_inlet) = (
        fds.OwnedDescriptors().pipe(pipes),
        fds.OwnedDescriptors().pipe(pipes),
    )
    os.environ[parent_recorder.VARIABLE] = " ".join(map(devices.identify, (out_inlet, err_inlet)))
    program = _spawn(command, stdout=out_inlet, stderr=err_inlet)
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
    with suppress(OSError):  # If our reader has left, the program's pipe breaks too.
        while data := os.read(source, 1 << 16):
            channel.text(kind, decoder.decode(data))
            while data:
                data = data[os.write(sink, data) :]
    os.close(source)
