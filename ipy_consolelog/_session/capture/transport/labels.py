"""Tells the recorder what kind of text descriptor 1 carries, where it carries more than one.

Each change is a barrier, so that it falls at the right byte. That takes a round trip, so once a
program keeps changing streams, a write within a millisecond of the other stream's goes unannounced.
"""

from collections import deque
from functools import partial
from time import monotonic

from ...events import Label
from .. import dual_writer
from ..dual_writer import DualWriter
from .channel import Channel

_UNKNOWN = "?"
# Writes go unannounced in short spells. One follows another if both streams were written to in it,
# and it began so lately that their writes will still be within a millisecond of each other.
_SPELL_SECONDS = 0.0003
_LATELY_SECONDS = 0.0007
# Every change is announced up to this rate, and in a burst of up to this many.
_CHANGES_A_SECOND = 200
_BURST = 100


class StreamLabels:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._writers: dict[str | None, DualWriter] = {}
        self._label: str | None = None
        self._is_forced = False
        self._allowance = float(_BURST)
        self._changed = self._quiet_until = 0.0
        self._labelled_writes: deque[str] = deque(maxlen=1)  # Its `append` is the cheapest tap.

    def share(self, label: str | None, writer: DualWriter) -> None:
        """This writer shares its descriptor. Stdout's label is None."""
        self._writers[label] = writer
        self._arm_other_streams()

    def retire(self) -> None:
        self._writers.clear()

    def force(self, kind: str | None) -> None:
        """Label all text as this kind, whichever stream it is written to, until given None."""
        self._is_forced = kind is not None
        self._set(kind)

    def reset(self) -> None:
        if self._label is not None or self._is_forced:
            self.force(None)

    def _announce(self, label: str | None, text: str) -> None:
        if monotonic() < self._quiet_until or self._is_forced or not text:
            return
        pause = monotonic() - self._changed
        if self._quiet_until and self._labelled_writes and pause < _LATELY_SECONDS:
            self._begin_spell()
            return
        self._set(label)
        self._changed = monotonic()
        self._allowance = max(0, min(self._allowance + pause * _CHANGES_A_SECOND, _BURST) - 1)
        if not self._allowance and pause < _LATELY_SECONDS and label in self._writers:
            dual_writer.set_tap(self._writers[label], self._labelled_writes.append)
            self._begin_spell()

    def _begin_spell(self) -> None:
        self._labelled_writes.clear()
        self._changed = monotonic()
        self._quiet_until = self._changed + _SPELL_SECONDS

    def _set(self, label: str | None) -> None:
        try:
            self._label, self._quiet_until = label, 0.0
            self._arm_other_streams()
            self._channel.barrier(Label(kind=label))
        except BaseException:  # Ctrl-C, say. The recorder may not have heard.
            self._label = _UNKNOWN
            self._arm_other_streams()
            raise

    def _arm_other_streams(self) -> None:
        """Only a change of stream is announced, so the current one needs no tap at all."""
        for label, writer in list(self._writers.items()):
            tap = None if label == self._label else partial(self._announce, label)
            # Stdout may reach a pipe long after it was printed. Stderr leaves with each line.
            dual_writer.set_tap(writer, tap, hears_flushes=label is None)
