"""Where a review finds its captions, and saves them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tellapart.core.errors import DataError, OutputError
from tellapart.data import Dataset, Reading
from tellapart.data.files import walk
from tellapart.data.folders import KNOWN_NAMES
from tellapart.data.stores import CaptionStore, TableColumn, TextSidecars, XmpSidecars


@dataclass(frozen=True)
class Place:
    """The first store that has an image's caption gives it. An edit goes to all that agree."""

    name: str
    paths: Mapping[str, Path]
    stores: Sequence[CaptionStore]
    most_characters: int | None = None

    def read(self, images: Collection[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for store in self.stores:
            found |= store.read([image for image in images if image not in found])
        return {image: found.get(image, "") for image in images}

    def write(self, captions: Mapping[str, str], old: Mapping[str, str]) -> None:
        if self.most_characters and max(map(len, captions.values())) > self.most_characters:
            raise OutputError(f"{self.name} takes {self.most_characters} characters. Shorten it.")
        for store in self.stores:
            own, is_first = store.read(captions), store is self.stores[0]
            due = [i for i in captions if (own.get(i) == old[i] if old[i] else is_first)]
            store.write({image: captions[image] for image in due}, replace=True)


def in_table(table: Path, pictures: Dataset, column: str | None, reading: Reading) -> Place:
    if table.suffix.lower() not in (".csv", ".tsv", ".txt", ".json", ".jsonl"):
        raise DataError(f"{table} cannot be edited in place. Save it as CSV, or give a folder.")
    store = TableColumn.open(table, pictures, column, reading)
    listed = set(store.table.images.values())
    paths = {one.id: one.path for one in pictures.examples if one.path and one.id in listed}
    return Place(f"{table.name}, column {store.field}", paths, [store], store.most_characters)


def in_folder(
    pictures: Dataset, extension: str | None, xmp: bool, reading: Reading
) -> Iterator[Place]:
    """The places to try, the likeliest first."""
    folder, paths = Path(pictures.source), {e.id: e.path for e in pictures.examples if e.path}
    others = [] if extension else [name for name in walk(folder) if name not in paths]
    has_xmp = xmp or any(name.lower().endswith(".xmp") for name in others)
    in_xmp = [XmpSidecars.beside(paths, None, reading.encoding)] if has_xmp else []
    text = TextSidecars.beside(paths, extension or ".txt", reading.encoding)
    if not xmp and any(file.is_file() for file in text.files.values()):
        text.check_distinct()
        yield Place("text and XMP sidecars" if has_xmp else "text sidecars", paths, [text, *in_xmp])
    elif has_xmp:
        yield Place("XMP sidecars", paths, in_xmp)
    if not (extension or xmp):
        for table in (n for known in KNOWN_NAMES for n in others if re.fullmatch(known, n.lower())):
            yield in_table(folder / table, pictures, None, reading)
        yield Place("XMP sidecars", paths, [XmpSidecars.beside(paths, None, reading.encoding)])
