"""Workers that are started by spawn or forkserver print into their parent's one log."""

import multiprocessing
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support import child_env, processes_using, wait_until
from support.hosts import ON, KernelHost, run_script
from support.logs import log_files, markers, records, texts, wait_for_line, wait_for_marker

METHODS = [each for each in multiprocessing.get_all_start_methods() if each != "fork"]
CAPTURE_FD = ["false"] if sys.platform == "win32" else ["true", "false"]

either_capture = pytest.mark.parametrize("capture_fd", CAPTURE_FD)
needs_forkserver = pytest.mark.skipif("forkserver" not in METHODS, reason="Windows has none")


@either_capture
def test_a_scripts_workers_print_into_its_one_log(capture_fd):
    done = run_script(
        f"""
        import sys
        assert __name__ != "__main__" or "multiprocessing" not in sys.modules
        import multiprocessing, os
        from concurrent.futures import ProcessPoolExecutor
        import ipy_consolelog as cl

        LOG = cl.start()  # Each worker runs this again.

        def work(name, depth=0):
            print(name, flush=True)
            print(name, "warns", file=sys.stderr)
            if depth:
                run(multiprocessing.get_context("spawn"), work, f"{{name}}'s own")
            return LOG.id, cl.current().id

        def fail():
            os.environ["API_TOKEN"] = "s3cret-value-1"
            raise ValueError(os.environ["API_TOKEN"])

        def run(context, target, *arguments):
            process = context.Process(target=target, args=arguments)
            process.start()
            process.join()

        if __name__ == "__main__":
            for method in {METHODS}:
                context = multiprocessing.get_context(method)
                with context.Pool(1) as pool:
                    assert pool.map(work, [f"{{method}} pool"]) == [(LOG.id, LOG.id)]
                with ProcessPoolExecutor(1, context) as executor:
                    executor.submit(work, f"{{method}} executor", 1).result()
            run(context, fail)
        """,
        IPY_CONSOLELOG_CAPTURE_FD=capture_fd,
        **ON,
    )
    assert done.returncode == 0, done.stderr
    wait_for_marker("end")
    kinds = ("pool", "executor", "executor's own")
    names = [f"{method} {kind}" for method in METHODS for kind in kinds]
    assert done.stdout.splitlines() == texts("out") == names
    assert texts("err")[: len(names)] == [f"{name} warns" for name in names]
    assert texts("err")[:-1] == done.stderr.splitlines()[:-1]
    if capture_fd == "false":
        assert texts("err")[-1] == "ValueError: ***"
    assert len(log_files()) == 1
    assert [record["status"] for record in records()] == ["SUCCEEDED"]


@needs_forkserver
@pytest.mark.parametrize("server_starts", ["unrecorded", "in the first"])
def test_each_capture_has_the_lines_of_a_forkserver_that_was_already_running(server_starts):
    done = run_script(
        f"""
        import multiprocessing, os
        import ipy_consolelog as cl

        def work(name):
            print(name, flush=True)
            os.system(f"echo {{name}} child")

        def run(name):
            process = multiprocessing.get_context("forkserver").Process(target=work, args=[name])
            process.start()
            process.join()

        if __name__ == "__main__":
            if {server_starts == "unrecorded"}:
                run("outside")
            for name in ("first", "second", "streams"):
                with cl.capture(directory=name, capture_fd=name != "streams"):
                    run(name)
            run("outside")
        """,
        auto=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    for name in ("first", "second"):
        assert texts(folder=name) == [name, f"{name} child"]
    assert texts(folder="streams") == ["streams"]
    times = {"first": 1, "second": 1, "streams": 1, "outside": 1 + (server_starts == "unrecorded")}
    shown = Counter(done.stdout.splitlines())
    assert shown == times | {f"{name} child": count for name, count in times.items()}


@needs_forkserver
def test_a_forkserver_that_was_silenced_stays_silent():
    done = run_script(
        """
        import multiprocessing.forkserver, os
        import ipy_consolelog as cl

        if __name__ == "__main__":
            stdout = os.dup(1)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            multiprocessing.forkserver.ensure_running()
            os.dup2(stdout, 1)
            with cl.capture(), multiprocessing.get_context("forkserver").Pool(1) as pool:
                print(pool.apply(os.write, [1, b"unseen"]))
        """,
        auto=False,
    )
    assert (done.stdout, done.stderr, texts()) == ("6\n", "", ["6"])


@either_capture
def test_a_worker_that_is_killed_or_outlives_the_recording_harms_nothing(capture_fd, state_home):
    done = run_script(
        """
        import multiprocessing, signal, time
        import ipy_consolelog as cl

        if hasattr(signal, "SIGPIPE"):
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)

        def work(words, parent):
            print(words, end="", flush=True)
            parent.send("printed")
            parent.recv()
            for _ in range(2000):  # More than any pipe of ours holds.
                print("late" * 250)

        def begin(words):
            ours, theirs = multiprocessing.Pipe()
            context = multiprocessing.get_context("spawn")
            process = context.Process(target=work, args=[words, theirs])
            process.start()
            ours.recv()
            return process, ours

        if __name__ == "__main__":
            with cl.capture():
                survivor, to_survivor = begin("survivor\\n")
                victim, to_victim = begin("half a line")
                victim.kill()
                victim.join()
            to_survivor.send("go on")
            survivor.join()
            raise SystemExit(survivor.exitcode)
        """,
        auto=False,
        IPY_CONSOLELOG_CAPTURE_FD=capture_fd,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "survivor\nhalf a line" + ("late" * 250 + "\n") * 2000
    wait_until(lambda: not processes_using(state_home))
    assert texts() == ["survivor", "half a line"]
    assert len(markers("end")) == 1


def test_a_worker_that_cannot_import_us_runs_all_the_same():
    Path("ipy_consolelog.py").write_text("raise ImportError")  # Only a worker looks here first.
    Path("program").mkdir()
    Path("program/main.py").write_text(
        "from multiprocessing import get_context\n"
        "if __name__ == '__main__':\n"
        "    import ipy_consolelog as cl\n"
        "    with cl.capture(capture_fd=False), get_context('spawn').Pool(1) as pool:\n"
        "        print(pool.apply(abs, [-1]))\n"
    )
    command = [sys.executable, "program/main.py"]
    done = subprocess.run(command, env=child_env(), capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1\n", "")


def test_a_kernel_that_does_not_show_its_workers_lines_logs_them():
    # ipykernel then leaves its descriptors unwatched, as it always does on Windows.
    with KernelHost(PYTEST_CURRENT_TEST="1", IPY_CONSOLELOG_CAPTURE_FD="false", **ON) as host:
        host.run("""
            import concurrent.futures, multiprocessing
            context = multiprocessing.get_context("spawn")
            with concurrent.futures.ProcessPoolExecutor(1, context) as executor:
                executor.submit(print, "from a worker").result()
            print("after it")
        """)
        wait_for_line("after it")
        assert (texts(), host.shown) == (["from a worker", "after it"], "after it\n")
