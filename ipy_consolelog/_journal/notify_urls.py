"""Recognises the URLs of the `notify` setting, which are credentials. No I/O.

Whoever has such a URL can post to the user's channel, and often read it too. Every kernel imports
this module, so the patterns are left for `re` to compile on first use.
"""

import re

NOTIFY_VARIABLE = "IPY_CONSOLELOG_NOTIFY"

_SCHEME = r"[A-Za-z0-9]{1,32}://"
_REST = r"""[^\s"'<>]{1,2000}"""
# These schemes of Apprise's mean nothing to any other program.
_OWN_SCHEMES = (
    *("ntfy", "ntfys", "tgram", "pover", "pbul", "gotify", "gotifys", "msteams", "workflows"),
    *("mmost", "mmosts", "mailto", "mailtos", "gchat", "zulip", "twilio", "apprise", "apprises"),
)
# Matches just after one of those schemes. The apps of Slack and Discord have links of their own,
# such as `slack://open`, so there the rest must look like a token.
_AFTER_OWN_SCHEME = (
    "".join(rf"(?<=\b{scheme}://)|" for scheme in _OWN_SCHEMES)
    + r"(?<=slack://)(?=(?:[\w-]+@)?(?:T[A-Z0-9]+/|xox))|(?<=discord://)(?=(?:[\w-]+@)?\d+/)"
)
_WEBHOOK = r"hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/"
# Matches a well-known service's URL, apart from its scheme. For speed it starts at "://", and tries
# no scheme on an ordinary web address.
URL_SHAPE = rf"(?P<kept>://(?:{_WEBHOOK}|(?<!https://)(?<!http://)(?:{_AFTER_OWN_SCHEME}))){_REST}"

# Matches a string on one line, in Python or in a shell.
_STRING = r"""[rf]?(?:"[^"\n]*"|'[^'\n]*')"""
# Matches a string, or the start of a list of strings with any comments among them.
_STRINGS = rf"{_STRING}|[\[(](?:[\s,\[]|#[^\n]*\n|{_STRING})*"
# Matches an unquoted value, which ends with its word or its command, and any further URLs after it.
_WORD = r"""(?:[^\s"';&|]|&(?![&\s]))+"""
_WORDS = rf"{_WORD}(?:[ \t,;]+{_SCHEME}{_WORD})*"
_STARTS_WITH_A_URL = rf"""(?=[\s\[(]{{0,80}}[rf]?["']{_SCHEME})"""
_NAME = rf"(?:{NOTIFY_VARIABLE}|ConsoleLog\.notify)"
# Each of these matches one way to give the setting a value, which is its first group.
_ASSIGNMENTS = (
    # `c.ConsoleLog.notify = ["…"]`, `os.environ["VARIABLE"] = "…"` or `{"VARIABLE": "…"}`
    rf"""{_NAME}(?:["']?\]? *\+?= *|["']: *|\.append)({_STRINGS})""",
    # `VARIABLE=… command` or `--ConsoleLog.notify=…`
    rf"{_NAME}=({_WORDS})",
    # `%env VARIABLE …`
    rf"%(?:set_)?env +{NOTIFY_VARIABLE}(?: *= *| +)({_WORDS})",
    # `notify="…"` or `setdefault("VARIABLE", "…")`, which count only if a URL follows.
    rf"""(?:\bnotify(?: *=|["']:)|{NOTIFY_VARIABLE}["'],) *{_STARTS_WITH_A_URL}({_STRINGS})""",
)


def split_urls(text: str) -> list[str]:
    """Split a text at its spaces, and at each comma or semicolon that a scheme follows.

    Any other comma belongs to its URL, as in `?to=ada,bob`.
    """
    pieces = re.split(rf"\s+|[,;](?={_SCHEME})", text)
    return [url for piece in pieces if (url := piece.strip(",;"))]


def is_url(text: str) -> bool:
    return re.match(_SCHEME, text) is not None


def scheme_only(url: str) -> str:
    """The URL as it may be shown, such as `ntfy://***`."""
    return f"{url.partition('://')[0]}://***"


def assigned_urls(source: str) -> list[str]:
    """The values that code, a magic or a shell command gives to the setting."""
    if "notify" not in source and NOTIFY_VARIABLE not in source:
        return []
    values = (value for pattern in _ASSIGNMENTS for value in re.findall(pattern, source))
    # A value that has quotes is strings, and perhaps comments. Only the strings count.
    texts = (text for value in values for text in re.findall(_STRING, value) or [value])
    unquoted = (re.sub(r"""\A[rf]?["']|["']\Z""", "", text) for text in texts)
    # A slash also marks a mistyped URL, such as `ntfy.sh/topic`, but not `$URL` or `off`.
    return [url for text in unquoted for url in split_urls(text) if "/" in url]
