"""Hides secrets in kept outputs and kept source, which go back into the user's notebook. No I/O.

A wrong guess there alters the user's data, so two of the text log's guesses are not made:

- A plain word or number is not hidden just because a secret variable holds it. It is hidden only
  beside a credential's name, or as the password in a URL.
- An output's value is not hidden just because it stands beside a bare `token` or `key`.
"""

import re

from .mask import MASK, Masker, find_named_values, hide_known_shapes, hide_secrets, hide_values
from .secret_names import is_bare_name, is_plain_word_or_number, is_secret

# Punctuation, HTML tags, entities and colour codes may stand between a name and its value.
_COLOR = r"\x1b\[[\d;]*m"
_MARKUP = rf"{_COLOR}|<[^<>]{{1,80}}>|&#?\w{{2,6}};"
_NAME_AT_THE_END = r"([\w-]{3,80})[^\w\n,]{1,60}\Z"
_URL_USER_AT_THE_END = r"://[^\s:/@]*:\Z"
_CONTEXT_CHARS = 400
_TRACEBACK_FRAME = '  File "'


class DataMasker:
    """Masks the user's data, with the secrets that a log's `Masker` knows."""

    def __init__(self, log_masker: Masker) -> None:
        self._log_masker = log_masker
        self._sorted_from: object = None
        self._distinctive: list[str] = []
        self._plain: list[str] = []

    def mask_values(self, text: str, name: str = "") -> str:
        """Hide only the values of known secrets, so that signed links and map keys still work.

        `name` is the key under which a JSON object holds this text.
        """
        self._sort_secrets()
        text = hide_secrets(text, self._distinctive)
        for word in self._plain:
            if word in text:
                text = _hide_where_named(text, word, name)
        return text

    def mask_text(self, text: str) -> str:
        """Mask a stream or a plain-text output."""
        if _TRACEBACK_FRAME in text:
            return self.mask_traceback(text)
        text = hide_known_shapes(self.mask_values(text))
        return hide_values(text, filter(_is_certain_in_an_output, find_named_values(text)))

    def mask_traceback(self, text: str) -> str:
        """Mask text that quotes source, where a bare `token` is usually a credential."""
        text = hide_known_shapes(self.mask_values(text))
        return hide_values(text, filter(_is_literal_in_source, find_named_values(text)))

    def mask_source(self, source: str) -> str:
        return self.mask_traceback(self._log_masker.hide_assigned_values(source, keep_data=True))

    def _sort_secrets(self) -> None:
        masker = self._log_masker
        known = secrets, words, data = masker.secrets, masker.assigned_words, masker.probable_data
        if known != self._sorted_from:
            plain = {each for each in secrets if each in data or is_plain_word_or_number(each)}
            self._distinctive = [each for each in secrets if each not in plain]
            self._plain = sorted(plain | words, key=len, reverse=True)
            self._sorted_from = known


def _hide_where_named(text: str, word: str, json_key: str) -> str:
    """Hide a plain word where what precedes it shows that it is the secret."""

    def hide_if_named(match: re.Match[str]) -> str:
        before = text[max(0, match.start() - _CONTEXT_CHARS) : match.start()]
        before = re.sub(_MARKUP, " ", re.sub(_COLOR, "", before))[-140:]
        if text.startswith("@", match.end()) and re.search(_URL_USER_AT_THE_END, before):
            return MASK
        named = re.search(_NAME_AT_THE_END, before)
        name = json_key if text == word else named[1] if named else ""
        return MASK if is_secret(name, word) and not is_bare_name(name) else word

    return re.sub(rf"{re.escape(word)}(?!\w)", hide_if_named, text)


def _is_certain_in_an_output(match: re.Match[str]) -> bool:
    is_url_parameter = match.string.endswith(("?", "&"), 0, match.start("name"))
    return is_url_parameter or not is_bare_name(match["name"])


def _is_literal_in_source(match: re.Match[str]) -> bool:
    """In Python, the `chosen` of `password = chosen` is a variable, and hiding it breaks code."""
    is_unquoted_word = "colon" in match.re.groupindex
    return not is_unquoted_word or bool(match["colon"] and not match["value"].istitle())
