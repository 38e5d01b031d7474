"""Hides secrets in log text. Best effort: it knows some values and some shapes. No I/O."""

import re
from collections.abc import Iterable, Mapping
from string import ascii_letters, digits

from .secret_names import SECRET_WORDS, is_code, is_secret, is_wordy

MASK = "***"
# Shorter values, such as "admin" or "123456", would blank out ordinary text.
_LONG_ENOUGH = r"(?=.*[^\d.]).{6,}|.{8,}"
_MAX_SECRETS = 1000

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
    ("_", r"gsk_[A-Za-z0-9]{40,}"),  # Groq
    ("_", r"k_(?<=[rs]k_)live_[A-Za-z0-9]{20,}"),  # Stripe
    ("-", r"glpat-[\w-]{20,}"),
    ("-", r"pypi-AgE[\w-]{40,}"),
    ("k", r"sk-(?<![\w-]sk-)(?=[\w-]{0,200}[^\W_]{16})[\w-]{32,}"),  # OpenAI, Anthropic
    ("w", r"(?P<kept>wandb login (?:--relogin )?)\w{40,}"),
    ("x", r"xox[abeprs]-[A-Za-z0-9-]{15,}"),  # Slack
    ("J", r"eyJ(?<![\w-]eyJ)[\w-]{17,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),  # JSON web token
)
_CREDENTIALS = (
    ("B", r"(?P<kept>Bearer )[\w.~+/-]{20,}=*"),
    ("z", r"(?P<kept>uthorization\W{1,4}Basic )[\w+/]{8,}=*"),
    ("@", r"(?P<kept>://[^\s:/@]{0,256}:)[^\s/@]{1,256}(?=@)"),  # A password in a URL
)
# A name that is given a value. Values are only looked ahead to, in case they hold a name too.
_QUOTED = (
    r"""(?=(?P<quote>"{3}|'{3}|["'])(?P<value>(?:\\.|(?!(?P=quote))[^\\\n]){1,4096})(?P=quote))"""
)
_NAME = r"(?<![\w-])(?P<name>[\w-]{3,80})"
_IS_GIVEN = r"""["']?\]?(?:: ?str)? *[=:] *"""
_LITERAL = rf"{_NAME}{_IS_GIVEN}[rbf]?{_QUOTED}"
# Without quotes, as in YAML or a URL, only a mixture of letters and digits is surely a value.
_MIXED = r"(?=[\w+/.~-]*\d)(?=[\w+/.~-]*[A-Za-z])[\w+/.~!@#$%^*-]{8,4096}=*(?![\w+/.~(\[=-])"
_PRINTED = rf"{_NAME}{_IS_GIVEN}(?=(?P<quote>)(?P<value>{_MIXED}))"
# What follows a word such as `key` where one of those two may match. These are far quicker.
_BEFORE_A_LITERAL = rf"""\w{{0,40}}\b{_IS_GIVEN}[rbf]?["']"""
_BEFORE_MIXED = rf"(?!s)(?:word|wd|phrase)?{_IS_GIVEN}{_MIXED}"
_SOURCE_PATTERNS = (
    _LITERAL,
    rf"""(?:setdefault|[gp][eu]tenv|\.[gs]et)\(["']{_NAME}["'], *(?:default=)?{_QUOTED}""",
    rf"""(?=--){_NAME}(?:["'],)? +(?!.-){_QUOTED}""",
)
# Where a shell or a magic reads it, a value needs no quotes. In Python it would be a variable.
_UNQUOTED = r"""(?=(?P<quote>)(?P<value>[^\s"'$({\[=-][^\s"']*))"""
_SHELL_PATTERNS = (
    rf"(?:%(?:set_)?env +|export +){_NAME}(?: *= *| +){_UNQUOTED}",
    rf"(?=--){_NAME}[= ]{_UNQUOTED}",
    rf"(?:^!?| )(?=[A-Z\d_]+=[^\s(\[]*(?<![,)])(?!\S)){_NAME}={_UNQUOTED}",
    rf"{_NAME}=(?=(?=[\w-]*\d)[\w-]{{8,}}(?!\S)){_UNQUOTED}",
)
_TEMPLATE = r"[\w ./:-]*(?:\$?\{[A-Za-z_][^{}]*\}[\w ./:-]*)+|\$[A-Z_]+|\*+"


def secrets_in(environ: Mapping[str, str]) -> set[str]:
    """The values of the variables that hold credentials."""
    return {value for name, value in environ.items() if is_secret(name, value)}


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        self.add(secrets)

    def add(self, values: Iterable[str]) -> None:
        # Text is masked a line at a time, so a key of several lines is several secrets.
        lines = {line.strip() for value in values for line in value.splitlines()}
        known = {line for line in lines if re.match(_LONG_ENOUGH, line)}.union(self._secrets)
        self._secrets = sorted(known, key=len, reverse=True)[:_MAX_SECRETS]

    def learn(self, values: Iterable[str]) -> None:
        """As `add`, but not plain words, which would be hidden wherever they happen to stand."""
        self.add(each for each in values if re.search(r"\d", each) or not is_wordy(each))

    def mask_values(self, text: str) -> str:
        """Only the values of secret variables, so that signed links and map keys survive."""
        for secret in self._secrets:
            if secret.isalpha() and secret in text:  # `postgres` is not in `postgresql`.
                text = re.sub(f"{secret}(?![a-z])", MASK, text)
            else:
                text = text.replace(secret, MASK)
        return text

    def mask(self, text: str) -> str:
        text = self.mask_values(text)
        may_hold_token = _RUN in text.encode(errors="replace").translate(_RUN_CHARACTERS)
        for hint, shape in _CREDENTIALS + (_TOKENS if may_hold_token else ()):
            if hint in text:
                text = re.sub(shape, _hide, text, flags=re.ASCII)
        return _hide_named_values(text) if "=" in text or ":" in text else text

    def mask_source(self, source: str) -> str:
        """Like `mask`, and also hides what the code gives to a secret's name.

        A cell is logged before it runs. What it sets is hidden from then on, unless it is words.
        """
        if any(word in source.lower() for word in SECRET_WORDS):
            for pattern in _SOURCE_PATTERNS + _SHELL_PATTERNS:
                found = _secret_values(pattern, source)
                self.learn(each["value"] for each in found)
                source = _hide_values(source, found)
        return self.mask(source)


def _hide_named_values(text: str) -> str:
    """As in a printed config, or a traceback's source."""
    lower = text.lower()
    words = [word for word in SECRET_WORDS if lower.rfind(word) >= 0]  # Far faster than `in`.
    is_quoted = "'" in text or '"' in text
    if is_quoted and any(re.search(word + _BEFORE_A_LITERAL, lower) for word in words):
        text = _hide_values(text, _secret_values(_LITERAL, text, only_if_certain=True))
    if any(re.search(word + _BEFORE_MIXED, lower) for word in words):
        printed = _secret_values(_PRINTED, text, only_if_certain=True)
        text = _hide_values(text, [each for each in printed if not is_code(each["value"])])
    return text


def _secret_values(
    pattern: str, text: str, *, only_if_certain: bool = False
) -> list[re.Match[str]]:
    return [
        match
        for match in re.finditer(pattern, text, re.MULTILINE)
        if is_secret(match["name"], match["value"], only_if_certain=only_if_certain)
        and not re.fullmatch(_TEMPLATE, match["value"])
        and not _is_between_strings(match)
    ]


def _is_between_strings(match: re.Match[str]) -> bool:
    """As in `print("password:", given, "!")`, where the first quote closes a string."""
    before = match.string[max(0, match.end() - 200) : match.end()].rpartition("\n")[2]
    is_closing = match["quote"] and before.count(match["quote"]) % 2
    return bool(is_closing) and not match["value"][0].isalnum()


def _hide_values(text: str, matches: list[re.Match[str]]) -> str:
    pieces: list[str] = []
    done = 0
    for match in matches:
        if match.start("value") >= done:
            pieces += (text[done : match.start("value")], MASK)
            done = match.end("value")
    return "".join(pieces) + text[done:]


def _hide(match: re.Match[str]) -> str:
    return match.groupdict().get("kept", "") + MASK
