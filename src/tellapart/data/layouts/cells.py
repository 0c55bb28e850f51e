"""Cut delimited text into cells.

The csv module takes any cell that starts with a quotation mark for a quoted one, and caption
files often quote nothing: one ``"Stop sign`` would swallow the rows below it. Here a cell is
quoted only if it closes where a cell ends, and without running over another image's row.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tellapart.data.names import IMAGE_SUFFIXES


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at the end
    width: int  # with them


def rows_of(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that hold anything."""
    position, line = 0, 1
    while position < len(text):
        end = _line_end(text, position)
        if text.find('"', position, end) < 0:
            cells = text[position:end].split(delimiter)
        else:
            cells, end = _quoted_row(text, position, delimiter)
        width = len(cells)
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield Row(line, cells, width)
        line += text.count("\n", position, end) + 1
        position = end + 1


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def _quoted_row(text: str, position: int, delimiter: str) -> tuple[list[str], int]:
    quoted, bare, row_start = _patterns(delimiter)
    cells = []
    while True:
        match = quoted.match(text, position)
        if match and not row_start.search(match[1]):
            cells.append(match[1].replace('""', '"'))
        else:
            match = bare.match(text, position)
            assert match  # it may be empty, so it always matches
            cells.append(match[0])
        if not text.startswith(delimiter, match.end()):
            return cells, match.end()
        position = match.end() + 1


@cache
def _patterns(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    mark = re.escape(delimiter)
    suffix = "|".join(map(re.escape, IMAGE_SUFFIXES))
    return (
        re.compile(rf' *+"((?>(?:[^"]++|"")*))" *+(?={mark}|\n|\Z)'),
        re.compile(rf"[^{mark}\n]*"),
        re.compile(rf"\n(?:[^{mark}\n]*(?:{suffix})(?:#\d+)?|[\w-]*\d) *{mark}", re.IGNORECASE),
    )
