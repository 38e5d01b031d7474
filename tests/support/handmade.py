"""Builds logs and status records by hand, for tests of what reads them."""

import os
import time
from pathlib import Path

from ipy_consolelog._journal.options import LogOptions
from ipy_consolelog._journal.writer import RotatingWriter
from ipy_consolelog._os import process
from ipy_consolelog._store.line_format import format_lines
from ipy_consolelog._store.logs.entries import LOG_START
from ipy_consolelog._store.logs.matching import Matcher
from ipy_consolelog._store.queries import search
from ipy_consolelog._store.queries.log import Log
from ipy_consolelog._store.runs import records


class HandMadeLog:
    """A running log whose recorder is the test itself, using the real writer."""

    def __init__(self, log_id="abc", *, max_bytes=10**9, max_parts=0, **record_fields):
        self.path = Path(f"console_{log_id}.log").absolute()
        options = LogOptions(max_bytes=max_bytes, max_parts=max_parts)
        self._writer = RotatingWriter(str(self.path), log_id, {}, options)
        self.record = records.Record(
            log_id,
            path=str(self.path),
            status=records.Status.RUNNING,
            recorder=process.identify(os.getpid()),
        )
        self.update(**record_fields)
        self.log = Log(str(self.path), log_id)
        self.reader = self.log._reader()

    def write(self, text, kind="out", mark="|", at=None):
        self._writer.write(bytearray(format_lines(at or time.time(), kind, mark, text)))
        self._writer.close()

    def update(self, **record_fields):
        vars(self.record).update(record_fields)
        records.save(self.record)

    def show_live(self, *texts, kind="err"):
        self.update(live=[{"kind": kind, "text": text, "time": time.time()} for text in texts])

    def finish(self, outcome=records.Status.SUCCEEDED, **record_fields):
        self.write("end", "log")
        self.update(**{"status": outcome, "ended": time.time(), "live": [], **record_fields})

    def lose_recorder(self):
        """Name a process that has never run: ours, had it started at another time."""
        self.update(recorder=self.record.recorder.rpartition("/")[0] + "/1")


def texts(lines):
    return [line.text for line in lines]


def read_forwards(reader, limit):
    entries, cursor = [], None
    while True:
        page = reader.read_after(cursor, limit)
        assert len(page.entries) <= limit
        entries, cursor = entries + page.entries, page.end
        if page.at_end:
            return entries


def read_backwards(reader, limit):
    entries, cursor = [], None
    while True:
        page = reader.read_before(cursor, limit)
        assert len(page.entries) <= limit
        entries, cursor = page.entries + entries, page.start
        if page.at_start:
            return entries


def find_all(reader, text, limit=2, *, markers=False):
    """Every match. Searching forwards, searching backwards and counting must agree on them."""
    matcher = Matcher(text, markers=markers)
    forwards, backwards, count = [], [], 0
    cursor, at_end = LOG_START, False
    while not at_end:
        page = search.forwards(reader, matcher, cursor, limit)
        assert len(page.entries) <= limit
        forwards, cursor, at_end = forwards + page.entries, page.end, page.at_end
    cursor, at_start = None, False
    while not at_start:
        page = search.backwards(reader, matcher, cursor, limit)
        backwards, cursor, at_start = page.entries + backwards, page.start, page.at_start
    cursor, at_end = None, False
    while not at_end:
        found, cursor, at_end = search.count(reader, matcher, cursor)
        count += found
    assert (backwards, count) == (forwards, len(forwards))
    return forwards
