"""The base class of the errors that this package raises to its users."""


class ConsoleLogError(Exception):
    """A problem that the user can fix. The message is one line: the cause, then the remedy."""
