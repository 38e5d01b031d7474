"""The logs that a recorder has open: the session's, and one for each `capture` block within it.

An exception in logging loses some lines and gives one warning. It never reaches the recorder's
loop, which must go on passing the program's output to the terminal.
"""

import contextlib
import math
import os
from collections.abc import Callable

from ..._journal import messages
from ..._journal.disk import LAST_WRITE_SECONDS
from ..._journal.mask import secrets_in
from ..._journal.options import LogOptions
from ..._os.conventions import abbreviate_home
from ..._store import paths
from ..events import NewLog, OutputEvent
from .connections import Connections
from .ending import STOPPED, SessionEnding
from .git_exclusion import GitExclusion
from .transcript import Transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .outputs.keeper import OutputKeeper


class Handover(messages.Message):
    """What a recorder stores for its successor, in case it is killed.

    The successor may be a later release, so the names of this module, class and fields must not
    change.
    """

    logs: list[NewLog]
    secrets: list[str]
    warned_of: list[str]  # The causes that the user has been warned of already.


class OpenLogs:
    """The transcripts that a recorder writes, and the kept outputs and warnings they share."""

    def __init__(self, first: NewLog, connections: Connections, *, is_successor: bool) -> None:
        self._connections = connections
        secrets = [*secrets_in(os.environ), *first.options.notify]
        handover = Handover(logs=[first], secrets=secrets, warned_of=[])
        if connections.handover:
            handover = messages.decode(connections.handover, Handover)
        self._secrets, self._warned_of = handover.secrets, handover.warned_of
        # A stopped log stays here until its last lines are on disk.
        self._stopped: list[Transcript] = []
        self.transcripts = [
            Transcript(log, self._secrets, resume=is_successor) for log in handover.logs
        ]
        self._session_id = first.id
        self._is_kernel = first.runner == "kernel"
        self._exclusions = {each: GitExclusion(each, connections) for each in self.transcripts}
        self.outputs: OutputKeeper | None = None
        self.each(lambda transcript: transcript.journal.wait_for_record(0.25))
        if is_successor and os.path.isdir(paths.outputs_folder(first.id)):
            self._start_keeping_outputs()

    def each(self, action: Callable[[Transcript], object]) -> None:
        """Call `action` with each transcript. An exception becomes a warning and a gap."""
        for transcript in self.transcripts:
            try:
                action(transcript)
            except Exception as error:
                self.warn(
                    "bug", f"some output could not be logged ({error!r}). Please report this bug."
                )
                with contextlib.suppress(Exception):
                    transcript.journal.buffers.clear()
                    transcript.journal.note_loss(f"internal error: {error!r}")

    def tick(self) -> float:
        """Do any work that is due. Returns how many seconds the caller may sleep."""
        timeouts = [math.inf, *(each.tick() for each in self._exclusions.values())]
        self.each(lambda transcript: timeouts.append(transcript.tick()))
        return min(timeouts)

    def open(self, log: NewLog) -> None:
        self.add_secrets(list(log.options.notify))
        transcript = Transcript(log, self._secrets)
        if self.transcripts:
            transcript.join_cells_of(self.transcripts[0])
            own, outer = log.options, self.transcripts[0].log.options
            if (own.notify, own.notify_after) == (outer.notify, outer.notify_after):
                transcript.journal.update_soon(notify_after=None)  # The session notifies for it.
        self.transcripts.append(transcript)
        self._exclusions[transcript] = GitExclusion(transcript, self._connections)
        transcript.journal.wait_for_record(0.25)
        self._update_handover()

    def keep_output(self, event: OutputEvent, *, is_own: bool) -> None:
        if not self.outputs:  # A thread's output can come before the first cell's start.
            self._start_keeping_outputs()
        if self.outputs:
            self.outputs.apply(event, is_own=is_own)

    def end(self, ending: SessionEnding) -> None:
        """End every log, because the session's process has ended."""
        if self.outputs:
            self.outputs.end(ending)
        self.each(lambda transcript: transcript.end(ending))
        self.check_disks()
        for exclusion in self._exclusions.values():
            exclusion.tick(is_last_chance=True)

    def add_secrets(self, values: list[str]) -> None:
        self._secrets = list({*self._secrets, *values})
        self.each(lambda transcript: transcript.journal.masker.add(values))
        self._update_handover()

    def change_options(self, log_id: str, options: LogOptions) -> None:
        self.add_secrets(list(options.notify))
        self.each(lambda each: each.change_options(options) if each.log.id == log_id else None)
        self._update_handover()

    def stop(self, ids: list[str]) -> None:
        """End these logs, although the session's process goes on."""
        if self.outputs and self._session_id in ids:
            self.outputs.end(STOPPED)
        self.each(lambda each: each.end(STOPPED) if each.log.id in ids else None)
        self._stopped += (each for each in self.transcripts if each.log.id in ids)
        for transcript in self.transcripts:
            if transcript.log.id in ids:
                self._exclusions.pop(transcript).tick(is_last_chance=True)
        self.check_disks()
        self.transcripts = [each for each in self.transcripts if each.log.id not in ids]
        self._update_handover()

    def close(self) -> None:
        """Write all that is left, before the recorder exits."""
        # The kept outputs go first, since the record must say if they could not be written.
        if self.outputs:
            self.outputs.close(1.0)
            self.outputs.report_trouble()
        self.transcripts += self._stopped
        self.each(lambda transcript: transcript.close(timeout=LAST_WRITE_SECONDS))
        if self.outputs:
            self.outputs.close(LAST_WRITE_SECONDS)

    def check_disks(self) -> None:
        """Warn of anything that cannot be written, and close the stopped logs that are complete."""
        for transcript in self.transcripts:
            journal, path = transcript.journal, transcript.journal.record.path
            if trouble := journal.disk.trouble:
                self.warn(
                    "disk",
                    f"cannot write {path} ({trouble}). Your program goes on. "
                    "Logging resumes once there is disk space and the folder can be written.",
                )
            elif journal.writer.has_vanished:
                self.warn("disk", f"{path} was deleted or emptied. The log goes on from here.")
            journal.report_disk_trouble()
        for transcript in list(self._stopped):
            transcript.tick()
            has_origin = not transcript.origin or transcript.origin.is_complete
            if has_origin and not transcript.journal.record.unwritten:
                self._stopped.remove(transcript)
                transcript.close(timeout=0)
        if self.outputs and self.outputs.trouble:
            self.outputs.report_trouble()
            self.warn(
                "outputs",
                f"cannot keep outputs in {paths.outputs_root()} ({self.outputs.trouble}), so this "
                "notebook may not be restored whole. The text log goes on.",
            )

    def warn(self, cause: str, message: str) -> None:
        """Show a warning once for each cause, even if the recorder is restarted in between."""
        if cause not in self._warned_of:
            self._warned_of.append(cause)
            self._update_handover()
            self._connections.show_notice(abbreviate_home(message) if self._is_kernel else message)

    def _start_keeping_outputs(self) -> None:
        for transcript in self.transcripts:
            if transcript.log.id == self._session_id:
                from .outputs.keeper import OutputKeeper

                self.outputs = OutputKeeper(transcript.journal)

    def _update_handover(self) -> None:
        logs = [transcript.log for transcript in self.transcripts]
        handover = Handover(logs=logs, secrets=self._secrets, warned_of=self._warned_of)
        self._connections.store_handover(messages.encode(handover))
