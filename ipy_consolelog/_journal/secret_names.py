"""Decides whether a name and its value make a credential. When unsure, they do. No I/O.

A password, secret or API key always is one. But `key` and `token` are also everyday words, as in
`METRIC_KEY` and `pad_token`, so there the value decides. Every kernel imports this module, so the
patterns are left for `re` to compile on first use.
"""

import re
from functools import lru_cache

# Every secret's name contains one of these, which makes them a cheap first check.
SECRET_WORDS = ("key", "token", "secret", "pass", "pwd", "credential")

# Patterns for names. A name is first put in lower case, with an underscore on both sides of each
# word, so `dbPassword` and `DB-PASSWORD` both become `_db_password_`.
#
# `_PASSWORD` matches a name that means a password, such as `PGPASSWORD` or `ssh_passphrase`.
_PASSWORD = r"(?:passw(?:or)?d|passphrase)s?_"
# Matches any other name that surely means a credential: `client_secret`, `DB_PWD`, `apiKey`,
# `access_token`, or a key or pass of something that has one, such as `OPENAI_KEY` or `SMTP_PASS`.
_CREDENTIAL = (
    r"(?:secret|credential)s?_|_pwd_|(?:api|access|auth|private|secret)_?(?:key|token)s?_"
    r"|_(?:account|admin|app|aws|client|db|deploy|encryption|hf|jwt|license|master|openai|signing"
    r"|smtp|ssh|user|wandb)_(?:key|pass)_"
)
# Matches a name that may or may not mean a credential, such as `HF_TOKEN` or `metric_key`.
_KEY_OR_TOKEN = r"token_|_key_|_pass_"
# Matches a name whose last word shows that it only describes a secret: `PASSWORD_FILE`, `token_url`
# or `access_key_id`. `secret_id` is the exception, since Vault's is a credential.
_ABOUT_A_SECRET = (
    r"_(?:algorithm|arn|backend|dir|endpoint|env|field|file|format|header|(?<!secret_)id|length"
    r"|mode|name|path|pattern|prefix|prompt|provider|region|scope|type|uri|url|var)_$"
)
# Matches a `key` or `token` that usually means data: a bare `key`, `cache_key`, `pad_token`, or a
# name in which another word follows, such as `key_column`.
_ORDINARY_NAME = (
    r"^_key_$|_(?:arch|blob|cache|checkpoint|ckpt|col|column|config|data|dataset|dict|experiment"
    r"|feature|file|group|image|input|label|layer|loss|metric|model|monitor|object|output|partition"
    r"|prompt|run|s3|score|sort|split|state|target|task|text|weights?)_key_$"
    r"|_(?:audio|bos|class|cls|delimiter|end|eo[dst]|image|instance|mask|max|min|new|pad|padding"
    r"|placeholder|prefix|sep|separator|so[st]|special|split|start|stop|unk|unknown)_token_$"
    r"|_(?:key|token)_[a-z]"
)

# Patterns for values.
#
# `_FLAG_VALUE` matches a value that only turns something on or off, such as `True` or `disabled`.
_FLAG_VALUE = r"(?i)true|false|none|null|(?:en|dis)abled|required|optional"
# Matches the path of a file that may contain the secret: `~/.ssh/id_rsa` or `service.json`.
_FILE_PATH = r"(?:~|\.{0,2})/[\w./-]*\.[\w./-]+|[\w./-]+\.(?:json|key|pem|txt|ya?ml)"
# Matches the key of a stored object, which must have an extension: `s3://bucket/data/a.parquet`.
_STORAGE_KEY = r"(?:s3://|gs://)?(?:[\w.=-]+/)*[\w.=-]+\.[a-z][a-z0-9]{1,10}"
# Matches a tokenizer's special token, such as `<|endoftext|>` or `[PAD]`.
_SPECIAL_TOKEN = r"<.*>\s*|\[.*\]"
# Matches one to three words, each with at most one digit at its end: `val/f1` or `eval_loss`.
_FEW_WORDS = r"(?:[A-Za-z]+\d?[_./ -]){0,2}[A-Za-z]+\d?"
# Matches a value that calls itself a secret, such as `my-secret` or `changeme`.
_SOUNDS_SECRET = r"(?i)secret|passw|changeme"
# Matches what no word has: five consonants in a row as in `xkcdq` (but not `lengths`), 16 letters
# in a row, or 9 digits.
_UNPRONOUNCEABLE = r"(?i)[b-df-hj-np-tv-xz]{5}(?<!ths)|[a-z]{16}|\d{9}"
# Matches 16 or more characters of a token, with a letter and a digit: `9f8a7b6c5d4e3f2a`.
_LONG_TOKEN = r"(?a)(?=.*\d)(?=.*[A-Za-z])[\w+/.~=-]{16,}"
# Matches a word that programs print after `password:` to describe a password or its type, such as
# `incorrect`, `unchanged`, `varchar` or `xxxx`.
_REMARK = (
    r"(?i)(?:in)?(?:correct|valid)|(?:un)?(?:changed|defined|known|available|specified)|unset|wrong"
    r"|accepted|rejected|denied|expired|failed|missing|empty|blank|found|present|provided|loaded"
    r"|saved|stored|updated|reset|verified|configured|success|error|hidden|masked|redacted|null"
    r"|weak|medium|strong|string|bytes|bool|text|object|float\d*|int\d*|varchar|secretstr|x+"
)
# Matches a number that ordinary output could contain, such as `12345678` or `3.14159`.
_PLAIN_NUMBER = r"\d{1,15}(?:\.\d+)?"
_MIN_TOKEN_LENGTH = 8
_MAX_ORDINARY_LENGTH = 1024


def is_secret(name: str, value: str, *, only_if_certain: bool = False) -> bool:
    """Whether this value, under this name, is a credential.

    `only_if_certain` is for a program's output, where most keys and tokens are data. An ambiguous
    name then counts only if it ends in `token` and its value is long and random.
    """
    words = _normalize_if_suspect(name, only_if_certain)
    if not words or not value or re.fullmatch(_FLAG_VALUE, value):
        return False
    if re.search(_PASSWORD, words):
        return True
    if re.fullmatch(_FILE_PATH, value) or name == "PWD" or (words == "_pwd_" and "/" in value):
        return False
    if re.search(_CREDENTIAL, words):
        return True
    # A `key` is often just a hash, but a tokenizer's token is never long and random.
    if only_if_certain:
        return bool(re.fullmatch(_LONG_TOKEN, value)) and not is_wordy(value)
    if len(value) < _MIN_TOKEN_LENGTH:
        return False
    return len(value) > _MAX_ORDINARY_LENGTH or not _is_plainly_ordinary(words, value)


def is_bare_name(name: str) -> bool:
    """Whether the name is only `token` or `key`, which tokenizers and dictionaries use for data."""
    return name.strip("-_").lower() in ("token", "key")


def is_plain_word_or_number(value: str) -> bool:
    """Whether ordinary text could contain this value by chance, as it could `postgres`."""
    if re.fullmatch(_PLAIN_NUMBER, value):
        return True
    is_one_word = value.isalpha() and (value.islower() or value.isupper() or value.istitle())
    return is_one_word and is_wordy(value.lower())


def is_printed_password(name: str, value: str) -> bool:
    """Whether an unquoted value of any shape is a secret, as in `password: correcthorse`."""
    if re.fullmatch(r"(?i)(?:secret|credential)s?", name):  # These are also everyday words.
        return False
    # This matches a number such as `1200`, `0.93` or `-1.5e-3`.
    is_count_or_score = re.fullmatch(r"\d{1,7}|-?\d*\.\d+(?:e[+-]?\d+)?", value)
    is_variable = value.lower() in name.lower() or (not value.isalnum() and is_code(value))
    if is_count_or_score or is_variable or re.fullmatch(_REMARK, value.rstrip(".!")):
        return False
    return is_secret(name, value, only_if_certain=True)


def is_code(value: str) -> bool:
    """Whether an unquoted value reads as a variable, such as `cfg.s3.key` or `db_password2`."""
    is_name = re.fullmatch(r"[a-z_][a-z\d_.]*|[A-Z_][A-Z\d_]*", value)
    has_sign_of_code = "." in value or any(word in value.lower() for word in SECRET_WORDS)
    return bool(is_name) and has_sign_of_code and is_wordy(value)


def is_wordy(value: str) -> bool:
    """Whether the value is made of words and small numbers, like `bert-base/f1`, and not random."""
    for piece in re.findall(r"[A-Za-z0-9]+", value):
        words = _words(piece)
        is_camel_case = all(len(word) > 2 and word.isalpha() for word in words)
        if len(words) > 3 and not is_camel_case:
            return False
        if any(re.search(_UNPRONOUNCEABLE, word) for word in words):
            return False
    return True


@lru_cache(maxsize=1024)  # Every line of a JSON log has the same names.
def _normalize_if_suspect(name: str, only_if_certain: bool) -> str | None:
    """The name in the form `_db_password_` if it may be a secret's name, and otherwise None."""
    if not any(word in name.lower() for word in SECRET_WORDS):
        return None
    words = f"_{'_'.join(_words(name))}_".lower().replace("_s_3_", "_s3_")
    ambiguous = "_token_$" if only_if_certain else _KEY_OR_TOKEN
    is_suspect = re.search(f"{_PASSWORD}|{_CREDENTIAL}|{ambiguous}", words)
    return words if is_suspect and not re.search(_ABOUT_A_SECRET, words) else None


def _is_plainly_ordinary(words: str, value: str) -> bool:
    """Whether the value of an ambiguous name, normalized in `words`, is clearly not a secret."""
    is_key, is_ordinary_name = "_key_" in words, re.search(_ORDINARY_NAME, words)
    if is_key and (is_ordinary_name or "/" in value) and re.fullmatch(_STORAGE_KEY, value):
        return "/" in value or is_wordy(value)
    if not is_wordy(value) or re.search(_SOUNDS_SECRET, value):
        return False
    if is_ordinary_name or re.fullmatch(_SPECIAL_TOKEN, value):
        return True
    # People do choose a few words as a server's token, so those count as a secret. Under any other
    # name, it takes a longer phrase.
    return "token_" not in words and re.fullmatch(_FEW_WORDS, value) is not None


def _words(text: str) -> list[str]:
    """Split at changes of case and at digits: `myAPIKey2` gives `my`, `API`, `Key` and `2`."""
    return re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", text)
