"""An exception in a few words, for a status."""

from ...._os.interruptions import ignoring

_MAX_LENGTH = 5000  # The recorder masks it, and then cuts it shorter.


def summarize_error(error: BaseException) -> str:
    message = ""
    with ignoring(Exception):  # Its `__str__` is the program's own code.
        message = str(error).strip()[:_MAX_LENGTH]
    return f"{type(error).__name__}: {message}".removesuffix(": ")
