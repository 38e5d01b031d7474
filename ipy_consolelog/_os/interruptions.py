"""Tells this package's errors from those that the program's signal handlers raise inside it.

A signal handler can run between any two lines of our code. What it raises belongs to the user's
program, and we must not swallow it. An alarm's `TimeoutError`, for example, is an `OSError`.
"""

from types import FrameType


def reraise_if_from_handler(error: BaseException) -> None:
    """Raise the error again if its traceback passes through a signal handler."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        if _is_signal_handler(entry.tb_next.tb_frame, entry.tb_frame):
            raise error
        entry = entry.tb_next


def _is_signal_handler(callee: FrameType, interrupted: FrameType) -> bool:
    """Whether `callee` was passed its caller's frame, as Python passes it to a signal handler.

    The frame may be a named argument or within `*args`.
    """
    return any(
        each is interrupted
        for value in callee.f_locals.values()
        for each in (value if type(value) is tuple else (value,))
    )


class ignoring:
    """Like `contextlib.suppress`, but lets through any error that a signal handler raised."""

    def __init__(self, *errors: type[BaseException]) -> None:
        self._errors = errors

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        if not isinstance(error, self._errors):
            return False
        reraise_if_from_handler(error)
        return True
