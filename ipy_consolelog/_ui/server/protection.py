"""The private route that tells a page whether its kernel is recorded, and if not, why."""

import time
from typing import Literal, NamedTuple

from jupyter_server.auth.decorator import authorized
from tornado.web import authenticated

from ..._config.kernel_switch import (
    STARTED_TOO_EARLY,
    WhyUnrecorded,
    why_off_before_config,
)
from ..._os import process
from ..._session.listener.kernel_listener import KernelListener
from ..._store.outputs.building import Json
from ..._store.queries import listing
from ..._store.runs.records import RECORDING_STOPPED, Record
from .base import Handler
from .kernel_listeners import LISTENERS_KEY

_RECORDER_START_SECONDS = 10.0  # A kernel that records itself has its record this soon.
_TURN_ON = (
    "To record it from now on, run `%load_ext ipy_consolelog` and `%consolelog on` in a cell."
)
_ELSEWHERE = WhyUnrecorded(
    "The server cannot record it, since a gateway or another kernel manager has started it.",
    "Install the package where the kernel runs, and use `jupyter consolelog restore` there.",
)
_ENDED = WhyUnrecorded("The kernel is not running.", "Restart it.")
_OUTPUTS_OFF = WhyUnrecorded(
    "Its text is logged, but missed outputs cannot be restored, since `record_outputs` is off.",
    "Turn that setting on, and restart the kernel.",
)


class Protection(NamedTuple):
    """Whether a kernel is recorded, as static/hosts/lab-button.js shows it."""

    state: Literal["recorded", "only logged", "starting", "unrecorded", "unknown"]
    cause: str = ""
    remedy: str = ""


class ProtectionHandler(Handler):
    """Gives the `Protection` of one of this server's kernels."""

    @authenticated
    @authorized
    async def get(self, kernel_id: str) -> None:
        # A page may ask just after a shutdown. That is no error for the server to log.
        if kernel_id not in self.kernel_manager:
            self.finish(Protection("unknown", "The kernel has been shut down.")._asdict())
            return
        listener = self.settings[LISTENERS_KEY].get(kernel_id)
        is_starting = self.kernel_manager.kernel_model(kernel_id)["execution_state"] == "starting"

        def protection() -> Json:
            found = listing.newest_first(listing.Filters(running=True))
            records = [each for each in found if each.kernel_id == kernel_id]
            if running := [
                each for each in records if process.is_running(each.process) is not False
            ]:
                return _of_recorded(running[-1])._asdict()
            if not listener:
                return (Protection("starting") if is_starting else _not(_ELSEWHERE))._asdict()
            return self._of_unrecorded(listener, is_starting=is_starting)._asdict()

        await self.answer(protection)

    def _of_unrecorded(self, listener: KernelListener, *, is_starting: bool) -> Protection:
        if listener.has_kernel_ended():
            return _not(_ENDED)
        if not listener.why_unrecorded and listener.is_listening:
            return Protection("starting")
        if listener.has_package() and (last := self._ended_log_of(listener)):
            was_stopped = last.message == RECORDING_STOPPED
            cause = "Recording was stopped in this kernel." if was_stopped else last.message
            return Protection("unrecorded", cause, _TURN_ON)
        why = listener.why_unrecorded or listener.why_own_switch_is_off
        if listener.was_off_before_config and not why_off_before_config(listener.kernel.launch):
            why = STARTED_TOO_EARLY
        if why:
            return _not(why, f" {_TURN_ON}" if listener.has_package() else "")
        if is_starting or time.time() < listener.started_at + _RECORDER_START_SECONDS:
            return Protection("starting")
        cause = "The kernel has this package, so it decides for itself, and it has no log here."
        return Protection("unrecorded", cause, f"{_TURN_ON} If that fails, it says why.")

    def _ended_log_of(self, listener: KernelListener) -> Record | None:
        """The newest log of the kernel's present start."""
        since = listener.started_at
        found = listing.newest_first(
            listing.Filters(since=since), cache=self.state.finished_records
        )
        own = (each for each in found if each.kernel_id == listener.kernel.id)
        return next((each for each in own if each.created >= since), None)


def _of_recorded(record: Record) -> Protection:
    if record.unwritten_outputs:
        cause = f"Its outputs cannot be kept ({record.unwritten_outputs})."
        return Protection("only logged", cause, "Free some disk space for the state folder.")
    if not record.keeps_outputs:
        return Protection("only logged", _OUTPUTS_OFF.cause, _OUTPUTS_OFF.remedy)
    by_whom = " by the server" if record.is_recorded_by_server else ""
    return Protection("recorded", f"This kernel is being recorded{by_whom}.")


def _not(why: WhyUnrecorded, more_advice: str = "") -> Protection:
    return Protection("unrecorded", why.cause, why.remedy + more_advice)
