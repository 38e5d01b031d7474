"""How far a running run has come: its progress bar or last line, from its record alone. No I/O."""

from ..terminal.colors import strip_color
from ..terminal.progress_bars import is_drawn_bar, may_be_at_end
from .records import Record, Status


def progress_of(record: Record) -> str | None:
    """None if the run is not running, or no line of it is known.

    Of nested bars, the first is the outermost, which says the most about the whole run.
    """
    if record.status is not Status.RUNNING:
        return None
    unfinished = [text for line in record.live if (text := strip_color(line["text"]).strip())]
    bar = next(
        (each for each in unfinished if is_drawn_bar(each) and not may_be_at_end(each)), None
    )
    # An earlier release's record has no `last_line`.
    return bar or record.last_line or (unfinished[-1] if unfinished else None)
