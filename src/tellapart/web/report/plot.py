"""The geometry of a chart: axes, ticks, and where lines and markers go."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

WIDTH, HEIGHT = 480, 320
LEFT, RIGHT, TOP, BOTTOM = 62, 466, 14, 272

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[float]  # the first is at the chart's corner
    log_end: float | None = None  # makes the axis logarithmic, from 1 to here

    @classmethod
    def linear(cls, title: str, values: Iterable[float]) -> "Axis":
        """About five round steps that cover ``values``."""
        low, *_, high = sorted([*values] * 2)
        if math.isclose(low, high, abs_tol=1e-9):
            low, high = low - max(1, abs(low) / 100), high + max(1, abs(high) / 100)
        power = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(power * m for m in (1, 2, 5, 10) if power * m * 6 >= high - low)
        ticks = [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
        return cls(title, ticks)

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

    def across(self, x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * self.x.fraction(x), 1)

    def down(self, y: float) -> float:
        return round(BOTTOM + (TOP - BOTTOM) * self.y.fraction(y), 1)

    def path(self, points: Iterable[Point]) -> str:
        return "M" + "L".join(f"{self.across(x)} {self.down(y)}" for x, y in points)
