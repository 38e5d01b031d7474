"""Masks secrets in a command's words, where an option may be one word and its value the next."""

import re

from .mask import MASK, Masker
from .secret_names import is_secret

# A record is written several times a second, and a glob can make a command of megabytes.
_MAX_LENGTH = 10_000
_ELLIPSIS = "…"


def mask_command(words: list[str], masker: Masker | None) -> list[str]:
    """Mask a command, and shorten it if it is very long. With no masker, it is only shortened.

    The masker learns each secret, and so hides it in later output too, unless it is plain words.
    """
    kept: list[str] = []
    remaining = _MAX_LENGTH
    for word in words:
        masked = _mask_word(word, kept[-3:], masker) if masker else word
        if len(masked) > remaining:
            return [*kept, masked[: max(0, remaining)] + _ELLIPSIS]
        kept.append(masked)
        remaining -= len(masked) + 1
    return kept


def _mask_word(word: str, before: list[str], masker: Masker) -> str:
    """Mask one word of a command. `before` is the few words that precede it."""
    option = before[-1] if before and re.fullmatch(r"--?[\w.-]+", before[-1]) else ""
    name, _, value = word.partition("=")
    if not word.startswith("--") and is_secret(option, word):
        # The word is the value of an option, as in `--password abc`.
        prefix, secret = "", word
    elif re.fullmatch(r"[\w.+-]+", name) and is_secret(name, value):
        # The word is a name and its value, as in `--password=abc` or `+db.password=abc`.
        prefix, secret = f"{name}=", value
    elif "login" in before and masker.mask(" ".join([*before, word])).endswith(f" {MASK}"):
        # The word is a secret only together with those before it, as in `wandb login KEY`.
        prefix, secret = "", word
    else:
        # The word may be a whole script, for `sh -c` or `python -c`.
        return masker.mask_source(word)
    masker.learn([secret])
    return prefix + MASK
