"""Finds the images among an execution's outputs, reading each stored event once."""

from base64 import b64encode

from ..._store.outputs.building import DAMAGED, Json
from ..._store.outputs.reading import OutputCursor, content_of, read_cell_outputs
from ..._store.outputs.values import Execution

# SVG is safe here: the page shows these images only in `img` elements, which run no scripts.
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")
_READ_BYTES = 32_000_000
_MAX_CACHED_EXECUTIONS = 2000


class ImageCache:
    """A cache of the stored events that have each execution's images. Use it from one thread."""

    def __init__(self) -> None:
        # By an execution's folder: how far its events have been read, and those that have images
        # or may get them. The least recently used execution is first.
        self._cache: dict[str, tuple[OutputCursor | None, dict[object, Json]]] = {}
        self._damaged_folders: set[str] = set()  # The folders of executions with damaged outputs.

    def damage_of(self, execution: Execution) -> str | None:
        """Return a message if `events_of` has found damaged outputs in this execution."""
        return DAMAGED if execution.folder in self._damaged_folders else None

    def events_of(self, execution: Execution) -> list[Json]:
        """Return the stored events that have an image, after reading any new events."""
        cursor, events = self._cache.pop(execution.folder, (None, {}))
        if execution.gone:  # Some outputs were deleted, so the cached events may be stale.
            cursor, events = None, {}
        new, cursor, _ = read_cell_outputs(execution, cursor, _READ_BYTES)
        if new.is_damaged:
            self._damaged_folders.add(execution.folder)
        events = {} if new.was_cleared else events
        events |= {key: event for key, event in new.updates.items() if key in events}
        for output in new.outputs:
            # An output with a display id is cached too, since an update may give it an image.
            if output.display or "images" in output.event:
                events[output.display or output.first["time"]] = output.event
        self._cache[execution.folder] = cursor, events
        if len(self._cache) > _MAX_CACHED_EXECUTIONS:
            del self._cache[next(iter(self._cache))]
        return [each for each in events.values() if set(each.get("images", ())) & set(_IMAGE_TYPES)]

    def data_url(self, execution: Execution, time: float) -> str | None:
        """Return the image with this timestamp as a data URL, or None if it is not kept."""
        events = (each for each in self.events_of(execution) if each["time"] == time)
        data = (content_of(execution, next(events, {})) or {}).get("data", {})
        for mime_type in _IMAGE_TYPES:
            if isinstance(image := data.get(mime_type), str):
                encoded = b64encode(image.encode()).decode() if "svg" in mime_type else image
                return f"data:{mime_type};base64,{encoded}"
        return None
