"""The thread that decides whether the server is to record a kernel, and then records it."""

import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import Any

from ..._config import notices
from ..._config.kernel_launch import KernelLaunch, PythonFailed
from ..._config.kernel_switch import WhyUnrecorded, read_settings, why_off_before_config
from ..._store.errors import ConsoleLogError
from .inbox import Inbox, KernelMessage
from .kernel_process import KernelProcess, StartedKernel, exit_code_of, find_process
from .own_record import OwnRecordSearch
from .server_recording import ServerRecording

_OWN_RECORDER_SECONDS = 3.0  # The kernel's messages wait meanwhile, so none is lost.
_TRY_AGAIN = "Restart the kernel. If that does not help, run `jupyter consolelog doctor`."
_RECORDER_LOST = WhyUnrecorded("Its recorder and that recorder's guard were killed.", _TRY_AGAIN)


class KernelListener:
    """Listens to one start of a kernel, until its process ends or it is found not to be ours."""

    def __init__(
        self, kernel: StartedKernel, on_decision: Callable[[WhyUnrecorded | None], None]
    ) -> None:
        """The listener's thread calls `on_decision`, with why the kernel is not recorded.

        The argument is None if the server records the kernel, or leaves that to the kernel.
        """
        self.kernel = kernel
        self.started_at = time.time()
        self.was_off_before_config = (
            False  # The switch was off, without any configuration being read.
        )
        self.why_unrecorded: WhyUnrecorded | None = None
        self._was_asked_to_shut_down = False
        self._on_decision = on_decision
        self._copies: deque[list[bytes]] = deque()
        self._info: dict[str, Any] = {}  # The kernel's `kernel_info_reply`.
        self._has_package: bool | None = None
        self._thread = threading.Thread(target=self._run, name="consolelog-listen", daemon=True)
        self._thread.start()

    @property
    def is_listening(self) -> bool:
        return self._thread.is_alive()

    @property
    def is_ipython(self) -> bool:
        """Only IPython can load the package. bash_kernel cannot, although it runs in a Python."""
        if "implementation" in self._info:
            return bool(self._info["implementation"] == "ipython")
        return self.kernel.language.lower() == "python"

    def has_package(self) -> bool:
        """Whether the kernel could record itself. This may start its Python, and so takes time.

        A Python that is out of sight, as in a container, is taken to lack the package.
        """
        if self._has_package is None and self.is_ipython:
            with contextlib.suppress(PythonFailed):
                self._has_package = self._launch().probe().has_package
        return bool(self._has_package)

    @cached_property
    def why_own_switch_is_off(self) -> WhyUnrecorded | None:
        """For a kernel that decides for itself. This may start its Python, and so takes time."""
        settings = read_settings(self._launch(), is_ipython=True)
        return settings if isinstance(settings, WhyUnrecorded) else None

    def _launch(self) -> KernelLaunch:
        """The kernel's launch, as it came out of any wrappers."""
        is_direct = self.kernel.launch.is_own_ipykernel
        return self.kernel.launch if is_direct else find_process(self.kernel).launch

    def copy(self, parts: list[bytes]) -> None:
        """Take a message that is passing between a client and the kernel. Any thread may call."""
        # A request that is sent to a dead kernel must not be taken for the cause of its death.
        if self.is_listening and not self.has_kernel_ended():
            self._copies.append(parts)

    def note_shutdown_request(self) -> None:
        """A user who restarts a kernel that has just died does not make that a shutdown."""
        self._was_asked_to_shut_down |= not self.has_kernel_ended()

    def join(self, timeout: float) -> None:
        self._thread.join(timeout)

    def has_kernel_ended(self) -> bool:
        return self.kernel.child.poll() is not None

    def _run(self) -> None:
        try:
            if why := why_off_before_config(self.kernel.launch):
                self.was_off_before_config = True
                self._decide(why)
            elif self.kernel.launch.is_own_ipykernel:
                self._leave_to_kernel()
            else:
                with Inbox(self.kernel, self._copies) as inbox:
                    self._listen(inbox)
        except Exception as error:
            cause = str(error) if isinstance(error, ConsoleLogError) else repr(error)
            self._fail(WhyUnrecorded(f"The server could not record it: {cause}.", _TRY_AGAIN))
        finally:
            self._copies.clear()

    def _decide(self, why_unrecorded: WhyUnrecorded | None) -> None:
        self.why_unrecorded = why_unrecorded
        self._on_decision(why_unrecorded)

    def _leave_to_kernel(self) -> None:
        self._has_package = True
        self._decide(None)

    def _fail(self, why: WhyUnrecorded) -> None:
        notices.warn(f"kernel {self.kernel.id} is not being recorded. {why}")
        self._decide(why)

    def _listen(self, inbox: Inbox) -> None:
        early = self._wait_until_up(inbox)
        if not (self._info or any(each.type == "execute_input" for each in early)):
            return  # The kernel has failed to start.
        running = find_process(self.kernel)
        own_record = OwnRecordSearch(self.kernel.id, self.started_at)
        if self.has_package() or self._makes_own_record(own_record):
            self._leave_to_kernel()
            return
        settings = read_settings(running.launch, is_ipython=self.is_ipython)
        if isinstance(settings, WhyUnrecorded):
            self._decide(settings)
            return
        recording = ServerRecording(self.kernel, running, settings, own_record)
        with contextlib.closing(recording):
            self._decide(None)
            self._record(inbox, recording, running, early)

    def _makes_own_record(self, search: OwnRecordSearch) -> bool:
        """If its Python could not be asked, give a recorder of the kernel's own time to start."""
        if not self.is_ipython or self._has_package is not None:
            return False
        deadline = time.monotonic() + _OWN_RECORDER_SECONDS
        while not search.finds_one(made_before=math.inf):
            if time.monotonic() >= deadline or self.has_kernel_ended():
                return False
            time.sleep(0.1)
        return True

    def _wait_until_up(self, inbox: Inbox) -> list[KernelMessage]:
        """Returns what has come meanwhile. A cell may get ahead of our question, and take hours."""
        early: list[KernelMessage] = []
        while not self._info and not self.has_kernel_ended():
            early += (received := inbox.receive())
            self._info = inbox.kernel_info() or {}
            if any(each.type == "execute_input" for each in received):
                break
        return early

    def _record(
        self,
        inbox: Inbox,
        recording: ServerRecording,
        running: KernelProcess,
        messages: list[KernelMessage],
    ) -> None:
        language = self._info.get("language_info")
        recording.set_language(language or {"name": self.kernel.language})
        while not self.has_kernel_ended():
            recording.handle(messages)
            if recording.kernel_records_itself:
                self._leave_to_kernel()
                return
            if recording.has_lost_recorder:
                self._fail(_RECORDER_LOST)
                return
            messages = inbox.receive()
        recording.handle(messages + inbox.receive_last())
        code = exit_code_of(self.kernel, running)
        recording.end(code, was_asked_to_shut_down=self._was_asked_to_shut_down)
