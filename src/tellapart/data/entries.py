"""From records to entries: each row's image and captions, checked and in one spelling."""

import re
import unicodedata
from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from numbers import Integral
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from tellapart.data import fields
from tellapart.data.fields import Wanted, family
from tellapart.data.names import is_image_name
from tellapart.data.records import Flaw, Records, describe, is_collection, parsed, plain

_ODD_SPACE = re.compile(r"(?:[^\S ]|\x00)+")
_MODEL = ("gpt", "assistant", "model", "bot")  # what conversations call it
_BASE64_IMAGE = re.compile(r"(?:/9j/|iVBORw0K|UklGR|R0lGOD)[A-Za-z0-9+/]{40}")


class Origin(NamedTuple):
    file: Path
    id_field: str
    caption_fields: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.file} (ids: {self.id_field}; captions: {', '.join(self.caption_fields)})"


@dataclass(slots=True)
class Entry:
    """What one row says about one image. An image may have many rows."""

    id: str
    captions: list[str | None]  # None stands for a null caption
    file_name: str | None = None
    split: str | None = None  # as the file spells it
    packed: Callable[[], bytes] | None = None
    origin: Origin | None = None

    @property
    def is_line(self) -> bool:
        return self.origin is not None and self.origin.id_field == "position"


def entries_of(records: Records, wanted: Wanted, file: Path | None) -> list[Entry]:
    if not records.rows:
        return []
    images = records.values(records.named("image"))
    packed = [None if image is None else _packed(image) for image in images]
    has_text = wanted.has_caption(records.fields) or not any(packed)
    has_text = has_text or fields.holds_words(records.rows)  # or else it holds only images
    chosen = fields.caption_fields(records, wanted) if has_text else []
    id_field, ids, files = image_names(records, wanted)
    captions = _captions(records, chosen, ids, file is not None)
    splits = [s and str(s).strip() for s in records.values(records.named(*fields.SPLIT))]
    origin = file and Origin(file, str(id_field), tuple(map(str, chosen)))
    return list(map(Entry, ids, captions, files, splits, packed, repeat(origin)))


def image_names(records: Records, wanted: Wanted) -> tuple[Any, list[str], list[str | None]]:
    """The field that names the images, and each row's id and file name."""
    file_field, files = _file_names(records)
    given = fields.find(records, wanted.reading.id_field)
    field = next(iter(given), records.id_field) or records.named(*fields.IMAGE_ID)
    if field is None and not any(files):
        field = fields.published(records, "id") or records.named(*fields.OTHER_ID) or file_field
        if field is None:
            if likely := [f for f in records.fields if not fields.holds_words(records.values(f))]:
                raise fields.question(records, "the images' ids", "--id-field", likely)
            return "position", list(map(str, range(len(files)))), files  # nothing could be an id
    elif field is None and wanted.role == "reference":
        # A plain id may number the rows. It is the image's only if each file has just one.
        field = records.named(*fields.ROW_ID)
        ids_and_files = set(zip(map(str, records.values(field)), files, strict=True))
        field = field if None in files or len(ids_and_files) == len(set(files)) else None
    named = zip(records.values(field), files, strict=True)
    ids = ids_in(records, [file if i is None or i == "" else i for i, file in named])
    for row in (row for row, image in enumerate(ids) if "." in image and not files[row]):
        files[row] = ids[row] if is_image_name(ids[row]) else None
    return field or file_field, ids, files


def _file_names(records: Records) -> tuple[Any, list[str | None]]:
    if (field := records.named(*fields.FILE)) is None:  # a "name" is as likely a title
        names = records.values(field := records.named("name"))
        return field, [name if name and is_image_name(str(name)) else None for name in names]
    files = records.converted(records.values(field), _file_name)
    if field == records.named("filename"):  # Karpathy's filepath is the folder
        for row, folder in enumerate(records.values(records.named("filepath"))):
            if folder and files[row]:
                files[row] = folder if is_image_name(str(folder)) else f"{folder}/{files[row]}"
    return field, files


def only_image(value: Any) -> Any:
    """Chat datasets keep a row's image in a list."""
    if isinstance(value, list | tuple) and len(value) > 1:
        raise Flaw(f"there are {len(value)} images, and a caption is of one. Keep one in each row.")
    return next(iter(value), None) if isinstance(value, list | tuple) else value


def _file_name(value: object) -> str | None:
    value = only_image(parsed(value))
    if isinstance(value, dict):  # Hugging Face's image column
        value = value.get("path")
    if isinstance(value, str):
        return None if _BASE64_IMAGE.match(value) else value.strip() or None
    return None if value is None else as_id(value)


def _packed(image: object) -> Callable[[], bytes] | None:
    if isinstance(image, str):  # VLMEvalKit's tables
        return partial(b64decode, image) if _BASE64_IMAGE.match(image) else None
    fetch = image.get("bytes") if isinstance(image, dict) else None
    return fetch if callable(fetch) else None


def _captions(
    records: Records, chosen: Sequence[Any], ids: Sequence[str], in_file: bool
) -> list[list[str | None]]:
    cells = (map(parsed, records.values(f)) if in_file else records.values(f) for f in chosen)
    columns = [records.converted(column, as_captions) for column in cells]
    if len(columns) != 1:  # images with fewer captions leave some columns empty
        return [[text for c in columns for text in c[row] if text] for row in range(len(ids))]
    if [None] in columns[0] and chosen[0] in records.fields:
        for row in (row for row, record in enumerate(records.rows) if chosen[0] not in record):
            raise Flaw(f"image {ids[row]} has no caption. Add {chosen[0]}.", records.place(row))
    return columns[0]


def ids_in(records: Records, values: Sequence[object]) -> list[str]:
    all_whole = set(map(type, values)) == {int}  # the usual case, quickly
    return records.converted(values, str if all_whole else as_id)


def as_id(value: object) -> str:
    """An image's id or file name as text: 42, 42.0 and " 42" are all "42"."""
    if isinstance(value, str) and value.strip():
        return str(value.strip())
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, Integral | float) and not isinstance(value, bool) and value % 1 == 0:
        return str(int(value))
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):  # a tensor from a batch
        return as_id(value.item())
    raise Flaw(f"no image is named: {describe(value)} is not an image id or a file name.")


def as_captions(value: object) -> list[str | None]:
    """A caption, a list of them, or a conversation, in which the model's turns are the captions."""
    if type(value) is str or not (type(value) is list or is_collection(value)):
        return as_captions(_inside(value)) if isinstance(value, dict) else [as_caption(value)]
    return [as_caption(item) for item in value if not _is_asked(item)]


def _is_asked(turn: object) -> bool:
    if not (isinstance(turn, dict) and ("value" in turn or "content" in turn)):
        return False
    return plain(str(turn.get("from", turn.get("role", "model")))) not in _MODEL


def as_caption(value: object) -> str | None:
    """A caption's text, with plain spaces for all white space and its accents composed."""
    if isinstance(value, str):
        if value.isascii() and value.isprintable():
            return value.strip()
        # JSON can hold half of an emoji, which nothing downstream could encode.
        text = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return _ODD_SPACE.sub(" ", unicodedata.normalize("NFC", text)).strip()
    if value is None or (isinstance(value, float) and value != value):  # pandas's null is NaN
        return None
    if isinstance(value, Mapping):
        return as_caption(_inside(value))
    raise Flaw(f"the caption is {describe(value)}, and it must be text.")


def _inside(record: Mapping[Any, object]) -> object:
    """The caption in a nested record, such as one of Karpathy's sentences or a turn."""
    keys = ["raw"] if "raw" in record else [k for k in record if family(k) in fields.CAPTION_NAMES]
    if len(keys) == 1:
        return record[keys[0]]
    for key in (key for key in ("value", "content", "tokens") if key in record and not keys):
        return " ".join(filter(None, as_captions(record[key])))  # these may come in pieces
    raise Flaw(
        f"the caption is {describe(record)}. Name the text in it by a dotted path, such as "
        "FIELD.KEY, with --reference-field or --result-field."
    )
