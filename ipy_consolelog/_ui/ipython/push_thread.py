"""The background thread that pushes new lines to the browser, for all the widgets of a kernel."""

import threading
import time
from collections.abc import Callable

from IPython.core.getipython import get_ipython

# Widget messages count towards the server's rate limit, past which it drops the user's prints too.
# So the more widgets there are, the longer the pause between two rounds of pushes.
_ROUND_SECONDS = 0.25
_SECONDS_PER_WIDGET = 0.1

Push = Callable[[], bool]
"""A function that sends what is new, and returns whether to call it again. It must not raise."""


class PushThread:
    """Calls each widget's `Push` in turn. The thread runs only while there is one to call."""

    def __init__(self) -> None:
        self.cell_is_running = False
        # Each `add` stores a new token, by which the thread sees that a push was added again.
        self._pushes: dict[Push, object] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._watches_cells = False

    def add(self, push: Push) -> None:
        """Call `push` in each round, until it returns False."""
        with self._lock:
            self._watch_cells()
            self._pushes[push] = object()
            if self._thread is None:
                thread = threading.Thread(target=self._run, name="consolelog-widgets", daemon=True)
                thread.start()
                self._thread = thread

    def _run(self) -> None:
        while True:
            time.sleep(max(_ROUND_SECONDS, _SECONDS_PER_WIDGET * len(self._pushes)))
            with self._lock:
                pushes = dict(self._pushes)
                if not pushes:
                    self._thread = None
                    return
            for push, token in pushes.items():
                if not push():
                    with self._lock:
                        if self._pushes[push] is token:
                            del self._pushes[push]

    def _watch_cells(self) -> None:
        if not self._watches_cells and (shell := get_ipython()):
            self._watches_cells = self.cell_is_running = True
            shell.events.register("pre_run_cell", self._cell_started)
            shell.events.register("post_run_cell", self._cell_ended)

    def _cell_started(self, _info: object) -> None:
        self.cell_is_running = True

    def _cell_ended(self, _result: object) -> None:
        self.cell_is_running = False


pusher = PushThread()
