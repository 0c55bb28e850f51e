"""Tables with commas, tabs, semicolons or pipes, with a header or without one."""

import re
import unicodedata
from collections.abc import Iterator

from tellapart.data.layouts.cells import Row, rows_of
from tellapart.data.layouts.columns import (
    Columns,
    find_columns,
    looks_like_image,
    without_caption_number,
)
from tellapart.data.layouts.entry import Entry, Flaw, describe
from tellapart.data.layouts.fields import fields_of, plain
from tellapart.data.layouts.records import read_records
from tellapart.data.spreadsheet import unguarded

_QUOTED = r"""(?:'(?>(?:[^'\\]|\\.)*)'|"(?>(?:[^"\\]|\\.)*)")"""
_LIST_CELL = re.compile(rf"\[\s*+(?>(?:{_QUOTED}\s*+,?\s*+)+)\]")
_NUMBER_THEN_CAPTION = re.compile(r"\s*(\d+)\s+(\S.*)")
_WHOLE_NUMBER = re.compile(r"(\d+)(?:\.0+)?")
_ROUNDED_NUMBER = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")
_SPREADSHEET_ERROR = re.compile(r"#(?:NAME\?|N/A|(?:VALUE|REF|NUM|NULL|DIV/0|ERROR)!)")


def read_table(text: str) -> list[Entry]:
    return read_records(_records(text, find_columns(text)), "line")


def _records(text: str, columns: Columns) -> Iterator[tuple[int, dict[str, object]]]:
    fields = fields_of(columns.names)
    caption_names = {*fields.captions, *fields.candidates}
    id_names = {fields.image_id, fields.row_id, fields.file} - {None}
    for row in rows_of(text, columns.delimiter):
        if row.line < columns.first_line or _is_decoration(row.cells, columns.names):
            continue
        cells = row.cells if len(row.cells) == len(columns.names) else _fitted(row, columns)
        texts = dict(zip(columns.names, (unguarded(cell.strip()) for cell in cells), strict=True))
        record: dict[str, object] = dict(texts)
        for name in id_names:
            record[name] = _image_name(texts[name], row.line)
        for name in caption_names:
            record[name] = (
                None if _SPREADSHEET_ERROR.fullmatch(texts[name]) else _listed(texts[name])
            )
        yield row.line, record


def _fitted(row: Row, columns: Columns) -> list[str]:
    """One cell a column, for a row that has more or fewer."""
    cells, names = row.cells, columns.names
    ends_with_caption = fields_of(names).captions == names[-1:]
    if len(cells) > len(names):
        if ends_with_caption:
            return [*cells[: len(names) - 1], columns.delimiter.join(cells[len(names) - 1 :])]
        raise Flaw(
            f"there are {len(cells)} cells for {len(names)} columns. "
            f"Put quotation marks round a caption that has {columns.delimiter!r} in it.",
            f"line {row.line}",
        )
    if row.width == 1 and not looks_like_image(cells[0]):
        raise Flaw(
            f"{describe(cells[0])} is not an image and its caption. Remove the line, or put "
            "quotation marks round a caption that runs over two lines.",
            f"line {row.line}",
        )
    # Flickr30k's results.csv has a row that lacks the pipe after the caption's number.
    lacks_mark = row.width == len(names) - 1 and ends_with_caption and "number" in plain(names[-2])
    if lacks_mark and (match := _NUMBER_THEN_CAPTION.fullmatch(cells[-1])):
        cells = [*cells[:-1], *match.groups()]
    return cells + [""] * (len(names) - len(cells))


def _image_name(cell: str, line: int) -> str:
    if _SPREADSHEET_ERROR.fullmatch(cell) or _ROUNDED_NUMBER.fullmatch(cell):
        raise Flaw(
            f"a spreadsheet has turned the image's id into {cell}. Format that column as text, "
            "and fill it in again.",
            f"line {line}",
        )
    if match := _WHOLE_NUMBER.fullmatch(cell):  # pandas writes 42.0 once any id is missing
        return unicodedata.normalize("NFKC", match[1])
    return without_caption_number(cell)


def _is_decoration(cells: list[str], names: tuple[str, ...]) -> bool:
    """A comment, a Markdown rule, or the header again where two files were joined."""
    if len(cells) == 1 and cells[0].startswith("#"):
        return True
    if cells[-1].strip() == names[-1]:
        return tuple(cell.strip() for cell in cells[:1]) == names[:1]
    return "--" in cells[-1] and not "".join(cells).strip("-: ")


def _listed(cell: str) -> object:
    """pandas writes a list of captions into one cell, as Python source."""
    if not (cell.startswith("[") and _LIST_CELL.fullmatch(cell)):
        return cell
    from ast import literal_eval

    try:
        return [literal_eval(item) for item in re.findall(_QUOTED, cell)]
    except (SyntaxError, ValueError):
        return cell
