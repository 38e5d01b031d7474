"""The `wait` command, which returns when jobs have ended or a kernel has run all that was queued.

It never writes a notebook. It asks the notebook's server, which has a page save or else saves the
file itself, and then it checks the file.
"""

import time
from typing import Any

import click

from ..._store.errors import ConsoleLogError
from . import backend_options, server_option
from .console import Console
from .run_source import KernelWork, RunSource

STALE_FILE = 3

_ASK_SECONDS = 0.5  # While the file is stale, the request to save it is repeated this often.
_NO_SERVER_SECONDS = 10.0  # An editor that saves by itself, such as VS Code, gets this long too.
# By default, a server gives up a connection that has fallen silent after about 95 seconds.
_SILENT_CLIENT_SECONDS = 300.0
_SAY_AFTER_SECONDS = 5.0
# The first attempt may be by a tab that cannot save, or may just miss the last output.
_MAX_SAVE_ATTEMPTS = 2
_PAUSE_PER_LOOK = 3  # Comparing a large notebook is slow, so a pause is this many times as long.
_LONGEST_PAUSE_SECONDS = 2.0


@click.command(epilog=backend_options.ALIAS_HELP)
@click.argument("names", nargs=-1, metavar="[ID]...")
@click.option("--notebook", metavar="PATH", help="Wait for that notebook's cells, and its file.")
@backend_options.cluster
@server_option.server
@click.pass_obj
def wait(
    console: Console,
    /,
    names: tuple[str, ...],
    notebook: str | None,
    server: str | None,
    **cluster: Any,
) -> int:
    """Wait until jobs have ended, or a notebook has run all its queued cells.

    It exits with 0 only if all went well, and a notebook's file holds the outputs. Otherwise it
    exits with a job's own code, 1 after a failed cell or a death, or 3 if the file stays stale.
    """
    runs = server_option.open_runs(console, server, cluster)
    # Every name is checked first, so that a mistake does not show only after hours.
    log_ids = dict.fromkeys(runs.resolve(name, notebook) for name in names or (None,))
    outcomes = [runs.outcome(each) for each in log_ids]
    for run in outcomes:
        if runs.runs_this_command(run.id):
            raise ConsoleLogError(
                f"This command runs inside {run.type} {run.id}, so it would wait for ever. "
                "Run it in a terminal."
            )
    codes = []
    with runs.retrying(console.say):
        for run in outcomes:
            if run.runs_cells:
                codes.append(_KernelWaiter(console, runs, run.id, notebook).wait())
            else:
                runs.check_wait(run.id)
                ended = runs.wait_for(run.id, lambda outcome: outcome.finished)
                console.say(ended.ending)
                codes.append(ended.exit_code)
    return max(codes)


class _KernelWaiter:
    """Waits for one kernel's cells, and then for its notebook's file."""

    def __init__(
        self, console: Console, runs: RunSource, log_id: str, notebook: str | None
    ) -> None:
        self._console = console
        self._runs = runs
        self._log_id = log_id
        self._notebook = notebook
        self._started = time.monotonic()
        self._said: set[str] = set()
        self._look_seconds = 0.0
        self._work = self._look()

    def wait(self) -> int:
        """Returns the exit code. The wait goes on if more cells run before the file is saved."""
        has_failed, why_stale = False, ""
        while True:
            while self._work.is_working:
                if self._work.wants_input:
                    self._say_once("A cell is waiting for input.")
                self._look_again()
            has_failed |= self._work.has_failed
            self._say_once(self._work.ending)
            why_stale = self._wait_for_file()
            if not self._work.is_working:
                break
        if why_stale:
            self._console.say(f"{self._work.lacks} {self._work.reason or why_stale}")
        elif self._work.notebook:
            extent = " up to the failure" if self._work.has_failed else ""
            self._console.say(f"{self._work.notebook} holds the outputs{extent}.")
        if has_failed or self._work.has_failed:
            self._say_once(self._work.ending)
            return 1
        return STALE_FILE if why_stale else 0

    def _wait_for_file(self) -> str:
        """Returns why it has given up, or "" if the file is whole or the kernel works again."""
        first, waited, asked_at = self._work, 0.0, -_ASK_SECONDS
        while not self._work.is_working and (self._work.lacks or self._work.may_change):
            began = time.monotonic()
            if self._work.lacks and (why := self._why_give_up(first, waited)):
                return why
            if self._work.lacks and waited - asked_at >= _ASK_SECONDS:
                self._runs.ask_for_save(self._work)
                asked_at = waited
            self._look_again()
            # Time in which the server was out of reach does not count against it.
            waited += min(time.monotonic() - began, 2 * _LONGEST_PAUSE_SECONDS)
        return ""

    def _why_give_up(self, first: KernelWork, waited: float) -> str | None:
        work = self._work
        if work.save_requests_taken == first.save_requests_taken:
            if waited < _NO_SERVER_SECONDS:
                return None
            return "No Jupyter server is saving it. Use `restore --in-place`."
        attempts = work.save_attempts - first.save_attempts
        if attempts >= _MAX_SAVE_ATTEMPTS or not work.has_autosave:
            return "Saving did not add them. Close the notebook, and use `restore --in-place`."
        if waited > _SILENT_CLIENT_SECONDS:
            return "A client is connected to its kernel, and has not saved. Save or close it."
        if waited > _SAY_AFTER_SECONDS and work.has_client and not attempts:
            self._say_once("Waiting for its page to save, or for the server to give that page up.")
        return None

    def _look(self) -> KernelWork:
        began = time.monotonic()
        work = self._runs.kernel_work(self._log_id, self._notebook)
        self._log_id, self._look_seconds = work.log_id, time.monotonic() - began
        return work

    def _look_again(self) -> None:
        self._runs.pause(
            self._started,
            at_least=min(_PAUSE_PER_LOOK * self._look_seconds, _LONGEST_PAUSE_SECONDS),
        )
        self._work = self._look()

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._console.say(message)
