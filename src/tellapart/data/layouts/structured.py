"""Tell which layout JSON, JSON Lines or a Python object is in, and hand it to that reader."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tellapart.data.layouts.coco import read_coco
from tellapart.data.layouts.entry import Entry, Flaw, describe
from tellapart.data.layouts.fields import fields_of, plain
from tellapart.data.layouts.karpathy import read_karpathy
from tellapart.data.layouts.plain import read_list, read_pairs
from tellapart.data.layouts.records import read_records
from tellapart.data.names import split_named

# Keys under which a file keeps its rows, beside a header of some kind.
_WRAPPERS = ("annotations", "data", "results", "predictions", "captions", "rows", "items")
_DECODER = json.JSONDecoder(strict=False)  # lets a raw tab or line break stand in a string
_CONTENT = re.compile(r"\S")


def read_json(text: str) -> list[Entry]:
    values = list(_values(text))
    if len(values) > 1:
        return read_records(values, "line")
    content = values[0][1]
    if isinstance(content, dict):
        entries = _read_named_parts(content)
        return read_pairs(_items_with_repeats(text)) if entries is None else entries
    return read_object(content)


def read_object(content: object) -> list[Entry]:
    if hasattr(content, "to_dict"):  # a data frame, or a series indexed by id
        content = content.to_dict("records") if hasattr(content, "columns") else content.to_dict()
    if isinstance(content, Mapping):
        entries = _read_named_parts(content)
        return read_pairs(content.items()) if entries is None else entries
    if isinstance(content, str | bytes | set | frozenset) or not isinstance(content, Iterable):
        raise Flaw(f"{describe(content)} is not a path, a dict or a list of captions.")
    items = list(content)
    if any(isinstance(item, Mapping) for item in items[:2]):
        return read_records(enumerate(items, 1), "entry")
    return read_list(items)


def _read_named_parts(content: Mapping[Any, Any]) -> list[Entry] | None:
    """Read a dict whose keys name its parts. None means that its keys are image ids."""
    if len(content) > 100:
        return None
    lists = {plain(key): value for key, value in content.items() if _holds_records(value)}
    if "images" in lists:
        images = lists["images"]
        if images and fields_of(tuple(images[0])).captions and not lists.get("annotations"):
            return read_karpathy(images)
        annotations = next((v for k, v in content.items() if plain(k) == "annotations"), None)
        if not isinstance(annotations, list | None):
            raise Flaw(f"annotations is {describe(annotations)}, and it must be a list.")
        return read_coco(images, annotations or lists.get("captions", []))
    for name in _WRAPPERS:
        if lists.get(name) and fields_of(tuple(lists[name][0])).names_image:
            return read_records(enumerate(lists[name], 1), "entry")
    if content and all(split_named(str(key)) and _holds_images(v) for key, v in content.items()):
        return [
            entry._replace(split=split)
            for split, part in content.items()
            for entry in read_object(part)
        ]
    fields = fields_of(tuple(content))
    if not fields.complete:
        return None
    image_field = next(k for k in (fields.image_id, fields.file, fields.row_id) if k is not None)
    if isinstance(content[image_field], list):
        return _read_columns(content, len(content[image_field]))
    return read_records([(1, content)], "line")  # JSON Lines with a single line


def _holds_records(value: object) -> bool:
    return isinstance(value, list) and (not value or isinstance(value[0], Mapping))


def _holds_images(value: object) -> bool:
    return _holds_records(value) or isinstance(value, Mapping)


def _read_columns(content: Mapping[Any, Any], rows: int) -> list[Entry]:
    """``{"image_id": [...], "caption": [...]}``, as a batch or a Hugging Face dataset gives."""
    columns = {key: column for key, column in content.items() if isinstance(column, list)}
    for key, column in columns.items():
        if len(column) != rows:
            raise Flaw(f"{key} has {len(column)} values for {rows} images. Give one an image.")
    records = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return read_records(enumerate(records, 1), "entry")


def _values(text: str) -> Iterator[tuple[int, object]]:
    """Each top-level value and its line: one for JSON, many for JSON Lines."""
    line, counted, end = 1, 0, 0
    while found := _CONTENT.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, end = _DECODER.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            problem = f"this is not valid JSON ({error.msg.removesuffix(' at')}). {_mend(error)}"
            raise Flaw(problem, f"line {error.lineno}, column {error.colno}") from None
        except ValueError:
            raise Flaw("a number has thousands of digits.", f"from line {line}") from None
        yield line, value


def _mend(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].lstrip()
    if error.msg.startswith("Unterminated") or not after:
        return "The file seems to be cut short."
    if "trailing comma" in error.msg or (before.endswith(",") and after.startswith(("]", "}"))):
        return "Remove the comma before the closing bracket."
    if after.startswith(("//", "/*", "#")):
        return "Remove the comment."
    if after.startswith(("'", "“")):
        return 'Put text in straight double quotes, "like this".'
    return "Mend it there."


def _items_with_repeats(text: str) -> list[tuple[str, object]]:
    """The outermost object's items. A dict would keep only the last of an id given twice."""
    outermost: list[tuple[str, object]] = []

    def remember(items: list[tuple[str, object]]) -> dict[str, object]:
        nonlocal outermost
        outermost = items  # the outermost object is the last to close
        return dict(items)

    json.loads(text.strip(), object_pairs_hook=remember, strict=False)
    return outermost
