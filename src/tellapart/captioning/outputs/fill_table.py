"""A copy of the user's own table, with the empty cells of its caption column filled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tellapart.captioning.context import context_by_image, context_by_row
from tellapart.core import progress
from tellapart.core.charsets import decoded
from tellapart.core.storage import write_text
from tellapart.data.files import read_bytes
from tellapart.data.stores import TableColumn


@dataclass(frozen=True)
class FilledCopy:
    column: TableColumn
    context_fields: Sequence[str] | None  # None unless the table is the context too

    def kept(self) -> dict[str, str]:
        """The captions that it has. One product's does not fill another's row."""
        table, field = self.column.table, self.column.field
        progress.note(
            f"In {table.path}, {table.image_field} names the images and {field} gets the captions."
        )
        self._text(dict.fromkeys(table.images, ""))  # a damaged row is named before any work
        texts = table.texts(field)
        lacking = {table.images[row] for row in self._titles() if not texts[row]}
        return {image: text for image, text in self.column.read().items() if image not in lacking}

    def write(self, out: Path, captions: Mapping[str, str]) -> None:
        """From the table as it is now, which may have been edited during the job."""
        table, titles = self.column.table, self._titles()
        texts = table.texts(self.column.field)
        cells = {r: captions[i] for r, i in table.images.items() if i in captions and not texts[r]}
        cells |= {
            r: f"{title.rstrip('.')}. {cells[r]}" for r, title in titles.items() if r in cells
        }
        write_text(out, self._text(cells))
        progress.note(f"Filled {len(cells):,} of {len(table.images):,} images' rows in {out}.")

    def shared(self) -> set[str]:
        """The images whose rows each get their own product's title."""
        return set(map(self.column.table.images.__getitem__, self._titles()))

    def _titles(self) -> dict[int, str]:
        """Of the rows that share their photograph with another product. Its caption has none."""
        if self.context_fields is None:
            return {}
        table, fields = self.column.table, self.context_fields
        known, lines = context_by_image(table, fields), context_by_row(table, fields)
        return {row: line for row, line in lines.items() if len(known[table.images[row]]) > 1}

    def _text(self, cells: Mapping[int, str]) -> str:
        content = read_bytes(self.column.path)
        text = decoded(content, self.column.path, self.column.reading.encoding)
        mark = "" if content == text.encode() else "\ufeff"  # Excel needs the mark for UTF-8
        return mark + self.column.filler(self.column.table, cells)(text)
