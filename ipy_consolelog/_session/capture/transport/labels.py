"""Tells the recorder which kind of text descriptor 1 is carrying.

When stdout and stderr are one terminal or pipe, they share one relay so that their order is kept,
and the recorder cannot tell them apart. So each change of stream is announced by a `Label`. That is
sent as a barrier, so that it falls at the right byte.

A barrier takes a round trip. So once a program keeps changing streams, a write that comes within a
millisecond of the other stream's is not announced, and is logged under the other stream's kind.
"""

from collections import deque
from functools import partial
from time import monotonic

from ...events import Label
from .. import dual_writer
from ..dual_writer import DualWriter
from .channel import Channel

_UNKNOWN = "?"  # This matches no stream's label, so the next write to either is announced.
# Changes go unannounced for a short quiet period. Another period follows if both streams were
# written to during it, and it began so recently that those writes are within a millisecond of each
# other.
_QUIET_SECONDS = 0.0003
_RECENT_SECONDS = 0.0007
# A token bucket allows every change to be announced up to this rate, and in a burst of this many.
_CHANGES_PER_SECOND = 200
_MAX_BURST = 100


class StreamLabels:
    """The current label of descriptor 1, and the taps that announce a write of another kind."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._writers: dict[str | None, DualWriter] = {}
        self._label: str | None = None
        self._is_forced = False
        self._tokens = float(_MAX_BURST)
        self._changed_at = self._quiet_until = 0.0
        # This notes whether the labelled stream was written to in a quiet period. A deque's
        # `append` is the cheapest tap there is.
        self._labelled_writes: deque[str] = deque(maxlen=1)

    def share(self, label: str | None, writer: DualWriter) -> None:
        """Add a writer whose stream shares descriptor 1. Stdout's label is None."""
        self._writers[label] = writer
        self._tap_other_streams()

    def retire(self) -> None:
        self._writers.clear()

    def force(self, kind: str | None) -> None:
        """Label all text as this kind, whichever stream it is written to. None ends that."""
        self._is_forced = kind is not None
        self._set(kind)

    def reset(self) -> None:
        if self._label is not None or self._is_forced:
            self.force(None)

    def _announce(self, label: str | None, text: str) -> None:
        """This is the tap of a writer whose label is not the current one."""
        if monotonic() < self._quiet_until or self._is_forced or not text:
            return
        since_change = monotonic() - self._changed_at
        if self._quiet_until and self._labelled_writes and since_change < _RECENT_SECONDS:
            self._begin_quiet_period()
            return
        self._set(label)
        self._changed_at = monotonic()
        self._tokens = max(
            0, min(self._tokens + since_change * _CHANGES_PER_SECOND, _MAX_BURST) - 1
        )
        if not self._tokens and since_change < _RECENT_SECONDS and label in self._writers:
            dual_writer.set_tap(self._writers[label], self._labelled_writes.append)
            self._begin_quiet_period()

    def _begin_quiet_period(self) -> None:
        self._labelled_writes.clear()
        self._changed_at = monotonic()
        self._quiet_until = self._changed_at + _QUIET_SECONDS

    def _set(self, label: str | None) -> None:
        try:
            self._label, self._quiet_until = label, 0.0
            self._tap_other_streams()
            self._channel.barrier(Label(kind=label))
        except BaseException:
            # After Ctrl-C, for example, the recorder may or may not have got the label.
            self._label = _UNKNOWN
            self._tap_other_streams()
            raise

    def _tap_other_streams(self) -> None:
        """Tap each writer but the current one, since only a change of stream is announced."""
        for label, writer in list(self._writers.items()):
            tap = None if label == self._label else partial(self._announce, label)
            # Stdout is buffered, so its text may reach a pipe only at a later flush. Stderr is
            # flushed with each line.
            dual_writer.set_tap(writer, tap, hears_flushes=label is None)
