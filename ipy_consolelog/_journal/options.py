"""The settings that shape a log."""

from .messages import Message


class LogOptions(Message):
    max_bytes: int = 100_000_000
    max_parts: int = 10
    color: bool = False
    mask_secrets: bool = True
    max_output_bytes: int = 500_000_000
