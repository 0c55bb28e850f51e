"""The rows of another trainer's dataset, as images with captions and back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tellapart.core.errors import name_some
from tellapart.data import Dataset, Example, Reading, fields
from tellapart.data.entries import as_captions, image_names
from tellapart.data.records import Flaw, Records, blamed_on, describe, is_collection

SOURCE = "rows"


@dataclass(frozen=True)
class Row:
    image: str  # rows may share one
    captions: list[str]
    is_list: bool  # or one caption, which may be a chat


@dataclass(frozen=True)
class Rows:
    rows: Sequence[Row]

    @classmethod
    def of(cls, source: Any, reading: Reading) -> "Rows":
        """From a `datasets.Dataset`, or a list of records, of captions or of lists of captions."""
        with blamed_on(SOURCE):
            records, wanted = _records(source), fields.Wanted("reference", reading)
            _check(records, reading)
            chosen = fields.caption_fields(records, wanted)
            columns = list(map(records.values, chosen))
            cells = columns[0] if len(chosen) == 1 else list(zip(*columns, strict=True))
            captions = records.converted(cells, _captions_in)
            has_ids = wanted.has_image(records.fields)
            ids = image_names(records, wanted)[1] if has_ids else map(str, range(len(cells)))
        return cls(list(map(Row, ids, captions, map(_is_list, cells, captions))))

    @cached_property
    def dataset(self) -> Dataset:
        captions: dict[str, list[str]] = {}
        for row in self.rows:
            captions.setdefault(row.image, []).extend(row.captions)
        return Dataset(tuple(Example(i, tuple(own)) for i, own in captions.items()), SOURCE)

    def shaped(self, values: Iterable[float]) -> list[Any]:
        """From a value for each caption of ``dataset``, to a value or a list for each row."""
        left = iter(values)
        of_image = {e.id: iter([next(left) for _ in e.captions]) for e in self.dataset.examples}
        own = ([next(of_image[row.image]) for _ in row.captions] for row in self.rows)
        return [one if row.is_list else one[0] for row, one in zip(self.rows, own, strict=True)]


def _records(source: Any) -> Records:
    if hasattr(source, "features"):  # its pictures may be gigabytes
        light = [name for name, kind in source.features.items() if "Image(" not in repr(kind)]
        source = source.select_columns(light).with_format(None)
    if not is_collection(source) or not (items := list(source)):
        raise Flaw(f"give a list or one datasets.Dataset with captions, not {describe(source)}.")
    return Records([i if isinstance(i, Mapping) else {"caption": i} for i in items], "row")


def _check(records: Records, reading: Reading) -> None:
    for name in reading.id_field, reading.reference_field:
        if name and not fields.find(records, name):
            raise Flaw(f"there is no field {name}, only {name_some(records.fields, 20)}.")
    splits = dict.fromkeys(map(str, records.values(records.named(*fields.SPLIT))))
    if len(splits) > 1:
        raise Flaw(
            f"they are of the splits {name_some(splits)}, and one split's captions would shape "
            "the training on another. Give the rows of one."
        )


def _captions_in(cell: object) -> list[str]:
    captions = as_captions(cell)
    if not (captions and all(captions)):
        raise Flaw("a caption is missing or empty. Leave it out.")
    return list(filter(None, captions))


def _is_list(cell: object, captions: Sequence[str]) -> bool:
    if not is_collection(cell):
        return len(captions) > 1
    is_chat = all(isinstance(turn, Mapping) and turn.keys() & {"role", "from"} for turn in cell)
    return len(captions) > 1 or not is_chat
