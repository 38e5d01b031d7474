"""What recording costs a kernel, a terminal, a pipe and an idle machine."""

import os
import random
import shlex
import signal
import subprocess
import sys
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil
from jupyter_client.manager import KernelManager
from support import child_env, processes_using, wait_until
from support.hosts import OFF, ON
from support.kernel import TIMEOUT, Kernel
from support.logs import log_files, markers, records, texts
from support.terminal import IPYTHON, Terminal

from .method import Row, compare, excess, ratio, seconds, take_turns

PRINTS = 200_000
BURST = 30_000
# A print of one argument is the hardest case, since it is the quickest with recording off.
LOOP_OF = 'for n in range({}):\n    loss = 1 / (n + 1)\n    print(f"step {{n}} loss {{loss}}")'
LOOP = LOOP_OF.format(PRINTS)
FORK = "!true"
PLOTS = """
import matplotlib.pyplot as plt
for n in range({}):
    plt.plot([0, n, 1])
    plt.show()
"""
IN_TURN = """
for n in range({prints} // 2):
    print("step", n, flush={flush})
    print("step", n, "too", file=sys.stderr)
"""
BINARY_MEGABYTES = 500
DUMP = f"""
data = random.Random(1).randbytes(1_000_000)
for _ in range({BINARY_MEGABYTES}): sys.stdout.buffer.write(data)
"""
IDLE_SECONDS = 30
PLAIN_WRITER = """
import sys
class Plain:
    def __init__(self, stream):
        self.stream, self.file = stream, open("plain.log", "w")
    def write(self, text):
        self.file.write(text)
        self.file.flush()
        return self.stream.write(text)
    def __getattr__(self, name):
        return getattr(self.stream, name)
sys.stdout = Plain(sys.stdout)
"""


def measure() -> Iterator[Row]:
    yield from prints_in_a_kernel()
    yield from bursts_in_a_kernel()
    yield from plots_in_a_kernel()
    yield from prints_in_a_terminal()
    yield from streams_in_turn()
    yield from binary_data()
    yield from slow_terminal()
    yield from empty_cell()
    yield from kernel_start()
    yield from idle_recorders()


def _check_and_clear_logs(rounds: int, prints: int = PRINTS) -> None:
    logged = sum(file.read_bytes().count(b" out | step ") for file in log_files())
    assert logged == rounds * prints, f"{logged} lines were logged"
    _clear_logs()


def _clear_logs() -> None:
    for file in log_files():
        file.unlink()


def prints_in_a_kernel(rounds: int = 9) -> Iterator[Row]:
    def run(switch: dict[str, str], setup: str) -> float:
        with Kernel(**switch) as kernel:
            kernel.run(setup)
            return seconds(lambda: kernel.run(LOOP))

    for state, setup in (("a new kernel", "pass"), ("a kernel that has forked", FORK)):
        contenders = {
            "off": partial(run, OFF, setup),
            "plain dual writer": partial(run, OFF, f"{setup}\n{PLAIN_WRITER}"),
            "ours": partial(run, ON, setup),
        }
        times = compare(contenders, rounds)
        _check_and_clear_logs(rounds)
        yield ratio(f"200,000 prints in {state}", times, "off", 1.25)
        yield ratio("", times, "plain dual writer", 1)


def bursts_in_a_kernel(rounds: int = 61) -> Iterator[Row]:
    burst = LOOP_OF.format(BURST)
    with Kernel(**OFF) as off, Kernel(**ON) as on:
        contenders = {
            "off": lambda: seconds(lambda: off.run(burst)),
            "ours": lambda: seconds(lambda: on.run(burst)),
        }
        times = compare(contenders, rounds)
    _check_and_clear_logs(rounds, BURST)
    yield ratio("A cell of 30,000 prints", times, "off", 1.25)


def plots_in_a_kernel(rounds: int = 5) -> Iterator[Row]:
    def run(switch: dict[str, str]) -> float:
        with Kernel(**switch) as kernel:
            kernel.run(PLOTS.format(1))  # The first one loads the fonts.
            started = time.perf_counter()
            assert len(kernel.run(PLOTS.format(200)).of_type("display_data")) == 200
            taken = time.perf_counter() - started
            if switch is ON:
                kept = Path(os.environ["IPY_CONSOLELOG_HOME"], "outputs", records()[-1]["id"], "2")
                wait_until(lambda: len(list(kept.glob("*.bundle"))) == 200)
        return taken

    times = compare({"off": partial(run, OFF), "ours": partial(run, ON)}, rounds)
    yield ratio("A cell that draws 200 plots", times, "off", 1.1)

    # A machine's speed can change within one long cell, so short ones give a steadier ratio.
    with Kernel(**OFF) as off, Kernel(**ON) as on:
        contenders = {
            "off": lambda: seconds(lambda: off.run(PLOTS.format(10))),
            "ours": lambda: seconds(lambda: on.run(PLOTS.format(10))),
        }
        times = compare(contenders, 61)
    yield ratio("A cell that draws 10 plots", times, "off", 1.1)


def _read_until(terminal: Terminal, text: bytes) -> None:
    """Only drains the pty: a faster terminal than any real one, which is the hardest case."""
    recent = b""
    while text not in recent:
        recent = recent[-100:] + os.read(terminal.child.child_fd, 1 << 16)


def time_the_loop(command: tuple[str, ...], switch: dict[str, str] | None = None) -> float:
    """Of a program that says "ready", and waits for Enter before its prints and after them."""
    with Terminal(*command, **switch or {}) as terminal:
        _read_until(terminal, b"ready")
        terminal.send("\r")
        taken = seconds(lambda: _read_until(terminal, b"step %d" % (PRINTS - 1)))
        terminal.send("\r")
        terminal.finish()
    return taken


def under_script(command: tuple[str, ...]) -> tuple[str, ...]:
    return ("script", "--quiet", "--flush", "--command", shlex.join(command), "typescript")


def prints_in_a_terminal() -> Iterator[Row]:
    Path("loop.py").write_text(f"import ipy_consolelog.auto\ninput('ready\\n')\n{LOOP}\ninput()")

    for name, command, rounds in (
        ("terminal IPython", (*IPYTHON, "-c", "%run loop.py"), 5),
        ("a script on a terminal", (sys.executable, "loop.py"), 11),
    ):
        contenders = {
            "off": partial(time_the_loop, command, OFF),
            "`script`": partial(time_the_loop, under_script(command), OFF),
            "ours": partial(time_the_loop, command, ON),
        }
        times = compare(contenders, rounds)
        _check_and_clear_logs(rounds)
        yield ratio(f"200,000 prints in {name}", times, "off", 1.25)
        yield ratio("", times, "`script`")


def _through_a_pipe(code: str, switch: dict[str, str]) -> tuple[float, int]:
    """From a script's launch to the end of its one pipe. Also gives the checksum of what came."""
    command = [sys.executable, "-c", f"import ipy_consolelog.auto, random, sys\n{code}"]
    started, checksum = time.perf_counter(), 0
    with subprocess.Popen(
        command, env=child_env(**switch), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as script:
        while data := os.read(script.stdout.fileno(), 1 << 16):
            checksum = zlib.crc32(data, checksum)
    return time.perf_counter() - started, checksum


def _compare_pipes(code: str, rounds: int) -> dict[str, float]:
    checksums = set()

    def run(switch: dict[str, str]) -> float:
        taken, checksum = _through_a_pipe(code, switch)
        checksums.add(checksum)
        return taken

    times = compare({"off": partial(run, OFF), "ours": partial(run, ON)}, rounds)
    assert len(checksums) == 1, "the bytes or their order changed"
    return times


def streams_in_turn(rounds: int = 3) -> Iterator[Row]:
    for flush, name in ((False, "200,000 prints to stdout and stderr in turn"), (True, "Flushed")):
        times = _compare_pipes(IN_TURN.format(prints=PRINTS, flush=flush), rounds)
        logs = b"".join(file.read_bytes() for file in log_files())
        logged = logs.count(b" out | ") + logs.count(b" err | ")
        assert logged == rounds * PRINTS, f"{logged} lines were logged"
        _clear_logs()
        yield ratio(name, times, "off", 3)


def binary_data(rounds: int = 5) -> Iterator[Row]:
    times = _compare_pipes(DUMP, rounds)
    assert markers("gap") == ['gap reason="binary data"'] * rounds
    _clear_logs()
    ours, off = (BINARY_MEGABYTES / times[name] for name in ("ours", "off"))
    name = f"{BINARY_MEGABYTES} MB of binary data through a pipe"
    yield Row(name, f"{ours:.0f} MB/s", f"off: {off:.0f} MB/s", "", "≥ 200 MB/s", ours >= 200)


def slow_terminal(rounds: int = 5) -> Iterator[Row]:
    Path("flood.py").write_text("import ipy_consolelog.auto\nwhile True: print('x' * 60)")

    def run(switch: dict[str, str]) -> float:
        with Terminal(sys.executable, "flood.py", emulate=False, **switch) as terminal:
            terminal.read_slowly(random.randrange(20_000, 30_000))
            before = len(terminal.output)
            terminal.send("\x03")
            terminal.read_slowly(200_000)
            assert terminal.finish() == -signal.SIGINT
            return (len(terminal.output) - before) / 1000

    sizes = compare({"off": partial(run, OFF), "ours": partial(run, ON)}, rounds, max)
    _clear_logs()
    ours, off = f"{sizes['ours']:.1f} kB", f"off: {sizes['off']:.1f} kB"
    name = "Shown after Ctrl-C, on a terminal that takes 20 kB a second"
    yield Row(name, ours, off, "", "< 20 kB", sizes["ours"] < 20)


def empty_cell() -> Iterator[Row]:
    with Kernel(**OFF) as off, Kernel(**ON) as on:
        contenders = {
            "off": lambda: seconds(lambda: off.run("pass")),
            "ours": lambda: seconds(lambda: on.run("pass")),
        }
        times = take_turns(contenders, 1000)
    yield excess("A cell that does nothing", times["ours"], "off", times["off"], 0.001)


def kernel_start(rounds: int = 61) -> Iterator[Row]:
    # IPython's startup file then finds no package, which is as near to absent as one install gets.
    Path("absent").mkdir()
    Path("absent/ipy_consolelog.py").write_text("raise ModuleNotFoundError")
    contenders = {
        "absent": partial(_start_a_kernel, {"PYTHONPATH": os.path.abspath("absent")}),
        "off": partial(_start_a_kernel, OFF),
        "on": partial(_start_a_kernel, ON),
    }
    take_turns(contenders, 1)  # Caches the bytecode.
    samples = take_turns(contenders, rounds)
    assert texts().count("first") == rounds + 1
    _clear_logs()
    ready = {name: [each[0] for each in values] for name, values in samples.items()}
    ran = {name: [each[1] for each in values] for name, values in samples.items()}
    yield excess("Kernel start, recording on", ready["on"], "absent", ready["absent"], 0.06)
    yield excess("Until a cell sent at once has ended", ran["on"], "absent", ran["absent"], 0.05)
    yield excess("Kernel start, recording off", ready["off"], "absent", ready["absent"], 0)


def _start_a_kernel(env: dict[str, str]) -> tuple[float, float]:
    """From its launch until it has answered its client, and until it has run a cell."""
    # The connection file is named as a Jupyter server names it, which tells the kernel its id.
    connection_file = os.path.abspath(f"kernel-{uuid.uuid4()}.json")
    manager = KernelManager(
        transport="ipc", ip=os.path.abspath("kernel"), connection_file=connection_file
    )
    started = time.perf_counter()
    manager.start_kernel(env=child_env(**env), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    client = manager.client()
    client.context.reconnect_ivl = 2  # By default it looks for the kernel every 100 to 200 ms.
    try:
        client.kernel_info(reply=True, timeout=TIMEOUT)
        ready = time.perf_counter() - started
        client.execute("print('first')", reply=True, timeout=TIMEOUT)
        return ready, time.perf_counter() - started
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
        wait_until(lambda: not processes_using(os.environ["IPY_CONSOLELOG_HOME"]))


def idle_recorders() -> Iterator[Row]:
    with ExitStack() as hosts:
        hosts.enter_context(Kernel(**ON)).run("print('idle')")
        terminal = hosts.enter_context(Terminal(*IPYTHON, **ON))
        terminal.send("print('idle')\r")
        terminal.wait_for_prompt(2)
        recorders = {
            each["runner"]: psutil.Process(each["recorder_pid"]) for each in records()[-2:]
        }
        before = {name: _cpu_seconds(recorder) for name, recorder in recorders.items()}
        time.sleep(IDLE_SECONDS)
        for name, recorder in recorders.items():
            share = (_cpu_seconds(recorder) - before[name]) / IDLE_SECONDS
            memory = sum(each.memory_info().rss for each in (recorder, recorder.parent())) / 1e6
            ours = f"{memory:.1f} MB, {share:.2%} of a core"
            is_met = memory < 20 and share < 0.002
            yield Row(f"An idle {name}'s recorder and guard", ours, "", "", "< 20 MB, 0.2%", is_met)


def _cpu_seconds(process: psutil.Process) -> float:
    """From the scheduler's nanoseconds: clock ticks are too coarse for this."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
