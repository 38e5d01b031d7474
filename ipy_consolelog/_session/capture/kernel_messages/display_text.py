"""Makes the plain text that stands in the log for a result or a display."""

import json
import re
import sys
from html.parser import HTMLParser
from typing import Any

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

_BARE_REPR = re.compile(r"<(?:[\w.]|<locals>)+(?: object)?(?: at 0x[0-9a-fA-F]+)?>")
_MAX_LENGTH = 200_000  # The length is limited because parsing runs on the user's thread.
_TRUNCATION_NOTE = "\n[the rest of this display is not logged]"
_MAX_REPR_LENGTH = 110  # ipywidgets cuts the text of a displayed widget at this length too.
_DATA_TYPES = ("application/json", "application/geo+json")
_BLOCK_TAGS = {"br", "div", "h1", "h2", "h3", "h4", "h5", "h6", "li", "p", "pre", "table", "tr"}
_INVISIBLE_TAGS = {"head", "script", "style", "svg", "template"}


def display_text(data: dict[str, Any]) -> str:
    """The most readable text in a MIME bundle. A bare `<Thing object>` is only a last resort."""
    match data.get(WIDGET_VIEW):
        case {"model_id": str(model_id)} if (text := _text_without_outputs(model_id)) is not None:
            return text
    plain = str(data.get("text/plain", ""))
    if plain and not _BARE_REPR.fullmatch(plain):
        return plain
    for mime_type in ("text/markdown", "text/latex"):
        if isinstance(data.get(mime_type), str):
            return str(data[mime_type])
    html = data.get("text/html")
    text = html_text(html) if isinstance(html, str) else ""
    text = text or _data_text(data)
    return text or plain or (f"<{', '.join(data)}>" if data and "text/plain" not in data else "")


def _data_text(data: dict[str, Any]) -> str:
    """The text of JSON or CSV data.

    Other JSON types are left out. A chart's JSON only says how to draw it, and can be vast.
    """
    for mime_type, content in data.items():
        if mime_type in _DATA_TYPES:
            text = json.dumps(content, ensure_ascii=False, skipkeys=True, default=str)
        elif mime_type in ("text/csv", "text/tab-separated-values") and isinstance(content, str):
            text = content
        else:
            continue
        return text if len(text) <= _MAX_LENGTH else text[:_MAX_LENGTH] + _TRUNCATION_NOTE
    return ""


def html_text(html: str) -> str:
    """The text that a browser would show for this HTML, without blank lines."""
    parser = _TextOfHtml()
    parser.feed(html[:_MAX_LENGTH])
    if len(html) > _MAX_LENGTH:
        parser.pieces.append(_TRUNCATION_NOTE)
    else:
        parser.close()
    lines = (line.strip() for line in "".join(parser.pieces).split("\n"))
    return "\n".join(line for line in lines if line)


class _TextOfHtml(HTMLParser):
    """Collects the visible text of HTML, with a line for each block or table row."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._depth_by_tag = dict.fromkeys((*_INVISIBLE_TAGS, "pre"), 0)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._enter_or_leave(tag, 1)

    def handle_endtag(self, tag: str) -> None:
        self._enter_or_leave(tag, -1)

    def handle_data(self, data: str) -> None:
        if self._depth_by_tag["pre"]:
            self.pieces.append(data)
        elif not any(self._depth_by_tag.values()):
            self.pieces.append(re.sub(r"\s+", " ", data))

    def _enter_or_leave(self, tag: str, step: int) -> None:
        if tag in self._depth_by_tag:
            self._depth_by_tag[tag] = max(0, self._depth_by_tag[tag] + step)
        if tag in _BLOCK_TAGS:
            self.pieces.append("\n")
        elif tag in ("td", "th") and step < 0:
            self.pieces.append("  ")


def _text_without_outputs(model_id: str) -> str | None:
    """A line for each widget in a box but its `Output`s, or None if there is no `Output` in it.

    What an `Output` widget shows is logged as it is printed. Its repr would only add a line of
    noise, or repeat its contents.
    """
    ipywidgets = sys.modules.get("ipywidgets")
    if ipywidgets is None:
        return None
    widget = ipywidgets.widget_serialization["from_json"](f"IPY_MODEL_{model_id}", None)
    leaves = _leaves(widget, ipywidgets.Box)
    others = [leaf for leaf in leaves if not isinstance(leaf, ipywidgets.Output)]
    if len(others) == len(leaves):
        return None
    return "\n".join(map(_short_repr, others))


def _leaves(widget: Any, box_type: Any) -> list[Any]:
    """The widgets inside boxes at any depth, in order and each once."""
    leaves, seen, pending = [], set(), [widget]
    while pending:
        if id(each := pending.pop()) in seen:
            continue
        seen.add(id(each))
        if isinstance(each, box_type):
            pending += reversed(each.children)
        else:
            leaves.append(each)
    return leaves


def _short_repr(widget: Any) -> str:
    text = repr(widget)
    return text if len(text) <= _MAX_REPR_LENGTH else f"{text[:_MAX_REPR_LENGTH]}…"
