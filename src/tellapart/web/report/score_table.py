"""The scores as the report's table shows them: a row a metric, a column a system."""

from collections.abc import Collection
from dataclasses import dataclass

from tellapart.scoring.metrics import column_of
from tellapart.scoring.scores import Scores, SystemScores
from tellapart.web.report import findings


@dataclass(frozen=True)
class Cell:
    value: str
    interval: str = ""
    change: str = ""
    verdict: str = ""  # "better" or "worse", only where the paired test says so
    caveat: str = ""  # in place of a verdict that wrong, empty or long captions would also get
    by_seed: str = ""


@dataclass(frozen=True)
class Row:
    heading: str
    meaning: str
    is_main: bool
    direction: int  # 1 if higher is better, -1 if lower, 0 if neither
    cells: list[Cell]


def score_rows(scores: Scores, too_long: Collection[str] = ()) -> list[Row]:
    rows = []
    for key, heading in scores.headings.items():
        column = column_of(key)
        cells = [
            _cell(system, key, {system.name, scores.systems[0].name}.intersection(too_long))
            for system in scores.systems
        ]
        is_main = bool(column.meaning) and not column.is_minor
        rows.append(Row(heading, column.meaning, is_main, column.direction, cells))
    return rows


def _cell(system: SystemScores, key: str, too_long: Collection[str]) -> Cell:
    if key not in system.scores:
        return Cell("–")
    interval = change = verdict = ""
    if key in system.intervals:
        interval = "[{}, {}]".format(*map(_number, system.intervals[key]))
    if key in system.differences:
        change = _number(system.differences[key], "+")
    if key in system.difference_intervals:
        change += " [{}, {}]".format(*map(_number, system.difference_intervals[key]))
    if key in system.p_values:
        p = system.p_values[key]
        change += ", p < 0.001" if p < 0.001 else f", p = {p:.3f}"
        gain = column_of(key).direction * findings.change(system, key)
        verdict = {1: "better", 0: "", -1: "worse"}[gain]
    caveat = verdict and _caveat(system, key, too_long)
    value, by_seed = _number(system[key]), ", ".join(map(_number, system.by_seed.get(key, ())))
    return Cell(value, interval, change, "" if caveat else verdict, caveat, by_seed)


def _caveat(system: SystemScores, key: str, too_long: Collection[str]) -> str:
    """The same whichever of the two systems is the baseline."""
    if findings.is_unfair(key, too_long):
        return "lengths too unlike to judge"
    sign = findings.change(system, key)
    way = "higher" if sign > 0 else "lower"
    if key == "ciderbtw":
        cider, pick = (sign * system.differences.get(other, 0) for other in ("cider", "cider_pick"))
        if cider > 0 and pick >= 0:
            return f"{way}, but so is CIDEr"
        return f"{way}, but so is CIDEr-pick" if pick > 0 else ""
    if key in ("chair_s", "chair_i") and findings.change(system, "object_recall") == sign:
        return f"{way}, but so is object recall"
    if key == "faithfulness" and findings.change(system, "r1") == -sign:
        return f"{way}, but R@1 goes the other way"
    return ""


def _number(value: float, sign: str = "") -> str:
    text = f"{value:{sign},}" if isinstance(value, int) else f"{value:{sign}z.1f}"
    return text.replace("-", "−")
