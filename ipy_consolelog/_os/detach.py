"""These names have moved to `daemons`."""

from .daemons import python_command

__all__ = ["python_command"]
