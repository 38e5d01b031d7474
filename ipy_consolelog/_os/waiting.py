"""These names have moved to `fds`."""

from .fds import wait

__all__ = ["wait"]
