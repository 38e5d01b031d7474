"""Works out from a kernel's messages when each cell starts, and how it ends.

In a kernel that has the package, IPython's hooks say that. The outputs themselves go to the same
`MessageLogger` as there.
"""

import contextlib
import os
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from jupyter_client.jsonutil import parse_date

from ..._config.settings import ConsoleLog
from ..capture.kernel_messages.message_logger import MessageLogger
from ..capture.kernel_messages.output_events import is_cell_message
from ..capture.patches.cell_hooks import source_for_log
from ..capture.transport.channel import Channel
from ..events import CellEnd, CellStart, HelperEnd
from .inbox import KernelMessage

_MAX_REQUESTS = 10_000
_OUTPUT_TYPES = ("stream", "display_data", "execute_result", "error")
_INTERRUPTIONS = ("KeyboardInterrupt", "CancelledError")
_ABORTED = ("aborted", "abort")  # The second is the protocol's older word, which some kernels use.
_MAX_SUMMARY_LENGTH = 5000  # The recorder masks the summary, and then cuts it shorter still.


@dataclass
class _OpenRequest:
    """An `execute_request` that has not ended."""

    number: int  # Requests are numbered in the order that they were sent.
    message: dict[str, Any]  # This is the form that `MessageLogger` takes for a parent.
    started: float | None = None
    cell_start: CellStart | None = None  # None unless the log has a marker for its start.
    # This is the kernel's reply if that came through the server, and else what its outputs imply.
    reply: dict[str, Any] = field(default_factory=lambda: {"status": "ok"})
    has_reply: bool = False


class CellTracker:
    """Sends a recorder the events for one kernel's messages."""

    def __init__(self, channel: Channel, settings: ConsoleLog) -> None:
        self.language_info: dict[str, Any] = {}  # `MessageLogger` reads this, as from a kernel.
        self._channel = channel
        self._settings = settings
        self._logger = MessageLogger(self, channel, settings)
        self._requests: dict[str, _OpenRequest] = {}  # By id, in the order that they were sent.
        self._capturing_widgets: dict[object, object] = {}  # The request that each one captures.
        self._last_count = 0
        self._request_count = 0
        self._last_started = 0  # The number of the request that started last.

    def handle(self, message: KernelMessage) -> None:
        request, content = self._requests.get(message.request), message.content
        match message.type:
            case "execute_request":
                self._add(message.header, message.metadata, content)
            case "execute_input":
                # A client that is connected straight to the kernel has sent an unknown request.
                request = request or self._add(message.parent, {}, {"code": content["code"]})
                self._start(request, content.get("execution_count"), time_of(message))
            case "execute_reply" if request:
                request.reply, request.has_reply = content, True
                if request.started is None and content.get("status") in _ABORTED:
                    self._finish(request, time_of(message))
            case "execute_reply":
                pass
            case "stream" if not self._request_count:
                pass  # No notebook shows a kernel's start-up warnings, and they would create a log.
            case "input_reply":
                self._logger.on_receive((None, {"msg_type": message.type, "content": content}))
            case "status" if request and content.get("execution_state") == "idle":
                self._finish(request, time_of(message))
            case _:
                self._pass_on(message, request)

    def note_death(self) -> None:
        """Make up for the last messages, which a kernel that dies at once has had no time to send.

        If no cell is running and one is waiting, the kernel had begun that one.
        """
        for request in [each for each in self._requests.values() if each.has_reply]:
            self._finish(request, time.time())
        if all(each.started is None for each in self._requests.values()):
            # A request that a later one has overtaken was dropped on its way to the kernel.
            waiting = (each for each in self._requests.values() if each.number > self._last_started)
            if begun := next(waiting, None):
                self._start(begun, None, time.time())

    def _add(
        self, header: dict[str, Any], metadata: dict[str, Any], content: dict[str, Any]
    ) -> _OpenRequest:
        self._request_count += 1
        request = _OpenRequest(
            self._request_count, {"header": header, "metadata": metadata, "content": content}
        )
        self._requests[str(header.get("msg_id", ""))] = request
        if len(self._requests) > _MAX_REQUESTS:
            del self._requests[next(iter(self._requests))]
        return request

    def _pass_on(self, message: KernelMessage, request: _OpenRequest | None) -> None:
        content = message.content
        if request and message.type in _OUTPUT_TYPES:
            self._start(request, None, time.time())  # Some kernels send no `execute_input`.
        match message.type, content:
            case "stream", {"name": name, "text": str(text)}:
                self._channel.text("err" if name == "stderr" else "out", text)
            case "comm_msg", {"comm_id": widget, "data": {"state": {"msg_id": captured}}}:
                self._capturing_widgets[widget] = captured
                if not captured:
                    del self._capturing_widgets[widget]
            case "error", _ if request and not request.has_reply:
                # An Output widget shows an exception and swallows it, so the cell goes on.
                if message.request not in self._capturing_widgets.values():
                    request.reply = content | {"status": "error"}
        self._logger.on_send(message.type, content, {"header": message.parent}, message.buffers)

    def _start(self, request: _OpenRequest, count: int | None, now: float) -> None:
        if request.started is not None:
            return
        request.started, self._last_started = now, request.number
        if not is_cell_message(request.message):
            return
        count = self._last_count = count if isinstance(count, int) else self._last_count + 1
        self._logger.on_send("execute_input", {"execution_count": count}, request.message)
        if (code := request.message["content"]["code"]).strip():
            cell_id = request.message["metadata"].get("cellId") or os.urandom(2).hex()
            source = source_for_log(code) if self._settings.record_input else ""
            msg_id = request.message["header"].get("msg_id")
            start = CellStart(n=count, id=str(cell_id)[:64], source=source, request=msg_id)
            request.cell_start = start
            self._channel.event(request.cell_start)

    def _finish(self, request: _OpenRequest, now: float) -> None:
        del self._requests[str(request.message["header"].get("msg_id", ""))]
        reply = request.reply
        if request.has_reply and reply.get("status") not in _ABORTED:
            self._start(request, reply.get("execution_count"), now)
        if request.started is None:
            self._logger.on_send("execute_reply", {"status": "aborted"}, request.message)
            return
        if reply.get("status") in _ABORTED:  # This is how bash_kernel answers after an interrupt.
            reply = {"status": "error", "ename": _INTERRUPTIONS[0]}
        self._logger.on_send("execute_reply", reply, request.message)
        if request.cell_start:
            self._channel.barrier(_end_of(request.cell_start, reply, now - request.started))
        else:
            self._channel.event(HelperEnd())


def time_of(message: KernelMessage) -> float:
    """When the kernel sent a message, which may be well before it is handled."""
    with contextlib.suppress(ValueError):
        if isinstance(date := parse_date(message.date), datetime):
            return date.timestamp()
    return time.time()


def _end_of(start: CellStart, reply: dict[str, Any], seconds: float) -> CellEnd:
    state, error, summary = "ok", None, None
    if reply.get("ename") in _INTERRUPTIONS:
        state = "interrupted"
    elif reply.get("status") == "error":
        state, error = "error", str(reply.get("ename") or "Error")
        value = str(reply.get("evalue") or "").strip()[:_MAX_SUMMARY_LENGTH]
        summary = f"{error}: {value}".removesuffix(": ")
    return CellEnd(
        n=start.n, id=start.id, state=state, seconds=max(0, seconds), error=error, summary=summary
    )
