"""These names have moved to `fds`."""

from .fds import unwrap_in_worker as unwrap
from .fds import wrap_for_worker as wrap

__all__ = ["unwrap", "wrap"]
