import codecs
import errno
import gzip
import os
from pathlib import Path

import pytest
from support.handmade import find_all, read_backwards, read_forwards, texts

from ipy_consolelog import ConsoleLogError, Status, open_log
from ipy_consolelog._store.logs import part
from ipy_consolelog._store.queries.follow import Follower

# In UTF-16, the bytes of "ਕĀਕ" and "上" hold a line feed that is not one.
LINES = ["step 1: café", "", "\tindented  ", "ਕĀਕ 上 😀 Ошибка", "a\u2028b", "the end"]
ENCODINGS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
]


def saved(data, name="job.out"):
    Path(name).write_bytes(data)
    return open_log(name)


def append(data):
    with open("job.out", "ab") as file:
        file.write(data)


@pytest.mark.parametrize(("mark", "encoding"), ENCODINGS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("is_closed", [True, False])
def test_the_same_lines_however_they_were_saved(mark, encoding, line_end, is_closed):
    log = saved(mark + (line_end.join(LINES) + line_end * is_closed).encode(encoding))
    assert log.read() == "\n".join(LINES) + "\n"
    assert texts(log.tail(3)) == LINES[-3:]
    reader = log._reader()
    assert read_forwards(reader, 2) == read_backwards(reader, 2)
    assert texts(find_all(reader, "ошибка")) == [LINES[3]]
    # An unfinished line is not searched, since no cursor lies after it.
    assert (len(find_all(reader, "CAFÉ")), len(find_all(reader, "end"))) == (1, is_closed)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_lines_survive_the_edges_of_blocks(encoding, line_end):
    lines = [f"{number} ਕĀਕ 😀" for number in range(12_000)]
    reader = saved((line_end.join(lines) + line_end).encode(encoding))._reader()
    assert texts(read_forwards(reader, 5000)) == texts(read_backwards(reader, 5000)) == lines


def test_latin_1_and_utf_8_lines_can_share_a_file():
    log = saved("café “ok”\n".encode("cp1252") + "naïve €\n".encode())
    assert log.read() == "café “ok”\nnaïve €\n"
    assert len(find_all(log._reader(), "café")) == 1


def test_a_line_is_not_judged_as_if_it_were_a_whole_file():
    log = saved(b"first\n\r 5 \xb5s\r10 \xb5s \xe9\r\n\xff\xfe!\n")
    assert log.read() == "first\n10 µs é\nÿþ!\n"


@pytest.mark.parametrize("hole", [7, 201, 5000])
def test_dense_colour_and_the_zeros_of_a_truncated_file_hide_no_encoding(hole):
    text = "".join(f"\x1b[3{n}mé\x1b[0m{n}\n" for n in range(8))
    assert saved(bytes(hole) + text.encode()).read() == "".join(f"é{n}\n" for n in range(8))


@pytest.mark.parametrize(("mark", "encoding"), [*ENCODINGS, (b"", "cp1252")])
def test_each_encoding_is_paged_searched_and_followed_past_an_ascii_start(mark, encoding):
    lines = [f"step {n}" for n in range(2000)] + [f"{n} café “ok” í" for n in range(6000)]
    log = saved(mark + "".join(f"{line}\r\n" for line in lines).encode(encoding))
    reader = log._reader()
    assert log.read().splitlines() == lines
    assert texts(read_forwards(reader, 3000)) == texts(read_backwards(reader, 3000)) == lines
    assert texts(find_all(reader, "5999 CAFÉ")) == [lines[-1]]
    follower, seen = Follower(log, log.tail(1)[0].cursor), []
    for byte in "5 €\r\n".encode(encoding):
        append(bytes([byte]))
        seen += follower.poll().lines
    assert texts(seen) == ["5 €"]


def test_half_of_a_surrogate_pair_does_not_stop_a_utf_16_file_from_being_read():
    log = saved("a\ud83db\r\nlast \ud83d".encode("utf-16", "surrogatepass"))
    assert log.read() == "a\ufffdb\nlast \ufffd\n"
    append("\ude00\r\n".encode("utf-16-le", "surrogatepass"))
    assert texts(log.tail(1)) == ["last 😀"]


def test_a_byte_that_windows_1252_leaves_undefined_is_not_passed_on_as_a_control():
    log = saved(b"caf\xe9\x9d!\n")
    assert (log.read(), texts(log.tail(1))) == ("café!\n", ["café!"])


def test_bars_leave_their_last_state_and_only_pages_keep_colour():
    log = saved(b"\x1b[31mred\x1b[0m\n\r 10%\r 50%\r100%\nab\bc\x1b]0;title\x07\x1b[2J\n")
    assert log.read() == "red\n100%\nac\n"
    assert log._reader().read_after(None, 1).entries[0].text == "\x1b[31mred\x1b[0m"


def test_a_colour_that_is_left_on_does_not_spill_out_of_a_page():
    log = saved(b"\x1b[31mred\nstill red\n")
    assert log.read() == "red\nstill red\n"
    (merged,) = log._reader().read_after(None, 9, merge=True).entries
    assert merged.text.endswith("\x1b[0m")


def test_a_file_that_is_one_running_bar_shows_its_present_state():
    assert saved(b"\r 10%\r 20%\r 30%").read() == " 30%\n"


def test_a_bar_of_many_megabytes_is_still_one_line():
    bar = b"".join(b"\r%9d of many, and a wide bar to go with it" % n for n in range(50_000))
    log = saved(b"before\n" + bar + b"\nafter\n")
    expected = ["before", "    49999 of many, and a wide bar to go with it", "after"]
    assert log.read().splitlines() == texts(log.tail(3)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", ""])
def test_a_huge_line_comes_in_pieces_that_join_up(encoding, ending):
    line = "é😀x" * 400_000
    log = saved(f"first\n{line}{ending}".encode(encoding))
    assert texts(log.tail(2)) == ["first", line]
    last = log._reader().read_before(None, 1).unfinished
    pieces = read_backwards(log._reader(), 10)[1:] + ([last] if last else [])
    assert len(pieces) > 2
    assert "".join(texts(pieces)) == line


def test_a_character_arrives_a_byte_at_a_time_and_then_an_invalid_byte():
    follower, seen = Follower(saved(b"")), []
    for byte in "€".encode() + b"\n\xe2\x82\xac\xff\n\xff\n":
        append(bytes([byte]))
        seen += follower.poll().page.entries
    assert texts(seen) == ["€", "â‚¬ÿ", "ÿ"]  # What is not UTF-8 is Windows-1252.


def test_a_line_end_split_between_writes_makes_one_line():
    follower, seen = Follower(saved(b"")), []
    for byte in "one\r\ntwo\r\n".encode("utf-16"):
        append(bytes([byte]))
        seen += follower.poll().page.entries
    assert texts(seen) == ["one", "two"]


@pytest.mark.parametrize("new", [b"new\n", b"old 1\nnew 2\nnew, and longer\n"])
@pytest.mark.parametrize("in_place", [True, False])
def test_a_rewritten_file_is_followed_from_its_new_start(new, in_place):
    lines = saved(b"old 1\nold 2\n").follow()
    assert [next(lines).text, next(lines).text] == ["old 1", "old 2"]
    Path("job.out" if in_place else "next").write_bytes(new)
    if not in_place:
        os.replace("next", "job.out")
    gap = next(lines)
    assert (gap.kind, "truncated or replaced" in gap.text) == ("log", True)
    assert [next(lines).text for _ in new.splitlines()] == new.decode().splitlines()


def test_a_longer_copy_moved_into_place_repeats_nothing():
    lines = saved(b"one\n").follow()
    assert next(lines).text == "one"
    Path("copy").write_bytes(b"one\ntwo\n")
    os.replace("copy", "job.out")
    assert next(lines).text == "two"


def test_a_stale_nfs_handle_is_waited_out(monkeypatch):
    def stale(*_, **__):
        raise OSError(errno.ESTALE, "Stale file handle")

    follower = Follower(saved(b"one\n"))
    with monkeypatch.context() as patch:
        patch.setattr(part, "open", stale, raising=False)
        assert follower.poll().page.entries == []
    assert texts(follower.poll().page.entries) == ["one"]


def test_following_waits_for_a_file_and_says_so_once():
    follower = Follower(open_log("queue/job.out"))
    assert "Waiting for" in follower.poll().notice
    assert follower.poll().notice is None
    os.mkdir("queue")
    Path("queue/job.out").write_text("started\n")
    update = follower.poll()
    assert (texts(update.page.entries), update.done) == (["started"], False)


def test_nothing_is_claimed_about_a_foreign_file():
    os.mkdir("résultats 日本 [1]")
    log = saved(b"x\n", "résultats 日本 [1]/nohup.out")
    (line,) = log.tail(5)
    assert (log.id, log.status(), line.kind, line.time) == (None, Status.LOST, "out", None)


def test_what_cannot_be_read_says_why():
    os.mkfifo("pipe")
    Path("old.gz").write_bytes(gzip.compress(b"text\n"))
    causes = {
        "pipe": "not a regular file",
        ".": "not a regular file",
        "old.gz": "compressed",
        "absent.log": "no file",
        "absent": "no log with the id",
        "nul\0.log": "Cannot read",
        None: "not an id or a path",
    }
    for name, cause in causes.items():
        with pytest.raises(ConsoleLogError, match=cause):
            open_log(name).read()
