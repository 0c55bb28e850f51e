"""Tables with commas, tabs, semicolons or pipes, with a header or without one."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from tellapart.data.layouts.cells import Row, rows_of
from tellapart.data.layouts.entry import Entry, Flaw, describe
from tellapart.data.layouts.fields import fields_of, plain
from tellapart.data.layouts.records import read_records
from tellapart.data.names import is_image_name, split_named
from tellapart.data.spreadsheet import unguarded

_DELIMITERS = "\t,;|"
_ROWS_TO_LOOK_AT = 30
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_LIST_CELL = re.compile(rf"\[\s*+(?:{_QUOTED}\s*+,?\s*+)++\]")
_NUMBER_THEN_CAPTION = re.compile(r"\s*(\d+)\s+(\S.*)")


def read_table(text: str) -> list[Entry]:
    samples = {mark: list(islice(rows_of(text, mark), _ROWS_TO_LOOK_AT)) for mark in _DELIMITERS}
    headers = [
        (row, mark)
        for mark, sample in samples.items()
        for row in sample
        if fields_of(_names(row)).complete
    ]
    if headers:
        header, mark = min(headers, key=lambda found: found[0].line)
        return _read_rows(text, mark, _names(header), header.line + 1)
    # The true delimiter is the one that comes first, straight after the image's name.
    guesses = [
        (len(guess[1].cells[0]), mark, guess)
        for mark, sample in samples.items()
        if (guess := _guess_columns(sample))
    ]
    if not guesses:
        first = text.strip().partition("\n")[0]
        raise Flaw(
            f"no columns of images and captions were found; it starts {describe(first)}. "
            "Give it the header row image,caption."
        )
    _, mark, (names, first_row) = min(guesses)
    return _read_rows(text, mark, names, first_row.line)


def _names(row: Row) -> tuple[str, ...]:
    """A header's names; a repeated one gets a number, so that no column is lost."""
    names: dict[str, None] = {}
    for number, cell in enumerate(row.cells):
        name = cell.strip()
        names[f"{name} {number}" if name in names else name] = None
    return tuple(names)


def _guess_columns(sample: list[Row]) -> tuple[tuple[str, ...], Row] | None:
    """Name the columns of a table without a known header, and find its first row."""
    rows = [row for row in sample if len(row.cells) > 1 and _looks_like_image(row.cells[0])]
    if not rows or 2 * len(rows) < len(sample) - 3:
        return None
    names = ["image_id"]
    width = min(len(row.cells) for row in rows)
    for column in range(1, width):
        cells = [row.cells[column].strip() for row in rows]
        if all(map(split_named, cells)):
            names.append("split")
        elif any(map(_looks_like_caption, cells)):
            names.append(f"caption {column}")
        else:
            names.append(f"column {column}")
    if len(fields_of(tuple(names)).captions) != 1:
        return None
    # Only a title or a header may come before the first row; ids need not all look alike.
    earlier = [row for row in sample if row.line < rows[0].line and len(row.cells) > 1]
    if len(earlier) > 1 or any(_has_words(row.cells[1]) for row in earlier):
        return None
    return tuple(names), rows[0]


def _looks_like_image(cell: str) -> bool:
    cell = cell.strip()
    return is_image_name(cell) or (cell.split() == [cell] and any(map(str.isdigit, cell)))


def _looks_like_caption(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not _looks_like_image(cell)


def _has_words(cell: str) -> bool:
    return len(cell.split()) > 1


def _read_rows(text: str, mark: str, names: tuple[str, ...], first_line: int) -> list[Entry]:
    rows = (row for row in rows_of(text, mark) if row.line >= first_line)
    return read_records(_records(rows, mark, names), "line")


def _records(
    rows: Iterable[Row], mark: str, names: tuple[str, ...]
) -> Iterator[tuple[int, dict[str, object]]]:
    caption_names = fields_of(names).captions
    ends_with_caption = caption_names == names[-1:]
    for line, cells in rows:
        if _is_decoration(cells, names):
            continue
        if len(cells) > len(names):
            if not ends_with_caption:
                raise Flaw(
                    f"there are {len(cells)} cells for {len(names)} columns. "
                    f"Put quotation marks round a caption that has {mark!r} in it.",
                    f"line {line}",
                )
            cells[len(names) - 1 :] = [mark.join(cells[len(names) - 1 :])]
        elif len(cells) == len(names) - 1 and ends_with_caption and "number" in plain(names[-2]):
            # Flickr30k's results.csv has a row that lacks the pipe after the caption's number.
            if match := _NUMBER_THEN_CAPTION.fullmatch(cells[-1]):
                cells[-1:] = match.groups()
        record: dict[str, object] = dict.fromkeys(names, "")
        record.update(zip(names, (unguarded(cell.strip()) for cell in cells), strict=False))
        for name in caption_names:
            record[name] = _listed(str(record[name]))
        yield line, record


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
