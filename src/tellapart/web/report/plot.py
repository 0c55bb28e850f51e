"""The geometry of a chart: axes, ticks, and where lines, markers and labels go."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product

WIDTH, HEIGHT = 480, 320
LEFT, RIGHT, TOP, BOTTOM = 62, 466, 14, 272
_LETTER_WIDTH, _LINE_HEIGHT, _LONGEST_LABEL = 7.2, 14, 24

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[float]  # the first is at the chart's corner
    log_end: float | None = None  # makes the axis logarithmic, from 1 to here

    @classmethod
    def linear(cls, title: str, values: Iterable[float], *, reverse: bool = False) -> "Axis":
        """About five round steps that cover ``values``."""
        low, *_, high = sorted([*values] * 2)
        if math.isclose(low, high, abs_tol=1e-9):
            low, high = low - max(1, abs(low) / 100), high + max(1, abs(high) / 100)
        power = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(power * m for m in (1, 2, 5, 10) if power * m * 6 >= high - low)
        ticks = [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
        return cls(title, ticks[::-1] if reverse else ticks)

    @classmethod
    def logarithmic(cls, title: str, highest: float) -> "Axis":
        end = max(highest * 1.2, 10)
        return cls(title, [10**power for power in range(int(math.log10(end)) + 1)], end)

    def fraction(self, value: float) -> float:
        if self.log_end:
            return math.log(value, self.log_end)
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


@dataclass(frozen=True)
class Series:
    name: str
    style: int | None  # a system keeps its colour, dash and marker throughout; None: references
    line: Sequence[Point] = ()
    markers: Sequence[Point] = ()
    whiskers: Sequence[tuple[Point, Point]] = ()


@dataclass(frozen=True)
class Chart:
    title: str
    explanation: str
    x: Axis
    y: Axis
    series: list[Series]
    dividers: list[tuple[float, str]] = field(default_factory=list)  # x, and what starts there
    is_labelled: bool = False  # name each series beside its marker

    def across(self, x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * self.x.fraction(x), 1)

    def down(self, y: float) -> float:
        return round(BOTTOM + (TOP - BOTTOM) * self.y.fraction(y), 1)

    def path(self, points: Iterable[Point]) -> str:
        return "M" + "L".join(f"{self.across(x)} {self.down(y)}" for x, y in points)

    def labels(self) -> list[tuple[Series, str, Box]]:
        """Put each name in a free corner of its marker. One with none is left to the legend."""
        spots = [(self.across(x), self.down(y)) for s in self.series for x, y in s.markers[:1]]
        taken: list[Box] = [(x - 6, y - 6, x + 6, y + 6) for x, y in spots]
        labels = []
        for series, (x, y) in zip(self.series, spots, strict=True):
            name = series.name
            text = name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
            width = _LETTER_WIDTH * len(text)
            for top, left in product((y - 6 - _LINE_HEIGHT, y + 6), (x + 8, x - 8 - width)):
                box = (left, top, left + width, top + _LINE_HEIGHT)
                is_inside = box[0] >= LEFT and box[2] <= WIDTH and top >= 0 and box[3] <= BOTTOM
                if is_inside and not any(_overlap(box, other) for other in taken):
                    taken.append(box)
                    labels.append((series, text, box))
                    break
        return labels


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
