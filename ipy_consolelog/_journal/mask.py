"""Hides secrets in log text. Best effort: it knows some values and some shapes. No I/O."""

import re
from collections.abc import Iterable, Mapping
from string import ascii_letters, digits

MASK = "***"
# Shorter values, such as "1" or "true", would blank out ordinary text.
_MIN_SECRET_LENGTH = 8
_MAX_SECRETS = 1000

_SECRET_WORD = "TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|API_?KEY|_KEY"
_SECRET_NAME = re.compile(rf"(?:{_SECRET_WORD})(?:_|$)", re.IGNORECASE)
_NAMES_A_PLACE = re.compile(r"_(?:PATH|FILE|DIR|URL|URI|NAME|ID|MODE)$", re.IGNORECASE)

# Scanning for shapes is most of a recorder's work, so text is cleared as cheaply as it can be.
# Each shape has a hint, one of its rarer characters, and opens with a literal, which `re` finds far
# faster than it tries an alternation. A token also holds a long run of these characters.
_RUN_CHARACTERS = bytes.maketrans((ascii_letters + digits + "_-").encode(), b"a" * 64)
_RUN = b"a" * 20
_TOKENS = (
    ("A", r"A(?<![A-Z0-9]A)[KS]IA[A-Z0-9]{16}(?![A-Z0-9])"),  # AWS
    ("z", r"AIza[\w-]{35}"),  # Google
    ("_", r"gh[pousr]_[A-Za-z0-9]{36,}"),
    ("_", r"github_pat_\w{22,}"),
    ("_", r"hf_[A-Za-z0-9]{30,}"),
    ("_", r"k_(?<=[rs]k_)live_[A-Za-z0-9]{20,}"),  # Stripe
    ("-", r"glpat-[\w-]{20,}"),
    ("-", r"pypi-AgE[\w-]{40,}"),
    ("k", r"sk-(?<![\w-]sk-)(?=[\w-]{0,200}[A-Z0-9])[\w-]{32,}"),  # OpenAI, Anthropic
    ("x", r"xox[abeprs]-[A-Za-z0-9-]{15,}"),  # Slack
    ("J", r"eyJ(?<![\w-]eyJ)[\w-]{17,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),  # JSON web token
)
_CREDENTIALS = (
    ("B", r"(?P<kept>Bearer )[\w.~+/-]{20,}=*"),
    ("@", r"(?P<kept>://[^\s:/@]{0,256}:)[^\s/@]{1,256}(?=@)"),  # A password in a URL
)
# A cell that sets a secret is logged before it runs, so the value is not known yet.
_ASSIGNMENT = (
    rf"""(?i)(?P<kept>(?:{_SECRET_WORD})(?:["']?\]?\s*[=:]\s*["']|=(?=[\w-]*\d[\w-]*$)))"""
    r"""[^\s"'{}]{8,}"""
)


def secrets_in(environ: Mapping[str, str]) -> set[str]:
    """The values of the variables that are named like secrets."""
    return {
        value
        for name, value in environ.items()
        if _SECRET_NAME.search(name)
        and not _NAMES_A_PLACE.search(name)
        and not (value.startswith(("/", "~/")) and "." in value)
    }


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        self.add(secrets)

    def add(self, values: Iterable[str]) -> None:
        # Text is masked a line at a time, so a key of several lines is several secrets.
        lines = {line.strip() for value in values for line in value.splitlines()}
        known = {line for line in lines if len(line) >= _MIN_SECRET_LENGTH}.union(self._secrets)
        self._secrets = sorted(known, key=len, reverse=True)[:_MAX_SECRETS]

    def mask_values(self, text: str) -> str:
        """Only the values of secret variables, so that signed links and map keys survive."""
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def mask(self, text: str) -> str:
        text = self.mask_values(text)
        may_hold_token = _RUN in text.encode(errors="replace").translate(_RUN_CHARACTERS)
        for hint, shape in _CREDENTIALS + (_TOKENS if may_hold_token else ()):
            if hint in text:
                text = re.sub(shape, _hide, text, flags=re.ASCII)
        return text

    def mask_source(self, source: str) -> str:
        """Like `mask`, and also hides a literal that code assigns to a name like a secret's."""
        return re.sub(_ASSIGNMENT, _hide, self.mask(source), flags=re.MULTILINE)


def _hide(match: re.Match[str]) -> str:
    return match.groupdict().get("kept", "") + MASK
