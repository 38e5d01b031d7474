"""Lets `!jupyter consolelog submit` tell the session that ran it about the new job."""

import contextlib
import os

from ..._config.submitter import Submitter
from ..._os.process import open_stdin_for_writing
from ..._store.runs.records import Record
from .. import framing
from ..events import Envelope, Submitted


def as_submitter(session: Record) -> Submitter:
    """A `Submitter` that has each job noted in the log of another process's session."""

    def announce_job(job_id: str, name: str) -> None:
        event = Submitted(job=job_id, name=name)
        frames = framing.event_frames(0, Envelope(pid=os.getpid(), thread=0, event=event))
        # A child program does not inherit the channel, so it opens the recorder's stdin, which is
        # the same pipe.
        with contextlib.suppress(OSError), open_stdin_for_writing(session.recorder) as channel:
            channel.writelines(frames)

    return Submitter(session.id, announce_job)
