"""A study's results, and their forms: text tables, JSON, and a CSV of the single judgments."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from tabulate import tabulate

from tellapart.core.errors import ConfigError
from tellapart.data.spreadsheet import csv_text
from tellapart.web.study.judgments import Judgment
from tellapart.web.study.statistics import Estimate, Test

Row = dict[str, str | int | Estimate | Test]

FORMATS = ("table", "json", "csv")
_TITLES = {
    "retrieval": "Retrieval: the right image of two, in % (two-proportion z-test)",
    "choice": "Choice: preferred to the other system, in % (chi-square test)",
    "rating": "Rating: from 1 to 5 (paired t-test)",
    "comparison": "Comparison: from -6 to 6; positive is more distinctive than the other system",
    "correlation": "Correlation of each metric with the comparisons; positive is agreement",
}
_IN_PERCENT = ("retrieval", "choice")
_TESTED = ("difference", "preferred", "score")
_LEGEND = (
    "[ ] is a 95% interval. It and 'clustered p' allow for raters and images that recur; the\n"
    "paper's tests ('p') do not. Differences are from the first system. '-' is undefined."
)


@dataclass(frozen=True)
class StudyResults:
    signature: str
    participants: int  # who have answered anything
    answered: int
    trials: int
    tables: dict[str, list[Row]]
    notes: list[str]
    judgments: list[Judgment] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        content = {name: value for name, value in asdict(self).items() if name != "judgments"}
        return {"format": "tellapart-study-results", "version": 1, **content}

    def format(self, style: str = "table") -> str:
        if style == "json":
            return json.dumps(self.to_dict(), indent=1)
        if style == "csv":
            return csv_text([Judgment._fields, *self.judgments]).removesuffix("\n")
        if style != "table":
            raise ConfigError(f"Unknown format {style!r}. Choose from {', '.join(FORMATS)}.")
        heading = (
            f"{self.answered:,} of {self.trials:,} trials answered, "
            f"by {self.participants:,} participant{'' if self.participants == 1 else 's'}."
        )
        tables = [_table(name, rows) for name, rows in self.tables.items() if self.answered]
        footer = "\n".join([_LEGEND, *self.notes, self.signature])
        return "\n\n".join([heading, *tables, footer])


def _table(name: str, rows: list[Row]) -> str:
    cells = [_cells(row, in_percent=name in _IN_PERCENT) for row in rows]
    columns = list(dict.fromkeys(column for row in cells for column in row))
    lines = [columns, *([row.get(column, "") for column in columns] for row in cells)]
    return f"{_TITLES[name]}\n{tabulate(lines, tablefmt='plain', disable_numparse=True)}"


def _cells(row: Row, *, in_percent: bool) -> dict[str, str]:
    cells = {}
    for name, value in row.items():
        heading = name.replace("_", "-")
        if isinstance(value, Estimate):
            cells[heading] = _estimate(value, in_percent)
            if name in _TESTED:
                cells["clustered p"] = _p_value(value.p)
        elif isinstance(value, Test):
            cells[heading] = "-" if value.statistic is None else f"{value.statistic:.2f}"
            cells["p"] = _p_value(value.p)
        else:
            cells[heading] = str(value)
    return cells


def _estimate(estimate: Estimate, in_percent: bool) -> str:
    def number(value: float) -> str:
        return f"{100 * value:.1f}" if in_percent else f"{value:.2f}"

    if estimate.value is None:
        return "-"
    interval = ", ".join(map(number, estimate.interval)) if estimate.interval else "-"
    return f"{number(estimate.value)} [{interval}]"


def _p_value(p: float | None) -> str:
    if p is None:
        return "-"
    return "<0.001" if p < 0.001 else f"{p:.3f}"
