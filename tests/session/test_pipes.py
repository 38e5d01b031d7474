"""What passes through a pipe is unchanged, and is logged as what it is."""

import array
import gzip
import json
import random
import subprocess

import pytest
from support.cli import cli_here
from support.hosts import OFF, ON, run_script
from support.logs import entries, markers, texts, wait_for_marker

from ipy_consolelog._session.binary import BinaryFilter

MARKER = 'gap reason="binary data"'
NUMBERS = random.Random(1)
BINARY = {
    "random": NUMBERS.randbytes(100_000),
    "zeros": bytes(100_000),
    "white": b"\xff" * 100_000,
    "floats": array.array("f", (NUMBERS.uniform(-1, 1) for _ in range(25_000))).tobytes(),
    "ones": array.array("f", [1] * 25_000).tobytes(),
    "integers": array.array("q", range(12_000)).tobytes(),
    "gzip": gzip.compress(str(list(range(50_000))).encode(), mtime=0),
}
TEXT = {
    "a stray byte": b"the caf\xe9 is open \x00\n" * 500,
    "separated fields": b"1\x01Ada\x012\n" * 500,
    "another encoding": "Ошибка: файл не найден\n".encode("cp1251") * 500,
    "no spaces": "找不到文件或目录\n".encode("gbk") * 500,
    "utf-16": "Windows says hello\r\n".encode("utf-16-le") * 500,
    "names": b"./a.txt\0" * 500,
    "a padded field": (b"GPU: Tesla" + bytes(22) + b" ready\n") * 5,
    "bars": "\r\x1b[32m██▌ 完了\x1b[0m\b\a".encode() * 500,
}


def filtered(data, size):
    binary = BinaryFilter("utf-8")
    pieces = []
    for start in range(0, len(data), size):
        pieces += binary.split(data[start : start + size], more_follows=True)
    pieces += binary.split(b"", more_follows=False)
    return b"".join(b"<binary>\n" if piece is None else piece for piece in pieces)


@pytest.mark.parametrize("size", [31, 255, 257, 4096, 1 << 20])
def test_odd_text_is_still_text_however_it_is_cut(size):
    assert [name for name, text in TEXT.items() if filtered(text, size) != text] == []


@pytest.mark.parametrize("size", [100, 4096, 1 << 20])
def test_binary_data_is_cut_from_the_lines_around_it(size):
    for name, data in BINARY.items():
        whole = b"before\n\0%b\npart 1 is written\n\0%b\n%b" % (data, data, "完了\n".encode())
        expected = "before\n<binary>\npart 1 is written\n<binary>\n完了\n"
        assert (name, filtered(whole, size).decode(errors="replace")) == (name, expected)


@pytest.mark.parametrize("capture_fd", ["true", "false"])
def test_binary_data_passes_unchanged_and_leaves_only_a_marker(capture_fd):
    code = """
        import random, sys
        print("before", flush=True)
        sys.stdout.buffer.write(random.Random(2).randbytes(20_000_000) + b"\\0")
        print("after", flush=True)
        print("on stderr", file=sys.stderr)
    """
    result = run_script(code, text=False, IPY_CONSOLELOG_CAPTURE_FD=capture_fd, **ON)
    assert result.stdout == b"before\n%b\0after\n" % random.Random(2).randbytes(20_000_000)
    wait_for_marker("end")
    lines = [each.text for each in entries()[1:-1] if each.kind != "err"]
    assert (lines, texts("err")) == (["before", MARKER, "after"], ["on stderr"])
    assert json.loads(cli_here("list", "--json").stdout)[0]["incomplete"] is None


def test_a_childs_short_line_after_binary_data_is_logged_while_it_waits():
    code = r"""
        import ipy_consolelog as cl, os, time
        os.system(r"head -c 100000 /dev/zero; echo ok")
        path = cl.current().path
        while not (path.exists() and " out | ok" in path.read_text()):
            time.sleep(0.01)
    """
    run_script(code, timeout=60, **ON)
    assert (markers("gap"), texts()) == ([MARKER], ["ok"])


@pytest.mark.parametrize("flush", [True, False])
def test_two_streams_on_one_pipe_keep_their_order_and_their_kinds_outside_a_flood(flush):
    code = f"""
        import logging, sys, time
        logging.basicConfig(format="%(message)s")
        import ipy_consolelog.auto
        def both(name):
            print("out", name, flush={flush})
            print("err", name, file=sys.stderr)
        for n in range(10):
            both("burst")
        sys.stdout.flush()
        for n in range(20_000):
            print(f"flood {{n}}\\n", end="", flush={flush})
            print(f"flood {{n}} too", file=sys.stderr)
        time.sleep(0.01); sys.stdout.flush()
        for n in range(10):
            time.sleep(0.002); print("out slow", flush={flush})
            time.sleep(0.002); logging.warning("err slow")
    """
    off, on = (run_script(code, auto=False, stderr=subprocess.STDOUT, **each) for each in (OFF, ON))
    wait_for_marker("end")
    assert on.stdout == off.stdout
    assert texts() == off.stdout.splitlines()
    kinds = {(each.kind, each.text[:3]) for each in entries() if each.text[:3] in ("out", "err")}
    assert kinds == {("out", "out"), ("err", "err")}
