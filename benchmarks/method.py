"""How contenders are timed and reported."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass


def compare(
    contenders: Mapping[str, Callable[[], float]],
    rounds: int,
    summary: Callable[[list[float]], float] = statistics.median,
) -> dict[str, float]:
    """Contenders take turns, each round in a new order, so that drift falls on all alike."""
    names = list(contenders)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds):
        shift = turn % len(names)
        for name in names[shift:] + names[:shift]:
            samples[name].append(contenders[name]())
    return {name: summary(values) for name, values in samples.items()}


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


def excess(measure: str, times: Mapping[str, float], peer: str, most: float) -> Row:
    value = times["ours"] - times[peer]
    beside = f"{peer}: {duration(times[peer])}"
    result = f"{value * 1000:+.3g} ms"
    return Row(
        measure, duration(times["ours"]), beside, result, f"≤ +{duration(most)}", value <= most
    )
