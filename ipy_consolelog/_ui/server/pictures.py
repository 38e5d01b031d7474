"""Finds the images among an execution's outputs, reading each stored event once."""

from base64 import b64encode

from ..._store.outputs.building import Json
from ..._store.outputs.reading import Execution, Place, content_of, read_built

# An `img` element runs no script of an SVG's, and these reach a page in no other way.
_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")
_READ_BYTES = 32_000_000
_MAX_KNOWN = 2000


class Pictures:
    """Call it from one thread."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Place | None, dict[object, Json]]] = {}

    def events_of(self, execution: Execution) -> list[Json]:
        place, events = self._known.pop(execution.folder, (None, {}))
        built, place, _ = read_built(execution, place, _READ_BYTES)
        events = {} if built.was_cleared else events
        events |= {key: event for key, event in built.updates.items() if key in events}
        for output in built.outputs:
            if output.display or "images" in output.event:  # An update may make it one.
                events[output.display or output.first["time"]] = output.event
        self._known[execution.folder] = place, events
        if len(self._known) > _MAX_KNOWN:
            del self._known[next(iter(self._known))]
        return [each for each in events.values() if set(each.get("images", ())) & set(_TYPES)]

    def data_url(self, execution: Execution, time: float) -> str | None:
        events = (each for each in self.events_of(execution) if each["time"] == time)
        data = (content_of(execution, next(events, {})) or {}).get("data", {})
        for mime_type in _TYPES:
            if isinstance(image := data.get(mime_type), str):
                encoded = b64encode(image.encode()).decode() if "svg" in mime_type else image
                return f"data:{mime_type};base64,{encoded}"
        return None
