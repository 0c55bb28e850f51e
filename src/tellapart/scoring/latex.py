"""Scores as a LaTeX ``tabular`` that needs no package, and keeps within a page's width."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tellapart.core.errors import visible
from tellapart.scoring.metrics import column_of
from tellapart.scoring.tables import SCALE, SIGNIFICANCE, blocks_of, bracketed, image_rows, number

if TYPE_CHECKING:
    from tellapart.scoring.scores import SystemScores

# In points, at \footnotesize in a 10-point article, whose text is 345 wide.
_PAGE, _LONGEST_NAME, _GAP = 330, 90, 8
_LETTER, _CAPITAL, _BOLD_DIGIT, _TINY_SIGN = 4.4, 6.5, 4.9, 3.1
_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # at a row's start, these are options of its \\
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_ARROWS = {1: r"~$\uparrow$", -1: r"~$\downarrow$", 0: ""}
# Wrong or empty captions win these scores, so a win counts only along with those listed.
_READ_BESIDE = {
    "ciderbtw": ("cider", "cider_pick"),
    "chair_s": ("object_recall",),
    "chair_i": ("object_recall",),
}


class Cell(NamedTuple):
    source: str
    width: float


Grid = Sequence[Sequence[Cell]]


def of_systems(systems: Sequence[SystemScores], headings: Mapping[str, str], signature: str) -> str:
    """A row for each system, or for each metric if the table is shorter that way."""
    grid = [[_text("System"), *(_heading(key, heading) for key, heading in headings.items())]]
    grid += [[_text(one.name), *(_score(one, k, systems) for k in headings)] for one in systems]
    turned = [list(column) for column in zip(*grid, strict=True)]
    turned[0][0] = _text("Metric")
    if len(_blocks(grid)) > 1:
        grid = min(grid, turned, key=lambda rows: len(_blocks(rows)) * len(rows))
    notes = [
        r"Brackets are 95\% intervals." * any(system.intervals for system in systems),
        "The best value is bold." * (len(systems) > 1),
        *dict.fromkeys(
            f"A lowest {column_of(key).heading} is not, where another system has a higher "
            f"{column_of(lost).heading}."
            for key in headings
            for system in _best(key, systems)
            if (lost := _lost(system, key, systems))
        ),
        rf"$^\dagger$~Differs from the first system at $p < {SIGNIFICANCE}$."
        * any(system.p_values for system in systems),
    ]
    return _tabular(grid, signature, notes)


def of_images(systems: Sequence[SystemScores], headings: Mapping[str, str], signature: str) -> str:
    rows = image_rows(systems, headings)
    return _tabular([list(map(_text, [row.label, *row.cells])) for row in rows], signature, [])


def _tabular(grid: Grid, signature: str, notes: Sequence[str]) -> str:
    blocks = _blocks(grid)
    columns = max(block.stop - block.start for block in blocks)
    lines = [r"\hline"]
    for block in blocks:
        head, *body = (" & ".join(c.source for c in [row[0], *row[1:][block]]) for row in grid)
        lines += [rf"{head} \\", r"\hline", *(rf"{line} \\" for line in body), r"\hline"]
    widths = _widths(grid)
    width = min(_PAGE, widths[0] + max(sum(widths[1:][block]) for block in blocks)) - _GAP
    note = " ".join(filter(None, [SCALE.replace(" x ", r" $\times$ "), *notes]))
    return "\n".join(
        [
            f"% {signature}",
            rf"{{\footnotesize\setlength{{\tabcolsep}}{{{_GAP // 2}pt}}%",
            rf"\begin{{tabular}}{{l{'r' * columns}}}",
            *lines,
            rf"\multicolumn{{{columns + 1}}}{{p{{{width:.0f}pt}}}}{{%",
            rf"\scriptsize\raggedright\rule{{0pt}}{{10pt}}{note}}}",
            r"\end{tabular}}",
        ]
    )


def _widths(grid: Grid) -> list[float]:
    return [_GAP + max(cell.width for cell in column) for column in zip(*grid, strict=True)]


def _blocks(grid: Grid) -> list[slice]:
    """Blocks lie one under another and share columns, so each has as many as the widest allows."""
    margin, *widths = _widths(grid)
    if margin + sum(widths) > _PAGE:
        widths = [max(widths)] * len(widths)
    return blocks_of(widths, _PAGE - margin)


def _text(text: str, longest: int = _LONGEST_NAME) -> Cell:
    text = visible(text)
    width = sum(_CAPITAL if sign.isupper() or sign in "mw" else _LETTER for sign in text)
    if width <= longest:
        return Cell(text.translate(_ESCAPES), width)
    parts = (part.translate(_ESCAPES) for part in re.findall(r"[^_/]{1,12}[_/]?|.", text))
    source = r"\allowbreak{}".join(parts)
    return Cell(rf"\parbox[t]{{{_LONGEST_NAME}pt}}{{\raggedright {source}\strut}}", _LONGEST_NAME)


def _heading(key: str, heading: str) -> Cell:
    source, width = _text(heading, _PAGE // 2)
    return Cell(source + _ARROWS[column_of(key).direction], width + 2 * _LETTER)


def _best(key: str, systems: Sequence[SystemScores]) -> list[SystemScores]:
    """Those that show the best value, where there is a contest."""
    rivals, direction = [one for one in systems if key in one.scores], column_of(key).direction
    if not direction or len(rivals) < 2:
        return []
    best = max(rivals, key=lambda one: direction * one[key])
    return [one for one in rivals if number(one[key]) == number(best[key])]


def _lost(system: SystemScores, key: str, systems: Sequence[SystemScores]) -> str:
    """A score to be read beside ``key`` in which another system beats this one, if any."""
    beside = (other for other in _READ_BESIDE.get(key, ()) if other in system.scores)
    return next((other for other in beside if system not in _best(other, systems)), "")


def _score(system: SystemScores, key: str, systems: Sequence[SystemScores]) -> Cell:
    if key not in system.scores:
        return Cell("--", _LETTER)
    shown = number(system[key])
    source, width = shown.replace("-", "$-$"), _BOLD_DIGIT * len(shown)
    if system in _best(key, systems) and not _lost(system, key, systems):
        source = rf"\textbf{{{source}}}"
    if system.p_values.get(key, 1) < SIGNIFICANCE:
        source, width = rf"{source}$^\dagger$", width + _LETTER
    if key in system.intervals:
        ends = bracketed(system.intervals[key])
        source += rf" {{\tiny {ends.replace('-', '$-$')}}}"
        width += _TINY_SIGN * len(ends)
    return Cell(source, width)
