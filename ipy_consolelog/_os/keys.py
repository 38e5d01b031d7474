"""These names have moved to `ptys`."""

from .ptys import KeyForwarder

__all__ = ["KeyForwarder"]
