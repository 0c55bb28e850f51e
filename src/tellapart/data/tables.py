"""Text as records: a table with a header or without one, or a caption a line."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tellapart.core.errors import warn
from tellapart.data.fields import Wanted, holds_words
from tellapart.data.files import MAX_FILE_BYTES
from tellapart.data.names import CLIP_SUFFIXES, IMAGE_SUFFIXES, is_image_name, split_named
from tellapart.data.records import Flaw, Records, describe, plain
from tellapart.data.spreadsheet import as_cell, unguarded

_SEPARATORS = "\t,;|"
_LINE_START = re.compile(r"(?<=\n)|(?<=\r)(?![\r\n])")
_ENDING = rf"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES + CLIP_SUFFIXES))})(?:\.\d)?"
_FILE = re.compile(rf"\s*+([^\t,;|]*{_ENDING})(?:#\d+)?\s*(?=[\t,;|]|$)", re.I)
_CODE = re.compile(r'(?=\S*\d)[^\s,;|"]+')
_DECORATED_ID = re.compile(r"(\d++)(?:\.0+|#\d+)?|(.*\.\w++)#\d+")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")
_SPREADSHEET_ERROR = re.compile(r"#(?:NAME\?|N/A|(?:VALUE|REF|NUM|NULL|DIV/0|ERROR)!)")


class _Row(NamedTuple):
    line: int  # from 0
    cells: list[str]


class _Shape(NamedTuple):
    separator: str
    header: list[str]  # a column without a name goes by its number
    first_line: int
    id_field: str | None = None
    caption_field: str | None = None


@dataclass
class Sheet(Records):
    """A table with a header, and what it takes to change a cell in its text."""

    separator: str = ","
    header_line: int = 0


def read_table(text: str, wanted: Wanted, *, is_table: bool) -> Records:
    lines = _lines(text)
    if shape := _shape(lines, wanted, is_table, needs_captions=True):
        return _records(lines, shape, wanted)
    if is_table:
        raise Flaw("it has one column. Give it two, under the header image,caption.")
    captions = [{"position": row, "line": line} for row, line in enumerate(lines)]
    return Records(captions, "line", id_field="position", caption_field="line")


def read_sheet(text: str, wanted: Wanted) -> Sheet | None:
    """A table with any columns, which need hold no captions. None if it has no header."""
    lines = _lines(text)
    shape = _shape(lines, wanted, True, needs_captions=False)
    mark = shape.separator if shape and shape.separator != " " else ","
    rows = list(islice(_rows(lines, mark), 30))
    wide = [row for row in rows if sum(map(bool, row.cells)) > 1] or rows  # past a title
    header = next((row for row in wide if wanted.has_image(row.cells)), next(iter(wide), None))
    if header is None or any(map(is_image_name, header.cells)) or text.lstrip()[0] in "[{":
        return None
    found = _records(lines, _Shape(mark, header.cells, header.line), wanted)
    return Sheet(found.rows, found.unit, found.numbers, separator=mark, header_line=header.line)


def with_cells(text: str, sheet: Sheet, field: str, cells: Mapping[int, str]) -> str:
    """The sheet's text with these rows' cells of a column, which may be new. All else stays."""
    lines, mark = _LINE_START.split(text), sheet.separator
    starts = [*(int(str(number)) - 1 for number in sheet.numbers), len(lines)]
    if field not in sheet.fields:
        cells = dict.fromkeys(range(len(sheet.rows)), "") | {**cells, -1: field}
    column = [*sheet.fields, field].index(field)
    # A quoted cell, or else all up to the next separator.
    cell = re.compile(rf' *+"(?>(?:[^"]++|"")*)" *+(?=[{mark}\r\n]|\Z)|[^{mark}\r\n]*+')
    for row, new in cells.items():
        start = starts[row] if row >= 0 else sheet.header_line
        old, end, written = "".join(lines[start : starts[row + 1]]), -1, []
        while end < 0 or old.startswith(mark, end):
            written.append(found[0] if (found := cell.match(old, end + 1)) else "")
            end += len(written[-1]) + 1
        is_open = any(own.lstrip().startswith('"') and own.count('"') % 2 for own in written)
        if is_open or any(own.strip('" ') for own in written[len(sheet.fields) :]):
            problem = "a quotation mark is not closed, or there are more cells than columns."
            raise Flaw(problem, f"line {start + 1}")
        written += [""] * (column + 1 - len(written))
        written[column] = as_cell(new, mark)
        lines[start : starts[row + 1]] = [""] * (starts[row + 1] - start)
        lines[start] = mark.join(written) + old[end:]
    return "".join(lines)


def _lines(text: str) -> list[str]:
    csv.field_size_limit(MAX_FILE_BYTES)  # a cell may hold an image
    return [line.rstrip(" ") + "\n" for line in text.rstrip("\n ").split("\n")]


def _records(lines: Sequence[str], shape: _Shape, wanted: Wanted) -> Records:
    first = {name: number for number, name in reversed(list(enumerate(shape.header, 1))) if name}
    names = [h if first.get(h) == n else f"{h} {n}".strip() for n, h in enumerate(shape.header, 1)]
    is_id = [name == shape.id_field or wanted.has_image([name]) for name in names]
    takes_rest = names[-1] == shape.caption_field or wanted.has_caption(names[-1:])
    records, numbers = [], []
    for line, cells in _rows(lines, shape.separator, shape.first_line):
        is_comment = len(cells) == 1 and cells[0].startswith("#")
        if is_comment or cells == shape.header or not "".join(cells).strip("-:"):
            continue
        numbers.append(line + 1)
        try:
            if len(cells) != len(names):
                cells = _fitted(cells, lines[line], names, shape.separator, takes_rest)
            records.append(dict(zip(names, map(_value, cells, is_id), strict=True)))
        except Flaw as flaw:
            raise Flaw(flaw.problem, f"line {line + 1}") from None
    return Records(records, "line", numbers, shape.id_field, shape.caption_field)


def _rows(lines: Sequence[str], separator: str, line: int = 0) -> Iterator[_Row]:
    """Caption files often quote nothing, so that a quotation mark may be a caption's own."""
    refuted = 0  # up to here a quotation mark has been followed in vain, and is not again
    while line < len(lines):
        last = len(lines) if line >= refuted else line + 1
        rest = map(lines.__getitem__, range(line, last))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells, end = next(reader), line + reader.line_num
        except csv.Error:
            cells, end = [], line
        taken_in = (other for other in lines[line + 1 : end] if _FILE.match(other))
        if end == line or any(other.count(separator) >= len(cells) - 2 for other in taken_in):
            refuted = max(refuted, line + reader.line_num - 1)
            cells, end = lines[line].split(separator), line + 1
        elif end > line + 1 and cells[0].isdigit() and re.match(r"\d+[\t,;|]", lines[line + 1]):
            warn(f"The quotation mark in {describe(lines[line])} takes in the next line too.")
        if any(cells := [cell.strip() for cell in cells]):
            yield _Row(line, cells)
        line = end


def _shape(
    lines: Sequence[str], wanted: Wanted, is_table: bool, needs_captions: bool
) -> _Shape | None:
    """By a header that names the images and captions, or else by a column of images."""
    samples = {mark: list(islice(_rows(lines, mark), 30)) for mark in _SEPARATORS + " "}
    headers = [
        (row, mark)
        for mark in _SEPARATORS
        for row in samples[mark]
        if wanted.has_image(row.cells)
        if (wanted.has_caption(row.cells) if needs_captions else any(row.cells[1:]))
    ]
    if headers and len((header := min(headers))[0].cells) > 1:
        (line, names), mark = header
        # Sorting a file, or joining two, can leave data above the header.
        full = (row for row in samples[mark] if len(row.cells) >= len(names))
        above = (r.line for r in full if r.cells[0].isdigit() or any(map(_FILE.match, r.cells)))
        return _Shape(mark, names, min(line, next(above, line)))
    if found := [shape for mark, rows in samples.items() if (shape := _by_images(rows, mark))]:
        return min(found, key=lambda ranked: ranked[0])[1]
    for mark in _SEPARATORS:
        rows = [row for row in samples[mark] if len(row.cells) > 1]
        # In prose, a space follows each comma.
        unspaced = [row for row in rows if re.search(rf"[{mark}]\S", lines[row.line])]
        if (rows := rows[:3]) and (is_table or 2 * len(unspaced) > len(samples[mark])):
            named = (r for r in rows if wanted.has_image(r.cells) or wanted.has_caption(r.cells))
            line, names = next(named, (rows[0].line, [""] * len(rows[0].cells)))
            return _Shape(mark, names, line)
    return None


def _by_images(sample: Sequence[_Row], mark: str) -> tuple[tuple[bool, int], _Shape] | None:
    """The true separator cuts out file names, or else the shortest ids."""
    divided = [row for row in sample if len(row.cells) > 1]
    for column, pattern in ((0, _FILE), (1, _FILE), (2, _FILE), (0, _CODE)):
        rows = [r for r in divided if pattern.fullmatch("".join(r.cells[column : column + 1]))]
        if 2 * len(rows) > len(divided) - 2 and 2 * len(rows) >= len(sample) - 3 and rows:
            break
    else:
        return None
    rank = (pattern is _CODE, len(rows[0].cells[column]))
    above = [row for row in divided if row.line < rows[0].line]
    if mark == " ":  # as tutorials save token files
        only_titles = len(rows) > len(above) == len(divided) - len(rows) and len(above) <= 3
        usable = column == 0 and (only_titles if pattern is _FILE else rows == sample)
        return (rank, _Shape(mark, ["", ""], rows[0].line, "1", "2")) if usable else None
    if above and any((header := above[-1].cells)[1:]):  # a title fills only its first cell
        is_plain = (pattern is _FILE or len(header) == 2) and column < len(header)
        id_field = (header[column] or str(column + 1)) if is_plain else None
        return rank, _Shape(mark, header, above[-1].line, id_field)
    columns = list(zip(*(row.cells for row in rows), strict=False))
    header = ["split" if all(map(split_named, cells)) else "" for cells in columns]
    others = {str(c + 1): cells for c, cells in enumerate(columns) if c != column and not header[c]}
    worded = [name for name, cells in others.items() if holds_words(cells)]
    # Between commas, single words could as well be the pieces of a caption.
    lone = [name for name, cells in others.items() if any(map(str.isalpha, cells))]
    texts = list({*worded, *lone}) if mark == "," or not worded else worded
    caption = texts[0] if len(texts) == 1 else None
    return rank, _Shape(mark, header, rows[0].line, str(column + 1), caption)


def _fitted(cells: list[str], line: str, names: list[str], mark: str, rest: bool) -> list[str]:
    """One cell a column, for a row that has more or fewer."""
    last = len(names) - 1
    if any(cells[last + 1 :]):
        caption = line.split(mark, last)[-1].strip()
        is_closed = mark != " " and caption.startswith(f'"{cells[last]}"{mark}')
        if not rest or mark == "\t" or is_closed:
            raise Flaw(
                f"there are {len(cells)} cells for {len(names)} columns. Name each column, and "
                f"put quotation marks round a caption that has {mark!r} in it."
            )
        return [*cells[:last], caption]
    if len(cells) == 1 and not (_FILE.match(cells[0]) or _CODE.fullmatch(cells[0])):
        raise Flaw(
            f"{describe(cells[0])} is not an image and its caption. Remove the line, or put "
            "quotation marks round a caption that runs over two lines."
        )
    if len(cells) == last > 1 and plain(names[-2]) == "commentnumber":  # a row of Flickr30k's
        cells = [*cells[:-1], *cells[-1].split(maxsplit=1)]
    return (cells + [""] * last)[: last + 1]


def _value(cell: str, is_id: bool) -> str | None:
    """A cell as it was before a spreadsheet or pandas had it, and a token file's ``#3`` off."""
    if cell.startswith(("#", "'")):
        return None if _SPREADSHEET_ERROR.fullmatch(cell) else unguarded(cell)
    if is_id and _ROUNDED.fullmatch(cell):
        raise Flaw(f"a spreadsheet has turned the image's id into {cell}. Format ids as text.")
    if is_id and (found := _DECORATED_ID.fullmatch(cell)):
        return found[2] or unicodedata.normalize("NFKC", found[1])
    return cell
