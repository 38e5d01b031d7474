"""These names have moved to `files`."""

from .files import retry_on_sharing_violation

__all__ = ["retry_on_sharing_violation"]
