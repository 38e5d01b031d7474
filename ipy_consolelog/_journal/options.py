"""The settings that shape a log and its notifications, as a message for its recorder."""

from __future__ import annotations

from .messages import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal


class LogOptions(Message):
    """The user's settings that a recorder needs, under the names that the user knows."""

    max_bytes: int = 100_000_000
    max_parts: int | Literal["auto"] = "auto"  # `retention` has the rule for "auto".
    color: bool = False
    mask_secrets: bool = True
    record_outputs: bool = True
    max_output_bytes: int = 500_000_000
    notify: Sequence[str] = ()  # These URLs are credentials, so this message is never stored.
    notify_after: float = 300.0
    lacks_apprise: bool = False  # This is no setting. A recorder cannot see installed packages.

    @property
    def can_notify(self) -> bool:
        return bool(self.notify) and not self.lacks_apprise
