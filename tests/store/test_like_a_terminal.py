"""Folding against pyte's screen: as a recording, and as a file by every way of reading one."""

import random
import unicodedata
from pathlib import Path

import pyte
import pytest
from support.handmade import find_all, read_backwards, read_forwards, texts

from ipy_consolelog import open_log
from ipy_consolelog._journal import journal
from ipy_consolelog._journal.options import LogOptions
from ipy_consolelog._store.logs import replay
from ipy_consolelog._store.queries.follow import Follower
from ipy_consolelog._store.runs.records import Record
from ipy_consolelog._store.terminal.colors import strip_color

TEXT = ["a", "bc", "loss 0.25", " ", "   ", "é", "█▌", "上", "学習", "🚀", "o\u0301", "\t", "\t"]
ALONG = ["\r", "\r", "\b", "\b\b\b", "\x1b[C", "\x1b[4C", "\x1b[2D", "\x1b[G", "\x1b[7G"]
EDITS = [f"\x1b[{number}{command}" for number in ("", 1, 2) for command in "KXP@LM"] + ["\x1b[J"]
ACROSS = [f"\x1b[{number}{command}" for number in ("", 2) for command in "AABEF"] + [
    "\x1bM",
    "\x1bD",
]
OTHERS = ["\x1b7", "\x1b8", "\x1b[31m", "\x1b[0m", "\x1b[?25l", "\x1b]0;title\x07", "\x07"]
PIECES = TEXT * 4 + ["\n", "\n", "\n", "\r\n"] * 4 + ALONG * 2 + EDITS + ACROSS + OTHERS


class Terminal(pyte.Screen):
    """pyte's screen, mended where it is unlike xterm's."""

    def __init__(self):
        super().__init__(200, 150)

    def draw(self, data):
        for character in data:
            self.split_at(self.cursor.x, self.cursor.x + pyte.screens.wcwidth(character))
            super().draw(character)

    def erase_characters(self, count=None):
        self.split_at(self.cursor.x, self.cursor.x + (count or 1))
        super().erase_characters(count)

    def delete_characters(self, count=None):
        self.split_at(self.cursor.x, self.cursor.x + (count or 1))
        super().delete_characters(count)

    def insert_characters(self, count=None):
        self.split_at(self.cursor.x)
        super().insert_characters(count)

    def erase_in_line(self, how=0, private=False):
        self.split_at(self.cursor.x + how)
        super().erase_in_line(how)

    def split_at(self, *columns):
        """A wide character that loses a half is blanked."""
        row = self.buffer[self.cursor.y]
        for column in columns:
            if not row[column].data:
                row[column - 1] = row[column] = self.default_char

    def delete_lines(self, count=None):
        for y in range(self.lines):
            self.buffer[y]  # It fails to move up a row that was never touched.
        super().delete_lines(count)

    def reverse_index(self):
        self.cursor_up()  # At the top of a screen it would scroll, but a log has no such top.

    def restore_cursor(self):
        super().restore_cursor()
        self.save_cursor()  # A saved place can be restored again and again.


def on_a_terminal(output):
    screen = Terminal()
    pyte.Stream(screen).feed(output.replace("\n", "\r\n"))
    rows = (screen.buffer[y] for y in range(screen.lines))
    return trimmed("".join(row[x].data for x in range(max(row, default=-1) + 1)) for row in rows)


def trimmed(lines):
    lines = (unicodedata.normalize("NFC", line).rstrip(" ") for line in lines)
    return "\n".join(lines).rstrip("\n").split("\n")


def as_shown(lines):
    """A line that was never drawn over keeps its tabs, which only a terminal can measure."""
    return trimmed(on_a_terminal(line)[0] if "\t" in line else line for line in lines)


def generated(chance, length):
    return "\x1b7" + "".join(chance.choices(PIECES, k=length))


def chunks(chance, data):
    cuts = sorted(chance.choices(range(len(data)), k=chance.randrange(12)))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def by_every_route(path, limit):
    """The file's lines, which paging in either direction, tailing and searching must agree on."""
    log = open_log(path)
    lines, reader = log.read().splitlines(), log._reader()
    entries = read_forwards(reader, limit)
    assert entries == read_backwards(reader, limit + 1)
    assert [strip_color(entry.text) for entry in entries] == lines[: len(entries)]
    assert texts(log.tail(3)) == lines[-3:]
    assert find_all(reader, "a", limit) == [entry for entry in entries if "a" in entry.text]
    return lines


@pytest.mark.parametrize("seed", range(3))
def test_a_recording_holds_what_a_terminal_shows(seed, monkeypatch):
    monkeypatch.setattr(journal.time, "time", lambda: 1e9)  # So that no line is too old to redraw.
    chance = random.Random(seed)
    outputs = [generated(chance, chance.randrange(80)) for _ in range(100)]
    path = str(Path("console_abc.log").absolute())
    recorder = journal.Journal(Record("abc", path=path), LogOptions(color=bool(seed)))
    for output in outputs:
        for chunk in chunks(chance, output.encode()):
            recorder.feed("writer", "out", chunk)
        recorder.close_buffers()
        recorder.feed("between", "out", b"=\n")
    recorder.close()
    logged = open_log(path).read().split("=\n")[:-1]
    for output, text in zip(outputs, logged, strict=True):
        assert as_shown(text.split("\n")) == on_a_terminal(output), output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_reads_as_a_terminal_shows_it(encoding):
    chance = random.Random(encoding)
    for number in range(50):
        output, path = generated(chance, chance.randrange(80)) + "\n", Path(f"{number}.out")
        with path.open("wb", buffering=0) as file:
            for chunk in chunks(chance, output.encode(encoding)):
                file.write(chunk)
                open_log(path).tail(1)  # Nothing that this remembers may outlast the next chunk.
        assert as_shown(by_every_route(path, 2)) == on_a_terminal(output), output


def redrawing_program(chance):
    """Plain lines, and stacks of bars that are drawn as tqdm, rich and docker draw theirs."""
    for stack in range(chance.randrange(1, 6)):
        yield from (f"{stack} plain {number} 上\n" for number in range(chance.randrange(30)))
        height, style = chance.randrange(1, 6), chance.choice(["tqdm", "rich", "docker"])
        yield "" if style == "tqdm" else "\n" * height
        lengths = [chance.choice([1, 3, 40]) for _ in range(height)]
        for step in range(max(lengths)):
            bars = [f"{stack} bar {row} █ {min(step, lengths[row]):2}" for row in range(height)]
            if style == "rich":
                yield "\x1b[1A\x1b[2K" * height + "".join(f"{bar}\n" for bar in bars)
            for row in (row for row in range(height) if step < lengths[row]):
                if style == "tqdm":
                    yield "\n" * row + f"\r{bars[row]}" + "\x1b[A" * row
                elif style == "docker":
                    yield f"\x1b[{height - row}A\x1b[2K\r{bars[row]}\r\x1b[{height - row}B"
        yield "\n" * height if style == "tqdm" else ""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_no_line_is_lost_or_repeated_at_the_edges_of_segments(encoding, monkeypatch):
    monkeypatch.setattr(replay, "SEGMENT_BYTES", 400 * len("a".encode(encoding)))
    monkeypatch.setattr(replay, "_SLACK_BYTES", 64)
    chance = random.Random(encoding)
    for number in range(6):
        output, path = "start\n" + "".join(redrawing_program(chance)), Path(f"{number}.out")
        path.write_bytes(f"\ufeff{output}".encode(encoding))
        lines, shown = by_every_route(path, 17), on_a_terminal(output)
        # A bar that ended long before the others comes first, and may leave its place blank.
        assert sorted(filter(None, lines)) == sorted(shown), output
        assert [each for each in lines if "plain" in each] == [e for e in shown if "plain" in e]


def test_blank_lines_near_a_redraw_survive_the_edges_of_segments(monkeypatch):
    monkeypatch.setattr(replay, "SEGMENT_BYTES", 100)
    monkeypatch.setattr(replay, "_SLACK_BYTES", 16)
    Path("job.out").write_text("one\n\n\nold\n\x1b[Anew\n\n" * 100)
    assert open_log("job.out").read() == "one\n\n\nnew\n\n" * 100


def test_a_follower_gets_the_last_state_of_every_line_however_the_file_grows(monkeypatch):
    monkeypatch.setattr(replay, "SEGMENT_BYTES", 400)
    monkeypatch.setattr(replay, "_SLACK_BYTES", 64)
    chance = random.Random(0)
    for number in range(6):
        output, path = "start\n" + "".join(redrawing_program(chance)), Path(f"{number}.out")
        data, follower, seen = output.encode(), Follower(open_log(path)), []
        with path.open("wb", buffering=0) as file:
            while chunk := data[file.tell() :][: chance.choice([1, 7, 30, 200])]:
                file.write(chunk)
                seen += follower.poll().lines
        seen, shown = texts(seen + follower.unfinished()), on_a_terminal(output)
        assert set(shown) <= set(seen), output
        assert [each for each in seen if "plain" in each] == [e for e in shown if "plain" in e]
