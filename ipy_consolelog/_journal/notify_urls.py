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

# Matches what stands between the values of a list, comments included, or before the first.
_BETWEEN_VALUES = r"""(?:[\s\[(,;"']|[rf](?=["'])|#[^\n]*\n){0,200}"""
# Matches a URL, or a mistyped one such as `ntfy.sh/topic`.
_VALUE = rf"[\w.-]{{1,80}}:?/{_REST}"
# Matches the setting's name and its values. A bare `notify` may be another program's keyword, so it
# counts only before a URL.
_ASSIGNMENT = (
    rf"""(?:(?:{NOTIFY_VARIABLE}|ConsoleLog\.notify)\b["']?\]?(?: *(?:\+?=|[:,]|\.append)| )"""
    rf"""|\bnotify(?: *=|["']:)(?={_BETWEEN_VALUES}{_SCHEME}))"""
    rf"(?P<values>(?:{_BETWEEN_VALUES}{_VALUE})+)"
)


def split_urls(text: str) -> list[str]:
    """Split a text at the spaces, commas or semicolons before each URL, as Apprise does."""
    pieces = re.split(rf"[\s,;]+(?={_SCHEME})", text.strip())
    return [piece for piece in pieces if piece]


def is_url(text: str) -> bool:
    return re.match(_SCHEME, text) is not None


def scheme_only(url: str) -> str:
    """The URL as it may be shown, such as `ntfy://***`."""
    return f"{url.partition('://')[0]}://***"


def assigned_urls(source: str) -> list[str]:
    """The values that code, a magic or a shell command gives to the setting."""
    if "notify" not in source and NOTIFY_VARIABLE not in source:
        return []
    lists = (match["values"] for match in re.finditer(_ASSIGNMENT, source))
    values = (value for each in lists for value in re.findall(_VALUE, each))
    return [url for value in values for url in split_urls(value)]
