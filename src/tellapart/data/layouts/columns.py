"""Work out a table's delimiter and columns, from its header or else from its first rows."""

import re
from itertools import islice
from typing import NamedTuple

from tellapart.data.layouts.cells import Row, rows_of
from tellapart.data.layouts.entry import Flaw, describe
from tellapart.data.layouts.fields import fields_of
from tellapart.data.names import is_image_name, split_named

_DELIMITERS = "\t,;|"
_ROWS_TO_LOOK_AT = 30
_CHARACTERS_TO_LOOK_AT = 2**19
_CAPTION_NUMBER = re.compile(r"#\d+$")


class Columns(NamedTuple):
    delimiter: str
    names: tuple[str, ...]
    first_line: int  # where the data starts


def find_columns(text: str) -> Columns:
    start = text[:_CHARACTERS_TO_LOOK_AT]
    samples = {mark: list(islice(rows_of(start, mark), _ROWS_TO_LOOK_AT)) for mark in _DELIMITERS}
    headers = [
        (row, mark)
        for mark, sample in samples.items()
        for row in sample
        if fields_of(_header_names(row)).complete
    ]
    if headers:
        header, mark = min(headers, key=lambda found: found[0].line)
        # Sorting a file, or joining two, can leave data above the header.
        first = next(row for row in samples[mark] if row is header or _is_data(row, header))
        return Columns(mark, _header_names(header), first.line + (first is header))
    guesses = [guess for mark, sample in samples.items() if (guess := _guess(sample, mark))]
    if not guesses:
        line = start.strip().partition("\n")[0]
        raise Flaw(
            f"no columns of images and captions were found; it starts {describe(line)}. "
            "Give it a header row that names the columns image and caption."
        )
    return min(guesses)[1]


def without_caption_number(cell: str) -> str:
    """``a.jpg`` for a token file's ``a.jpg#3``."""
    name = _CAPTION_NUMBER.sub("", cell) if "#" in cell else cell
    return name if is_image_name(name) else cell


def looks_like_image(cell: str) -> bool:
    return _is_file(cell) or (len(cell.split()) == 1 and any(map(str.isdigit, cell)))


def _is_file(cell: str) -> bool:
    return is_image_name(without_caption_number(cell.strip()))


def _is_data(row: Row, header: Row) -> bool:
    names_image = row.cells[0].strip().isdigit() or any(map(_is_file, row.cells))
    return names_image and len(row.cells) >= len(header.cells)


def _header_names(row: Row) -> tuple[str, ...]:
    """A repeated name gets a number, so that no column is lost."""
    names: dict[str, None] = {}
    for number, cell in enumerate(row.cells):
        name = cell.strip()
        names[f"{name} {number}" if name in names else name] = None
    return tuple(names)


def _guess(sample: list[Row], mark: str) -> tuple[int, Columns] | None:
    """Columns for a table without a known header. The true delimiter cuts the shortest names."""
    divided = [row for row in sample if len(row.cells) > 1]
    image = next(
        (c for c in range(3) if 2 * sum(_has_file(row, c) for row in divided) > len(divided)), 0
    )
    rows = [r for r in divided if image < len(r.cells) and looks_like_image(r.cells[image])]
    if not rows or 2 * len(rows) < len(sample) - 3:
        return None
    # Only titles and a header may come before the first row, or an image would be lost.
    earlier = [row for row in divided if row.line < rows[0].line]
    if len(earlier) > 1 or any(len(row.cells[1].split()) > 1 for row in earlier):
        return None
    width = min(len(row.cells) for row in rows)
    columns = [[row.cells[column].strip() for row in rows] for column in range(width)]
    names = _column_names(columns, image, mark)
    if not fields_of(names).complete:
        return None
    return len(rows[0].cells[image]), Columns(mark, names, rows[0].line)


def _has_file(row: Row, column: int) -> bool:
    return column < len(row.cells) and _is_file(row.cells[column])


def _column_names(columns: list[list[str]], image: int, mark: str) -> tuple[str, ...]:
    names = {image: "image_id"}
    texts = []
    for column, cells in enumerate(columns):
        if column == image:
            continue
        if all(map(split_named, cells)) and "split" not in names.values():
            names[column] = "split"
        elif any(any(map(str.isalpha, cell)) and not looks_like_image(cell) for cell in cells):
            texts.append(column)
    if len(texts) > 1:
        # With commas, these could as well be the pieces of one caption.
        sentences = [c for c in texts if any(len(cell.split()) > 1 for cell in columns[c])]
        texts = [] if mark == "," else sentences
    names |= {column: f"caption {column}" for column in texts}
    return tuple(names.get(column, f"column {column}") for column in range(len(columns)))
