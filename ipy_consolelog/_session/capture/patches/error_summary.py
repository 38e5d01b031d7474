"""Describes an exception in one string, for the `error` field of a record."""

from ...._os.interruptions import ignoring

_MAX_LENGTH = 5000  # The recorder masks the summary, and then cuts it shorter still.


def summarize_error(error: BaseException) -> str:
    message = ""
    with ignoring(Exception):  # An exception's `__str__` is the program's own code.
        message = str(error).strip()[:_MAX_LENGTH]
    return f"{type(error).__name__}: {message}".removesuffix(": ")
