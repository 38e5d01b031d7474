"""Finds the images among an execution's outputs, reading each stored event once."""

from base64 import b64encode

from ..._store.outputs.building import DAMAGED, Json
from ..._store.outputs.reading import OutputCursor, content_of, read_cell_outputs
from ..._store.outputs.values import Execution

# An `img` element runs no script of an SVG's, and these reach a page in no other way.
_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")
_READ_BYTES = 32_000_000
_MAX_KNOWN = 2000


class Pictures:
    """A cache of where each execution's images are. Call it from one thread."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[OutputCursor | None, dict[object, Json]]] = {}
        self._damaged: set[str] = set()  # The folders of executions.

    def damage_of(self, execution: Execution) -> str | None:
        """What to say if `events_of` has found that some of its outputs are damaged."""
        return DAMAGED if execution.folder in self._damaged else None

    def events_of(self, execution: Execution) -> list[Json]:
        place, events = self._known.pop(execution.folder, (None, {}))
        if execution.gone:  # The images that were known may have been deleted.
            place, events = None, {}
        built, place, _ = read_cell_outputs(execution, place, _READ_BYTES)
        if built.is_damaged:
            self._damaged.add(execution.folder)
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
