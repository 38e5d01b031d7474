"""Recognises a progress bar, and one that has reached its end and then starts again. No I/O.

A training loop often resets one bar for each epoch, with that epoch's metrics beside it. Folding
would keep only the last epoch, so the state of a bar just before its restart becomes a line.

A frame is the lines that are redrawn together: one for tqdm, and all of its tasks for rich.
"""

import re
from collections.abc import Sequence

from .colors import strip_color

_MAX_BAR_LENGTH = 2000  # A longer line is not parsed.
_NUMBER = r"\d{1,15}(?:[.,]\d{1,6})?"
_GLYPHS = "━╸╺█▏▎▍▌▋▊▉"
# Patterns that only parsing needs are left for `re` to compile on first use, so that a recorder
# starts sooner.
_DRAWN_BAR = rf"[{_GLYPHS}]|%\||[#=-]{{5}}"
_DRAWING = rf"(?<=%)\|[^|]*\||\|[{_GLYPHS} ]{{3,}}\||[{_GLYPHS}]{{2,}}|\[[-#=>. ]{{5,}}\]"
# Only a percentage next to the drawn bar is its progress. Any other is a metric, such as accuracy.
_PERCENT_BESIDE_BAR = (
    rf"({_NUMBER})%(?:\|| *[\[{_GLYPHS}])|(?:[{_GLYPHS}]|[-#=>.][\]|]) +({_NUMBER})%"
)
_PERCENT = rf"({_NUMBER}) ?%"
# A count is "3/10" or "1.5M/20.0M", but not a date or a path. With an unknown total, it is "3/?",
# "3/--" or "3it [".
_COUNT = (
    rf"(?<![\w/.])({_NUMBER}[kMGT]?)"
    rf"(?:/({_NUMBER}[kMGT]?)(?![\d/])|/\?|/--|[a-zA-Z]+ \[(?=\d+:\d\d))"
)
# The next four patterns test every frame, so each starts with a literal, which `re` finds fast.
_FULL_PERCENT = re.compile(r"100(?:[.,]0+)? ?%")
_TOTAL = re.compile(r"/(?<=[\dkMGT]/)([\d.,]+[kMGT]?)")
_ELAPSED = re.compile(r"\[(?<=[a-zA-Z] \[)\d+:\d\d")  # This matches in "3it [00:05".
_ZERO_WITH_NO_TOTAL = re.compile(r"0(?<![\d.]0)(?:\.0+)?(?:/\?|/--|[a-zA-Z]+ \[)")
_SCALES = {"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_LABEL = rf".*?(?=[{_GLYPHS}|]|{_NUMBER} ?%|\d/|$)"
# How far along a bar may be in its first frame after a restart, since frames are drawn only a few
# times a second. Text without a drawn bar may be any gauge, so it must begin nearer to zero.
_RESTART_SHARE_OF_BAR, _RESTART_SHARE_OF_TEXT = 0.5, 0.1


class _StepCount:
    """The steps that a bar has done, and its total if it shows one."""

    def __init__(self, done: float, total: float | None) -> None:
        self.done = done
        self.total = total


class _ParsedBar:
    """What one line of a frame says about its progress."""

    def __init__(
        self,
        index: int,
        label: str,
        percent: float | None,
        counts: list[_StepCount],
        is_drawn: bool,
    ) -> None:
        self.index = index  # The index of the bar's line in the frame.
        self.label = label  # The text before the bar.
        self.percent = percent
        self.counts = counts
        self.is_drawn = is_drawn  # Whether the line has a graphical bar, and not only numbers.


def is_drawn_bar(line: str) -> bool:
    """Whether a line without colours has a graphical bar, with a percentage or a count."""
    bar = _parse_bar(0, line)
    return bar is not None and bar.is_drawn


def share_done(line: str) -> float | None:
    """How much of a drawn bar is done, from 0 to 1. None for any other line."""
    bar = _parse_bar(0, line)
    if bar is None or not bar.is_drawn:
        return None
    if bar.percent is not None:
        return min(1.0, bar.percent / 100)
    # An earlier count, as in "Epoch 2/10", is part of the label.
    count = bar.counts[-1]
    return min(1.0, count.done / count.total) if count.total else None


def without_drawing(line: str) -> str:
    """A bar's label and numbers, as in "Epoch 2: 45% 45/100". Any other line is left as it is."""
    return " ".join(re.sub(_DRAWING, " ", line).split()) if is_drawn_bar(line) else line


def may_be_at_end(text: str) -> bool:
    """A quick test of whether a line may show a finished bar. Only False is certain."""
    if "%|" in text:  # This is tqdm, which draws more frames than any other.
        return "100%|" in text
    return _has_no_total(text) or _has_reached_total(text)


def restarted_lines(old: Sequence[str], new: Sequence[str]) -> list[int]:
    """The indexes of the lines of frame `old` whose bars start again in frame `new`."""
    if not _may_restart(old, new):
        return []
    old_bars = _parse_frame(old)
    bar_indexes = {bar.index for bar in old_bars}
    indexes = []
    for before, after in _pair_bars(old_bars, _parse_frame(new)):
        if _has_restarted(before, after):
            indexes.append(before.index)
            # Rich wraps a task's last column, with the metrics, onto indented lines.
            for index in range(before.index + 1, len(old)):
                line = strip_color(old[index])
                if index in bar_indexes or not line.startswith("  ") or line.isspace():
                    break
                indexes.append(index)
    return sorted(indexes)


def _may_restart(old: Sequence[str], new: Sequence[str]) -> bool:
    """A quick test that spares most frames the parsing, which costs ten times their folding."""
    for line in set(old).difference(new):
        if _has_no_total(line):  # Such a bar has no end but its reset, which draws it at zero.
            if any(_ZERO_WITH_NO_TOTAL.search(strip_color(each)) for each in new):
                return True
        elif may_be_at_end(line):
            return True
    return False


def _has_no_total(text: str) -> bool:
    return "/?" in text or "/--" in text or ("%|" not in text and bool(_ELAPSED.search(text)))


def _has_reached_total(text: str) -> bool:
    if "100" in text and _FULL_PERCENT.search(text):
        return True
    if "/" not in text:
        return False
    text = strip_color(text)
    for total in _TOTAL.findall(text):  # noqa: SIM110 (`any` would double the cost of this test.)
        if f"{total}/{total}" in text:
            return True
    return False


def _pair_bars(old: list[_ParsedBar], new: list[_ParsedBar]) -> list[tuple[_ParsedBar, _ParsedBar]]:
    """Pair each bar of the old frame with the same bar in the new one.

    Bars come and go, so they are paired by label. Those whose label changed are paired in order.
    """
    by_label: dict[str, list[_ParsedBar]] = {}
    for bar in old:
        by_label.setdefault(bar.label, []).append(bar)
    pairs, unpaired_new = [], []
    for bar in new:
        if same_label := by_label.get(bar.label):
            pairs.append((same_label.pop(0), bar))
        else:
            unpaired_new.append(bar)
    unpaired_old = sorted(
        (bar for bars in by_label.values() for bar in bars), key=lambda bar: bar.index
    )
    return [*pairs, *zip(unpaired_old, unpaired_new, strict=False)]


def _has_restarted(old: _ParsedBar, new: _ParsedBar) -> bool:
    """Whether a bar was at its end, and is now near its start."""
    if old.percent not in (None, 100):
        return False
    share = _RESTART_SHARE_OF_BAR if old.is_drawn else _RESTART_SHARE_OF_TEXT
    if not (old.counts and new.counts):
        return old.percent == 100 and new.percent is not None and new.percent <= 100 * share
    # The percentage also falls when a bar's total grows, and only the count tells the two apart.
    return any(
        (old.percent == 100 or before.total is None or before.done == before.total)
        and after.done < before.done
        and after.done <= max(1, share * (after.total or before.done))
        for before, after in zip(old.counts, new.counts, strict=False)
    )


def _parse_frame(lines: Sequence[str]) -> list[_ParsedBar]:
    bars = (_parse_bar(index, strip_color(line)) for index, line in enumerate(lines))
    return [bar for bar in bars if bar]


def _parse_bar(index: int, line: str) -> _ParsedBar | None:
    """None if the line shows no progress."""
    if len(line) > _MAX_BAR_LENGTH:
        return None
    counts = [
        _StepCount(_parse_number(done), _parse_number(total) if total else None)
        for done, total in re.findall(_COUNT, line)
    ]
    found = re.search(_PERCENT_BESIDE_BAR, line) or (None if counts else re.search(_PERCENT, line))
    if not (found or counts):
        return None
    percent = _parse_number(found[found.lastindex or 1]) if found else None
    label = re.match(_LABEL, line)
    is_drawn = re.search(_DRAWN_BAR, line) is not None
    return _ParsedBar(index, label[0].strip() if label else "", percent, counts, is_drawn)


def _parse_number(number: str) -> float:
    """The value of a number such as "12", "1,5" or "20.0M"."""
    return float(number.rstrip("kMGT").replace(",", ".")) * _SCALES.get(number[-1], 1)
