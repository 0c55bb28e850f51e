"""A user's table with its rows matched to pictures, and its column of captions."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tellapart.core.checksums import checksum
from tellapart.core.errors import DataError, cause_of, name_some, warn
from tellapart.core.storage import StrPath
from tellapart.data import fields
from tellapart.data.dataset import Dataset
from tellapart.data.fields import Reading, Wanted
from tellapart.data.files import edit_text, existing_path, normalized
from tellapart.data.layouts import records_in_file, text_of
from tellapart.data.matching import match_ids
from tellapart.data.names import is_image_name, path_in
from tellapart.data.reading import collector_paused
from tellapart.data.records import Flaw, Records, blamed_on, plain
from tellapart.data.stores.base import cut_to, one_line
from tellapart.data.tables import Sheet, read_sheet, with_cells

DELIMITED = (".csv", ".tsv", ".txt")
MOST_SHOPIFY_ALT_TEXT = 512  # characters
# Not "description": in a shop's export that is the product's.
_CAPTION_COLUMNS = ("caption", "text", "alt", "alttext", "imagealt", "imagealttext", "imagecaption")
_IMAGE_COLUMNS = (*fields.FILE, *fields.IMAGE_ID)


@dataclass(frozen=True)
class Table:
    path: Path
    records: Records
    image_field: str
    images: Mapping[int, str]  # by row; a row without a picture has none
    unknown: Sequence[str]  # the names that mean no picture

    @classmethod
    @collector_paused()
    def read(cls, path: Path, dataset: Dataset, reading: Reading) -> "Table":
        wanted = Wanted("result", reading)
        with blamed_on(path):
            is_sheet = path.suffix.lower() in (*DELIMITED, ".xlsx")
            sheet = read_sheet(text_of(path, reading.encoding), wanted) if is_sheet else None
            records = sheet or records_in_file(path, wanted)
        for rivals in _image_fields(records, reading):
            found = [t for f in rivals if (t := cls._matched(path, records, f, dataset)).images]
            if found:
                _check_one([table.image_field for table in found], "--id-field", path)
                return found[0]
        raise DataError(
            f"No column of {path} names an image of {dataset.source}, such as {dataset.ids[0]}. "
            f"It has {name_some(records.fields, 40)}. Give the right one with --id-field."
        )

    @classmethod
    def _matched(cls, path: Path, records: Records, field: str, dataset: Dataset) -> "Table":
        names = {row: name for row, name in enumerate(_texts(records, field)) if name}
        ids = match_ids(names.values(), dataset)
        images = {row: ids[name] for row, name in names.items() if name in ids}
        return cls(path, records, field, images, [n for n in names.values() if n not in ids])

    def texts(self, field: str) -> list[str]:
        return list(map(one_line, _texts(self.records, field)))

    def caption_field(self, column: str | None) -> str:
        """It may be a new one."""
        names = [plain(column)] if column else _CAPTION_COLUMNS
        found = [field for field in self.records.fields if plain(field) in names]
        _check_one(found, "--column", self.path)
        field = next(iter(found), None) or column or self.records.caption_field or "caption"
        if field == self.image_field:
            raise DataError(f"{self.path}: {field} names the images. Give another --column.")
        return str(field)


def _texts(records: Records, field: str) -> list[str]:
    return ["" if value in (None, []) else str(value).strip() for value in records.values(field)]


def _image_fields(records: Records, reading: Reading) -> Iterable[list[str]]:
    """The fields that may name the images, the likeliest first. Those in one list are rivals."""
    if given := fields.find(records, reading.id_field):
        yield given[:1]
        return
    yield from ([field] for field in map(records.named, _IMAGE_COLUMNS) if field)
    others = [field for field in records.fields if plain(field) not in _IMAGE_COLUMNS]
    yield [f for f in others if any(is_image_name(path_in(n)) for n in _texts(records, f))]
    # A shop's ID is a product's, so it counts only where no column holds files.
    if not records.named(*fields.FILE):
        yield from ([f] for f in (records.id_field, *map(records.named, fields.OTHER_ID)) if f)


def _check_one(names: Sequence[str], option: str, path: Path) -> None:
    if len(names) > 1:
        choices = " or ".join(f"{option} {name!r}" for name in names)
        raise DataError(f"Several columns of {path} could be meant. Pass {choices}.")


@dataclass
class TableColumn:
    """Where rows share a picture, its caption is the first one's that has any."""

    path: Path
    dataset: Dataset
    column: str | None = None
    reading: Reading = Reading()  # noqa: RUF009 (it is frozen)
    _last: tuple[str, Table] | None = None

    @classmethod
    def open(
        cls, file: StrPath, dataset: Dataset, column: str | None, reading: Reading
    ) -> "TableColumn":
        """Also names the rows that have no picture."""
        opened = cls(existing_path(file), dataset, column, reading)
        if unknown := opened.table.unknown:
            warn(f"{opened.path} has rows for images that are not here: {name_some(unknown)}.")
        return opened

    @property
    def table(self) -> Table:
        """As the file is now. It is parsed again only if it has changed."""
        try:
            content = checksum(self.path)
        except OSError as error:
            raise DataError(f"Cannot read {self.path}: {cause_of(error)}.") from error
        if not self._last or self._last[0] != content:
            self._last = content, Table.read(self.path, self.dataset, self.reading)
        return self._last[1]

    @cached_property
    def field(self) -> str:
        return self.table.caption_field(self.column)

    @property
    def most_characters(self) -> int | None:
        return MOST_SHOPIFY_ALT_TEXT if plain(self.field) == "imagealttext" else None

    def read(self, images: Iterable[str] | None = None) -> dict[str, str]:
        table = self.table
        texts, found = table.texts(self.field), dict[str, str]()
        for row, image in table.images.items():
            if texts[row]:
                found.setdefault(image, texts[row])
        return found if images is None else {i: found[i] for i in images if i in found}

    def write(self, captions: Mapping[str, str], *, replace: bool) -> int:
        """Another product's own text for the same picture is never replaced."""
        old, table = self.read(captions) if replace else {}, self.table
        texts = table.texts(self.field)
        rows = (r for r, i in table.images.items() if i in captions and texts[r] == old.get(i, ""))
        cells = {row: captions[table.images[row]] for row in rows}
        edit_text(self.path, self.filler(table, cells), self.reading.encoding)
        return len(cells)

    def filler(self, table: Table, cells: Mapping[int, str]) -> Callable[[str], str]:
        """From the file's text to the text with these rows' captions."""
        if most := self.most_characters:
            cells = {row: cut_to(text, most) for row, text in cells.items()}

        def filled(text: str) -> str:
            with blamed_on(self.path):
                if isinstance(table.records, Sheet) and self.path.suffix.lower() in DELIMITED:
                    return with_cells(text, table.records, self.field, cells)
                return _with_values(text, table.records, self.field, cells)

        return filled


def _with_values(text: str, records: Records, field: str, cells: Mapping[int, str]) -> str:
    """For a list of JSON records, or one a line."""
    is_list = text.lstrip().startswith("[")
    try:
        lines = filter(str.strip, normalized(text).split("\n"))
        rows = json.loads(text) if is_list else list(map(json.loads, lines))
    except ValueError:
        rows = None
    if rows != list(records.rows):
        raise Flaw("it has no header, or is not CSV, JSON Lines or a JSON list of records.")
    for row, caption in cells.items():
        rows[row][field] = caption
    if is_list:
        return json.dumps(rows, indent=1, ensure_ascii=text.isascii()) + "\n"
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
