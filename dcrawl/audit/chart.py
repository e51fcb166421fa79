"""The geometry of the report's chart of a run over time."""

import math
from dataclasses import dataclass

from dcrawl.store.state.runs import Sample

SERIES = ("done", "pending", "blocked")
_TIME_UNITS = ((2 * 86400, 86400, "d"), (7200, 3600, "h"), (180, 60, "min"), (0, 1, "s"))


@dataclass(frozen=True)
class Chart:
    """Positions are percentages of the plot, from its top left."""

    lines: dict[str, str]  # SVG points
    last: Sample
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def chart_of(samples: list[Sample]) -> Chart | None:
    if len(samples) < 2:
        return None
    samples = [Sample(0, 0, 0, samples[0].pending), *samples]  # The first is taken only once the crawl is under way.
    span = max(samples[-1].second, 0.001)
    highest = max(1, *(getattr(sample, name) for sample in samples for name in SERIES))
    y_step = max(1.0, _round_step(highest))
    top = math.ceil(highest / y_step) * y_step
    size, unit = next((size, unit) for least, size, unit in _TIME_UNITS if span >= least)
    x_step = _round_step(span / size)
    return Chart(
        lines={
            name: " ".join(f"{100 * s.second / span:.2f},{100 - 100 * getattr(s, name) / top:.2f}" for s in samples)
            for name in SERIES
        },
        last=samples[-1],
        x_ticks=[
            (100 * i * x_step * size / span, f"{i * x_step:g} {unit}") for i in range(int(span / size / x_step) + 1)
        ],
        y_ticks=[(100 - 100 * i * y_step / top, f"{i * y_step:,.0f}") for i in range(round(top / y_step) + 1)],
    )


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, giving at most five steps."""
    power = 10.0 ** math.floor(math.log10(span / 5))
    return next(factor * power for factor in (1, 2, 5, 10) if span / (factor * power) <= 5.001)
