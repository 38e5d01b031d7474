"""A session's recorder: one loop over the channel, the relays and the session's life.

Showing output comes first. A fault in logging costs lines, never the relay.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from operator import methodcaller

from ..._journal.journal import LAST_WRITE_SECONDS
from ..._journal.mask import secrets_in
from ..._os.waiting import wait
from ..._os.watch import Watch
from ..._store import status
from ..._store.errors import ConsoleLogError
from ..._store.status import Record
from ..framing import BELL, SPEC_VARIABLE, FrameReader
from .crash_report import find_signal
from .ending import Evidence, conclude
from .relay import ATTEND_SECONDS
from .relays import Plumbing
from .transcript import Transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_READ_BYTES = 1 << 20
_LANE_POLL_SECONDS = 0.01
_FLOOD_ROUNDS = 50
_NAP_SECONDS = 0.004
_NAP_BELOW_BYTES = 1 << 15
_FAULT_SECONDS = 2.0
_EXIT_SECONDS = 0.1


def main() -> int:
    if sys.platform != "win32":
        # Slurm and systemd signal every process at once, and the last words come after that.
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
        with contextlib.suppress(OSError):
            os.setsid()
    spec = json.loads(os.environ.pop(SPEC_VARIABLE))
    SessionRecorder(spec, is_successor=spec["is_successor"] or sys.argv[1:] == ["again"]).run()
    return 0


class SessionRecorder:
    def __init__(self, spec: dict[str, Any], *, is_successor: bool) -> None:
        self._plumbing = Plumbing(spec, is_successor=is_successor)
        self._channel: int | None = spec["channel"]
        self._pipe = io.FileIO(spec["channel"], closefd=False)
        self._buffer = memoryview(bytearray(_READ_BYTES))  # Allocating one costs more than a read.
        self._frames = FrameReader()
        self._runner = spec["record"]["runner"]
        self._watch = Watch(spec["record"]["pid"], spec["record"]["process"])
        self._secrets = list({*secrets_in(os.environ), *self._plumbing.notes.get("secrets", ())})
        self._specs: dict[str, Any] = self._plumbing.notes.get(
            "specs", {spec["record"]["id"]: spec}
        )
        self._transcripts = [
            Transcript(each, self._secrets, _last_record(each) if is_successor else None)
            for each in self._specs.values()
        ]
        self._has_ended = all(each.journal.record.finished for each in self._transcripts)
        self._still_writing: list[Transcript] = []  # Stopped, on a disk that has stalled.
        self._label: str | None = None
        self._farewell: dict[str, Any] = {"how": None}
        self._busy_rounds = 0
        self._has_unsettled_output = False
        self._fault: tuple[str, float] | None = None
        self._output_tail = b""
        self._attended = 0.0
        if is_successor and not self._has_ended:
            self._warn(
                "recorder", "the recorder was killed and has been restarted. The log marks the gap."
            )
        self._each(lambda transcript: transcript.journal.wait_for_record(0.25))
        self._plumbing.reply(ready=True)

    def run(self) -> None:
        timeout = 0.0
        while not self._has_ended or self._channel is not None or self._plumbing.relays:
            life = None if self._has_ended else self._watch.pidfd
            ready = self._plumbing.wait(timeout, [self._channel, life])
            # Descriptors are read first and logged last, so that whatever the session sent before
            # it wrote to them, such as a cell's start, is logged before their text.
            self._plumbing.pump(ready)
            text_bytes = self._read_channel()
            relayed_bytes = self._log_relayed()
            unattended = time.monotonic() - self._attended
            if life in ready or unattended >= min(self._attention_interval, ATTEND_SECONDS):
                self._attend()
            if self._plumbing.has_finished_relay:
                self._await_exit()
                self._plumbing.close_finished_relays()
            self._plumbing.answer_barriers()
            timeout = self._pace(self._tick(), text_bytes, relayed_bytes)
        self._transcripts += self._still_writing
        self._each(lambda transcript: transcript.close(patience=LAST_WRITE_SECONDS))

    def _pace(self, timeout: float, text_bytes: int, relayed_bytes: int) -> float:
        """Waking us for every write would cost the program more than the write does."""
        lane = self._plumbing.lane
        if lane and text_bytes:
            return min(timeout, _LANE_POLL_SECONDS)
        size = text_bytes + relayed_bytes
        # Only in a flood: a delay lets whatever bypasses the relay overtake it.
        self._busy_rounds = self._busy_rounds + 1 if size else 0
        if self._busy_rounds > _FLOOD_ROUNDS and size < _NAP_BELOW_BYTES:
            wait(_NAP_SECONDS, [] if text_bytes or self._channel is None else [self._channel])
        return timeout if lane is None or lane.fall_asleep() else 0.0

    def _tick(self) -> float:
        timeouts = [self._attention_interval]
        self._each(lambda transcript: timeouts.append(transcript.tick()))
        return min(timeouts)

    @property
    def _attention_interval(self) -> float:
        interval = self._plumbing.attention_interval
        return min(interval, ATTEND_SECONDS) if self._watch.pidfd is None else interval

    def _each(self, action: Callable[[Transcript], object]) -> None:
        for transcript in self._transcripts:
            try:
                action(transcript)
            except Exception as error:
                self._warn(
                    "bug", f"some output could not be logged ({error!r}). Please report this bug."
                )
                with contextlib.suppress(Exception):
                    transcript.journal.sources.clear()
                    transcript.journal.marker("gap", reason=f"internal error: {error!r}")

    def _read_channel(self) -> int:
        """Handle what has arrived. Returns its size if it ended in text, and 0 otherwise."""
        piped = self._read_pipe()
        # Read last and handled first, since the lane holds what was sent before the pipe's frames.
        data = (self._plumbing.lane.read() if self._plumbing.lane else b"") + piped
        text_bytes = 0
        for event in self._frames.feed(data):
            self._handle(event)
            text_bytes = len(data) if event["op"] == "text" else 0
        if self._channel is None and sys.platform == "win32":
            self._end()
        return text_bytes

    def _read_pipe(self) -> bytes:
        if self._channel is None or not wait(0, [self._channel]):
            return b""
        try:
            data = self._buffer[: self._pipe.readinto(self._buffer) or 0].tobytes()
        except OSError:
            data = b""
        if not data:
            self._channel = None
            if not self._farewell["how"] and self._watch.is_staying():
                self._farewell = {"how": "hung up"}
                if not self._plumbing.relays:
                    gap = {"op": "gap", "reason": "the program closed the recorder's descriptors"}
                    self._each(methodcaller("apply", gap))
        return data.lstrip(BELL) if self._plumbing.lane else data

    def _handle(self, event: dict[str, Any]) -> None:
        barrier = event.get("barrier")
        if barrier:
            self._plumbing.drain()
            self._log_relayed()
        self._has_unsettled_output |= event["op"] in ("text", "redraw")
        # What a cell has shown is on disk when it ends. Otherwise the session need not wait for us.
        settle = event.get("settle") or (event["op"] == "cell_end" and self._has_unsettled_output)
        if barrier and not settle:
            self._plumbing.add_barrier(barrier)
        self._each(lambda transcript: transcript.apply(event))
        match event["op"]:
            case "label":
                self._label = event["kind"]
            case "farewell" if self._farewell["how"] != "shutdown":
                self._farewell, self._fault = event, None  # Any crash so far was a child's.
            case "secrets":
                self._secrets = list({*self._secrets, *event["values"]})
                self._plumbing.note(secrets=self._secrets)
            case "open":
                self._transcripts.append(Transcript(event["spec"], self._secrets, None))
                self._transcripts[-1].journal.wait_for_record(0.25)
                self._specs[event["spec"]["record"]["id"]] = event["spec"]
                self._plumbing.note(specs=self._specs)
            case "options" if event["id"] in self._specs:
                self._specs[event["id"]]["options"] = event["options"]
                self._plumbing.note(specs=self._specs)
            case "stop":
                self._stop(event["ids"])
        if barrier and settle:
            self._has_unsettled_output = False
            self._each(lambda transcript: transcript.journal.settle())
            self._check_disks()
            self._plumbing.add_barrier(barrier)

    def _log_relayed(self) -> int:
        size = 0
        for name, kind, data, is_terminal in self._plumbing.take_captured():
            size += len(data)
            self._has_unsettled_output |= bool(data.strip())
            if fault := find_signal(self._output_tail + data):
                self._fault = (fault, time.monotonic())
            self._output_tail = (self._output_tail + data[-60:])[-60:]
            if self._label is not None and name == "out":
                kind = self._label
            if kind:
                self._each(methodcaller("relayed", name, kind, data, terminal=is_terminal))
        return size

    def _attend(self) -> None:
        self._attended = time.monotonic()
        self._plumbing.attend()
        self._check_disks()
        if not self._has_ended:
            if self._watch.is_alive():
                self._watch.sample()
            else:
                self._end()

    def _await_exit(self) -> None:
        """Whoever reads the session's pipe should find the log complete when the pipe ends."""
        life = self._watch.pidfd
        deadline = time.monotonic() + (0 if self._plumbing.has_broken_relay else _EXIT_SECONDS)
        while life is not None and not self._has_ended and time.monotonic() < deadline:
            wait(_EXIT_SECONDS / 4, [life] if self._channel is None else [life, self._channel])
            self._read_channel()
            self._attend()

    def _end(self) -> None:
        if self._has_ended:
            return
        self._has_ended = True
        exit_code = self._watch.exit_code()
        self._plumbing.drain()
        self._read_channel()
        self._log_relayed()
        recent = self._fault and time.monotonic() - self._fault[1] < _FAULT_SECONDS
        evidence = Evidence(
            runner=self._runner,
            farewell=self._farewell["how"],
            announced_code=self._farewell.get("code"),
            exit_code=exit_code,
            fault=self._fault[0] if self._fault and recent else None,
            oom_kill=self._watch.saw_oom_kill(),
            memory_mb=self._watch.memory_mb,
            cell=self._transcripts[0].journal.record.cell if self._transcripts else None,
            now=time.time(),
        )
        self._each(lambda transcript: transcript.end(conclude(evidence)))
        self._check_disks()
        self._plumbing.close_notices()
        self._label = None

    def _stop(self, ids: list[str]) -> None:
        self._each(lambda each: each.stop() if each.journal.record.id in ids else None)
        self._check_disks()
        stopped = [each for each in self._transcripts if each.journal.record.id in ids]
        self._transcripts = [each for each in self._transcripts if each not in stopped]
        self._still_writing += (each for each in stopped if not each.journal.disk.flush(0))
        self._specs = {key: spec for key, spec in self._specs.items() if key not in ids}
        self._plumbing.note(specs=self._specs)
        if not self._transcripts:
            self._has_ended = True
            self._plumbing.close_notices()

    def _check_disks(self) -> None:
        for transcript in self._transcripts:
            journal = transcript.journal
            trouble = journal.disk.trouble
            if trouble:
                self._warn(
                    "disk",
                    f"cannot write {journal.record.path} ({trouble}). Your program goes on. "
                    "Free some space or mend the folder, and logging resumes.",
                )
            elif journal.disk.has_vanished:
                self._warn(
                    "disk", f"{journal.record.path} was deleted or emptied. It has been restarted."
                )
            journal.report_disk_trouble()

    def _warn(self, cause: str, message: str) -> None:
        """Once for each cause, however many recorders it takes."""
        causes = self._plumbing.notes.get("warned_of", [])
        if cause not in causes:
            self._plumbing.note(warned_of=[*causes, cause])
            self._plumbing.show_notice(message)


def _last_record(spec: dict[str, Any]) -> Record:
    with contextlib.suppress(ConsoleLogError):
        if record := status.load_stored(spec["record"]["id"]):
            return record
    return Record.from_dict(spec["record"])
