"""The places where code is recorded, behind one interface, so that a test can run in each."""

import itertools
import re
import subprocess
import sys
import threading
from pathlib import Path
from textwrap import dedent

import pytest

from support import WINDOWS, child_env, wait_until
from support.kernel import Kernel
from support.terminal import IPYTHON, Terminal

ON = {"IPY_CONSOLELOG_TO_FILE": "1"}
OFF = {"IPY_CONSOLELOG_TO_FILE": "0"}
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\r(?=\r*\n)")
# Runs the files that are named on its stdin, so that a script can be driven step by step.
_DRIVER = """\
import ipy_consolelog.auto
import os, sys, traceback

if __name__ == "__main__":
    for _step in sys.stdin:
        try:
            exec(compile(open(_step.strip(), "rb").read(), _step.strip(), "exec"))
        except Exception:
            traceback.print_exc()
        sys.stdout and sys.stdout.flush()
        open(_step.strip() + ".done", "w").close()
"""


def plain(text):
    return _ESCAPES.sub("", text)


def run_script(code, *, auto=True, **options):
    """Run a script to its end. Upper-case keywords are environment variables."""
    env = {name: options.pop(name) for name in list(options) if name.isupper()}
    Path("script.py").write_text("import ipy_consolelog.auto\n" * auto + dedent(code), "utf-8")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, "script.py"], env=child_env(**env), **options)


class Host:
    """`send` starts code, `run` also waits for it, and `shown` is all that the user has seen."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def wait_for(self, text):
        self.until(lambda: text in self.shown, what=f"{text!r} to be shown")

    def count(self, line):
        return self.shown.split("\n").count(line)


_step_numbers = itertools.count(1000)


class KernelHost(Host):
    def __init__(self, **env):
        self.kernel = Kernel(**env)
        self.pid = self.kernel.pid

    def send(self, code):
        return self.kernel.send(dedent(code))

    def run(self, code):
        self.kernel.run(dedent(code), may_fail=True)

    @property
    def shown(self):
        return plain(self.kernel.everything.text)

    def until(self, condition, what=None):
        wait_until(lambda: self.kernel.read_available() or condition(), what=what)

    def exit(self):
        self.kernel.manager.shutdown_kernel()

    def close(self):
        self.kernel.__exit__()


class _PtyHost(Host):
    @property
    def shown(self):
        return plain(self.terminal.output.decode(errors="replace"))

    def until(self, condition, what=None):
        self.terminal.until(condition, what)

    def exit(self):
        self.terminal.send("\x04")
        return self.terminal.finish()

    def close(self):
        self.terminal.__exit__()


class IPythonHost(_PtyHost):
    def __init__(self, **env):
        options = ("--no-confirm-exit", "--TerminalInteractiveShell.autosuggestions_provider=None")
        self.terminal = Terminal(
            *IPYTHON, *options, emulate=False, PROMPT_TOOLKIT_NO_CPR="1", **env
        )
        self.pid = self.terminal.pid
        self._number = 1
        self._wait_for_prompt()

    def send(self, code):
        # A paste, then Escape and Enter, which runs a cell whatever its last line is.
        self.terminal.send(f"\x1b[200~{dedent(code).strip()}\x1b[201~\x1b\r")
        self._number += 1

    def run(self, code):
        self.send(code)
        self._wait_for_prompt()

    def _wait_for_prompt(self):
        prompt = f"In [{self._number}]:"
        recent = lambda: plain(self.terminal.output[-50_000:].decode(errors="replace"))  # noqa: E731
        self.until(lambda: prompt in recent(), prompt)
        # To show a thread's print, the prompt leaves raw mode, and a Ctrl-D typed then is lost.
        self.until(lambda: not self.terminal.child.getecho(), "raw mode")

    def exit(self):
        self._wait_for_prompt()
        return super().exit()


class _Steps:
    def __init__(self):
        Path("driver.py").write_text(_DRIVER)

    def send(self, code):
        step = Path(f"step{next(_step_numbers)}.py").absolute()
        step.write_text(dedent(code), "utf-8")
        self._type(f"{step}\n")
        return step

    def run(self, code):
        self.until(Path(f"{self.send(code)}.done").exists, "the step to end")


class PtyScriptHost(_Steps, _PtyHost):
    def __init__(self, **env):
        super().__init__()
        self.terminal = Terminal(sys.executable, "driver.py", emulate=False, **env)
        self.terminal.child.setecho(False)
        self.pid = self.terminal.pid
        self._type = self.terminal.send
        self.run("")


class _PipeHost(Host):
    def _start(self, command, env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command, env=child_env(**env), bufsize=0, **pipes)
        self.pid = self.process.pid
        self._outputs = {self.process.stdout: bytearray(), self.process.stderr: bytearray()}
        self._readers = [
            threading.Thread(target=self._read, args=[pipe], daemon=True) for pipe in self._outputs
        ]
        for reader in self._readers:
            reader.start()

    def _type(self, text):
        self.process.stdin.write(text.encode())

    def _read(self, pipe):
        with pipe:
            while data := pipe.read(1 << 16):
                self._outputs[pipe] += data

    @property
    def shown(self):
        return plain(b"".join(self._outputs.values()).decode(errors="replace"))

    def until(self, condition, what=None):
        wait_until(condition, what=what)

    def exit(self):
        self.process.stdin.close()
        for reader in self._readers:
            reader.join()
        return self.process.wait()

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()


class PipeScriptHost(_Steps, _PipeHost):
    def __init__(self, **env):
        super().__init__()
        self._start([sys.executable, "driver.py"], env)
        self.run("")


class PipeIPythonHost(_PipeHost):
    """For Windows, which has no pty."""

    def __init__(self, **env):
        self._start([*IPYTHON, "--simple-prompt", "--no-confirm-exit"], env)
        self._number = 1
        self.wait_for("In [1]:")

    def send(self, code):
        code = dedent(code).strip()
        # This prompt runs a line as soon as it is complete.
        self._type(f"exec({code!r})\n" if "\n" in code else f"{code}\n")
        self._number += 1

    def run(self, code):
        self.send(code)
        self.wait_for(f"In [{self._number}]:")


HOSTS = {
    "kernel": KernelHost,
    "ipython": PipeIPythonHost if WINDOWS else IPythonHost,
    "script-pty": PtyScriptHost,
    "script-pipe": PipeScriptHost,
}


def in_hosts(*names):
    """Limits a test to these. Others would only repeat the proof, by the same route."""
    return pytest.mark.parametrize("host_name", names)
