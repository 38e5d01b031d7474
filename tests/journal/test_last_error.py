"""The exception that made another program fail is found in its output."""

import subprocess
import sys
import time

import pytest

import ipy_consolelog as cl
from ipy_consolelog._journal.last_error import LastError

CAUGHT = "import logging, sys, traceback\ntry: {}\nexcept Exception: {}\n"
RAISE = "raise KeyError('k')"
NEEDS_GROUPS = pytest.mark.skipif(sys.version_info < (3, 11), reason="new in Python 3.11")


def find(text, stream="err"):
    last_error, data = LastError(), text.encode()
    for start in range(0, len(data), 100):
        last_error.feed(stream, data[start : start + 100])
    return last_error.find()


def stderr_of(source):
    return subprocess.run([sys.executable, "-Ic", source], capture_output=True, text=True).stderr


def prefixed(prefix, text):
    return "".join(prefix.format(n) + line for n, line in enumerate(text.splitlines(True)))


@pytest.fixture(scope="module")
def traceback_text():
    return stderr_of(f"def train(): {RAISE}\ntrain()")


@pytest.mark.parametrize(
    ("handler", "ending", "error"),
    [
        ("traceback.print_exc()", "sys.exit(7)", "KeyError: 'k'"),
        ("logging.exception('failed')", "sys.exit(2)", "KeyError: 'k'"),
        ("traceback.print_exc(file=sys.stdout)", "sys.exit(3)", "KeyError: 'k'"),
        ("traceback.print_exc()", "sys.exit(0)", None),
        ("traceback.print_exc()", "import os; os.kill(os.getpid(), 9)", None),
        ("traceback.print_exc()", "print('step\\n' * 30000); sys.exit(1)", None),
    ],
)
def test_a_jobs_error_is_the_exception_that_it_printed_just_before_failing(handler, ending, error):
    job = cl.submit([sys.executable, "-c", CAUGHT.format(RAISE, handler) + ending])
    job.wait()
    assert job.info()["error"] == error


@pytest.mark.parametrize(
    ("source", "error"),
    [
        (CAUGHT.format("1 / 0", RAISE), "KeyError: 'k'"),
        (CAUGHT.format("1 / 0", f"{RAISE} from sys.exc_info()[1]"), "KeyError: 'k'"),
        ("raise ValueError('first\\n' + 'Hint: more\\n' * 30)", "ValueError: first"),
        ("raise ValueError('first\\n' + '  detail\\n' * 3000)", "ValueError: first"),
        ("raise ValueError('x' * 50_000)", f"ValueError: {'x' * 50_000}"),
        ("raise type('Größe', (Exception,), {'__module__': 'maße'})", "maße.Größe"),
        ("if", "SyntaxError: invalid syntax"),
        (f"import atexit; atexit.register(lambda: 1 / 0); {RAISE}", "KeyError: 'k'"),
        (f"class A:\n def __del__(self): 1 / 0\na = A(); {RAISE}", "KeyError: 'k'"),
        ("import sys, traceback; traceback.print_stack(); sys.exit('Done')", None),
        ("import faulthandler, sys; faulthandler.dump_traceback(); sys.exit('Aborted')", None),
        (CAUGHT.format(RAISE, "traceback.print_exc()") + "sys.exit('step\\n' * 50)", None),
        pytest.param(
            "e = KeyError('k'); e.add_note('Note: one\\ntwo'); raise e",
            "KeyError: 'k'",
            marks=NEEDS_GROUPS,
        ),
        pytest.param(
            CAUGHT.format("1 / 0", "raise ExceptionGroup('all', [sys.exception()] * 15) from None"),
            "ExceptionGroup: all (15 sub-exceptions)",
            marks=NEEDS_GROUPS,
        ),
    ],
    ids=lambda value: str(value)[:30],
)
@pytest.mark.parametrize("prefix", ["", "[rank0]: "])
def test_what_python_prints(source, error, prefix):
    assert find(prefixed(prefix, stderr_of(source))) == error


@pytest.mark.parametrize(
    "prefix",
    [
        "[default1]:",
        " 3: ",
        "[1,0]<stderr>:",
        "\x1b[36m(train pid=412)\x1b[0m ",
        "web-1    | ",
        "2026-12-25 09:14:05.00{} ERROR ",
    ],
)
def test_a_launchers_prefix(prefix, traceback_text):
    assert find(prefixed(prefix, traceback_text), "out") == "KeyError: 'k'"


def test_the_mixed_lines_of_two_ranks(traceback_text):
    first = prefixed("0: ", traceback_text).splitlines(True)
    assert find("".join(f"{line}1: Epoch: 3\n" for line in first)) == "KeyError: 'k'"


def test_torchruns_report_gives_way_to_the_workers_exception(traceback_text):
    name = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError"
    report = traceback_text.replace("KeyError: 'k'", f"{name}: ") + "=====\ntrain.py FAILED\n"
    assert find(prefixed("[rank1]: ", traceback_text) + report) == "KeyError: 'k'"
    assert find(report) == name


def test_a_traceback_that_starts_on_a_progress_bars_line_or_has_windows_line_ends(traceback_text):
    assert find(f"\r 10%|#  |\r 20%|## |{traceback_text}") == "KeyError: 'k'"
    assert find(traceback_text.replace("\n", "\r\n")) == "KeyError: 'k'"


@pytest.mark.parametrize(("seconds", "error"), [(0, "KeyError: 'k'"), (60, None)])
def test_later_stdout_shows_that_the_program_went_on_unless_it_was_only_flushed(
    traceback_text, seconds, error, monkeypatch
):
    last_error = LastError()
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: 1000)
        last_error.feed("err", traceback_text.encode())
        patch.setattr(time, "monotonic", lambda: 1000 + seconds)
        last_error.feed("out", b"step\n" * 500)
    assert last_error.find() == error


def test_the_colours_of_python_3_13():
    text = (
        "Traceback (most recent call last):\n"
        '  File \x1b[35m"<string>"\x1b[0m, line \x1b[35m1\x1b[0m, in \x1b[35m<module>\x1b[0m\n'
        "    \x1b[31m1 \x1b[0m\x1b[1;31m/\x1b[0m\x1b[31m 0\x1b[0m\n"
        "\x1b[1;35mZeroDivisionError\x1b[0m: \x1b[35mdivision by zero\x1b[0m\n"
    )
    assert find(text) == "ZeroDivisionError: division by zero"


def test_richs_box():
    source = f"import rich.traceback; rich.traceback.install(); {RAISE}"
    assert find(stderr_of(source)) == "KeyError: 'k'"
