"""Hides secrets in a command's words, where an option may be one word and its value the next."""

import re

from .mask import MASK, Masker
from .secret_names import is_secret

# A record is written several times a second, and a glob can make a command of megabytes.
_MAX_LENGTH = 10_000
_CUT = "…"


def mask_command(words: list[str], masker: Masker | None) -> list[str]:
    """Also cuts a very long one. What it hides is hidden from then on, unless it is plain words."""
    kept: list[str] = []
    room = _MAX_LENGTH
    for word in words:
        masked = _mask_word(word, kept[-3:], masker) if masker else word
        if len(masked) > room:
            return [*kept, masked[: max(0, room)] + _CUT]
        kept.append(masked)
        room -= len(masked) + 1
    return kept


def _mask_word(word: str, before: list[str], masker: Masker) -> str:
    option = before[-1] if before and re.fullmatch(r"--?[\w.-]+", before[-1]) else ""
    name, _, value = word.partition("=")
    if not word.startswith("--") and is_secret(option, word):
        head, secret = "", word
    elif re.fullmatch(r"[\w.+-]+", name) and is_secret(name, value):
        head, secret = f"{name}=", value
    elif "login" in before and masker.mask(" ".join([*before, word])).endswith(f" {MASK}"):
        head, secret = "", word
    else:
        return masker.mask_source(word)  # It may be a script for `sh -c` or `python -c`.
    masker.learn([secret])
    return head + MASK
