"""A copy of the user's own table, with the empty cells of its caption column filled."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from tellapart.core import progress
from tellapart.core.charsets import decoded
from tellapart.core.errors import DataError, name_some, warn
from tellapart.core.storage import StrPath, write_text
from tellapart.data import Dataset, Reading, match_ids
from tellapart.data.fields import ID_NAMES
from tellapart.data.files import MAX_FILE_BYTES, check_size, existing_path
from tellapart.data.names import is_image_name
from tellapart.data.records import plain
from tellapart.data.spreadsheet import guarded

# Not "description": in a shop's export that is the product's.
CAPTION_COLUMNS = ("caption", "text", "alt", "alttext", "imagealt", "imagealttext", "imagecaption")


class _Row(NamedTuple):
    cells: list[str]
    text: str  # as it was written, with its line ending

    def cell(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""


@dataclass(frozen=True)
class OwnTable:
    rows: Sequence[_Row]
    separator: str
    mark: str  # the byte-order mark to write, or none
    header: int
    column: int  # of the captions; it may be a new one
    heading: str
    images: Mapping[int, str]  # by row

    @classmethod
    def read(cls, file: StrPath, dataset: Dataset, column: str | None, how: Reading) -> "OwnTable":
        path = existing_path(file)
        try:
            check_size(path.stat().st_size, path)
            content = path.read_bytes()
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}.") from error
        text = decoded(content, path, how.encoding).removeprefix("\ufeff")
        readings = {mark: _rows(text, mark) for mark in ",;\t|"}
        separator = max(readings, key=lambda mark: _evenness(readings[mark]))
        if not (rows := readings[separator]):
            raise DataError(
                f"{path} is empty or no table, or a quotation mark in it is not closed."
            )
        filled = [sum(map(bool, row.cells)) for row in rows]
        header = next(n for n, count in enumerate(filled) if count >= min(2, max(filled)))
        names = [name.strip() for name in rows[header].cells]
        if any(map(is_image_name, names)):
            raise DataError(f"{path} has no header. Give its columns names, in a first row.")
        named, images = _images(rows, header, dataset, how.id_field, path)
        heading = column or _one_of(
            [n for n in names if plain(n) in CAPTION_COLUMNS], "--column", path
        )
        places = (place for place, name in enumerate(names) if plain(name) == plain(heading))
        place = next(places, max(len(row.cells) for row in rows[header:]))
        if place == named:
            raise DataError(f"{path}: {heading} names the images. Give another --column.")
        progress.note(
            f"In {path}, {names[named]} names the images and {heading} gets the captions."
        )
        # Excel needs the mark to see that a file is UTF-8.
        mark = "" if content == text.encode(errors="replace") else "\ufeff"
        return cls(rows, separator, mark, header, place, heading, images)

    @property
    def captions(self) -> dict[str, str]:
        """Those that are there."""
        cells = ((image, self.rows[row].cell(self.column)) for row, image in self.images.items())
        return {image: " ".join(text.split()) for image, text in cells if text}

    def write(self, out: Path, captions: Mapping[str, str]) -> None:
        new = {row: guarded(captions[i]) for row, i in self.images.items() if i in captions}
        new = {row: text for row, text in new.items() if not self.rows[row].cell(self.column)}
        progress.note(f"Filled {len(new):,} of {len(self.images):,} images' rows in {out}.")
        if not self.rows[self.header].cell(self.column):
            below = (n for n in range(self.header, len(self.rows)) if any(self.rows[n].cells))
            new = dict.fromkeys(below, "") | new | {self.header: guarded(self.heading)}
        lines = (self._line(r, new[n]) if n in new else r.text for n, r in enumerate(self.rows))
        write_text(out, self.mark + "".join(lines))

    def _line(self, row: _Row, caption: str) -> str:
        cells = row.cells + [""] * (self.column + 1 - len(row.cells))
        cells[self.column] = caption
        line = io.StringIO()
        csv.writer(line, delimiter=self.separator).writerow(cells)
        return line.getvalue().removesuffix("\r\n") + row.text[len(row.text.rstrip("\r\n")) :]


def _rows(text: str, separator: str) -> list[_Row]:
    csv.field_size_limit(MAX_FILE_BYTES)
    lines = io.StringIO(text, newline="").readlines()
    reader, rows, start = csv.reader(lines, delimiter=separator, strict=True), [], 0
    try:
        for cells in reader:
            rows.append(_Row(cells, "".join(lines[start : reader.line_num])))
            start = reader.line_num
    except csv.Error:
        return []
    return rows


def _evenness(rows: Sequence[_Row]) -> tuple[int, int]:
    """The true separator gives the most rows one width, the header's."""
    widths = [len(row.cells) for row in rows if len(row.cells) > 1]
    return (widths.count(widths[0]), widths[0]) if widths else (0, len(rows))


def _images(
    rows: Sequence[_Row], header: int, dataset: Dataset, field: str | None, path: Path
) -> tuple[int, dict[int, str]]:
    """The column that names the images, and each row's image."""
    names = [name.strip() for name in rows[header].cells]
    is_given = [plain(name) == plain(field or "\0") and bool(name) for name in names]
    found = {}
    for column, name in enumerate(names):
        cells = dict(_file_names(rows, header, column))
        is_known = plain(name) in ID_NAMES or any(map(is_image_name, cells.values()))
        if is_given[column] or (is_known and not any(is_given)):
            ids = match_ids(cells.values(), dataset)
            if images := {row: ids[cell] for row, cell in cells.items() if cell in ids}:
                found[name] = column, images, [c for c in cells.values() if c not in ids]
    if not found:
        raise DataError(
            f"No column of {path} names an image of {dataset.source}, such as {dataset.ids[0]}. "
            f"Give it with --id-field. It has {name_some(names, 40)}."
        )
    column, images, unknown = found[_one_of(list(found), "--id-field", path)]
    if unknown:
        warn(f"{path} names images that are not there. Their rows stay: {name_some(unknown)}.")
    return column, images


def _file_names(rows: Sequence[_Row], header: int, column: int) -> Iterator[tuple[int, str]]:
    for row in range(header + 1, len(rows)):
        if cell := rows[row].cell(column):
            yield row, unquote(re.split("[?#]", cell)[0]) if "://" in cell else cell


def _one_of(names: Sequence[str], option: str, path: Path) -> str:
    if len(names) > 1:
        choices = " or ".join(f"{option} {name!r}" for name in names)
        raise DataError(f"Several columns of {path} could be meant. Pass {choices}.")
    return names[0] if names else "caption"
