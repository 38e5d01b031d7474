"""Whether a name and its value make a credential. In doubt, they do. No I/O.

A password, secret or API key always is one. But `key` and `token` are also everyday words, as in
`METRIC_KEY` and `pad_token`, so there the value decides. Every kernel imports this, so patterns
are left for `re` to compile when they are first needed.
"""

import re
from functools import lru_cache

SECRET_WORDS = ("key", "token", "secret", "pass", "pwd", "credential")

# These match a name in lower case, with an underscore on both sides of each word.
_PASSWORD = r"(?:passw(?:or)?d|passphrase)s?_"
_CREDENTIAL = (
    r"(?:secret|credential)s?_|_pwd_|(?:api|access|auth|private|secret)_?(?:key|token)s?_"
    r"|_(?:account|admin|app|aws|client|db|deploy|encryption|hf|jwt|license|master|openai|signing"
    r"|smtp|ssh|user|wandb)_(?:key|pass)_"
)
_KEY_OR_TOKEN = r"token_|_key_|_pass_"
_ABOUT_A_SECRET = (
    r"_(?:algorithm|arn|backend|dir|endpoint|env|field|file|format|header|(?<!secret_)id|length"
    r"|mode|name|path|pattern|prefix|prompt|provider|region|scope|type|uri|url|var)_$"
)
_ORDINARY = (
    r"^_key_$|_(?:arch|blob|cache|checkpoint|ckpt|col|column|config|data|dataset|dict|experiment"
    r"|feature|file|group|image|input|label|layer|loss|metric|model|monitor|object|output|partition"
    r"|prompt|run|s3|score|sort|split|state|target|task|text|weights?)_key_$"
    r"|_(?:audio|bos|class|cls|delimiter|end|eo[dst]|image|instance|mask|max|min|new|pad|padding"
    r"|placeholder|prefix|sep|separator|so[st]|special|split|start|stop|unk|unknown)_token_$"
    r"|_(?:key|token)_[a-z]"
)

_SWITCH = r"(?i)true|false|none|null|(?:en|dis)abled|required|optional"
_FILE = r"(?:~|\.{0,2})/[\w./-]*\.[\w./-]+|[\w./-]+\.(?:json|key|pem|txt|ya?ml)"
_OBJECT = r"(?:s3://|gs://)?(?:[\w.=-]+/)*[\w.=-]+\.[a-z][a-z0-9]{1,10}"  # With an extension.
_SPECIAL_TOKEN = r"<.*>\s*|\[.*\]"
_FEW_WORDS = r"(?:[A-Za-z]+\d?[_./ -]){0,2}[A-Za-z]+\d?"
_SOUNDS_SECRET = r"(?i)secret|passw|changeme"
_UNPRONOUNCEABLE = r"(?i)[b-df-hj-np-tv-xz]{5}(?<!ths)|[a-z]{16}|\d{9}"
_LONG_TOKEN = r"(?a)(?=.*\d)(?=.*[A-Za-z])[\w+/.~=-]{16,}"
# Programs print these words after `password:` to say something about a password, or its type.
_REMARK = (
    r"(?i)(?:in)?(?:correct|valid)|(?:un)?(?:changed|defined|known|available|specified)|unset|wrong"
    r"|accepted|rejected|denied|expired|failed|missing|empty|blank|found|present|provided|loaded"
    r"|saved|stored|updated|reset|verified|configured|success|error|hidden|masked|redacted|null"
    r"|weak|medium|strong|string|bytes|bool|text|object|float\d*|int\d*|varchar|secretstr|x+"
)
_PLAIN_NUMBER = r"\d{1,15}(?:\.\d+)?"
_MIN_TOKEN_LENGTH = 8
_MAX_ORDINARY_LENGTH = 1024


def is_secret(name: str, value: str, *, only_if_certain: bool = False) -> bool:
    words = _words_if_suspect(name, only_if_certain)
    if not words or not value or re.fullmatch(_SWITCH, value):
        return False
    if re.search(_PASSWORD, words):
        return True
    if re.fullmatch(_FILE, value) or name == "PWD" or (words == "_pwd_" and "/" in value):
        return False
    if re.search(_CREDENTIAL, words):
        return True
    if only_if_certain:  # A key is often a hash, but a tokenizer's token is never this.
        return bool(re.fullmatch(_LONG_TOKEN, value)) and not is_wordy(value)
    if len(value) < _MIN_TOKEN_LENGTH:
        return False
    return len(value) > _MAX_ORDINARY_LENGTH or not _is_plainly_ordinary(words, value)


def is_bare_name(name: str) -> bool:
    """Whether the name is only `token` or `key`, which tokenizers and dictionaries use for data."""
    return name.strip("-_").lower() in ("token", "key")


def is_plain_word_or_number(value: str) -> bool:
    """Whether ordinary text could hold this value by chance, as it could `postgres`."""
    if re.fullmatch(_PLAIN_NUMBER, value):
        return True
    is_one_word = value.isalpha() and (value.islower() or value.isupper() or value.istitle())
    return is_one_word and is_wordy(value.lower())


def is_printed_password(name: str, value: str) -> bool:
    """Whether an unquoted value of any shape is a secret, as in `password: correcthorse`."""
    if re.fullmatch(r"(?i)(?:secret|credential)s?", name):  # These are also everyday words.
        return False
    is_count_or_score = re.fullmatch(r"\d{1,7}|-?\d*\.\d+(?:e[+-]?\d+)?", value)
    is_variable = value.lower() in name.lower() or (not value.isalnum() and is_code(value))
    if is_count_or_score or is_variable or re.fullmatch(_REMARK, value.rstrip(".!")):
        return False
    return is_secret(name, value, only_if_certain=True)


def is_code(value: str) -> bool:
    """Whether an unquoted value reads as a variable, such as `cfg.s3.key` or `db_password2`."""
    is_name = re.fullmatch(r"[a-z_][a-z\d_.]*|[A-Z_][A-Z\d_]*", value)
    is_telling = "." in value or any(word in value.lower() for word in SECRET_WORDS)
    return bool(is_name) and is_telling and is_wordy(value)


def is_wordy(value: str) -> bool:
    """Whether it is made of words and small numbers, like `bert-base/f1`, and not at random."""
    for piece in re.findall(r"[A-Za-z0-9]+", value):
        words = _words(piece)
        is_camel_case = all(len(word) > 2 and word.isalpha() for word in words)
        if len(words) > 3 and not is_camel_case:
            return False
        if any(re.search(_UNPRONOUNCEABLE, word) for word in words):
            return False
    return True


@lru_cache(maxsize=1024)  # Every line of a JSON log has the same names.
def _words_if_suspect(name: str, only_if_certain: bool) -> str | None:
    if not any(word in name.lower() for word in SECRET_WORDS):
        return None
    words = f"_{'_'.join(_words(name))}_".lower().replace("_s_3_", "_s3_")
    doubtful = "_token_$" if only_if_certain else _KEY_OR_TOKEN
    is_suspect = re.search(f"{_PASSWORD}|{_CREDENTIAL}|{doubtful}", words)
    return words if is_suspect and not re.search(_ABOUT_A_SECRET, words) else None


def _is_plainly_ordinary(words: str, value: str) -> bool:
    is_key, is_known = "_key_" in words, re.search(_ORDINARY, words)
    if is_key and (is_known or "/" in value) and re.fullmatch(_OBJECT, value):
        return "/" in value or is_wordy(value)
    if not is_wordy(value) or re.search(_SOUNDS_SECRET, value):
        return False
    if is_known or re.fullmatch(_SPECIAL_TOKEN, value):
        return True
    # People do choose a phrase for a server's token, and a longer one for a key.
    return "token_" not in words and re.fullmatch(_FEW_WORDS, value) is not None


def _words(text: str) -> list[str]:
    return re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", text)
