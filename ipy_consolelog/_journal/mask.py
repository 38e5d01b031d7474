"""Masks secrets in a text log, by replacing each with `***`. No I/O.

Masking is best effort. It finds a secret in three ways:

1. By its value: that of a secret environment variable, or one that a cell's source has assigned.
2. By its shape: a token of a well-known service, an HTTP credential, a password in a URL, or
   a notification service's URL.
3. By its name: the value in `api_key="abc"`. `secret_names` decides which names count.

Every kernel imports this module, so the patterns are left for `re` to compile on first use.
"""

import re
from collections.abc import Iterable, Mapping
from string import ascii_letters, digits

from .notify_urls import NOTIFY_VARIABLE, URL_SHAPE, assigned_urls, split_urls
from .secret_names import (
    SECRET_WORDS,
    is_bare_name,
    is_code,
    is_printed_password,
    is_secret,
    is_wordy,
)

MASK = "***"
# Matches a value that is long enough to mask wherever it appears: six characters, as in "s3cret",
# or eight for a number. Masking "admin" or "123456" would blank out ordinary text.
_LONG_ENOUGH = r"(?=.*[^\d.]).{6,}|.{8,}"
_MAX_SECRETS = 1000

# Secrets found by their shape.
#
# Scanning for shapes is most of a recorder's work, so three cheap checks rule text out first:
#
# - Every token has 20 letters, digits, "_" or "-" in a row. To find such a run, they are all
#   translated to "a".
# - Each shape comes with a hint, one of its rarer characters, which the text must contain.
# - Each pattern opens with literal text, which `re` finds far faster than an alternation. That
#   is why some check what precedes them only after their first characters.
#
# A group named `kept` is context that stays visible.
_TOKEN_CHARACTERS_TO_A = bytes.maketrans((ascii_letters + digits + "_-").encode(), b"a" * 64)
_LONG_RUN_OF_A = b"a" * 20
_TOKEN_SHAPES = (
    # An AWS access key id: AKIA or ASIA, and exactly 16 more capitals or digits.
    ("A", r"A(?<![A-Z0-9]A)[KS]IA[A-Z0-9]{16}(?![A-Z0-9])"),
    ("z", r"AIza[\w-]{35}"),  # A Google API key: AIza...
    # GitHub's tokens: ghp_..., gho_..., ghu_..., ghs_..., ghr_... and github_pat_...
    ("_", r"gh[pousr]_[A-Za-z0-9]{36,}"),
    ("_", r"github_pat_\w{22,}"),
    # A Hugging Face token: hf_...
    ("_", r"hf_[A-Za-z0-9]{30,}"),
    ("_", r"gsk_[A-Za-z0-9]{40,}"),  # A Groq key: gsk_...
    # A live Stripe key: sk_live_... or rk_live_... Its first letter stays visible.
    ("_", r"k_(?<=[rs]k_)live_[A-Za-z0-9]{20,}"),
    # A GitLab token: glpat-...
    ("-", r"glpat-[\w-]{20,}"),
    # A PyPI token: pypi-AgE...
    ("-", r"pypi-AgE[\w-]{40,}"),
    # An OpenAI or Anthropic key: sk-... It must start a word, unlike in "task-...", and have 16
    # letters or digits in a row, unlike "sk-learn-is-a-long-hyphenated-name".
    ("k", r"sk-(?<![\w-]sk-)(?=[\w-]{0,200}[^\W_]{16})[\w-]{32,}"),
    # The key in `wandb login KEY`, which has no prefix of its own.
    ("w", r"(?P<kept>wandb login (?:--relogin )?)\w{40,}"),
    ("x", r"xox[abeprs]-[A-Za-z0-9-]{15,}"),  # A Slack token: xoxb-..., xoxp-... and the like.
    # A JSON web token, in three parts: eyJ<header>.eyJ<payload>.<signature>
    ("J", r"eyJ(?<![\w-]eyJ)[\w-]{17,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
)
_HTTP_CREDENTIAL_SHAPES = (
    # The token in `Bearer TOKEN`, if it has at least 20 characters.
    ("B", r"(?P<kept>Bearer )[\w.~+/-]{20,}=*"),
    # The credential in `Authorization: Basic dXNlcjpwYXNz`. The first letter may be in either case.
    ("z", r"(?P<kept>uthorization\W{1,4}Basic )[\w+/]{8,}=*"),
    # The password in `postgres://user:password@host`.
    ("@", r"(?P<kept>://[^\s:/@]{0,256}:)[^\s/@]{1,256}(?=@)"),
    # A notification service's URL, such as `ntfy://topic`.
    ("://", URL_SHAPE),
)
# Secrets found by their name.
#
# These patterns have the groups `name` and `value`. The value is always in a lookahead, so the
# search resumes inside it and also finds the inner name of `url="/login?token=..."`.
#
# `_QUOTED_VALUE` matches a string on one line, in single, double or triple quotes, such as 'a\'b'.
# The group `quote` is its opening quote.
_QUOTED_VALUE = (
    r"""(?=(?P<quote>"{3}|'{3}|["'])(?P<value>(?:\\.|(?!(?P=quote))[^\\\n]){1,4096})(?P=quote))"""
)
# Matches a whole name, such as `api_key` or `--hf-token`.
_NAME = r"(?<![\w-])(?P<name>[\w-]{3,80})"
# Matches what stands between a name and its value: ` = `, `": `, `"] = ` or `: str = `.
_ASSIGNMENT = r"""["']?\]?(?:: ?str)? *[=:] *"""
# Matches a name with a quoted value: `password = "abc"` or `'api_key': b'abc'`.
_NAMED_STRING = rf"{_NAME}{_ASSIGNMENT}[rbf]?{_QUOTED_VALUE}"
# Matches eight or more characters that include a letter and a digit, such as `hunter2abc`, unless
# they are called or indexed, as in `load2key(`. Without quotes, as in YAML or a URL, only such a
# mixture is surely a value.
_LETTERS_AND_DIGITS = (
    r"(?=[\w+/.~-]*\d)(?=[\w+/.~-]*[A-Za-z])[\w+/.~!@#$%^*-]{8,4096}=*(?![\w+/.~(\[=-])"
)
# Matches a name with such a value: `api_key: hunter2abc` or `?access_token=a1b2c3d4`.
_NAMED_LETTERS_AND_DIGITS = rf"{_NAME}{_ASSIGNMENT}(?=(?P<quote>)(?P<value>{_LETTERS_AND_DIGITS}))"
# Matches four or more characters with no space, quote or bracket, such as `correcthorse`. They must
# not start like a placeholder or a mask: `<hidden>`, `$VAR` or `****`.
_WORD_VALUE = r"""(?=(?P<value>[^\s"'`(\[{<$*=,;&][^\s"'()\[\]{},;&=]{3,255}=*)"""
# Matches a name with such a word, if the word ends its field, as the rest of a sentence or of a
# call would not. A field ends in one of three ways:
#
# - With the line: `password: correcthorse`.
# - After a bare "=", with a space, ";" or "&": `password=correcthorse;host=db`.
# - After ": ", with the next field: `password: correcthorse, user: me`.
_NAMED_WORD = (
    rf"{_NAME}(?:(?P<colon>: +)|(?P<equals>=)| += +){_WORD_VALUE}"
    r"(?:[ \r]*$|(?(equals)[ ;&]|(?(colon)[,;]? +[\w-]+: |(?!)))))"
)
# The three `_NAMED_` patterns are slow, so each is tried only if its hint matches in the
# lower-cased text, straight after one of `SECRET_WORDS`.
#
# After "pass", this hint matches `word: corr`.
_WORD_HINT = r"(?:word|wd|phrase)?(?:: +| *= *)[^\s\"']{4}"
# After "key", this hint matches `_id = "`.
_STRING_HINT = rf"""\w{{0,40}}\b{_ASSIGNMENT}[rbf]?["']"""
# After "token", this hint matches `=a1b2c3d4`. It skips plurals, such as the count `tokens=`.
_LETTERS_AND_DIGITS_HINT = rf"(?!s)(?:word|wd|phrase)?{_ASSIGNMENT}{_LETTERS_AND_DIGITS}"
# These match a quoted secret in source code.
_SOURCE_PATTERNS = (
    # `password = "abc"`
    _NAMED_STRING,
    # `os.environ.setdefault("API_KEY", "abc")`, and likewise getenv, putenv, .get and .set.
    rf"""(?:setdefault|[gp][eu]tenv|\.[gs]et)\(["']{_NAME}["'], *(?:default=)?{_QUOTED_VALUE}""",
    # `--password "abc"` or `["--password", "abc"]`, unless the "value" is another option.
    rf"""(?=--){_NAME}(?:["'],)? +(?!.-){_QUOTED_VALUE}""",
)
# Matches an unquoted value up to the next space, unless it starts like `$VAR`, `{expr}` or `-x`. A
# shell or a magic needs no quotes around a value. In Python it would be a variable.
_SHELL_VALUE = r"""(?=(?P<quote>)(?P<value>[^\s"'$({\[=-][^\s"']*))"""
# These match an unquoted secret in a shell command or a magic.
_SHELL_PATTERNS = (
    # `%env API_KEY=abc`, `%set_env API_KEY abc` or `export API_KEY=abc`
    rf"(?:%(?:set_)?env +|export +){_NAME}(?: *= *| +){_SHELL_VALUE}",
    # `--password=abc` or `--password abc`
    rf"(?=--){_NAME}[= ]{_SHELL_VALUE}",
    # `!API_KEY=abc python train.py`, but not a keyword argument such as `f(x, API_KEY=abc)`.
    rf"(?:^!?| )(?=[A-Z\d_]+=[^\s(\[]*(?<![,)])(?!\S)){_NAME}={_SHELL_VALUE}",
    # `api_key=abc12345`, with a name in any case, if the value has a digit and eight characters.
    rf"{_NAME}=(?=(?=[\w-]*\d)[\w-]{{8,}}(?!\S)){_SHELL_VALUE}",
)
# Matches a value that only stands for a secret: `{token}`, `Bearer ${TOKEN}`, `$TOKEN` or `***`.
_PLACEHOLDER = r"[\w ./:-]*(?:\$?\{[A-Za-z_][^{}]*\}[\w ./:-]*)+|\$[A-Z_]+|\*+"


def secrets_in(environ: Mapping[str, str]) -> set[str]:
    """The values of the environment variables that are credentials."""
    named = {value for name, value in environ.items() if is_secret(name, value)}
    return named.union(split_urls(environ.get(NOTIFY_VARIABLE, "")))


class Masker:
    """Masks a text log, and remembers the secret values that it has learned.

    People share logs, so this hides whatever may be a secret. `DataMasker` is more sparing. The
    collections of values are replaced and never changed, so that another thread may read them.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets: list[str] = []  # These are hidden wherever they appear, the longest first.
        # These are plain words that source code assigned to a secret's name.
        self.assigned_words: frozenset[str] = frozenset()
        # These values may be a model's tokens rather than credentials.
        self.probable_data: frozenset[str] = frozenset()
        self.add(secrets)

    def add(self, values: Iterable[str]) -> None:
        """Hide these values wherever they appear from now on, unless they are too short."""
        # Text is masked a line at a time, so a key of several lines is several secrets.
        lines = {line.strip() for value in values for line in value.splitlines()}
        secrets = {line for line in lines if re.match(_LONG_ENOUGH, line)}.union(self.secrets)
        self.secrets = sorted(secrets, key=len, reverse=True)[:_MAX_SECRETS]

    def learn(self, values: Iterable[str]) -> None:
        """Like `add`, but skips plain words, which would then be hidden in ordinary text too."""
        values = set(values)
        words = {each for each in values if not re.search(r"\d", each) and is_wordy(each)}
        if len(self.assigned_words) < _MAX_SECRETS:
            self.assigned_words |= words
        self.add(values - words)

    def mask(self, text: str) -> str:
        """Hide the secrets in a program's output."""
        text = hide_credential_shapes(hide_secrets(text, self.secrets))
        return hide_values(text, find_named_values(text))

    def mask_source(self, source: str) -> str:
        """Like `mask`, and also hides each literal that the code assigns to a secret's name.

        A cell is logged before it runs. So such a value is also hidden in all later output, unless
        it consists of plain words.
        """
        return self.mask(self.hide_assigned_values(source))

    def hide_assigned_values(self, source: str, *, keep_data: bool = False) -> str:
        """Hide and learn each literal that the source assigns to a secret's name.

        With `keep_data`, those that are probably a model's tokens stay visible.
        """
        if urls := assigned_urls(source):
            self.add(urls)
            source = hide_secrets(source, sorted(urls, key=len, reverse=True))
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
        # The secret `postgres` must not be masked within `postgresql`.
        if secret.isalpha() and secret in text:
            text = re.sub(f"{secret}(?![a-z])", MASK, text)
        else:
            text = text.replace(secret, MASK)
    return text


def hide_credential_shapes(text: str) -> str:
    """Hide the tokens of well-known services, HTTP credentials and passwords in URLs."""
    may_contain_token = _LONG_RUN_OF_A in text.encode(errors="replace").translate(
        _TOKEN_CHARACTERS_TO_A
    )
    for hint, shape in _HTTP_CREDENTIAL_SHAPES + (_TOKEN_SHAPES if may_contain_token else ()):
        if hint in text:
            text = re.sub(shape, _mask_after_kept_prefix, text, flags=re.ASCII)
    return text


def find_named_values(text: str) -> list[re.Match[str]]:
    """Find each value beside a credential's name, as in a printed config or a traceback's source.

    The matches have the groups `name` and `value`, and are in the text's order.
    """
    if "=" not in text and ":" not in text:
        return []
    lower = text.lower()
    # On long text, `rfind` is far faster than `in`.
    words = [word for word in SECRET_WORDS if lower.rfind(word) >= 0]
    found = []
    is_quoted = "'" in text or '"' in text
    if is_quoted and any(re.search(word + _STRING_HINT, lower) for word in words):
        found += _secret_values(_NAMED_STRING, text, only_if_certain=True)
    if any(re.search(word + _LETTERS_AND_DIGITS_HINT, lower) for word in words):
        printed = _secret_values(_NAMED_LETTERS_AND_DIGITS, text, only_if_certain=True)
        found += (each for each in printed if not is_code(each["value"]))
    if any(re.search(word + _WORD_HINT, lower) for word in words if word != "token"):
        printed = list(re.finditer(_NAMED_WORD, text, re.MULTILINE))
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
    """The matches of a name-and-value pattern whose values really are secrets."""
    return [
        match
        for match in re.finditer(pattern, text, re.MULTILINE)
        if is_secret(match["name"], match["value"], only_if_certain=only_if_certain)
        and not re.fullmatch(_PLACEHOLDER, match["value"])
        and not _is_between_strings(match)
    ]


def _is_between_strings(match: re.Match[str]) -> bool:
    """Whether the "value" is code between strings, as in `print("password:", given, "!")`."""
    before = match.string[max(0, match.end() - 200) : match.end()].rpartition("\n")[2]
    is_closing = match["quote"] and before.count(match["quote"]) % 2
    return bool(is_closing) and not match["value"][0].isalnum()


def hide_values(text: str, matches: Iterable[re.Match[str]]) -> str:
    """Hide the group `value` of each match. The matches must be in the text's order."""
    pieces: list[str] = []
    copied_to = 0
    for match in matches:
        if match.start("value") >= copied_to:
            pieces += (text[copied_to : match.start("value")], MASK)
            copied_to = match.end("value")
    return "".join(pieces) + text[copied_to:]


def _mask_after_kept_prefix(match: re.Match[str]) -> str:
    return match.groupdict().get("kept", "") + MASK
