"""Whoever writes it, output is shown as before and logged exactly once."""

import re
from pathlib import Path

import pytest
from support.hosts import OFF, ON, in_hosts
from support.logs import entries, markers, texts, wait_for_line, wait_for_marker

SHELLS = ["kernel", "ipython"]
# Each prints its own name, which is upper-cased so that an echo of the source cannot match.
WRITERS = {
    "print": "print(NAME)",
    "stderr": "print(NAME, file=sys.stderr)",
    "writelines": r"sys.stdout.writelines([NAME, '\n'])",
    "old-handler": "logging.getLogger().warning(NAME)",
    "old-loguru": "loguru.logger.info(NAME)",
    "old-reference": r"_ = old_write(NAME + '\n')",
    "os-write": r"_ = os.write(1, NAME.encode() + b'\n')",
    "os-write-2": r"_ = os.write(2, NAME.encode() + b'\n')",
    "printf": r"c = ctypes.CDLL(None); c.printf(b'%s\n', NAME.encode()); _ = c.fflush(None)",
    "subprocess": "_ = subprocess.run(['echo', NAME])",
    "os-system": "_ = os.system('echo ' + NAME)",
    "forked": "child('fork')",
    "spawned": "child('spawn')",
    "served": "child('forkserver')",
}
SHELL_WRITERS = {
    "bang": "!echo {NAME}",
    "bash": '%%bash -s "$NAME"\necho "$1"',
    "result": "Shown()",
    "display": "display(Shown())",
}
BEFORE_LOADING = """
    import ctypes, logging, loguru, multiprocessing, os, subprocess, sys, threading, time, warnings
    import multiprocessing.forkserver; multiprocessing.forkserver.ensure_running()
    logging.basicConfig(format="%(message)s")
    loguru.logger.remove()
    loguru.logger.add(sys.stderr, format="{message}")
    old_write = sys.stdout.write
    class Shown:
        __repr__ = lambda self: NAME
    def child(method):
        process = multiprocessing.get_context(method).Process(target=print, args=[NAME])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            process.start()
        process.join()
"""


def test_each_writer_is_shown_once_and_logged_once(start_host, host_name):
    host = start_host(**OFF)
    host.run(BEFORE_LOADING)
    host.run("import ipy_consolelog; _ = ipy_consolelog.start()")
    writers = WRITERS | (SHELL_WRITERS if host_name in SHELLS else {})
    for name, code in writers.items():
        host.run(f"NAME = {name!r}.upper() + '.'")
        host.run(code)
        host.wait_for(f"{name.upper()}.")
    host.run("print(type(sys.stdout) is type(sys.stderr) is ipy_consolelog.DualWriter, 'dual')")
    host.run("warnings.warn('a-warning'.upper() + '.')")
    host.run("raise ValueError('a-traceback'.upper() + '.')")
    host.run("""
        def print_later():
            while not os.path.exists("go"):
                time.sleep(0.01)
            print("late-thread".upper() + ".", flush=True)
        threading.Thread(target=print_later).start()
    """)
    Path("go").touch()
    host.wait_for("LATE-THREAD.")
    host.exit()
    wait_for_marker("end")

    logged = "\n".join(texts())
    names = [f"{name.upper()}." for name in (*writers, "a-warning", "a-traceback", "late-thread")]
    assert {name: host.shown.count(name) for name in names} == dict.fromkeys(names, 1)
    assert {name: logged.count(name) for name in names} == dict.fromkeys(names, 1)
    kinds = {each.text: each.kind for each in entries()}
    assert "True dual" in kinds
    assert (kinds["PRINT."], kinds["STDERR."]) == ("out", "err")
    if host_name in SHELLS:
        assert (kinds["RESULT."], kinds["DISPLAY."]) == ("res", "res")
        assert kinds["ValueError: A-TRACEBACK."] == "exc"


def test_dual_writer_alone_records_python_output_once(start_host, host_name):
    host = start_host(IPY_CONSOLELOG_CAPTURE_FD="false", **OFF)
    host.run(BEFORE_LOADING)
    host.run("import ipy_consolelog; _ = ipy_consolelog.start()")
    names = ["print", "stderr", "writelines", "old-handler", "forked", "spawned", "served"]
    names += ["result", "display"] if host_name in SHELLS else []
    for name in names:
        host.run(f"NAME = {name!r}.upper()")
        host.run((WRITERS | SHELL_WRITERS)[name])
        wait_for_line(name.upper())
    host.exit()
    wait_for_marker("end")

    assert [text for text in texts() if text] == [name.upper() for name in names]
    assert re.search(
        'capture=streams reason="(capture_fd is off|terminal outside)', markers("start")[0]
    )


@pytest.mark.parametrize("capture_fd", ["true", "false"])
@in_hosts("script-pty", "script-pipe")
def test_the_buffer_and_a_new_wrapper_on_it_are_logged(start_host, capture_fd):
    host = start_host(IPY_CONSOLELOG_CAPTURE_FD=capture_fd, **ON)
    host.run(r"""
        import io
        for byte in "bÿtes\n".encode():
            sys.stdout.buffer.write(bytes([byte]))
        sys.stdout.buffer.flush()
        wrapper = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8")
        print("rewrapped", file=wrapper, flush=True)
    """)
    wait_for_line("rewrapped")
    assert texts() == ["bÿtes", "rewrapped"]
    host.wait_for("bÿtes\nrewrapped\n")


def test_the_streams_answer_as_they_do_without_us(start_host):
    answers = []
    for switch in (OFF, ON):
        host = start_host(**switch)
        host.run("""
            import copy, faulthandler, io, pathlib, subprocess, sys
            def ask(stream):
                return [
                    stream.isatty(), stream.encoding, stream.errors, hasattr(stream, "buffer"),
                    stream.closed, stream.writable(), isinstance(stream, io.TextIOWrapper),
                    isinstance(stream, io.TextIOBase), stream.write(""), stream.name,
                    subprocess.run(["echo", "child"], stdout=stream).returncode,
                ]
            faulthandler.enable()
            try:
                sys.stdout.write(b"bytes")
            except TypeError as error:
                refusal = str(error)
            answers = [ask(sys.stdout), ask(sys.stderr), refusal]
            _ = pathlib.Path("answers").write_text(repr(answers))
        """)
        host.exit()
        answers.append((Path("answers").read_text(), host.count("child")))
        Path("answers").unlink()
    assert answers[0] == answers[1]


@in_hosts("kernel", "script-pty", "script-pipe")
def test_printing_finalizers_and_signal_handlers_do_not_deadlock(host, host_name):
    host.run(r"""
        import gc, signal, sys, time
        finalized = []
        class Noisy:
            def __init__(self, n):
                self.n, self.cycle = n, self
            def __del__(self):
                try:
                    sys.stdout.write(f"gone {self.n}\n")
                finally:
                    finalized.append(self.n)
        signal.signal(signal.SIGALRM, lambda *_: sys.stdout.write(""))
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        gc.set_threshold(1)
        for n in range(300):
            Noisy(n)
            sys.stdout.write(f"made {n}\n")
        gc.set_threshold(700)
        while len(finalized) < 300:  # A collection does nothing while another thread is in one.
            gc.collect(); time.sleep(0.01)
        _ = signal.setitimer(signal.ITIMER_REAL, 0)
    """)
    host.exit()
    wait_for_marker("end")
    # A buffered stream refuses some re-entrant writes, with or without us.
    shown = re.findall(r"(?:made|gone) \d+", host.shown)
    assert len(shown) == 600 or (host_name != "kernel" and "reentrant call" in host.shown)
    assert sorted(re.findall(r"(?:made|gone) \d+", "\n".join(texts()))) == sorted(shown)


@pytest.mark.parametrize("capture_fd", ["true", "false"])
@in_hosts("script-pty", "script-pipe")
def test_half_a_line_then_a_fork_logs_what_the_screen_has(start_host, capture_fd):
    shown = []
    for switch in (OFF, ON):
        host = start_host(IPY_CONSOLELOG_CAPTURE_FD=capture_fd, **switch)
        host.run("""
            print("half", end="", flush=True)
            if not os.fork():
                print(" child", flush=True)
                os._exit(0)
            os.wait()
            print(" parent")
        """)
        host.exit()
        shown.append(host.shown)
    wait_for_marker("end")
    assert shown == ["half child\n parent\n"] * 2
    assert sorted(" ".join(texts()).split()) == ["child", "half", "parent"]
    assert capture_fd == "false" or texts() == ["half child", " parent"]


@in_hosts("script-pty", "script-pipe")
def test_unflushed_text_that_a_fork_repeats_is_repeated_in_the_log(host):
    host.run("""
        sys.stdout.reconfigure(write_through=False)
        print("half", end="")
        if not os.fork():
            print(" child", flush=True)
            os._exit(0)
        os.wait()
        print(" parent")
    """)
    host.exit()
    wait_for_marker("end")
    assert texts() == host.shown.splitlines() == ["half child", "half parent"]


@in_hosts("kernel", "script-pipe")
def test_a_pool_finishes_while_a_thread_prints_and_after_stopping(host):
    # A child that is forked while a thread holds stdout's lock hangs, with or without us.
    host.run(r"""
        import ipy_consolelog, multiprocessing, os, sys, threading, warnings
        warnings.simplefilter("ignore")
        def use_pool(prefix):
            stop = threading.Event()
            def chatter():
                while not stop.wait(0.001):
                    with forking:
                        sys.stdout.write("chatter\n")
            thread = threading.Thread(target=chatter)
            thread.start()
            with forking:
                pool = multiprocessing.get_context("fork").Pool(4)
            pool.map(print, [f"{prefix}{n};" for n in range(20)])
            pool.close(); pool.join(); stop.set(); thread.join()
        forking = threading.Lock()
        use_pool("during")
        ipy_consolelog.stop()
        use_pool("after")
        print("both pools".upper(), flush=True)
    """)
    host.wait_for("BOTH POOLS")
    logged = "\n".join(texts())
    assert [logged.count(f"during{n};") for n in range(20)] == [1] * 20
    assert "after0;" not in logged


@in_hosts("kernel", "script-pty", "script-pipe")
def test_two_megabytes_written_holding_the_gil_do_not_hang(host):
    host.run(r"""
        import ctypes
        data = b"".join(b"%07d" % n + b"x" * 992 + b"\n" for n in range(2000))
        _ = ctypes.PyDLL(None).write(1, data, len(data))
    """)
    host.wait_for("0001999")
    wait_for_line("0001999" + "x" * 992)
    assert texts("out") == [f"{n:07d}" + "x" * 992 for n in range(2000)]


@in_hosts("kernel", "script-pty")
def test_threads_that_print_in_two_writes_keep_their_lines_whole(start_host):
    host = start_host(IPY_CONSOLELOG_CAPTURE_FD="false", **ON)
    host.run("""
        import sys, threading
        sys.setswitchinterval(1e-5)
        def count(name):
            for n in range(500):
                print(name, n)
        threads = [threading.Thread(target=count, args=[name]) for name in "abcd"]
        _ = [thread.start() for thread in threads], [thread.join() for thread in threads]
    """)
    host.exit()
    wait_for_marker("end")
    assert sorted(texts("out")) == sorted(f"{name} {n}" for name in "abcd" for n in range(500))


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
@in_hosts("ipython", "script-pipe")
def test_a_narrow_locale_gives_a_utf8_log_and_no_error(start_host, encoding):
    Path("журнал").mkdir()
    host = start_host(PYTHONIOENCODING=encoding, IPY_CONSOLELOG_MAX_BYTES="много", **ON)
    host.run(f"import ipy_consolelog; _ = ipy_consolelog.start(directory={'журнал'!a})")
    word = "caf\xe9" if encoding == "cp1252" else "cafe"
    host.run(f"print({word!a}, flush=True)")
    host.run("'get_ipython' in globals() and get_ipython().run_line_magic('consolelog', '')")
    wait_for_line(word, folder="журнал")
    host.wait_for("MAX_BYTES cannot be")
    assert "Traceback" not in host.shown


@in_hosts("kernel")
def test_a_print_in_a_kernel_lets_no_other_thread_in_after_a_fork_either(host):
    host.run("!true")
    host.run("""
        import sys, threading, time
        turns, done = [0], False
        def take_turns():
            while not done:
                turns[0] += 1
                time.sleep(0)
        sys.setswitchinterval(100)
        threading.Thread(target=take_turns).start()
        interrupted = 0
        for n in range(2000):
            before = turns[0]
            print("step", n)
            interrupted += turns[0] != before
        done = True
        print("interrupted", interrupted > 50)  # ipykernel itself lets go at each flush.
    """)
    assert texts("out")[-1] == "interrupted False"


@in_hosts("kernel")
def test_in_a_flood_every_form_of_write_is_logged_as_it_is_outside_one(host):
    host.run(r"""
        import sys
        class Escaping(str):
            __add__ = __radd__ = lambda *_: "escaped"
        forms = [
            lambda: print("one", "two"),
            lambda: sys.stdout.write("whole\n"),
            lambda: (sys.stdout.write("a\nb"), print("c", end=""), print()),
            lambda: (sys.stdout.write("<"), sys.stdout.write(Escaping("&")), print(">")),
            lambda: [sys.stdout.echo.write(text) for text in ("lone \udc80", "\n")],
            lambda: print("é" * 3000),
            lambda: ([sys.stdout.write("x") for _ in range(5000)], print()),
        ]
        for form in forms:
            sys.stdout.echo.flush()
            for _ in range(150):
                print("flood")
            form()
    """)
    logged = [text for text in texts("out") if text != "flood"]
    assert logged == ["one two", "whole", "a", "bc", "<&>", "lone ?", "é" * 3000, "x" * 5000]


@in_hosts("kernel")
def test_in_a_flood_interrupts_and_forks_neither_lose_nor_repeat_a_piece_of_a_line(host):
    host.run("""
        import itertools, os, signal, sys, warnings
        warnings.simplefilter("ignore")
        def interrupt(*_):
            raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        numbers = itertools.count()
        for turn in range(600):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.001 + turn * 1e-6)
                while True:
                    print(f"<{next(numbers)}>", "end") if turn % 2 else sys.stdout.echo.flush()
            except KeyboardInterrupt:
                # On Python 3.14 it can leave ipykernel's own lock taken, with or without us.
                while sys.stdout._buffer_lock._is_owned():
                    sys.stdout._buffer_lock.release()
        for _ in range(500):
            print("flood")
        sys.stdout.write("<0000>")
        if not os.fork():
            sys.stdout.echo.flush()
            os._exit(0)
        _ = os.wait()
    """)
    shown, logged = (re.findall(r"<\d+>", text) for text in (host.shown, "\n".join(texts("out"))))
    assert len(logged) == len(set(logged))
    assert {"<0000>", *shown} <= set(logged)
