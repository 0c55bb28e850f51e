"""The scores as the report's table shows them: a row a metric, a column a system."""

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
    caveat: str = ""  # in place of "better", for a gain that wrong or empty captions also make
    by_seed: str = ""


@dataclass(frozen=True)
class Row:
    heading: str
    meaning: str
    is_main: bool
    direction: int  # 1 if higher is better, -1 if lower, 0 if neither
    cells: list[Cell]


def score_rows(scores: Scores) -> list[Row]:
    rows = []
    for key, heading in scores.headings.items():
        column = column_of(key)
        cells = [_cell(system, key, column.direction) for system in scores.systems]
        is_main = bool(column.meaning) and not column.is_minor
        rows.append(Row(heading, column.meaning, is_main, column.direction, cells))
    return rows


def _cell(system: SystemScores, key: str, direction: int) -> Cell:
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
        verdict = {1: "better", 0: "", -1: "worse"}[direction * findings.change(system, key)]
    caveat = _caveat(system, key) if verdict == "better" else ""
    value, by_seed = _number(system[key]), ", ".join(map(_number, system.by_seed.get(key, ())))
    return Cell(value, interval, change, "" if caveat else verdict, caveat, by_seed)


def _caveat(system: SystemScores, key: str) -> str:
    if key == "ciderbtw":
        cider, pick = (system.differences.get(other, 0) for other in ("cider", "cider_pick"))
        if cider < 0 and pick <= 0:
            return "lower, but so is CIDEr"
        return "lower, but so is CIDEr-pick" if pick < 0 else ""
    if key in ("chair_s", "chair_i") and findings.change(system, "object_recall") < 0:
        return "lower, but so is object recall"
    return ""


def _number(value: float, sign: str = "") -> str:
    text = f"{value:{sign},}" if isinstance(value, int) else f"{value:{sign}z.1f}"
    return text.replace("-", "−")
