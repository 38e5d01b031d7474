"""The root of our errors."""


class ConsoleLogError(Exception):
    """Something that the user can mend. The message is one line: the cause, then the remedy."""
