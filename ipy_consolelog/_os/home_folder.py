"""These names have moved to `conventions`."""

from .conventions import abbreviate_home

__all__ = ["abbreviate_home"]
