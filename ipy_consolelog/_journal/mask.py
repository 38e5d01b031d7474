"""Hides secrets in log text. Best effort: it knows some values and some shapes. No I/O."""

import re
from collections.abc import Iterable, Mapping
from string import ascii_letters, digits

from .secret_names import (
    SECRET_WORDS,
    is_bare_name,
    is_code,
    is_printed_password,
    is_secret,
    is_wordy,
)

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
# A value of any other shape must end its line or its field. A sentence or a call would go on.
_WORD = r"""(?=(?P<value>[^\s"'`(\[{<$*=,;&][^\s"'()\[\]{},;&=]{3,255}=*)"""
_PRINTED_WORD = (
    rf"{_NAME}(?:(?P<colon>: +)|(?P<equals>=)| += +){_WORD}"
    r"(?:[ \r]*$|(?(equals)[ ;&]|(?(colon)[,;]? +[\w-]+: |(?!)))))"
)
# What follows a word such as `key` where one of those three may match. These are far quicker.
_BEFORE_A_WORD = r"(?:word|wd|phrase)?(?:: +| *= *)[^\s\"']{4}"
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
    """Masks a text log, which people share, so in doubt it hides. `DataMasker` is more sparing.

    Its sets of values are replaced and never changed, so that another thread may read them.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets: list[str] = []  # These are hidden wherever they appear, the longest first.
        self.assigned_words: frozenset[str] = frozenset()  # Code gave these to a secret's name.
        self.probable_data: frozenset[str] = frozenset()  # These secrets may be a model's tokens.
        self.add(secrets)

    def add(self, values: Iterable[str]) -> None:
        # Text is masked a line at a time, so a key of several lines is several secrets.
        lines = {line.strip() for value in values for line in value.splitlines()}
        known = {line for line in lines if re.match(_LONG_ENOUGH, line)}.union(self.secrets)
        self.secrets = sorted(known, key=len, reverse=True)[:_MAX_SECRETS]

    def learn(self, values: Iterable[str]) -> None:
        """As `add`, but not plain words, which would be hidden wherever they happen to stand."""
        values = set(values)
        words = {each for each in values if not re.search(r"\d", each) and is_wordy(each)}
        if len(self.assigned_words) < _MAX_SECRETS:
            self.assigned_words |= words
        self.add(values - words)

    def mask(self, text: str) -> str:
        text = hide_known_shapes(hide_secrets(text, self.secrets))
        return hide_values(text, find_named_values(text))

    def mask_source(self, source: str) -> str:
        """Like `mask`, and also hides what the code gives to a secret's name.

        A cell is logged before it runs. What it sets is hidden from then on, unless it is words.
        """
        return self.mask(self.hide_assigned_values(source))

    def hide_assigned_values(self, source: str, *, keep_data: bool = False) -> str:
        """Hide and learn each literal that the source gives to a secret's name."""
        if not any(word in source.lower() for word in SECRET_WORDS):
            return source
        for pattern in _SOURCE_PATTERNS + _SHELL_PATTERNS:
            found = _secret_values(pattern, source)
            data = [each for each in found if _is_probably_data(each)]
            if data and len(self.probable_data) < _MAX_SECRETS:
                self.probable_data |= {each["value"] for each in data}.difference(self.secrets)
            self.learn(each["value"] for each in found)
            hidden = [each for each in found if not (keep_data and each in data)]
            source = hide_values(source, hidden)
        return source


def hide_secrets(text: str, secrets: Iterable[str]) -> str:
    """Hide these values wherever they appear."""
    for secret in secrets:
        if secret.isalpha() and secret in text:  # `postgres` is not in `postgresql`.
            text = re.sub(f"{secret}(?![a-z])", MASK, text)
        else:
            text = text.replace(secret, MASK)
    return text


def hide_known_shapes(text: str) -> str:
    """Hide the tokens of well-known services, HTTP credentials and passwords in URLs."""
    may_hold_token = _RUN in text.encode(errors="replace").translate(_RUN_CHARACTERS)
    for hint, shape in _CREDENTIALS + (_TOKENS if may_hold_token else ()):
        if hint in text:
            text = re.sub(shape, _hide, text, flags=re.ASCII)
    return text


def find_named_values(text: str) -> list[re.Match[str]]:
    """Each `value` beside a credential's `name`, as in a printed config or a traceback's source."""
    if "=" not in text and ":" not in text:
        return []
    lower = text.lower()
    words = [word for word in SECRET_WORDS if lower.rfind(word) >= 0]  # Far faster than `in`.
    found = []
    is_quoted = "'" in text or '"' in text
    if is_quoted and any(re.search(word + _BEFORE_A_LITERAL, lower) for word in words):
        found += _secret_values(_LITERAL, text, only_if_certain=True)
    if any(re.search(word + _BEFORE_MIXED, lower) for word in words):
        printed = _secret_values(_PRINTED, text, only_if_certain=True)
        found += (each for each in printed if not is_code(each["value"]))
    if any(re.search(word + _BEFORE_A_WORD, lower) for word in words if word != "token"):
        printed = list(re.finditer(_PRINTED_WORD, text, re.MULTILINE))
        found += (each for each in printed if is_printed_password(each["name"], each["value"]))
    return sorted(found, key=lambda each: (each.start("value"), -each.end("value")))


def _is_probably_data(match: re.Match[str]) -> bool:
    """Whether this is like `{"token": "hello123"}`: a bare name, and no credential's shape."""
    if not is_bare_name(match["name"]):
        return False
    is_dictionary_key = re.match(r"""["'] *:""", match.string[match.end("name") : match.end()])
    return not match["value"].isascii() or (bool(is_dictionary_key) and is_wordy(match["value"]))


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


def hide_values(text: str, matches: Iterable[re.Match[str]]) -> str:
    """Hide the group `value` of each match. The matches are in the text's order."""
    pieces: list[str] = []
    done = 0
    for match in matches:
        if match.start("value") >= done:
            pieces += (text[done : match.start("value")], MASK)
            done = match.end("value")
    return "".join(pieces) + text[done:]


def _hide(match: re.Match[str]) -> str:
    return match.groupdict().get("kept", "") + MASK
