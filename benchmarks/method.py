"""How contenders are timed and reported."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


def compare(
    contenders: Mapping[str, Callable[[], float]],
    rounds: int,
    summary: Callable[[list[float]], float] = statistics.median,
) -> dict[str, float]:
    return {name: summary(values) for name, values in take_turns(contenders, rounds).items()}


def take_turns(contenders: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Each round is in a new order, so that drift falls on all alike."""
    names = list(contenders)
    samples: dict[str, list[T]] = {name: [] for name in names}
    for turn in range(rounds):
        shift = turn % len(names)
        for name in names[shift:] + names[:shift]:
            samples[name].append(contenders[name]())
    return samples


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def duration(value: float) -> str:
    return f"{value:.2f} s" if abs(value) >= 1 else f"{value * 1000:.3g} ms"


@dataclass
class Row:
    measure: str
    ours: str
    beside: str
    result: str
    target: str = ""
    is_met: bool | None = None

    def __str__(self) -> str:
        met = {True: "yes", False: "**no**", None: ""}[self.is_met]
        cells = (self.measure, self.ours, self.beside, self.result, self.target, met)
        return f"| {' | '.join(cells)} |"


def ratio(measure: str, times: Mapping[str, float], peer: str, most: float | None = None) -> Row:
    value = times["ours"] / times[peer]
    row = Row(measure, duration(times["ours"]), f"{peer}: {duration(times[peer])}", f"{value:.3g}×")
    if most is not None:
        row.target, row.is_met = f"≤ {most:g}×", value <= most
    return row


def excess(
    measure: str, ours: list[float], peer: str, theirs: list[float], most: float | None = None
) -> Row:
    """The median of the differences within rounds, and the range that holds it 19 times in 20."""
    differences = sorted(mine - other for mine, other in zip(ours, theirs, strict=True))
    value, count = statistics.median(differences), len(differences)
    outside = max(0, int(count / 2 - 0.98 * count**0.5) - 1)  # By the sign test.
    low, high = differences[outside], differences[-1 - outside]
    result = f"{value * 1000:+.3g} ms ({low * 1000:+.3g} to {high * 1000:+.3g})"
    beside = f"{peer}: {duration(statistics.median(theirs))}"
    row = Row(measure, duration(statistics.median(ours)), beside, result)
    if most == 0:
        row.target, row.is_met = "not measurable", low <= 0
    elif most is not None:
        row.target, row.is_met = f"≤ +{duration(most)}", value <= most
    return row
