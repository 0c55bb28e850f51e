"""The report's charts: accuracy against distinctiveness, word frequencies, training curves."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

from tellapart.scoring.scores import Scores
from tellapart.web.report.plot import Axis, Chart, Point, Series

Curves = Mapping[str, Sequence[Mapping[str, Any]]]
Styles = Mapping[str, int]

_MOST_CURVE_POINTS = 300
_MOST_MARKERS = 12
_CURVES = {
    "cider": ("Validation CIDEr", "Higher is more accurate."),
    "ciderbtw": ("Validation CIDErBtw", "Lower is more distinctive, unless CIDEr falls too."),
    "loss": (
        "Training loss",
        "What training lowers. Each stage and model has its own: compare shapes only.",
    ),
}


def trade_off(scores: Scores, styles: Styles) -> Chart | None:
    series = []
    for system in scores.systems:
        x, y = system.scores.get("cider_pick"), system.scores.get("cider")
        if x is None or y is None or not math.isfinite(x + y):
            continue
        left, right = system.intervals.get("cider_pick", (x, x))
        low, high = system.intervals.get("cider", (y, y))
        whiskers = [((left, y), (right, y)), ((x, low), (x, high))]
        series.append(Series(system.name, styles[system.name], (), [(x, y)], whiskers))
    if not series:
        return None
    ends = [end for one in series for whisker in one.whiskers for end in whisker]
    return Chart(
        "Accuracy against distinctiveness",
        "Up and to the right is better. Whiskers are each system's own 95% intervals; the "
        "table's paired differences are the sharper test.",
        Axis.linear("CIDEr-pick: more distinctive →", (x for x, _ in ends)),
        Axis.linear("CIDEr: more accurate →", (y for _, y in ends)),
        series,
    )


def words_up_to_frequency(sentences: Iterable[Sequence[str]]) -> list[Point]:
    """DCR's Figure 4: each frequency f, and how many different words occur at most f times."""
    words_with = sorted(Counter(Counter(chain.from_iterable(sentences)).values()).items())
    totals = accumulate(words for _, words in words_with)
    return [(frequency, total) for (frequency, _), total in zip(words_with, totals, strict=True)]


def word_frequencies(
    systems: Mapping[str, Sequence[Sequence[str]]],
    references: Sequence[Sequence[str]],
    styles: Styles,
) -> Chart | None:
    sources = [(name, styles[name], sentences) for name, sentences in systems.items()]
    series = [
        Series(f"{name} ({points[-1][1]:,} words)", style, _steps(points), markers=points[-1:])
        for name, style, sentences in [*sources, ("one reference an image", None, references)]
        if (points := words_up_to_frequency(sentences))
    ]
    if not series:
        return None
    ends = [one.markers[0] for one in series]
    return Chart(
        "Word frequencies",
        "A curve that rises sooner uses more rare words; it ends at the size of the vocabulary.",
        Axis.logarithmic("Word frequency f", max(x for x, _ in ends)),
        Axis.linear("Words used at most f times", [0, 5, *(y for _, y in ends)]),
        series,
    )


def training_curves(curves: Curves, styles: Styles) -> list[Chart]:
    charts = []
    for key, (title, explanation) in _CURVES.items():
        series = [
            Series(name, styles[name], _thinned(line, _MOST_CURVE_POINTS), _thinned(line))
            for name, rows in curves.items()
            if (line := [(row["step"], row[key]) for row in rows if _is_number(row.get(key))])
        ]
        points = [point for one in series for point in one.line]
        if points:
            x = Axis.linear("Training step", [0, *(step for step, _ in points)])
            y = Axis.linear(title, (value for _, value in points))
            charts.append(Chart(title, explanation, x, y, series, _stage_starts(curves, x)))
    return charts


def _stage_starts(curves: Curves, steps: Axis) -> list[tuple[float, str]]:
    """Where each stage begins, if all the models agree on it."""
    starts = set()
    for rows in filter(None, curves.values()):
        stages = [(0, ""), *((row["step"], str(row.get("stage", ""))) for row in rows)]
        starts.add(tuple((step, new) for (step, old), (_, new) in pairwise(stages) if new != old))
    return [one for one in starts.pop() if one[0] < steps.ticks[-1]] if len(starts) == 1 else []


def _steps(points: Sequence[Point]) -> list[Point]:
    corners = [((x, before), (x, y)) for (_, before), (x, y) in pairwise([(1, 0), *points])]
    return [(1, 0), *chain.from_iterable(corners)]


def _thinned(points: Sequence[Point], most: int = _MOST_MARKERS) -> Sequence[Point]:
    """Every nth point, counted from the last."""
    return points[:: -math.ceil(len(points) / most)][::-1]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
