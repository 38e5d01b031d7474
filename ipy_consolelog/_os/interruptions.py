"""Tells our own errors from those that the program's signal handlers raise inside our code.

An alarm's `TimeoutError` is an `OSError`, and can surface on any line. It belongs to the program.
"""

from types import FrameType


def reraise_if_from_handler(error: BaseException) -> None:
    entry = error.__traceback__
    while entry and entry.tb_next:
        if _was_given(entry.tb_next.tb_frame, entry.tb_frame):
            raise error
        entry = entry.tb_next


def _was_given(callee: FrameType, interrupted: FrameType) -> bool:
    """Python passes a handler the frame that it interrupts, by name or within `*args`."""
    return any(
        each is interrupted
        for value in callee.f_locals.values()
        for each in (value if type(value) is tuple else (value,))
    )


class ignoring:
    """`contextlib.suppress`, for our own errors only."""

    def __init__(self, *errors: type[BaseException]) -> None:
        self._errors = errors

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        if not isinstance(error, self._errors):
            return False
        reraise_if_from_handler(error)
        return True
