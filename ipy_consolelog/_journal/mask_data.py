"""Hides secrets in kept outputs and kept source, which go back into the user's notebook. No I/O.

A wrong guess there alters the user's data, so two of the text log's guesses are not made:

- A plain word or number is not hidden just because a secret variable holds it. It is hidden only
  beside a credential's name, or as the password in a URL.
- An output's value is not hidden just because it stands beside a bare `token` or `key`.
"""

import re

from .mask import MASK, Masker, find_named_values, hide_credential_shapes, hide_secrets, hide_values
from .secret_names import is_bare_name, is_plain_word_or_number, is_secret

# Matches a colour code, such as ESC[1;31m.
_COLOR = r"\x1b\[[\d;]*m"
# Matches markup that may stand between a name and its value: a colour code, `<td>` or `&quot;`.
_MARKUP = rf"{_COLOR}|<[^<>]{{1,80}}>|&#?\w{{2,6}};"
# Matches a name and the punctuation after it, at the end of the text: `password": "`.
_NAME_AT_THE_END = r"([\w-]{3,80})[^\w\n,]{1,60}\Z"
# Matches what precedes a URL's password, at the end of the text: `://user:`.
_URL_USER_AT_THE_END = r"://[^\s:/@]*:\Z"
_CONTEXT_CHARS = 400
_TRACEBACK_FRAME = '  File "'


class DataMasker:
    """Masks the user's data, with the secret values that the log's `Masker` has learned."""

    def __init__(self, log_masker: Masker) -> None:
        self._log_masker = log_masker
        self._classified_from: object = None
        self._distinctive: list[str] = []
        self._plain: list[str] = []

    def mask_values(self, text: str, name: str = "") -> str:
        """Hide only learned secret values, so that signed links and map keys still work.

        `name` is the key under which this text stands in a JSON object, if it does.
        """
        self._classify_secrets()
        text = hide_secrets(text, self._distinctive)
        for word in self._plain:
            if word in text:
                text = _hide_where_named(text, word, name)
        return text

    def mask_text(self, text: str) -> str:
        """Mask a stream or a plain-text output."""
        if _TRACEBACK_FRAME in text:
            return self.mask_traceback(text)
        text = hide_credential_shapes(self.mask_values(text))
        return hide_values(text, filter(_is_certain_in_an_output, find_named_values(text)))

    def mask_traceback(self, text: str) -> str:
        """Mask text that quotes source, where a bare `token` is usually a credential."""
        text = hide_credential_shapes(self.mask_values(text))
        return hide_values(text, filter(_is_literal_in_source, find_named_values(text)))

    def mask_source(self, source: str) -> str:
        """Mask a cell's source, leaving visible any literal that is probably a model's token."""
        return self.mask_traceback(self._log_masker.hide_assigned_values(source, keep_data=True))

    def _classify_secrets(self) -> None:
        """Separate distinctive secrets from plain ones, which ordinary text may contain."""
        masker = self._log_masker
        current = secrets, words, data = masker.secrets, masker.assigned_words, masker.probable_data
        if current != self._classified_from:
            plain = {each for each in secrets if each in data or is_plain_word_or_number(each)}
            self._distinctive = [each for each in secrets if each not in plain]
            self._plain = sorted(plain | words, key=len, reverse=True)
            self._classified_from = current


def _hide_where_named(text: str, word: str, json_key: str) -> str:
    """Hide a plain word where what precedes it shows that it is the secret."""

    def hide_if_named(match: re.Match[str]) -> str:
        before = text[max(0, match.start() - _CONTEXT_CHARS) : match.start()]
        before = re.sub(_MARKUP, " ", re.sub(_COLOR, "", before))[-140:]
        if text.startswith("@", match.end()) and re.search(_URL_USER_AT_THE_END, before):
            return MASK
        named = re.search(_NAME_AT_THE_END, before)
        name = named[1] if named else ""
        if text == word:
            name = json_key
        return MASK if is_secret(name, word) and not is_bare_name(name) else word

    return re.sub(rf"{re.escape(word)}(?!\w)", hide_if_named, text)


def _is_certain_in_an_output(match: re.Match[str]) -> bool:
    """In an output, a bare `token` or `key` names a secret only as a URL's parameter."""
    is_url_parameter = match.string.endswith(("?", "&"), 0, match.start("name"))
    return is_url_parameter or not is_bare_name(match["name"])


def _is_literal_in_source(match: re.Match[str]) -> bool:
    """Whether the value is a literal. In `password = chosen` it is a variable, which must stay.

    An unquoted word counts only after a colon, and not if it looks like a type: `password: Secret`.
    """
    is_unquoted_word = "colon" in match.re.groupindex
    return not is_unquoted_word or bool(match["colon"] and not match["value"].istitle())
